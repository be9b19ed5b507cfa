package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
)

// exactUpTo is the size from which a double no longer holds every integer.
const exactUpTo = 1 << 53

// deepest is how far a Struct nests before the rest is given as JSON text.
// Protobuf libraries refuse messages much deeper than this.
const deepest = 30

// Struct converts a JSON object, or nothing.
func Struct(object []byte) *structpb.Struct {
	return cmp.Or(Value(object).GetStructValue(), new(structpb.Struct))
}

// Value converts JSON, and returns nil for nothing. A number that a double would
// change becomes a string, as protobuf's own 64-bit integers do in JSON.
func Value(text []byte) *structpb.Value {
	if len(text) == 0 {
		return nil
	}
	var v any
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	_ = dec.Decode(&v) // checked before it was stored
	return valueOf(v, 0)
}

func structOf(fields map[string]any, depth int) *structpb.Struct {
	s := &structpb.Struct{Fields: make(map[string]*structpb.Value, len(fields))}
	for name, v := range fields {
		s.Fields[name] = valueOf(v, depth+1)
	}
	return s
}

func valueOf(v any, depth int) *structpb.Value {
	if depth > deepest {
		text, _ := json.Marshal(v) // it was decoded from JSON
		return structpb.NewStringValue(string(text))
	}
	switch v := v.(type) {
	case map[string]any:
		return structpb.NewStructValue(structOf(v, depth))
	case []any:
		return structpb.NewListValue(&structpb.ListValue{Values: Map(v, func(item any) *structpb.Value { return valueOf(item, depth+1) })})
	case json.Number:
		n, err := v.Float64()
		if err != nil || math.Abs(n) >= exactUpTo && !strings.ContainsAny(string(v), ".eE") {
			return structpb.NewStringValue(string(v))
		}
		return structpb.NewNumberValue(n)
	case string:
		return structpb.NewStringValue(v)
	case bool:
		return structpb.NewBoolValue(v)
	default:
		return structpb.NewNullValue()
	}
}

// FromStruct returns a Struct as JSON. It refuses a number that may be an
// integer which was rounded on its way in.
func FromStruct(s *structpb.Struct) ([]byte, error) {
	for name, v := range s.GetFields() {
		if rounded(v) {
			return nil, fmt.Errorf("param %q holds a number of 2^53 or more, which may have been rounded; send it as a string", name)
		}
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(s.AsMap())
	return bytes.TrimSpace(buf.Bytes()), err
}

func rounded(v *structpb.Value) bool {
	for _, item := range v.GetListValue().GetValues() {
		if rounded(item) {
			return true
		}
	}
	for _, field := range v.GetStructValue().GetFields() {
		if rounded(field) {
			return true
		}
	}
	// From 1e21 up JSON writers use an exponent, so the number was never an exact integer.
	size := math.Abs(v.GetNumberValue())
	return size >= exactUpTo && size < 1e21
}
