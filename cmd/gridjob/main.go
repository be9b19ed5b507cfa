// Command gridjob is the server, the worker and the client of GridJob, a
// distributed job scheduler.
package main

import (
	"os"

	"github.com/gridjob/gridjob/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
