package job

import "encoding/json"

// Params declares a job's parameters by name.
type Params map[string]Param

// Param declares one parameter. One without a default is required.
type Param struct {
	Type        ParamType `json:"type"`
	Description string    `json:"description,omitempty"`
	// Default and the values of Enum are canonical JSON of the declared type.
	Default json.RawMessage   `json:"default,omitempty"`
	Enum    []json.RawMessage `json:"enum,omitempty"`
}

// ParamType is the type of a parameter's value.
type ParamType string

// The parameter types, named as in JSON Schema.
const (
	TypeString  ParamType = "string"
	TypeInteger ParamType = "integer"
	TypeNumber  ParamType = "number"
	TypeBoolean ParamType = "boolean"
	TypeArray   ParamType = "array"
	TypeObject  ParamType = "object"
)
