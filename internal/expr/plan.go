// Package expr compiles a job to a plan, and fills in its ${{ }} expressions,
// which are CEL.
//
// An expression sees only what is fixed when a run is made, so it has the same
// value on every attempt and on every server.
package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

// Plan is a job compiled: immutable, shared between goroutines.
type Plan struct {
	*job.Job
	// Version is 0 for a one-off.
	Version int32
	// Definition is the job's canonical JSON.
	Definition []byte
	// Timetable is nil without a schedule, and for after_finish.
	Timetable job.Timetable
	// Zone is the schedule's, else UTC.
	Zone *time.Location

	fields []field
}

// Fault is something wrong with one field of a job.
type Fault struct {
	// Path leads from the job to the field, through keys and list positions.
	Path    []string
	Message string
}

// Faults is the error of Compile.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = strings.Join(fault.Path, ".") + ": " + fault.Message
	}
	return strings.Join(lines, "\n")
}

// Compile checks a job's schedule and expressions, and returns every fault in
// them as Faults. The plan keeps j, which must not change afterwards.
func Compile(j *job.Job, version int32) (*Plan, error) {
	p := &Plan{Job: j, Version: version, Zone: time.UTC}
	c := compiler{scope: scope{params: j.Params}}
	var err error
	if j.Schedule != nil {
		if p.Timetable, p.Zone, err = j.Schedule.Compile(); err != nil {
			c.fault(err, "schedule")
		}
	}
	c.job(j)
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	p.fields = c.fields
	if p.Definition, err = j.Canonical(); err != nil {
		return nil, fmt.Errorf("writing the job's definition: %w", err)
	}
	return p, nil
}

// Load compiles a stored definition.
func Load(definition []byte, version int32) (*Plan, error) {
	j, err := job.Decode(definition)
	if err != nil {
		return nil, err
	}
	return Compile(j, version)
}

// WithVersion returns a plan that differs from p only in its version.
func (p *Plan) WithVersion(v int32) *Plan {
	copied := *p
	copied.Version = v
	return &copied
}

// Render returns the job's action with its expressions filled in for a run.
// The action may share memory with the plan, so the caller must not change it.
func (p *Plan) Render(r *run.Run) (job.Action, error) {
	if len(p.fields) == 0 {
		return p.Action, nil
	}
	vars, err := newVariables(p, r)
	if err != nil {
		return job.Action{}, err
	}
	action := p.Action
	action.Exec, action.Env = slices.Clone(action.Exec), maps.Clone(action.Env)
	if action.HTTP != nil {
		request := *action.HTTP
		request.Headers = maps.Clone(request.Headers)
		action.HTTP = &request
	}
	size := 0
	for _, f := range p.fields {
		text, err := f.render(vars)
		if size += len(text); err == nil {
			err = limit.Bytes("the filled-in action", size, maxOutput)
		}
		if err != nil {
			return job.Action{}, fmt.Errorf("%s: %w", strings.Join(f.path, "."), err)
		}
		f.set(&action, text)
	}
	return action, nil
}

// ScheduledDate returns the day of the run's scheduled time in Zone, as 2006-01-02.
func (p *Plan) ScheduledDate(r *run.Run) string {
	return r.ScheduledAt.In(p.Zone).Format(time.DateOnly)
}

// DescribeSchedule gives the schedule in words, with the zone where that
// decides the instants. It returns "" for a job without a schedule.
func (p *Plan) DescribeSchedule() string {
	switch s := p.Schedule; {
	case s == nil:
		return ""
	case p.Timetable == nil:
		return s.AfterFinish.String() + " after each run finishes"
	case s.Cron != "":
		return fmt.Sprintf("%s (%s)", p.Timetable.Describe(), p.Zone)
	default:
		return p.Timetable.Describe()
	}
}
