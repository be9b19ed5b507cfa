package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// format is the value of -o.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "FORMAT" }

func (f *format) Set(text string) error {
	if *f = format(text); *f != formatText && *f != formatJSON {
		return errors.New("the formats are text and json")
	}
	return nil
}

func (a *app) addFormatFlag(cmd *cobra.Command) {
	a.format = formatText
	cmd.Flags().VarP(&a.format, "output", "o", "text or json")
	completeFlag(cmd, "output", completeWords(string(formatText), string(formatJSON)))
}

func (a *app) wantsJSON() bool { return a.format == formatJSON }

// answer prints a message under -o json, and otherwise calls inWords.
func (a *app) answer(m proto.Message, inWords func(), extra ...jsonField) error {
	if !a.wantsJSON() {
		inWords()
		return nil
	}
	text, err := marshalMessage(m, "", extra)
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(append(text, '\n'))
	return err
}

// answerList is answer for a list of messages.
func answerList[M proto.Message](a *app, messages []M, inWords func()) error {
	if !a.wantsJSON() {
		inWords()
		return nil
	}
	array := jsonArray{w: a.stdout}
	for _, m := range messages {
		if err := array.add(m); err != nil {
			return err
		}
	}
	return array.close()
}

const jsonIndent = "  "

// apiJSON writes a message as the API does.
var apiJSON = protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}

// jsonField is written after a message's own fields, of which there must be some.
type jsonField struct {
	name string
	// value is a message, or anything that encoding/json writes.
	value any
}

// marshalMessage gives the API's JSON. It does the indenting itself, since
// protojson varies its white space from build to build.
func marshalMessage(m proto.Message, prefix string, extra []jsonField) ([]byte, error) {
	text, err := apiJSON.Marshal(m)
	if err != nil {
		return nil, err
	}
	for _, field := range extra {
		var value []byte
		if message, ok := field.value.(proto.Message); ok {
			value, err = apiJSON.Marshal(message)
		} else {
			value, err = json.Marshal(field.value)
		}
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(bytes.TrimSuffix(text, []byte("}")), ",%q:%s}", field.name, value)
	}
	out := bytes.NewBufferString(prefix)
	err = json.Indent(out, text, prefix, jsonIndent)
	return out.Bytes(), err
}

// jsonArray writes an array one message at a time.
type jsonArray struct {
	w      io.Writer
	opened bool
}

func (j *jsonArray) add(m proto.Message, extra ...jsonField) error {
	text, err := marshalMessage(m, jsonIndent, extra)
	if err != nil {
		return err
	}
	lead := "[\n"
	if j.opened {
		lead = ",\n"
	}
	j.opened = true
	_, err = j.w.Write(append([]byte(lead), text...))
	return err
}

func (j *jsonArray) close() error {
	end := "[]\n"
	if j.opened {
		end = "\n]\n"
	}
	_, err := io.WriteString(j.w, end)
	return err
}

// printJSON prints a value that is not a message of the API.
func printJSON[T any](w io.Writer, value T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", jsonIndent)
	return enc.Encode(value)
}
