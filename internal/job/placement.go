package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Sharing is how a task takes its part of the cluster. Steps inherit all of it.
type Sharing struct {
	// Prefer ranks the matching workers by how many of these tags they have.
	Prefer    Tags      `json:"prefer,omitempty"`
	Resources Resources `json:"resources,omitempty"`
	// Priority is higher for what goes first.
	Priority    *int  `json:"priority,omitempty"`
	Preemptible *bool `json:"preemptible,omitempty"`
	// Strategy defaults to the server's.
	Strategy Strategy `json:"strategy,omitempty"`
	// RoutingKey and FairKey may hold expressions.
	RoutingKey string `json:"routing_key,omitempty"`
	FairKey    string `json:"fair_key,omitempty"`
}

// Rank returns Priority or its default.
func (s *Sharing) Rank() int {
	if s.Priority == nil {
		return 0
	}
	return *s.Priority
}

// MayPreempt returns Preemptible or its default.
func (s *Sharing) MayPreempt() bool { return s.Preemptible != nil && *s.Preemptible }

// Limits hold a task back. Steps inherit none of them.
type Limits struct {
	Concurrency *Concurrency `json:"concurrency,omitempty"`
	Rate        *Rate        `json:"rate,omitempty"`
	// StartWithin times a run out if it has not started that long after it was due.
	StartWithin Duration `json:"start_within,omitempty"`
}

// Concurrency bounds the runs of a namespace that have one key and go at once.
type Concurrency struct {
	// Key may hold expressions. It defaults to the task's own name.
	Key   string `json:"key,omitempty"`
	Limit int    `json:"limit"`
}

// Rate bounds the starts of a namespace that have one key, in any window of Per.
type Rate struct {
	// Key is as for Concurrency.
	Key   string   `json:"key,omitempty"`
	Limit int      `json:"limit"`
	Per   Duration `json:"per"`
}

// Strategy chooses among the workers that have room for a run.
type Strategy string

// The strategies.
const (
	Random     Strategy = "random"
	RoundRobin Strategy = "round_robin"
	SlotRatio  Strategy = "slot_ratio"
	SystemLoad Strategy = "system_load"
	BinPack    Strategy = "bin_pack"
)

// Strategies lists them all.
var Strategies = []Strategy{Random, RoundRobin, SlotRatio, SystemLoad, BinPack}

// NoNetwork is the one value of an action's Network.
const NoNetwork = "none"

// Resource names something that a worker has only so much of.
type Resource string

// The resources with a meaning of their own. Any other name is just counted.
const (
	CPU    Resource = "cpu"
	Memory Resource = "memory"
	Disk   Resource = "disk"
	// Bandwidth is in bytes a second.
	Bandwidth Resource = "bandwidth"
	// Processes bounds a process tree. It is never reserved.
	Processes Resource = "processes"
)

// CheckResourceName also catches a misspelling that would otherwise be a resource which nothing uses.
func CheckResourceName(name string) error {
	meant := map[string]Resource{"cpu": CPU, "cpus": CPU, "cores": CPU, "memory": Memory, "mem": Memory, "ram": Memory,
		"disk": Disk, "bandwidth": Bandwidth, "processes": Processes, "pids": Processes}[strings.ToLower(name)]
	if meant != "" && string(meant) != name {
		return fmt.Errorf("write %q, not %q", meant, name)
	}
	return CheckName("resource", name)
}

// Resources are amounts: bytes of memory, disk and bandwidth, and thousandths of anything else.
type Resources map[Resource]int64

// Whole is the amount for one of a resource that is not in bytes.
const Whole = 1000

func (r Resource) inBytes() bool { return r == Memory || r == Disk || r == Bandwidth }

// Parse reads an amount of the resource: 512Mi or 2G of bytes, otherwise 2, 0.5 or 500m.
func (r Resource) Parse(text string) (int64, error) {
	const most = 1 << 53
	var amount float64
	var err error
	if number, milli := strings.CutSuffix(text, "m"); !r.inBytes() {
		if amount, err = strconv.ParseFloat(number, 64); !milli {
			amount *= Whole
		}
	} else if !milli { // to Kubernetes 512m is half a byte, and to Docker 512Mi
		var bytes uint64
		bytes, err = humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
		amount = float64(bytes)
	}
	switch {
	case err == nil && amount >= 1 && amount <= most && !strings.Contains(text, ","):
		return int64(math.Round(amount)), nil
	case r.inBytes():
		return 0, fmt.Errorf("%s must be a size above zero, such as 512Mi or 2G, not %q", r, text)
	default:
		return 0, fmt.Errorf("%s must be a number of at least 0.001, such as 2, 0.5 or 500m, not %q", r, text)
	}
}

// Format writes an amount exactly, as Parse reads it.
func (r Resource) Format(amount int64) string {
	if !r.inBytes() {
		return strconv.FormatFloat(float64(amount)/Whole, 'f', -1, 64)
	}
	for _, unit := range []struct {
		name string
		size int64
	}{{"Ti", 1 << 40}, {"T", 1e12}, {"Gi", 1 << 30}, {"G", 1e9}, {"Mi", 1 << 20}, {"M", 1e6}, {"Ki", 1 << 10}, {"k", 1e3}} {
		if amount != 0 && amount%unit.size == 0 {
			return strconv.FormatInt(amount/unit.size, 10) + unit.name
		}
	}
	return strconv.FormatInt(amount, 10)
}

// MarshalJSON writes the amounts as a job file does.
func (rs Resources) MarshalJSON() ([]byte, error) {
	spelled := make(map[Resource]string, len(rs))
	for name, amount := range rs {
		spelled[name] = name.Format(amount)
	}
	return json.Marshal(spelled)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (rs *Resources) UnmarshalJSON(text []byte) error {
	var spelled map[Resource]string
	err := json.Unmarshal(text, &spelled)
	*rs = make(Resources, len(spelled))
	for name, amount := range spelled {
		var fault error
		(*rs)[name], fault = name.Parse(amount)
		err = errors.Join(err, fault)
	}
	return err
}

// Names returns the resources in order.
func (rs Resources) Names() []Resource { return slices.Sorted(maps.Keys(rs)) }

// Pairs returns each amount as "name=amount", in order.
func (rs Resources) Pairs() []string {
	pairs := make([]string, 0, len(rs))
	for _, name := range rs.Names() {
		pairs = append(pairs, string(name)+"="+name.Format(rs[name]))
	}
	return pairs
}

func (rs Resources) String() string { return strings.Join(rs.Pairs(), ", ") }

// Reserved returns those that take up a worker's capacity.
func (rs Resources) Reserved() Resources {
	if _, ok := rs[Processes]; !ok {
		return rs
	}
	reserved := maps.Clone(rs)
	delete(reserved, Processes)
	return reserved
}

// Named returns those that a worker must be told that it has, since it does not detect them.
func (rs Resources) Named() Resources {
	named := maps.Clone(rs)
	maps.DeleteFunc(named, func(name Resource, _ int64) bool {
		return name == CPU || name == Memory || name == Disk || name == Processes
	})
	return named
}

// Enforcement names something that a worker can hold a process to: a Resource, or one of these.
type Enforcement string

// A run that asks for one of these goes only to a worker that enforces it.
const (
	EnforcesNetwork Enforcement = "network"
	EnforcesUser    Enforcement = "user"
)

// Requires returns what a worker must enforce to be given the action.
func (a *Action) Requires() (required []Enforcement) {
	if a.Network != "" {
		required = append(required, EnforcesNetwork)
	}
	if a.User != "" {
		required = append(required, EnforcesUser)
	}
	return required
}
