package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version returns the module version that the Go toolchain stamped into the program.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.wantsJSON() {
				return printJSON(a.stdout, map[string]string{"version": version(), "go": runtime.Version(), "platform": platform})
			}
			a.sayf("gridjob %s (%s, %s)", version(), runtime.Version(), platform)
			return nil
		},
	}
	a.addFormatFlag(cmd)
	return cmd
}
