package jobfile

import (
	"encoding/json"
	"errors"

	"github.com/gridjob/gridjob/internal/job"
)

// jsonForm is any value, as canonical JSON.
var jsonForm = form[json.RawMessage]{schema{}, func(v *value) json.RawMessage {
	before := v.report.count
	plain := readJSON(v)
	if v.report.count > before {
		return nil
	}
	encoded, err := job.EncodeValue(plain)
	v.check(err)
	return encoded
}}

var valuesForm = mapOf[job.Values](keys{
	schema: schema{"minLength": 1},
	check: func(name string) error {
		if name == "" {
			return errors.New("a name is empty")
		}
		return nil
	},
}, jsonForm)

// readJSON converts a value for encoding/json.
func readJSON(v *value) any {
	switch {
	case v.isMapping():
		entries := make(map[string]any, len(v.children))
		for _, child := range v.children {
			entries[child.name] = readJSON(child)
		}
		return entries
	case v.isList():
		items := make([]any, len(v.children))
		for i, child := range v.children {
			items[i] = readJSON(child)
		}
		return items
	case v.isNull():
		return nil
	case v.isBool():
		return boolean.read(v)
	case v.isNumber():
		number, _ := readNumber(v, "a number")
		return number
	default:
		return v.node.Value
	}
}
