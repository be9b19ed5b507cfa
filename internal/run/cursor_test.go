package run_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

var noon = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)

func every(t *testing.T, period time.Duration) job.Timetable {
	table, _, err := (&job.Schedule{Every: job.Duration(period)}).Compile()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func jump(random *rand.Rand) time.Time {
	return noon.Add(time.Duration(random.IntN(1_000_000)) * time.Millisecond)
}

// Wherever the cursor is moved, and whatever the timetable becomes, no instant fires twice.
func TestCursorNeverRepeatsAnInstant(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		cursor, table, fired := run.Cursor{At: noon}, every(t, 10*time.Second), map[time.Time]bool{}
		for range 200 {
			if random.IntN(4) == 0 {
				cursor.At = jump(random)
			}
			if random.IntN(20) == 0 {
				table = every(t, time.Duration(1+random.IntN(10))*time.Second)
			}
			next, ok := cursor.Next(table)
			if !ok || !next.After(cursor.At) || fired[next] {
				t.Fatalf("seed %d: after %s comes %s (found: %t, fired before: %t)", seed, cursor.At, next, ok, fired[next])
			}
			cursor.Fire(next)
			fired[next] = true
			if !cursor.At.Equal(next) || len(cursor.Fired) > 8 {
				t.Fatalf("seed %d: after firing %s the cursor is at %s, with %d spans", seed, next, cursor.At, len(cursor.Fired))
			}
			for i, span := range cursor.Fired {
				if span.To.Before(span.From) || i > 0 && !span.From.After(cursor.Fired[i-1].To) {
					t.Fatalf("seed %d: the spans are out of order: %v", seed, cursor.Fired)
				}
			}
		}
	}
}

// While it has room for every span, the cursor is exactly the set of fired instants.
func TestCursorHoldsNothingBackWithinEightSpans(t *testing.T) {
	const period = 10 * time.Second
	table := every(t, period)
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var cursor run.Cursor
		fired := map[time.Time]bool{}
		for range 8 {
			cursor.At = jump(random)
			for range random.IntN(20) {
				want := cursor.At.Truncate(period).Add(period)
				for fired[want] {
					want = want.Add(period)
				}
				if got, _ := cursor.Next(table); !got.Equal(want) {
					t.Fatalf("seed %d: after %s comes %s, want %s", seed, cursor.At, got, want)
				}
				through := want.Add(time.Duration(random.IntN(300)) * time.Second)
				unfired := through
				for instant := want; !instant.After(unfired); instant = instant.Add(period) {
					if fired[instant] {
						unfired = instant.Add(-time.Microsecond)
					}
				}
				if got := cursor.Clear(want, through); !got.Equal(unfired) {
					t.Fatalf("seed %d: from %s it is clear until %s, want %s", seed, want, got, unfired)
				}
				cursor.Fire(want)
				fired[want] = true
			}
		}
	}
}

func TestCursorLeavesItsCopiesAlone(t *testing.T) {
	cursor := run.Cursor{At: noon}
	cursor.Fire(noon.Add(time.Second))
	snapshot := cursor
	cursor.Fire(noon.Add(2 * time.Second))
	if got := snapshot.Fired[0].To; !got.Equal(snapshot.At) {
		t.Errorf("a copy's span now ends at %s, want %s", got, snapshot.At)
	}
}
