// Command bench measures GridJob beside its peers. docs/benchmarks.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
	"github.com/gridjob/gridjob/bench/workload"
	"github.com/gridjob/gridjob/internal/testbed"
)

type settings struct {
	workloads, systems string
	rounds             int
	scale              float64
	json, profile      string
	markdown           bool
}

func main() {
	var err error
	if order := os.Getenv(orderVariable); order != "" {
		err = obey(order)
	} else {
		err = run(parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (s settings) {
	flag.StringVar(&s.workloads, "workloads", "", "a comma-separated `list` of "+choices(workload.All, workloadName)+" (default: those up to start)")
	flag.StringVar(&s.systems, "systems", "", "a comma-separated `list` of "+choices(system.All, systemName)+" (default: those that each workload's targets name)")
	flag.IntVar(&s.rounds, "rounds", 3, "how many times to take each measurement")
	flag.Float64Var(&s.scale, "scale", 1, "what to multiply every workload's size by")
	flag.StringVar(&s.json, "json", "", "also write every measurement to this `file`")
	flag.StringVar(&s.profile, "profile", "", "write profiles of the load process and of GridJob's processes to this `folder`")
	flag.BoolVar(&s.markdown, "markdown", false, "print the report as Markdown")
	flag.Parse()
	if flag.NArg() > 0 || s.rounds < 1 || !(s.scale > 0 && s.scale <= 100) {
		fmt.Fprintln(os.Stderr, "bench takes only flags, with -rounds at least 1, and -scale above 0 and at most 100")
		flag.Usage()
		os.Exit(2)
	}
	return s
}

func run(s settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	p, err := newPlan(s.workloads, s.systems, (*system.System).Missing)
	if err != nil {
		return err
	}
	r := &report.Report{
		Command: strings.Join(append([]string{"go -C bench run ."}, os.Args[1:]...), " "), Began: time.Now(),
		Versions: map[string]string{"Go": strings.TrimPrefix(runtime.Version(), "go"), "GridJob": commit()},
		Rounds:   s.rounds, Scale: s.scale, Skipped: p.skipped, Targets: p.targets,
	}
	for _, why := range p.skipped {
		fmt.Fprintln(os.Stderr, "skipping", why)
	}
	if r.Machine, err = machine.Describe(); err != nil {
		return err
	}
	// Every measurement gets this one build, whatever happens to the source meanwhile.
	if _, err := testbed.Build("./cmd/gridjob"); err != nil {
		return err
	}
	b := bench{report: r}
	if s.profile != "" {
		if b.profiler, err = newProfiler(ctx, s.profile); err != nil {
			return err
		}
	}
	b.runRounds(ctx, p)
	if s.markdown {
		fmt.Print(r.Markdown())
	} else {
		fmt.Print(r.Text())
	}
	if n := len(r.Failures()); n > 0 {
		err = fmt.Errorf("%d of %d measurements failed", n, len(r.Samples))
	}
	return errors.Join(err, writeJSON(s.json, r), ctx.Err())
}

// commit names the source that GridJob is built from.
func commit() string {
	root, _ := testbed.Root() // the build will say what is wrong
	out, err := exec.Command("git", "-C", root, "describe", "--always", "--dirty").Output()
	if err != nil {
		return "(not from Git)"
	}
	return strings.TrimSpace(string(out))
}

func writeJSON(path string, r *report.Report) error {
	if path == "" {
		return nil
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
