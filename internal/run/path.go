package run

import (
	"strconv"
	"strings"
)

// A path names a run below another: "convert[3]/upload" is the step upload of
// item 3 of the step convert.

// ItemName returns the name of a fan-out's child.
func ItemName(index int) string { return "[" + strconv.Itoa(index) + "]" }

// ItemIndex reads what ItemName wrote.
func ItemIndex(name string) (int, bool) {
	index, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "["), "]"))
	return index, err == nil && index >= 0 && name == ItemName(index)
}

// JoinPath adds a path below another.
func JoinPath(above, below string) string {
	if above == "" || below == "" || strings.HasPrefix(below, "[") {
		return above + below
	}
	return above + "/" + below
}

// CutPath splits off a path's first name.
func CutPath(path string) (name, rest string) {
	if path == "" {
		return "", ""
	}
	end := strings.IndexAny(path[1:], "/[") + 1
	if end == 0 {
		return path, ""
	}
	return path[:end], strings.TrimPrefix(path[end:], "/")
}

// Address is how a user names the run.
func (r *Run) Address() string {
	if f := r.Flowing(); f.Root != 0 {
		return JoinPath(f.Root.String(), f.Path)
	}
	return r.ID.String()
}

// Latest returns a parent's children by name. Of two with one name it keeps the later.
func Latest(children []*Run) map[string]*Run {
	byName := make(map[string]*Run, len(children))
	for _, r := range children {
		if other := byName[r.Flow.Name]; other == nil || other.ID < r.ID {
			byName[r.Flow.Name] = r
		}
	}
	return byName
}
