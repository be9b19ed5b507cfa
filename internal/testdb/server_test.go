package testdb

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectGone(t *testing.T, addr, dir string) {
	t.Helper()
	if conn, err := net.Dial("tcp", addr); err == nil {
		conn.Close()
		t.Error("the server still listens")
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its folder: %v", err)
	}
}

func TestDataSurvivesUntilClose(t *testing.T) {
	for kind, table := range map[Kind]string{PostgreSQL: "kept", MariaDB: "test1.kept"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := Private(t, kind, Options{})
			NewDatabase(t, s)
			must(t, s.Exec(t.Context(), "CREATE TABLE "+table+" (n int)"))
			for _, end := range []func(){s.Kill, s.Stop} {
				if end(); s.Exec(t.Context(), "SELECT 1") == nil {
					t.Fatal("an ended server answered")
				}
				must(t, s.Restart(t.Context()))
				must(t, s.Exec(t.Context(), "SELECT n FROM "+table))
			}
			must(t, s.Close())
			expectGone(t, s.Addr(), s.home.dir)
		})
	}
}

func TestPromotedReplicaHasEveryCommit(t *testing.T) {
	t.Parallel()
	primary := Private(t, PostgreSQL, Options{})
	replica := Own(t, primary.Replica)
	must(t, Own(t, primary.Pooler).Exec(t.Context(), "CREATE TABLE kept (n int)"))
	const write = "INSERT INTO kept VALUES (1)"
	if replica.Exec(t.Context(), write) == nil {
		t.Error("a replica took a write")
	}
	primary.Kill()
	must(t, replica.Promote(t.Context()))
	must(t, replica.Exec(t.Context(), write))
}

func TestMissingProgram(t *testing.T) {
	if _, err := findProgram("gridjob-no-such-server", "none"); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
}

func TestServerEndsWithAKilledProcess(t *testing.T) {
	const asChild = "GRIDJOB_TESTDB_CHILD"
	if os.Getenv(asChild) != "" {
		s := Private(t, PostgreSQL, Options{})
		fmt.Println(s.Addr(), s.home.dir)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	t.Parallel()
	_, err := findProgram("postgres", "postgresql")
	require(t, err)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), asChild+"=1")
	_, err = child.StdinPipe()
	must(t, err)
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	var addr, dir string
	_, err = fmt.Fscanln(bufio.NewReader(out), &addr, &dir)
	must(t, err)
	must(t, child.Process.Kill())
	_ = child.Wait()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(dir); err != nil {
			break
		}
	}
	expectGone(t, addr, dir)
}
