package expr

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gridjob/gridjob/internal/job"
)

// ErrNotFilled refuses an expression in a field that is used as it is written.
var ErrNotFilled = errors.New("${{ }} is not filled in here: it works only in env values, " +
	"exec arguments, and the url, header values and body of http")

var errInScript = errors.New(`${{ }} is not allowed in a script, where a value could become a command: ` +
	`read a param as "$PARAM_<NAME>", or put the expression in env and read that variable`)

// field is a part of an action that holds expressions.
type field struct {
	template
	path []string
	set  func(a *job.Action, text string)
}

// compiler finds the expressions of one job.
type compiler struct {
	scope  scope
	fields []field
	faults Faults
}

func (c *compiler) fault(err error, path ...string) {
	c.faults = append(c.faults, Fault{slices.Clone(path), err.Error()})
}

func (c *compiler) job(j *job.Job) {
	for _, k := range keysWithExpressions(j.Labels) {
		c.fault(ErrNotFilled, "labels", k)
	}
	for _, name := range j.Params.Names() {
		c.literal(string(j.Params[name].Default), "params", name, "default")
		for i, choice := range j.Params[name].Enum {
			c.literal(string(choice), "params", name, "enum", strconv.Itoa(i))
		}
	}
	c.task(&j.Task)
}

func (c *compiler) task(t *job.Task) {
	if Has(t.Run) {
		c.fault(errInScript, "run")
	}
	c.literal(strings.Join(t.Shell, " "), "shell")
	c.literal(t.Dir, "dir")
	c.literal(t.Stdin, "stdin")
	c.literal(t.Handler, "handler")
	c.literal(t.Queue, "queue")
	for _, k := range keysWithExpressions(t.TagFilter) {
		c.fault(ErrNotFilled, "tag_filter", k)
	}
	for i, arg := range t.Exec {
		if Has(arg) {
			c.field(arg, asArgument, func(a *job.Action, text string) { a.Exec[i] = text }, "exec", strconv.Itoa(i))
		}
	}
	for _, k := range keysWithExpressions(t.Env) {
		c.field(t.Env[k], asArgument, func(a *job.Action, text string) { a.Env[k] = text }, "env", k)
	}
	if t.HTTP != nil {
		c.request(t.HTTP)
	}
}

func (c *compiler) request(h *job.HTTP) {
	c.literal(h.Method, "http", "method")
	if Has(h.URL) {
		c.field(h.URL, asURL, func(a *job.Action, text string) { a.HTTP.URL = text }, "http", "url")
	}
	for _, k := range keysWithExpressions(h.Headers) {
		c.field(h.Headers[k], asHeader, func(a *job.Action, text string) { a.HTTP.Headers[k] = text }, "http", "headers", k)
	}
	if Has(h.Body) {
		c.field(h.Body, asBody(h.Headers), func(a *job.Action, text string) { a.HTTP.Body = text }, "http", "body")
	}
}

// literal refuses an expression in text that is used as it is written.
func (c *compiler) literal(text string, path ...string) {
	if Has(text) {
		c.fault(ErrNotFilled, path...)
	}
}

func (c *compiler) field(text string, place placement, set func(*job.Action, string), path ...string) {
	t, err := split(text)
	if err != nil {
		c.fault(err, path...)
		return
	}
	for i := range t.holes {
		h := &t.holes[i]
		if h.program, err = c.scope.compile(h.source); err != nil {
			c.fault(h.blame(err), path...)
		}
	}
	if err := place(&t); err != nil {
		c.fault(err, path...)
	}
	c.fields = append(c.fields, field{t, path, set})
}

// keysWithExpressions returns, in order, the keys of the entries that hold an expression.
func keysWithExpressions(m map[string]string) []string {
	var keys []string
	for k := range m {
		if Has(k) || Has(m[k]) {
			keys = append(keys, k)
		}
	}
	slices.Sort(keys)
	return keys
}
