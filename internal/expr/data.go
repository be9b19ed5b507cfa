package expr

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/common/types/ref"

	"github.com/gridjob/gridjob/internal/job"
)

// Data is a JSON value for expressions to read. It is decoded once, when one
// first does, and is safe for concurrent use. A nil Data stands for no value.
type Data struct {
	text []byte

	decode  sync.Once
	decoded ref.Val

	mu sync.Mutex
	// lessened holds the results of without.
	lessened map[string][]byte
}

// NewData returns the Data of JSON text, which must not change afterwards, or nil for no text.
func NewData(text []byte) *Data {
	if len(text) == 0 {
		return nil
	}
	return &Data{text: text}
}

// JSON returns the text that d was made from.
func (d *Data) JSON() []byte {
	if d == nil {
		return nil
	}
	return d.text
}

var emptyObject, emptyList = objectOf(map[string]ref.Val{}), listOf(nil)

// or returns the value, which may be an error, or fallback if there is none.
func (d *Data) or(fallback ref.Val) ref.Val {
	if d == nil {
		return fallback
	}
	d.decode.Do(func() { d.decoded = fromJSON(d.text) })
	return d.decoded
}

// without returns the text of an object less the named members. Callers share the result.
func (d *Data) without(names []string) ([]byte, error) {
	if d == nil || len(names) == 0 {
		return d.JSON(), nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	key := strings.Join(names, ",")
	if text, ok := d.lessened[key]; ok {
		return text, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(d.text, &members); err != nil {
		return nil, fmt.Errorf("reading the run's params: %w", err)
	}
	for _, name := range names {
		delete(members, name)
	}
	var text []byte
	if len(members) > 0 {
		var err error
		if text, err = job.EncodeValue(members); err != nil {
			return nil, err
		}
	}
	if d.lessened == nil {
		d.lessened = map[string][]byte{}
	}
	d.lessened[key] = text
	return text, nil
}
