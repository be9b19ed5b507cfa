package jobfile

import (
	"time"

	"github.com/gridjob/gridjob/internal/cron"
	"github.com/gridjob/gridjob/internal/job"
)

var scheduleForm = object[job.Schedule]{
	what: "a cron line, or a mapping with cron, every, at or after_finish",
	fields: []field[job.Schedule]{
		newField("cron", cronLine, func(s *job.Schedule) *string { return &s.Cron },
			`A cron line, such as "30 2 * * *".`),
		newField("every", positiveDuration, func(s *job.Schedule) *job.Duration { return &s.Every },
			"A fixed interval, of a second or more."),
		{"at", schema{"type": "string", "description": "One time, such as 2027-03-01T08:00:00Z. Without an offset it is in the zone."},
			func(*value, *job.Schedule) {}}, // finishSchedule reads it, once the zone is known
		newField("after_finish", positiveDuration, func(s *job.Schedule) *job.Duration { return &s.AfterFinish },
			"The pause between the end of one run and the start of the next."),
		newField("dialect", choice(cron.Unix, cron.Quartz, cron.Spring), func(s *job.Schedule) *cron.Dialect { return &s.Dialect },
			"Whose rules the cron line follows. Needed only where they disagree."),
		newField("zone", zoneName, func(s *job.Schedule) *string { return &s.Zone },
			"An IANA time zone, such as Europe/Berlin. Default: UTC."),
		newField("missed", choice(job.MissedLatest, job.MissedAll, job.MissedSkip), func(s *job.Schedule) *job.Missed { return &s.Missed },
			"Which fires run when they are found a minute or more late. Default: latest."),
		newField("calendar", nameOf("calendar's name"), func(s *job.Schedule) *string { return &s.Calendar },
			"A calendar of the namespace. The schedule fires only on its open days."),
	},
	oneOf:  []string{"cron", "every", "at", "after_finish"},
	needs:  map[string][]string{"dialect": {"cron"}, "missed": {"cron", "every", "at"}, "calendar": {"cron", "every", "at"}},
	short:  "cron",
	finish: finishSchedule,
}.form()

var (
	cronLine = parsed("a cron line", schema{"type": "string"}, func(line string) (string, error) { return line, notBlank(line) })
	zoneName = parsed("a time zone", schema{"type": "string"}, func(name string) (string, error) {
		_, err := cron.LoadZone(name)
		return name, err
	})
)

// finishSchedule returns nil for a schedule that does not compile.
func finishSchedule(v *value, s *job.Schedule) *job.Schedule {
	if at := v.get("at"); at != nil {
		zone, _ := cron.LoadZone(s.Zone) // a zone that does not load was left empty
		instant := parsed("a time", nil, func(text string) (time.Time, error) { return job.ParseInstant(text, zone) })
		s.At = optional(instant).read(at)
	}
	if s.Zone == time.UTC.String() {
		s.Zone = ""
	}
	if s.Missed == job.MissedLatest {
		s.Missed = ""
	}
	if s.Cron == "" && s.Every == 0 && s.At == nil && s.AfterFinish == 0 {
		return nil // the reason has been reported
	}
	if _, _, err := s.Compile(); err != nil {
		culprit := "cron"
		if s.Cron == "" {
			culprit = "every"
		}
		v.nearest([]string{culprit}).check(err)
		return nil
	}
	return s
}
