package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
)

// resourcesValue is a repeatable flag of name=amount pairs.
type resourcesValue job.Resources

func (r *resourcesValue) String() string { return job.Resources(*r).String() }
func (*resourcesValue) Type() string     { return "NAME=AMOUNT" }

// Set adds one pair, or several with commas between them.
func (r *resourcesValue) Set(text string) error { return eachAmount(text, r.add) }

// eachAmount calls add for each of the name=amount pairs that commas separate.
func eachAmount(text string, add func(name, amount string) error) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok {
			return fmt.Errorf("the resource %q must be written name=amount, such as gpu=2", pair)
		}
		if err := add(name, amount); err != nil {
			return err
		}
	}
	return nil
}

func (r *resourcesValue) add(name, text string) error {
	resource := job.Resource(name)
	amount, err := resource.Parse(text)
	if err != nil {
		return err
	}
	if earlier, ok := (*r)[resource]; ok && earlier != amount {
		return fmt.Errorf("the resource %s is given as both %s and %s", name, resource.Format(earlier), text)
	}
	if *r == nil {
		*r = resourcesValue{}
	}
	(*r)[resource] = amount
	return nil
}

// priorityValue is a flag for a priority, which tells its default from one that was given.
type priorityValue struct {
	priority int
	given    bool
}

func (p *priorityValue) String() string { return strconv.Itoa(p.priority) }
func (*priorityValue) Type() string     { return "P" }

func (p *priorityValue) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < -limit.Priority || n > limit.Priority {
		return fmt.Errorf("must be a whole number from %d to %d", -limit.Priority, limit.Priority)
	}
	*p = priorityValue{n, true}
	return nil
}
