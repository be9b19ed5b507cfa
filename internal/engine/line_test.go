package engine_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/gridjob/gridjob/internal/job"
)

// line is one command of a transcript: a verb, bare words, options, and the text under it.
type line struct {
	t       *testing.T
	verb    string
	words   []string
	options map[string][]string
	input   string
}

func newLine(t *testing.T, verb string, args []datadriven.CmdArg, input string) line {
	l := line{t: t, verb: verb, options: map[string][]string{}, input: input}
	for _, arg := range args {
		if arg.Vals == nil {
			l.words = append(l.words, arg.Key)
		} else {
			l.options[arg.Key] = arg.Vals
		}
	}
	return l
}

// nested reads the input as commands, each with its own input indented below it.
func (l line) nested() (lines []line) {
	for text := range strings.Lines(l.input) {
		if inner, ok := strings.CutPrefix(text, "  "); ok {
			lines[len(lines)-1].input += inner
			continue
		}
		verb, args, err := datadriven.ParseLine(text)
		if err != nil {
			l.t.Fatal(err)
		}
		lines = append(lines, newLine(l.t, verb, args, ""))
	}
	return lines
}

func (l line) word(i int) string {
	if i >= len(l.words) {
		l.t.Fatalf("%s needs at least %d words", l.verb, i+1)
	}
	return l.words[i]
}

func (l line) flag(name string) bool    { return slices.Contains(l.words, name) }
func (l line) has(name string) bool     { return l.options[name] != nil }
func (l line) value(name string) string { return strings.Join(l.options[name], ", ") }

func (l line) number(name string, fallback int) int {
	if !l.has(name) {
		return fallback
	}
	n, err := strconv.Atoi(l.value(name))
	if err != nil {
		l.t.Fatal(err)
	}
	return n
}

func (l line) duration(name string) time.Duration {
	if !l.has(name) {
		return 0
	}
	return parseDuration(l.t, l.value(name))
}

func (l line) tags() job.Tags {
	tags := job.Tags{}
	for _, pair := range l.options["tags"] {
		key, value, _ := strings.Cut(pair, "=")
		tags[key] = value
	}
	return tags
}

func (l line) cpu() job.Resources {
	if !l.has("cpu") {
		return nil
	}
	return job.Resources{job.CPU: int64(l.number("cpu", 0)) * job.Whole}
}

func parseDuration(t *testing.T, text string) time.Duration {
	d, err := job.ParseDuration(text)
	if err != nil {
		t.Fatal(err)
	}
	return time.Duration(d)
}

func jobKey(text string) job.Key {
	if namespace, name, ok := strings.Cut(text, "/"); ok {
		return job.Key{Namespace: namespace, Name: name}
	}
	return job.Key{Namespace: job.DefaultNamespace, Name: text}
}

func jobName(key job.Key) string { return strings.TrimPrefix(key.String(), job.DefaultNamespace+"/") }
