package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// Steps are a graph's, in the order of the file. Their JSON is an object, by name, in that order.
type Steps []Step

// MarshalJSON implements json.Marshaler.
func (s Steps) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	for i := range s {
		name, err := marshal(s[i].Name)
		if err != nil {
			return nil, err
		}
		step, err := marshal(&s[i])
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "%s:%s", name, step)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Steps) UnmarshalJSON(text []byte) error {
	dec := strictly(text)
	if first, _ := dec.Token(); first != json.Delim('{') {
		return errors.New("steps must be an object")
	}
	for *s = nil; dec.More(); {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		step := Step{Name: fmt.Sprint(name)}
		if err := dec.Decode(&step); err != nil {
			return err
		}
		*s = append(*s, step)
	}
	return nil
}

// Step is one task of a graph.
type Step struct {
	Name        string   `json:"-"`
	Description string   `json:"description,omitempty"`
	Needs       []string `json:"needs,omitempty"`
	// If is a CEL condition; when it is false the step is skipped.
	If           string `json:"if,omitempty"`
	When         When   `json:"when,omitempty"`
	AllowFailure bool   `json:"allow_failure,omitempty"`
	Task
}

// When says how a step's needs must have ended for it to run. It is judged once they all have.
type When string

// The rules for When.
const (
	AllSucceeded When = "all_succeeded"
	AnySucceeded When = "any_succeeded"
	AnyFailed    When = "any_failed"
	NoneFailed   When = "none_failed"
	Always       When = "always"
)

// Rule returns When or its default.
func (s *Step) Rule() When { return cmp.Or(s.When, AllSucceeded) }

// FanOut repeats a task's action. At most one of ForEach, Shards and Broadcast is set.
type FanOut struct {
	// ForEach is a JSON array, or a JSON string that holds one expression.
	ForEach json.RawMessage `json:"for_each,omitempty"`
	Shards  int             `json:"shards,omitempty"`
	// Broadcast runs the action once on every matching worker.
	Broadcast bool `json:"broadcast,omitempty"`
	// MaxParallel bounds the unfinished children; 0 for no bound.
	MaxParallel int `json:"max_parallel,omitempty"`
	// BatchSize, when set, gives each child a list of up to that many items.
	BatchSize int `json:"batch_size,omitempty"`
}

// Fans reports whether the action is repeated.
func (f *FanOut) Fans() bool { return f.ForEach != nil || f.Shards > 0 || f.Broadcast }

// Values are named JSON values. A string in them, at any depth, may hold
// expressions; one that is a single expression takes that value's own type.
type Values map[string]json.RawMessage
