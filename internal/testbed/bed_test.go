package testbed_test

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/gridjob/gridjob/internal/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, bed := t.Context(), testbed.For(t)
	server, err := bed.StartServer(ctx, testbed.Options{Args: []string{"--no-worker"}})
	check(t, err)
	worker, err := bed.StartWorker(ctx, "box", testbed.Options{URL: server.URL})
	check(t, err)
	check(t, server.Restart(ctx))
	client, err := bed.Start(testbed.Options{URL: server.URL, Args: []string{"exec", "--", "sh", "-c", "trap '' TERM; sleep 300 & echo going; wait"}})
	check(t, err)
	check(t, client.AwaitOutput(ctx, "going\n"))
	descendants, err := worker.PID().Descendants()
	if err != nil || len(descendants) != 3 {
		t.Fatalf("below the worker are %v (%v), want a supervisor, a shell and sleep", descendants, err)
	}
	if size, err := server.PID().Memory(); err != nil || size < 1<<20 {
		t.Errorf("the server's memory is %d (%v)", size, err)
	}

	// With no server to tell, the killed worker's supervisor would linger.
	check(t, server.Signal(syscall.SIGSTOP))
	check(t, worker.Kill())
	check(t, bed.Close())
	for _, pid := range append(descendants, server.PID(), worker.PID(), client.PID()) {
		if pid.Alive() {
			t.Errorf("process %d is left", pid)
		}
	}
	if _, err := os.Stat(bed.Dir); !os.IsNotExist(err) {
		t.Errorf("the folder is left: %v", err)
	}
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	t.Parallel()
	const ownerVariable = "TESTBED_OWNER"
	if os.Getenv(ownerVariable) != "" {
		bed := testbed.For(t)
		server, err := bed.StartServer(t.Context(), testbed.Options{})
		check(t, err)
		check(t, server.Signal(syscall.SIGSTOP))
		fmt.Printf("%d %q\n", server.PID(), bed.Dir)
		check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), ownerVariable+"=1")
	out, _ := owner.Output() // it kills itself
	var server testbed.PID
	var dir string
	if _, err := fmt.Sscanf(string(out), "%d %q", &server, &dir); err != nil {
		t.Fatalf("the owner wrote %q: %v", out, err)
	}
	check(t, testbed.Await(t.Context(), "the server and its folder to go", func() (bool, error) {
		_, err := os.Stat(dir)
		return !server.Alive() && os.IsNotExist(err), nil
	}))
}
