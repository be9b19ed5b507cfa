package run

import (
	"fmt"
	"slices"

	"github.com/gridjob/gridjob/internal/job"
)

// Namespace is a namespace's settings. One needs none to be used.
type Namespace struct {
	Name string
	// Weight is its share of the workers that it competes for; default 1.
	Weight int
	// Ordering defaults to the server's.
	Ordering Ordering
	// MaxRunning bounds its attempts on workers, and Quota what they reserve. Zero is no bound.
	MaxRunning int
	Quota      job.Resources
	// MaxLive bounds its unfinished runs, in place of the server's limit.
	MaxLive int
}

// Ordering says which of a namespace's ready runs goes first.
type Ordering string

// The orderings. Each is first in, first out among equals.
const (
	// ByPriority takes the highest priority.
	ByPriority Ordering = "priority"
	FIFO       Ordering = "fifo"
	// Fair takes turns between fair keys, or else submitters.
	Fair Ordering = "fair"
	// Adaptive is ByPriority, and also takes turns while more runs wait than there are slots.
	Adaptive Ordering = "adaptive"
)

// Orderings lists them all.
var Orderings = []Ordering{ByPriority, FIFO, Fair, Adaptive}

// Check refuses an unknown ordering.
func (o Ordering) Check() error {
	if !slices.Contains(Orderings, o) {
		return fmt.Errorf("the ordering must be one of %v, not %.40q", Orderings, o)
	}
	return nil
}
