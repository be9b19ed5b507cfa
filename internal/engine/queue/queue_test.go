package queue_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/run"
)

type member struct {
	ticket    queue.Ticket[*member]
	rank, tie int64
}

func inOrder(a, b *member) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.tie, b.tie)) }

// Tickets move at random within and between two heaps, beside a map of where each should be.
func TestHeapAgreesWithAModel(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		heaps := make([]queue.Heap[*member], 2)
		home := map[*member]*queue.Heap[*member]{}
		members := make([]*member, 1+random.IntN(60))
		for i := range members {
			members[i] = &member{tie: int64(i)}
			members[i].ticket.Holder = members[i]
		}
		expected := func(h *queue.Heap[*member]) []*member {
			return slices.DeleteFunc(slices.SortedFunc(maps.Keys(home), inOrder), func(m *member) bool { return home[m] != h })
		}
		for step := range 300 {
			m, h := members[random.IntN(len(members))], &heaps[random.IntN(2)]
			switch choice := random.IntN(5); {
			case choice == 0:
				m.ticket.Leave()
				delete(home, m)
			case choice == 1 && h.Len() > 0:
				if m = h.Pop(); m != expected(h)[0] {
					t.Fatalf("seed %d, step %d: popped a member that was not first", seed, step)
				}
				delete(home, m)
			default:
				m.rank, home[m] = random.Int64N(20)-10, h
				h.Push(&m.ticket, m.rank, m.tie)
			}
			want := expected(h)
			if m.ticket.Queued() != (home[m] != nil) || m.ticket.In(h) != (home[m] == h) {
				t.Fatalf("seed %d, step %d: a ticket is wrong about where it is", seed, step)
			}
			if h.Len() != len(want) || !slices.Equal(slices.SortedFunc(h.All(), inOrder), want) {
				t.Fatalf("seed %d, step %d: the heap has %d members, want %d others", seed, step, h.Len(), len(want))
			}
			if len(want) == 0 {
				continue
			}
			if first, rank := h.First(); first != want[0] || rank != first.rank || !h.Due(rank) || h.Due(rank-1) {
				t.Fatalf("seed %d, step %d: the first rank is %d, want %d", seed, step, rank, want[0].rank)
			}
		}
	}
}

func TestHeapKeepsItsOrderAsItShrinks(t *testing.T) {
	const n = 20_000
	var h queue.Heap[int]
	for _, rank := range rand.New(rand.NewPCG(1, 0)).Perm(n) {
		h.Push(&queue.Ticket[int]{Holder: rank}, int64(rank), 0)
	}
	for want := range n {
		if got := h.Pop(); got != want {
			t.Fatalf("popped %d, want %d", got, want)
		}
	}
	if h.Due(n) {
		t.Error("an empty heap has something due")
	}
}

// The roster grows and drains in turn, so that it is compacted at many sizes.
func TestRosterAgreesWithASlice(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var roster queue.Roster
		var model []run.ID
		var last run.ID
		for step := range 1000 {
			if growing := step/200%2 == 0; len(model) == 0 || growing == (random.IntN(10) > 0) {
				last += 1 + run.ID(random.IntN(3))
				roster.Add(last)
				model = append(model, last)
			} else {
				i := random.IntN(len(model))
				roster.Remove(model[i])
				model = slices.Delete(model, i, i+1)
			}
			before := run.ID(random.Int64N(int64(last) + 3))
			want := slices.DeleteFunc(slices.Clone(model), func(id run.ID) bool { return before != 0 && id >= before })
			slices.Reverse(want)
			if got := slices.Collect(roster.Below(before)); roster.Len() != len(model) || !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: of %d ids, those below %d are %v; want %v of %d", seed, step, roster.Len(), before, got, want, len(model))
			}
		}
	}
}
