package cli

import (
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gridjob/gridjob/internal/jobfile"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/suggest"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	// exitSignal plus a signal's number is the status after that signal, as in a shell.
	exitSignal = 128
)

// failure is an error with its exit status, and what to try next.
type failure struct {
	status int
	// err is nil when the command has already said what went wrong.
	err   error
	hints []hint
}

func (f *failure) Error() string {
	if f.err == nil {
		return fmt.Sprintf("exit status %d", f.status)
	}
	return f.err.Error()
}

func (f *failure) Unwrap() error { return f.err }

// failed adds hints to err, and settles its exit status if nothing has yet.
func failed(err error, hints ...hint) error {
	if f, ok := errors.AsType[*failure](err); ok {
		f.hints = append(f.hints, hints...)
		return f
	}
	if isProblems(err) || refusal.KindOf(err) == refusal.Invalid || connect.CodeOf(err) == connect.CodeInvalidArgument {
		return misuse(err, hints...)
	}
	return &failure{exitFailed, err, hints}
}

// misuse marks err as bad usage or an invalid file.
func misuse(err error, hints ...hint) error { return &failure{exitUsage, err, hints} }

func misusef(format string, args ...any) error { return misuse(fmt.Errorf(format, args...)) }

// markFailures makes every error from a command's body a failure. Any other
// error then comes from cobra's reading of the command line.
func markFailures(cmd *cobra.Command) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := body(cmd, args); err != nil {
				return failed(err)
			}
			return nil
		}
	}
	for _, child := range cmd.Commands() {
		markFailures(child)
	}
}

// report prints the error that cmd ended with, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	f, ok := errors.AsType[*failure](err)
	if !ok {
		help := a.program() + strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()) + " --help"
		f = &failure{exitUsage, err, []hint{{"For usage", help}}}
	}
	switch {
	case isProblems(f.err):
		// Editors look for file:line at the start of a line.
		a.notef("%s", f.err)
	case f.err != nil:
		a.notef("gridjob: %s", strings.TrimSpace(message(f.err)))
	}
	printHints(a.stderr, f.hints...)
	return f.status
}

func isProblems(err error) bool {
	_, ok := errors.AsType[jobfile.Problems](err)
	return ok
}

// message returns an error's text without the name of its RPC code.
func message(err error) string {
	if e, ok := errors.AsType[*connect.Error](err); ok && e.Message() != "" {
		return strings.Replace(err.Error(), e.Error(), e.Message(), 1)
	}
	return err.Error()
}

// suggestFlag names the flag that an unknown one is closest to.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	closest := suggest.Hint(unknown.GetSpecifiedName(), known)
	return fmt.Errorf("%w%s", err, strings.Replace(closest, `"`, `"--`, 1))
}

// takes accepts exactly the arguments described, each with its article: "a run id".
func takes(described ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(described) {
			return fmt.Errorf("unexpected argument %q", args[len(described)])
		}
		return takesAtLeast(described...)(cmd, args)
	}
}

// takesAtLeast accepts the arguments described, and any more.
func takesAtLeast(described ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(described) {
			return fmt.Errorf("%s needs %s", strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "), described[len(args)])
		}
		return nil
	}
}
