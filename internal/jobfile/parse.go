// Package jobfile reads job files, which are YAML or JSON, and writes them.
//
// Each field is described once, in a table of its name, its meaning and its
// form. Decoding and the JSON Schema both come from those tables.
package jobfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
)

// File is the text of a job file, and the name that problems call it by.
type File struct {
	Name string
	Text []byte
}

// Parse returns the jobs of the files, in order, as plans of version 0. A job
// that names no namespace is put in defaultNamespace, or in "default" if that
// is empty. The error is Problems, with every fault of every file.
func Parse(files []File, defaultNamespace string) ([]*expr.Plan, error) {
	p := parser{namespace: cmp.Or(defaultNamespace, job.DefaultNamespace), defined: map[job.Key]string{}, budget: aliasBudget}
	var problems Problems
	for _, f := range files {
		r := &report{file: f.Name}
		p.file(f.Text, r)
		problems = append(problems, r.sorted()...)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return p.plans, nil
}

// parser holds what spans the files of one Parse.
type parser struct {
	namespace string
	plans     []*expr.Plan
	// defined says where each job was found.
	defined map[job.Key]string
	// budget is how much aliases may still add.
	budget int
}

func (p *parser) file(text []byte, r *report) {
	if err := limit.Bytes("the file", len(text), limit.JobFile); err != nil {
		r.add(0, 0, err.Error())
		return
	}
	p.budget += aliasBudgetPerByte * len(text)
	loader, err := yaml.NewLoader(bytes.NewReader(respellJSON(text)))
	for empty := true; err == nil; {
		var document yaml.Node
		switch err = loader.Load(&document); {
		case errors.Is(err, io.EOF):
			if empty {
				r.add(1, 1, "the file holds no job")
			}
			return
		case err == nil && !isBlank(document.Content[0]):
			empty = false
			if root := expand(document.Content[0], r, &p.budget); root != nil {
				p.job(root)
			}
		}
	}
	r.syntax(err, text)
}

func isBlank(n *yaml.Node) bool { return n.Tag == nullTag && n.Value == "" }

func (p *parser) job(root *value) {
	j := jobForm.read(root)
	if j == nil {
		return
	}
	if root.get("namespace") == nil {
		j.Namespace = p.namespace
		root.check(job.CheckName("namespace", j.Namespace))
	}
	if name := root.get("name"); j.Name != "" && j.Namespace != "" {
		if first, twice := p.defined[j.Key()]; twice {
			name.fail("the job %s is defined twice: first at %s", j.Key(), first)
		} else {
			p.defined[j.Key()] = fmt.Sprintf("%s:%d", root.report.file, name.node.Line)
		}
	}
	// A field with a fault was left zero, so the rest can still be compiled and checked.
	plan, err := expr.Compile(j, 0)
	var faults expr.Faults
	switch {
	case errors.As(err, &faults):
		for _, f := range faults {
			root.nearest(f.Path).fail("%s", f.Message)
		}
	case root.check(err) && root.check(limit.Bytes("the job as JSON", len(plan.Definition), limit.JobFile)):
		p.plans = append(p.plans, plan)
	}
}
