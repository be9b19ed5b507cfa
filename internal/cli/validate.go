package cli

import (
	"encoding/json"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/jobfile"
)

var jobFileExtensions = []string{"yaml", "yml", "json"}

const pathsHelp = `A PATH is a job file, a folder that is searched for *.yaml, *.yml and *.json, or
"-" for standard input.`

// takesPaths makes cmd's arguments job files and folders.
func takesPaths(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takesAtLeast("a job file or a folder of them"), completeJobFiles
	return cmd
}

// readJobs loads and checks job files. Finding no job is an error, so that a
// wrong folder can never prune every job.
func (a *app) readJobs(paths ...string) ([]jobfile.File, []*expr.Plan, error) {
	files, err := jobfile.Read(paths...)
	if err != nil {
		return nil, nil, err
	}
	plans, err := jobfile.Parse(files, a.namespace)
	if err == nil && len(plans) == 0 {
		err = misusef("there is no job in %s: job files are named *.yaml, *.yml or *.json", english.WordSeries(paths, "or"))
	}
	return files, plans, err
}

func (a *app) validateCommand() *cobra.Command {
	cmd := takesPaths(&cobra.Command{
		Use:   "validate PATH...",
		Short: "Check job files, with no server",
		Long:  "Check job files, with no server, and report every fault by file and line.\n\n" + pathsHelp,
		RunE: func(_ *cobra.Command, paths []string) error {
			files, plans, err := a.readJobs(paths...)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				definitions := make([]json.RawMessage, len(plans))
				for i, plan := range plans {
					definitions[i] = plan.Definition
				}
				return printJSON(a.stdout, definitions)
			}
			a.sayf("%s in %s %s valid.", english.Plural(len(plans), "job", ""),
				english.Plural(len(files), "file", ""), english.PluralWord(len(plans), "is", "are"))
			return nil
		},
	})
	a.addNamespaceFlag(cmd)
	a.addFormatFlag(cmd)
	return cmd
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "schema",
		Short:             "Print the JSON Schema of a job file, for editors",
		Example:           "  gridjob schema > job.schema.json",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(jobfile.Schema())
			return err
		},
	}
}
