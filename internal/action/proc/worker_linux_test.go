package proc

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
)

// workerPlan is what a worker in its own process does: it runs one script in
// its working directory, holding the file "hold", and writes Do's error to "result".
type workerPlan struct {
	Script           string
	Lease, KillGrace time.Duration
	// Upgrade replaces the worker's binary before its first attempt.
	Upgrade bool
	// DieAtOnce kills the worker before its first attempt.
	DieAtOnce bool
	Resources job.Resources
}

func workerMain(arg string) error {
	var plan workerPlan
	if err := json.Unmarshal([]byte(arg), &plan); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	hold, err := os.Create("hold")
	if err != nil {
		return err
	}
	defer hold.Close()
	if err := syscall.Flock(int(hold.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cfg := Config{Command: superviseCommand(), Will: []byte("will"), Hold: hold}
	if plan.Upgrade {
		cfg.Will = nil // so that the supervisor starts after the upgrade
	}
	r, err := Start(cfg)
	if err != nil {
		return err
	}
	if plan.DieAtOnce {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	if plan.Upgrade {
		if err := also(os.Remove(os.Args[0]), os.WriteFile(os.Args[0], []byte("another version"), 0o700)); err != nil {
			return err
		}
	}
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			r.Renew(agent.Now())
		}
	}()
	a := attempt(job.Action{Run: plan.Script})
	a.Lease, a.KillGrace, a.Resources = plan.Lease, plan.KillGrace, plan.Resources
	_, err = r.Do(context.Background(), a)
	return also(os.WriteFile("result", fmt.Append(nil, err), 0o600), r.Close())
}

type worker struct {
	*exec.Cmd
	t *testing.T
}

func startWorker(t *testing.T, binary string, plan workerPlan) worker {
	arg, err := json.Marshal(plan)
	must(t, err)
	w := worker{exec.Command(binary, "worker", string(arg)), t}
	w.Dir, w.Stderr = t.TempDir(), os.Stderr
	w.Env = append(os.Environ(), "TMPDIR="+w.Dir)
	w.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, w.Start())
	t.Cleanup(func() {
		_ = w.Process.Kill()
		_ = w.Wait()
	})
	return w
}

func testBinary(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func (w worker) signalGroup(sig syscall.Signal) { must(w.t, syscall.Kill(-w.Process.Pid, sig)) }

func (w worker) supervisor() process {
	table, _ := readProcesses()
	children := table[w.Process.Pid]
	if len(children) != 1 {
		w.t.Fatalf("the worker has %d children, want only its supervisor", len(children))
	}
	return children[0]
}

func (w worker) wantResult(want error) {
	w.t.Helper()
	must(w.t, w.Wait())
	if got, _ := os.ReadFile(w.Dir + "/result"); string(got) != fmt.Sprint(want) {
		w.t.Errorf("Do returned %q, want %v", got, want)
	}
}

func canLock(t *testing.T, path string) bool {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func TestWorkerKilled(t *testing.T) {
	t.Parallel()
	w := startWorker(t, testBinary(t), workerPlan{
		Script: "trap 'echo cleaning up; touch cleaned' TERM; ls -l /proc/self/fd > files" + stubborn + "wait",
		Lease:  time.Hour, KillGrace: time.Hour,
	})
	tree, supervisor := waitForPids(t, w.Dir, stubbornCount), w.supervisor()
	w.signalGroup(syscall.SIGKILL)

	waitFor(t, "the lock", func() bool { return canLock(t, w.Dir+"/hold") })
	wantAlive(t, tree, 0)
	waitFor(t, "the will", func() bool { return exists(w.Dir + "/will") })
	waitFor(t, "the supervisor to exit", func() bool { return countAlive(supervisor) == 0 })
	if !exists(w.Dir + "/cleaned") {
		t.Error("the script's trap did not finish")
	}
	if files, _ := os.ReadFile(w.Dir + "/files"); strings.Contains(string(files), "/hold") {
		t.Errorf("the job had the held file open:\n%s", files)
	}
	if left, _ := filepath.Glob(w.Dir + "/gridjob-*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestWorkerFrozen(t *testing.T) {
	t.Parallel()
	w := startWorker(t, testBinary(t), workerPlan{Script: stubborn + "wait", Lease: time.Second, KillGrace: 200 * time.Millisecond})
	tree := waitForPids(t, w.Dir, stubbornCount)
	w.signalGroup(syscall.SIGSTOP)
	waitFor(t, "the tree to end", func() bool { return countAlive(tree...) == 0 })
	w.signalGroup(syscall.SIGCONT)
	w.wantResult(agent.ErrLeaseExpired)
}

func TestWorkerAndSupervisorKilled(t *testing.T) {
	t.Parallel()
	w := startWorker(t, testBinary(t), workerPlan{Script: "trap '' TERM; echo $$ > pids; exec sleep 60", Lease: time.Hour})
	child, supervisor := waitForPids(t, w.Dir, 1), w.supervisor()
	w.signalGroup(syscall.SIGSTOP)
	supervisor.signal(syscall.SIGKILL)
	w.signalGroup(syscall.SIGKILL)
	waitFor(t, "the child to die", func() bool { return countAlive(child...) == 0 })
}

func TestSignalsForTheWorkerDoNotReachJobs(t *testing.T) {
	t.Parallel()
	w := startWorker(t, testBinary(t), workerPlan{Script: "echo $$ > pids" + awaitGo, Lease: time.Hour})
	waitForPids(t, w.Dir, 1)
	w.signalGroup(syscall.SIGINT)
	w.supervisor().signal(syscall.SIGTERM)
	proceed(t, w.Dir)
	w.wantResult(nil)
}

func TestBinaryReplaced(t *testing.T) {
	t.Parallel()
	binary := t.TempDir() + "/gridjob"
	must(t, exec.Command("cp", testBinary(t), binary).Run())
	startWorker(t, binary, workerPlan{Script: "true", Lease: time.Hour, Upgrade: true}).wantResult(nil)
}
