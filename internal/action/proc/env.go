package proc

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gridjob/gridjob/internal/agent"
)

// defaultPath is the PATH of a job whose worker has none.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// isInherited reports whether a job sees this variable of its worker.
// docs/actions.md has the same list.
func isInherited(name string) bool {
	switch name {
	case "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR":
		return true
	}
	return strings.HasPrefix(name, "LC_")
}

// isNetworkSetting reports whether a variable bears on reaching the server.
func isNetworkSetting(name string) bool {
	switch strings.ToUpper(name) {
	case "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR":
		return true
	}
	return false
}

// workerEnv returns the worker's variables that keep accepts, as NAME=value.
func workerEnv(keep func(name string) bool) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !keep(name)
	})
}

type variables map[string]string

func (v variables) list() []string {
	pairs := make([]string, 0, len(v))
	for name, value := range v {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// environment returns all that a process sees. Later sources win: the worker,
// the job's env, its params, and then the GRIDJOB_ variables.
func environment(a *agent.Attempt, files *scratch) (variables, error) {
	env := make(variables, 24)
	env["PATH"] = defaultPath
	for _, pair := range workerEnv(isInherited) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	for name, value := range a.Action.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, permanent("env %q is not a valid variable name", name)
		}
		if !fits(name+"=", value) {
			return nil, permanent("%w", misfit("env "+name, name+"=", value))
		}
		env[name] = value
	}
	if err := env.addParams(a, files); err != nil {
		return nil, err
	}
	env["GRIDJOB_RUN_ID"] = fmt.Sprint(a.Run)
	env["GRIDJOB_JOB"] = a.Job.Name
	env["GRIDJOB_NAMESPACE"] = a.Job.Namespace
	env["GRIDJOB_ATTEMPT"] = strconv.Itoa(int(a.Attempt))
	env["GRIDJOB_WORKER"] = a.Worker
	env["GRIDJOB_SCHEDULED_AT"] = a.ScheduledAt.UTC().Format(time.RFC3339)
	env["GRIDJOB_SCHEDULED_DATE"] = a.ScheduledDate
	env["GRIDJOB_OUTPUT"] = files.output
	env["GRIDJOB_METRICS"] = files.metrics
	return env, nil
}

// addParams sets PARAM_<NAME> for each value that fits in a variable, and
// PARAM_<NAME>_FILE for each that does not, or whose file the script mentions.
func (v variables) addParams(a *agent.Attempt, files *scratch) error {
	if len(a.Params) == 0 {
		return nil
	}
	var params map[string]json.RawMessage
	if err := json.Unmarshal(a.Params, &params); err != nil {
		return permanent("reading the params: %w", err)
	}
	names := slices.Sorted(maps.Keys(params))
	owners := make(map[string]string, len(names))
	for _, name := range names {
		variable := paramVariable(name)
		if other, taken := owners[variable]; taken {
			return permanent("the params %s and %s would both be $%s", other, name, variable)
		}
		owners[variable] = name
	}
	for i, name := range names {
		variable, value := paramVariable(name), paramText(params[name])
		fileVariable := variable + "_FILE"
		_, fileTaken := owners[fileVariable]
		wantsFile := !fileTaken && mentions(a.Action.Run, fileVariable)
		if fits(variable+"=", value) {
			v[variable] = value
			if !wantsFile {
				continue
			}
		} else if fileTaken {
			return permanent("%w", misfit("param "+name, variable+"=", value))
		} else if !wantsFile && mentions(a.Action.Run, variable) {
			// The script would go on with an empty value.
			return permanent("%w; read it from the file $%s", misfit("param "+name, variable+"=", value), fileVariable)
		}
		path, err := files.add("param"+strconv.Itoa(i), value)
		if err != nil {
			return err
		}
		v[fileVariable] = path
	}
	return nil
}

func paramVariable(name string) string {
	return "PARAM_" + strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, name)
}

// paramText is a string's own text, or any other value's JSON.
func paramText(value json.RawMessage) string {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// mentions reports whether a script holds a variable's whole name.
func mentions(script, variable string) bool {
	return strings.Contains(script, variable) &&
		regexp.MustCompile(regexp.QuoteMeta(variable)+`(\W|$)`).MatchString(script)
}
