//go:build !linux

package served

// Abstract is false, since only Linux has the abstract namespace.
func Abstract(func(name string) bool) bool { return false }
