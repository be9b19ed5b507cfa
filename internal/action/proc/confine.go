package proc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/cgroup"
	"github.com/gridjob/gridjob/internal/job"
)

// watchInterval is the least time between two looks at a tree's memory and disk.
const watchInterval = 100 * time.Millisecond

// terms are what an attempt is held to. The zero value holds it to nothing.
type terms struct {
	// limits has only the resources that the Runner enforces.
	limits  job.Resources
	offline bool
	account *account
	// scratch asks for a private folder, and volume that it be a file system of its own.
	scratch, volume bool
}

// termsOf leaves out the resources that are only reserved here. It refuses a
// user or network that cannot be enforced.
func (r *Runner) termsOf(a *agent.Attempt) (t terms, err error) {
	for _, e := range a.Action.Requires() {
		if why := r.verdicts()[e]; why != nil {
			return t, fmt.Errorf("this worker cannot enforce %s: %w", e, why)
		}
	}
	if t.offline = a.Action.Network != ""; t.offline && a.Action.Network != job.NoNetwork {
		return t, fmt.Errorf("this worker does not know the network %q", a.Action.Network)
	}
	if len(a.Resources) > 0 {
		t.limits = job.Resources{}
	}
	for resource, amount := range a.Resources {
		if why, known := r.verdicts()[job.Enforcement(resource)]; known && why == nil && (resource == job.Disk || cgroup.Limits(resource)) {
			t.limits[resource] = amount
		}
	}
	t.scratch, t.volume = a.Resources[job.Disk] > 0, t.limits[job.Disk] > 0 && r.hasVolumes()
	if a.Action.User != "" {
		t.account, err = lookupAccount(a.Action.User)
	}
	return t, err
}

func (t *terms) needsCgroup() bool { return slices.ContainsFunc(t.limits.Names(), cgroup.Limits) }

// needsLauncher reports whether anything has to be done between fork and exec.
func (t *terms) needsLauncher() bool {
	return t.offline || t.account != nil || t.volume || t.needsCgroup()
}

// exhaustedError says that a tree ran out of something.
type exhaustedError struct {
	resource job.Resource
	limit    int64
}

func (e *exhaustedError) Error() string {
	return fmt.Sprintf("out of %s: the limit is %s", e.resource, e.resource.Format(e.limit))
}

// enclosure is what has been set up to hold one attempt to its terms.
type enclosure struct {
	terms
	// group and disk are nil where the terms have no need of them.
	group *cgroup.Group
	disk  *volume
	// folder is the scratch folder's path.
	folder string
}

// confine runs cmd on the given terms, until its tree is gone.
func (r *Runner) confine(ctx context.Context, l *link, t terms, files *scratch, cmd *command, log io.Writer) (agent.Result, error) {
	e := &enclosure{terms: t}
	defer func() {
		if err := e.close(); err != nil {
			fmt.Fprintln(log, "gridjob: cleaning up:", err)
		}
	}()
	if err := e.open(ctx, r.cgroups, files); err != nil {
		return agent.Result{}, err
	}
	if t.needsLauncher() {
		cmd.Launch = e.launch(files)
	} else if err := cmd.locate(); err != nil {
		return agent.Result{}, err
	}

	ctx, stopWatching := e.watch(ctx)
	end, err := l.run(ctx, cmd, log)
	stopWatching()
	if err != nil {
		return agent.Result{}, err
	}
	result, err := end.outcome(ctx, cmd)
	if e.group != nil {
		counted := e.group.Usage()
		result.Usage.PeakMemory = cmp.Or(counted.PeakMemory, result.Usage.PeakMemory)
		result.Usage.CPUTime = cmp.Or(counted.CPUTime, result.Usage.CPUTime)
	}
	if end.Cause == causeNone {
		err = e.explain(err)
	}
	return result, err
}

func (e *enclosure) open(ctx context.Context, cgroups *cgroup.Parent, files *scratch) (err error) {
	if e.scratch {
		if e.folder, err = files.addFolder(); err != nil {
			return err
		}
	}
	if e.account != nil {
		if err := files.giveTo(e.account); err != nil {
			return fmt.Errorf("cannot give the attempt's files to %s: %w", e.account.Name, err)
		}
	}
	if e.volume {
		if e.disk, err = newVolume(ctx, e.folder+".image", e.limits[job.Disk], e.account); err != nil {
			return fmt.Errorf("cannot limit disk: %w", err)
		}
	}
	if e.needsCgroup() {
		e.group, err = cgroups.New(e.limits)
	}
	return err
}

func (e *enclosure) launch(files *scratch) *launch {
	l := &launch{Offline: e.offline, Account: e.account, OwnFile: files.output}
	if e.group != nil {
		l.Cgroup = e.group.Entry
	}
	if e.disk != nil {
		l.Device, l.Folder = e.disk.device(), e.folder
	}
	return l
}

func (e *enclosure) close() (err error) {
	if e.group != nil {
		err = e.group.Remove()
	}
	if e.disk != nil {
		err = also(err, e.disk.close())
	}
	return err
}

// watch returns a context that ends as soon as the tree is seen past a limit.
func (e *enclosure) watch(ctx context.Context) (_ context.Context, stop func()) {
	if e.limits[job.Memory] == 0 && e.limits[job.Disk] == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause := watchInterval; ; {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			began := time.Now()
			if err := e.breach(); err != nil {
				cancel(err)
			}
			// A folder of very many files is not to keep a processor busy.
			pause = max(watchInterval, 9*time.Since(began))
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-stopped
	}
}

// breach returns an error if the tree has passed a limit that ends an attempt.
func (e *enclosure) breach() error {
	if e.limits[job.Memory] > 0 && e.group.OutOfMemory() {
		return e.outOf(job.Memory)
	}
	most := e.limits[job.Disk]
	if e.disk != nil && e.disk.holdsOver(most) || e.disk == nil && most > 0 && folderHoldsOver(e.folder, most) {
		return e.outOf(job.Disk)
	}
	return nil
}

// explain names the limit, if any, behind the way that a process ended by itself.
func (e *enclosure) explain(err error) error {
	if breach := e.breach(); breach != nil {
		return breach
	}
	// A job that is refused a process may well cope, so that only explains a failure.
	if err != nil && e.limits[job.Processes] > 0 && e.group.OutOfProcesses() {
		return also(e.outOf(job.Processes), err)
	}
	return err
}

func (e *enclosure) outOf(r job.Resource) error { return &exhaustedError{r, e.limits[r]} }
