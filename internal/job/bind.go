package job

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/suggest"
)

// ErrNUL refuses text that cannot be a process's argument or variable.
var ErrNUL = errors.New("holds a NUL character, which a process cannot be given")

// unknownShown is how many unknown params an error names.
const unknownShown = 10

// Bind checks a submitted JSON object against the declared params and fills in
// the defaults. It returns compact JSON, or nil when there are no params. Its
// error holds every fault, one a line.
//
// A handler job that declares no params takes any object.
func (j *Job) Bind(params []byte) ([]byte, error) {
	object, err := compactObject(params)
	if err != nil || len(j.Params) == 0 && (object == nil || j.Handler != "") {
		return object, err
	}
	values := make(map[string]json.RawMessage, len(j.Params))
	if object != nil {
		if err := json.Unmarshal(object, &values); err != nil {
			return nil, fmt.Errorf("the params are not valid JSON: %w", err)
		}
	}
	names := j.Params.Names()
	faults := unknownParams(values, names)
	for _, name := range names {
		if values[name], err = j.bindOne(j.Params[name], values[name]); err != nil {
			faults = append(faults, fmt.Errorf("the param %q %w", name, err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	bound, err := marshal(values)
	if err != nil {
		return nil, err
	}
	if err := limit.Bytes("params with their defaults", len(bound), limit.Params); err != nil {
		return nil, err
	}
	return bound, nil
}

// compactObject returns a JSON object without its white space, or nil for an empty one.
func compactObject(params []byte) ([]byte, error) {
	if err := limit.Bytes("params", len(params), limit.Params); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(params)) == 0 {
		return nil, nil
	}
	if !utf8.Valid(params) {
		return nil, errors.New("the params are not valid UTF-8")
	}
	var buf bytes.Buffer
	if err := json.Compact(&buf, params); err != nil {
		return nil, fmt.Errorf("the params are not valid JSON: %w", err)
	}
	switch object := buf.Bytes(); {
	case string(object) == "null" || string(object) == "{}":
		return nil, nil
	case object[0] != '{':
		return nil, fmt.Errorf("the params must be a JSON object, not %s", describeValue(object))
	default:
		return object, nil
	}
}

func unknownParams(values map[string]json.RawMessage, declared []string) []error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, ok := slices.BinarySearch(declared, name); ok {
			continue
		}
		if len(faults) == unknownShown {
			return append(faults, errors.New("more params are unknown"))
		}
		hint := suggest.Hint(name, declared)
		if len(declared) == 0 {
			hint = ": the job declares none"
		} else if hint == "" {
			hint = ": the job takes " + strings.Join(declared, ", ")
		}
		faults = append(faults, fmt.Errorf("unknown param %.*q%s", limit.Name, name, hint))
	}
	return faults
}

// CheckGiven refuses params that Bind would refuse whatever the values that
// are not known yet, which are nil. Its error holds every fault, one a line.
func (j *Job) CheckGiven(values map[string]json.RawMessage) error {
	if len(j.Params) == 0 && j.Handler != "" {
		return nil
	}
	names := j.Params.Names()
	faults := unknownParams(values, names)
	for _, name := range names {
		if value, given := values[name]; given && value == nil {
			continue
		}
		if _, err := j.bindOne(j.Params[name], values[name]); err != nil {
			faults = append(faults, fmt.Errorf("the param %q %w", name, err))
		}
	}
	return errors.Join(faults...)
}

// bindOne returns the value of one param; given is nil if it was left out.
func (j *Job) bindOne(p Param, given json.RawMessage) (json.RawMessage, error) {
	switch {
	case given != nil:
		return j.CheckParam(p, given)
	case p.Default != nil:
		return p.Default, nil
	default:
		return nil, fmt.Errorf("is required: give %s", p.Type.describe())
	}
}

// CheckParam is p.Check, and also refuses a value that the action could not be given.
func (a *Action) CheckParam(p Param, value json.RawMessage) (json.RawMessage, error) {
	canonical, err := p.Check(value)
	if err != nil || p.Type != TypeString || !bytes.Contains(canonical, []byte(`\u0000`)) || !a.startsProcess() {
		return canonical, err
	}
	var text string
	if json.Unmarshal(canonical, &text) == nil && strings.ContainsRune(text, 0) {
		return nil, ErrNUL
	}
	return canonical, nil
}

// Fingerprint returns a digest that is equal for bound params that differ only
// in key order, white space or string escapes.
func Fingerprint(params []byte) [32]byte {
	if len(params) == 0 {
		params = []byte("{}")
	}
	if value, err := DecodeValue(params); err == nil {
		if canonical, err := EncodeValue(value); err == nil {
			params = canonical
		}
	}
	return sha256.Sum256(params)
}
