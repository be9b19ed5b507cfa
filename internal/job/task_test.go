package job

import (
	"math"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/limit"
)

func TestBackoffGrows(t *testing.T) {
	r := Retry{Delay: new(Duration(10 * time.Second)), Factor: 3, MaxDelay: Duration(2 * time.Minute), Jitter: new(0.0)}
	for i, want := range []time.Duration{10 * time.Second, 30 * time.Second, 90 * time.Second, 2 * time.Minute} {
		if got := r.Backoff(i+1, 0.9); got != want {
			t.Errorf("retry %d waits %s, want %s", i+1, got, want)
		}
	}
	if got := new(Retry).Backoff(2, 0.5); got != 2100*time.Millisecond {
		t.Errorf("by default the second retry waits %s", got)
	}
}

func TestBackoffStaysBetweenDelayAndCap(t *testing.T) {
	longest := Duration(limit.MaxDuration)
	for _, c := range []struct {
		retry       Retry
		least, most time.Duration
	}{
		{Retry{}, time.Second, 10 * time.Minute},
		{Retry{Delay: new(Duration(0))}, 0, 0},
		{Retry{Delay: new(Duration(time.Hour))}, time.Hour, time.Hour},
		{Retry{Factor: math.MaxFloat64, Jitter: new(1.0)}, time.Second, 10 * time.Minute},
		{Retry{Delay: &longest, MaxDelay: longest, Jitter: new(1.0)}, limit.MaxDuration, limit.MaxDuration},
	} {
		for _, n := range []int{1, 2, 64, 2000, math.MaxInt32} {
			for _, random := range []float64{0, 0.999999} {
				if got := c.retry.Backoff(n, random); got < c.least || got > c.most {
					t.Errorf("%+v: retry %d waits %s, outside %s to %s", c.retry, n, got, c.least, c.most)
				}
			}
		}
	}
}

func TestBackoffKeepsJitterAtTheCap(t *testing.T) {
	if r := new(Retry); r.Backoff(100, 0.9)-r.Backoff(100, 0) < 30*time.Second {
		t.Error("retries at the cap are not spread out")
	}
}

func TestDefaultsFollowTheAction(t *testing.T) {
	for _, c := range []struct {
		action   Action
		needs    Capability
		patience time.Duration
	}{
		{Action{Run: "true"}, CanProcess, 5 * time.Minute},
		{Action{Exec: []string{"true"}}, CanProcess, 5 * time.Minute},
		{Action{HTTP: &HTTP{}}, CanHTTP, 30 * time.Second},
		{Action{Handler: "h"}, CanHandle("h"), 30 * time.Second},
	} {
		if task := (Task{Action: c.action}); task.Needs() != c.needs || task.Patience() != c.patience {
			t.Errorf("%+v needs %s and is lost after %s", c.action, task.Needs(), task.Patience())
		}
	}
	if grace := (&Task{KillGrace: new(Duration(0))}).Grace(); grace != 0 {
		t.Errorf("a kill_grace of zero became %s", grace)
	}
}

func TestTimeoutStopAfter(t *testing.T) {
	for timeout, want := range map[*Timeout]time.Duration{
		nil:                            0,
		{After: 5}:                     5,
		{After: 5, Then: TimeoutRetry}: 5,
		{After: 5, Then: TimeoutAlert}: 0,
	} {
		if got := timeout.StopAfter(); got != want {
			t.Errorf("%+v stops after %d, want %d", timeout, got, want)
		}
	}
}
