package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
)

// object compiles named values to a template that makes a JSON object. It returns nil after a fault.
func (s *site) object(values job.Values, path ...string) *template {
	text, err := job.EncodeValue(values)
	if err != nil {
		s.fault(err, path...)
		return nil
	}
	return s.json(text, path...)
}

// json compiles a JSON value whose strings may hold expressions to a template
// that makes JSON. A string that is one expression stands for its value,
// whatever the type. It returns nil after a fault.
func (s *site) json(text json.RawMessage, path ...string) *template {
	if !Has(string(text)) {
		return &template{head: string(text)}
	}
	before := len(s.faults)
	b := jsonBuilder{site: s}
	if value, err := job.DecodeValue(text); err != nil {
		s.fault(err, path...)
	} else {
		b.value(value, slices.Clone(path))
	}
	if b.endText(); len(s.faults) > before {
		return nil
	}
	return &b.made
}

// jsonBuilder writes a JSON value as a template.
type jsonBuilder struct {
	site *site
	made template
	// text is what follows the latest hole.
	text strings.Builder
}

func (b *jsonBuilder) value(value any, path []string) {
	switch v := value.(type) {
	case map[string]any:
		b.text.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			b.separate(i)
			b.site.literal(key, append(path, key)...)
			b.scalar(key)
			b.text.WriteByte(':')
			b.value(v[key], append(path, key))
		}
		b.text.WriteByte('}')
	case []any:
		b.text.WriteByte('[')
		for i, item := range v {
			b.separate(i)
			b.value(item, append(path, strconv.Itoa(i)))
		}
		b.text.WriteByte(']')
	case string:
		b.string(v, path)
	default:
		b.scalar(v)
	}
}

func (b *jsonBuilder) separate(position int) {
	if position > 0 {
		b.text.WriteByte(',')
	}
}

func (b *jsonBuilder) scalar(value any) {
	text, _ := job.EncodeValue(value) // it was decoded from JSON
	b.text.Write(text)
}

func (b *jsonBuilder) string(text string, path []string) {
	t, ok := b.site.template(text, inJSONString, path)
	if h := t.whole(); ok && h != nil {
		h.write = writeJSON
		b.hole(*h)
		return
	}
	literal := func(text string) {
		escaped, _ := escapeInJSONString("", text) // every string can be encoded
		b.text.WriteString(escaped)
	}
	b.text.WriteByte('"')
	literal(t.head)
	for _, h := range t.holes {
		b.hole(h)
		literal(h.after)
	}
	b.text.WriteByte('"')
}

func (b *jsonBuilder) hole(h hole) {
	b.endText()
	b.made.holes = append(b.made.holes, h)
}

func (b *jsonBuilder) endText() {
	if n := len(b.made.holes); n > 0 {
		b.made.holes[n-1].after = b.text.String()
	} else {
		b.made.head = b.text.String()
	}
	b.text.Reset()
}

func inJSONString(t *template) error {
	t.escapeWith(escapeInJSONString)
	return nil
}

func writeJSON(_ string, value ref.Val) (string, error) { return toJSON(value) }

// renderJSON fills in the template of the named field, within a size. A nil template gives nil.
func (t *template) renderJSON(s *Scope, name string, most int) ([]byte, error) {
	if t == nil {
		return nil, nil
	}
	text, err := t.render(s, most)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := limit.Bytes(name, len(text), most); err != nil {
		return nil, err
	}
	return []byte(text), nil
}

// known returns values with nil in place of each that holds an expression.
func known(values job.Values) job.Values {
	values = maps.Clone(values)
	for name, value := range values {
		if Has(string(value)) {
			values[name] = nil
		}
	}
	return values
}
