package queue

import (
	"iter"
	"slices"

	"github.com/gridjob/gridjob/internal/run"
)

// Roster is a set of run ids that are added in rising order, and can be read
// backwards from any point. The zero Roster is empty.
type Roster struct {
	// ids is sorted by absolute value. A removed id stays, negated, until
	// half of them are removed.
	ids     []run.ID
	removed int
}

// Len returns the number of ids.
func (r *Roster) Len() int { return len(r.ids) - r.removed }

// Add adds an id that is greater than every one before it.
func (r *Roster) Add(id run.ID) { r.ids = append(r.ids, id) }

// Remove removes an id that is present.
func (r *Roster) Remove(id run.ID) {
	r.ids[r.search(id)] = -id
	if r.removed++; 2*r.removed > len(r.ids) {
		r.ids, r.removed = slices.DeleteFunc(r.ids, func(id run.ID) bool { return id < 0 }), 0
		if len(r.ids) < cap(r.ids)/8 {
			r.ids = append([]run.ID(nil), r.ids...)
		}
	}
}

// Below yields the ids under before, greatest first; all of them if before is
// 0. The roster must not change meanwhile.
func (r *Roster) Below(before run.ID) iter.Seq[run.ID] {
	return func(yield func(run.ID) bool) {
		end := len(r.ids)
		if before != 0 {
			end = r.search(before)
		}
		for _, id := range slices.Backward(r.ids[:end]) {
			if id > 0 && !yield(id) {
				return
			}
		}
	}
}

// Rising yields the ids, least first. The roster must not change meanwhile.
func (r *Roster) Rising() iter.Seq[run.ID] {
	return func(yield func(run.ID) bool) {
		for _, id := range r.ids {
			if id > 0 && !yield(id) {
				return
			}
		}
	}
}

func (r *Roster) search(id run.ID) int {
	i, _ := slices.BinarySearchFunc(r.ids, id, func(have, want run.ID) int { return int(max(have, -have) - want) })
	return i
}
