// Package version says which release of Cordon a binary belongs to.
package version

import "runtime/debug"

// release is set by the linker in packaged builds.
var release string

// String returns the release, the module's version after `go install`, or "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
