package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.wantsJSON() {
				return printJSON(a.stdout, map[string]string{"version": version.Get(), "go": runtime.Version(), "platform": platform})
			}
			a.sayf("gridjob %s (%s, %s)", version.Get(), runtime.Version(), platform)
			return nil
		},
	}
	a.addFormatFlag(cmd)
	return cmd
}
