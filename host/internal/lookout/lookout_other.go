//go:build !linux

package lookout

// Lookout is never quiet here.
type Lookout struct{}

// IsLocal returns false.
func IsLocal(string) bool { return false }

// New returns nil.
func New() *Lookout { return nil }

// Name does nothing.
func (*Lookout) Name(string) {}

// Contents does nothing.
func (*Lookout) Contents(string) {}

// Quiet returns false.
func (*Lookout) Quiet() bool { return false }

// Close does nothing.
func (*Lookout) Close() {}
