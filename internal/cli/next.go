package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/cron"
	"github.com/gridjob/gridjob/internal/job"
)

// instantLayout is RFC 3339 with a numeric offset even for UTC, so that every line has one shape.
const instantLayout = "2006-01-02T15:04:05-07:00"

type nextOptions struct {
	zone, from, dialect string
	count               countValue
}

func (a *app) nextCommand() *cobra.Command {
	o := nextOptions{count: 5}
	cmd := &cobra.Command{
		Use:   "next EXPR",
		Short: "Print when a cron expression fires",
		Long: `Print when a cron expression fires, one RFC 3339 instant a line, and its meaning
in words on stderr. It needs no server.`,
		Example: `  gridjob next '30 2 * * MON-FRI' --zone Europe/Berlin
  gridjob next '0 0 9 ? * 6L' --dialect quartz --from 2027-01-01 --count 12`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("got %d arguments: quote the expression, as in '*/5 * * * *', so that the shell leaves it whole", len(args))
			}
			return takes("a cron expression")(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(_ *cobra.Command, args []string) error { return a.next(args[0], o) },
	}
	cmd.Flags().StringVar(&o.zone, "zone", "UTC", "the IANA time `ZONE` of the schedule")
	cmd.Flags().StringVar(&o.from, "from", "", "list the fires after this `TIME`, which is in --zone unless it has an offset (default now)")
	cmd.Flags().Var(&o.count, "count", "how many fires to list")
	cmd.Flags().StringVar(&o.dialect, "dialect", "", "the `DIALECT`: unix, quartz or spring (default by the number of fields)")
	completeFlag(cmd, "dialect", completeWords(string(cron.Unix), string(cron.Quartz), string(cron.Spring)))
	a.addFormatFlag(cmd)
	return cmd
}

func (a *app) next(expression string, o nextOptions) error {
	zone, err := cron.LoadZone(o.zone)
	if err != nil {
		return misuse(err)
	}
	from := time.Now()
	if o.from != "" {
		if from, err = job.ParseInstant(o.from, zone); err != nil {
			return misusef("--from: %w", err)
		}
	}
	schedule, err := cron.Parse(expression, cron.Dialect(o.dialect), zone)
	if err != nil {
		return misuse(err)
	}
	fire, more := schedule.Next(from)
	if !more {
		return misusef("%w after %s (%s)", cron.ErrNever, from.In(zone).Format(instantLayout), schedule.Describe())
	}
	a.notef("%s (%s)", schedule.Describe(), zone)
	var instants []string
	for left := o.count; left > 0 && more; left-- {
		if instant := fire.Format(instantLayout); a.wantsJSON() {
			instants = append(instants, instant)
		} else {
			a.sayf("%s", instant)
		}
		fire, more = schedule.Next(fire)
	}
	if !more {
		a.notef("The schedule ends there.")
	}
	if a.wantsJSON() {
		return printJSON(a.stdout, instants)
	}
	return nil
}
