package jobfile

import (
	"encoding/json"
	"maps"
)

// schema is a piece of JSON Schema.
type schema map[string]any

// Schema returns the JSON Schema of one job, for editors. It accepts every job
// that Parse does, but not every job that it accepts is valid: it cannot check
// a cron line or an expression.
func Schema() []byte {
	root := jobForm.schema.with("$schema", "http://json-schema.org/draft-07/schema#").with("title", "GridJob job")
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic(err) // the tables hold only strings, numbers, lists and maps
	}
	return append(text, '\n')
}

func (s schema) with(keyword string, value any) schema {
	extended := maps.Clone(s)
	extended[keyword] = value
	return extended
}

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

func requiring(names []string) []schema {
	each := make([]schema, len(names))
	for i, name := range names {
		each[i] = schema{"required": []string{name}}
	}
	return each
}

func (o object[T]) properties() map[string]schema {
	properties := map[string]schema{}
	for _, f := range o.fields {
		properties[f.name] = f.schema
	}
	return properties
}

func (o object[T]) schema() schema {
	s := schema{"type": "object", "properties": o.properties(), "additionalProperties": false}
	if o.required != "" {
		s["required"] = []string{o.required}
	}
	if o.oneOf != nil {
		s["oneOf"] = requiring(o.oneOf)
	}
	if o.needs != nil {
		dependencies := map[string]schema{}
		for name, needs := range o.needs {
			dependencies[name] = anyOf(requiring(needs)...)
		}
		s["dependencies"] = dependencies
	}
	if o.short != "" {
		return anyOf(o.field(o.short).schema, s)
	}
	return s
}
