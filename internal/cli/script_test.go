package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"gridjob": func() { os.Exit(Main(os.Args, os.Stdout, os.Stderr)) }})
}

// TestScripts drives the program as a user does. Beside testscript's own commands, a script has:
//
//	exits STATUS ARG...   run gridjob, which must exit with that status
//	until PATTERN ARG...  run gridjob again and again, until its stdout matches
//	start NAME ARG...     run gridjob in the background, into NAME.out and NAME.err
//	serve ARG...          start a server, named server, on a free port, and set GRIDJOB_URL and ADDRESS
//	await PATTERN FILE    wait until the file matches
//	signal NAME SIGNAL    send INT, TERM or KILL
//	ends NAME STATUS      wait for that exit status; -1 is death by a signal
//	keep VARIABLE         set the variable to the last command's stdout
func TestScripts(t *testing.T) {
	nowhere := refusingURL(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GRIDJOB_URL", nowhere)
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[backgroundKey{}] = map[string]*background{}
			return os.Mkdir(env.Getenv("HOME"), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":  scriptCommand(1, cmdExits),
			"until":  scriptCommand(2, cmdUntil),
			"start":  scriptCommand(2, cmdStart),
			"serve":  scriptCommand(0, cmdServe),
			"await":  scriptCommand(2, cmdAwait),
			"signal": scriptCommand(2, cmdSignal),
			"ends":   scriptCommand(2, cmdEnds),
			"keep":   scriptCommand(1, cmdKeep),
		},
	})
}

// refusingURL holds a port without listening on it, so that nothing else can answer there.
func refusingURL(t *testing.T) string {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(fd) })
	syscall.CloseOnExec(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("http://127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

func scriptCommand(leastArgs int, do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes at least %d arguments, and no !", leastArgs)
		}
		do(ts, args)
	}
}

// eventually polls a condition. Its deadline only keeps a broken test from hanging.
func eventually(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func cmdExits(ts *testscript.TestScript, args []string) {
	checkStatus(ts, ts.Exec("gridjob", args[1:]...), args[0])
}

func cmdUntil(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, args[0], func() bool {
		return ts.Exec("gridjob", args[1:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

func cmdAwait(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, args[0], func() bool {
		text, err := os.ReadFile(ts.MkAbs(args[1]))
		return err == nil && pattern.Match(text)
	})
}

func cmdKeep(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

type backgroundKey struct{}

// background is a process that a script started. testscript's own hide their output until they end.
type background struct {
	process *os.Process
	done    chan struct{}
	err     error
}

func backgrounds(ts *testscript.TestScript) map[string]*background {
	return ts.Value(backgroundKey{}).(map[string]*background)
}

func (b *background) ended() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// inherited are the variables of a script that reach a background process.
var inherited = []string{
	"PATH", "HOME", "TMPDIR", "TZ", "GORACE", "GOCOVERDIR", "XDG_DATA_HOME",
	"GRIDJOB_URL", "GRIDJOB_TOKEN", "GRIDJOB_ADMIN_TOKEN", "GRIDJOB_CONFIG", "GRIDJOB_SLOTS", "GRIDJOB_TAG", "GRIDJOB_NAME",
}

func cmdStart(ts *testscript.TestScript, args []string) {
	name := args[0]
	create := func(suffix string) *os.File {
		file, err := os.Create(ts.MkAbs(name + suffix))
		ts.Check(err)
		return file
	}
	stdout, stderr := create(".out"), create(".err")
	defer stdout.Close()
	defer stderr.Close()
	cmd := exec.Command("gridjob", args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), stdout, stderr
	for _, variable := range inherited {
		if value := ts.Getenv(variable); value != "" {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	ts.Check(cmd.Start())
	b := &background{process: cmd.Process, done: make(chan struct{})}
	go func() {
		b.err = cmd.Wait()
		close(b.done)
	}()
	backgrounds(ts)[name] = b
	ts.Defer(func() {
		_ = b.process.Kill() // it may have ended
		<-b.done
		ts.Logf("[%s.err]\n%s", name, ts.ReadFile(stderr.Name()))
	})
}

var readyLine = regexp.MustCompile(`(?s)ready at (http://(\S+)).*\n\n$`)

func cmdServe(ts *testscript.TestScript, args []string) {
	cmdStart(ts, append([]string{"server", "server", "--listen", "127.0.0.1:0"}, args...))
	var match []string
	eventually(ts, "the server", func() bool {
		if backgrounds(ts)["server"].ended() {
			ts.Fatalf("the server ended")
		}
		out := ts.ReadFile("server.out")
		match = readyLine.FindStringSubmatch(out)
		return match != nil && strings.Contains(out, "gridjob runs")
	})
	ts.Setenv("GRIDJOB_URL", match[1])
	ts.Setenv("ADDRESS", match[2])
}

func cmdSignal(ts *testscript.TestScript, args []string) {
	signals := map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(backgrounds(ts)[args[0]].process.Signal(signals[args[1]]))
}

func cmdEnds(ts *testscript.TestScript, args []string) {
	b := backgrounds(ts)[args[0]]
	eventually(ts, args[0]+" to end", b.ended)
	checkStatus(ts, b.err, args[1])
}
