// Package version says which release of GridJob a program was built from.
package version

import "runtime/debug"

const module = "github.com/gridjob/gridjob"

// Get returns the module's version, whether it is the program or a dependency
// of it, or "devel" for a build from a checkout.
func Get() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
