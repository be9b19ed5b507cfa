package report

import (
	"fmt"
	"slices"
)

// Bound is the side of its limit that a figure must be on.
type Bound string

// The bounds.
const (
	AtLeast Bound = "at least"
	AtMost  Bound = "at most"
	Under   Bound = "under"
)

func (b Bound) holds(value, limit float64) bool {
	switch b {
	case AtLeast:
		return value >= limit
	case AtMost:
		return value <= limit
	default:
		return value < limit
	}
}

// Target is what a median should come to.
type Target struct {
	Of     Pair
	Metric Metric
	Bound  Bound
	Limit  float64
	// Against, when set, makes Limit a ratio to the best of these that was measured.
	Against []Pair
}

// Pairs returns all that must be measured to judge the target.
func (t Target) Pairs() []Pair { return append([]Pair{t.Of}, t.Against...) }

// Outcome is how a target fared.
type Outcome string

// The outcomes.
const (
	Met         Outcome = "met"
	Missed      Outcome = "missed"
	NotMeasured Outcome = "not measured"
)

// Verdict is a target, in words, beside what was reached.
type Verdict struct {
	Wanted, Reached string
	Outcome         Outcome
}

// Judge compares a target with the medians. A failed round of GridJob misses it.
func (r *Report) Judge(t Target) Verdict {
	v := Verdict{Wanted: fmt.Sprintf("%s %s", t.Bound, number(t.Limit)), Outcome: NotMeasured}
	value, measured := r.median(t.Of, t.Metric)
	unit := ""
	if len(t.Against) > 0 {
		rival, best, found := r.best(t)
		value, measured, unit = value/best, measured && found, "x"
		v.Wanted += "x " + t.describe(rival)
	}
	switch {
	case slices.ContainsFunc(r.Failures(), func(s Sample) bool { return s.Pair == t.Of }):
		v.Reached, v.Outcome = "failed", Missed
	case measured && t.Bound.holds(value, t.Limit):
		v.Reached, v.Outcome = number(value)+unit, Met
	case measured:
		v.Reached, v.Outcome = number(value)+unit, Missed
	}
	return v
}

// best returns the hardest rival that was measured, or else the first.
func (r *Report) best(t Target) (rival Pair, best float64, found bool) {
	rival = t.Against[0]
	for _, p := range t.Against {
		if value, measured := r.median(p, t.Metric); measured && (!found || t.Bound.holds(value, best)) {
			rival, best, found = p, value, true
		}
	}
	return rival, best, found
}

func (t Target) describe(rival Pair) string {
	switch {
	case rival.System == t.Of.System:
		return "its " + rival.Workload
	case rival.Workload != t.Of.Workload:
		return rival.System + "'s " + rival.Workload
	case len(t.Against) > 1:
		return "the best peer, " + rival.System
	}
	return rival.System
}
