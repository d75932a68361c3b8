//go:build !linux

package lookout

// Folders has always changed here.
type Folders struct{}

// NewFolders returns nil.
func NewFolders() *Folders { return nil }

// Add does nothing.
func (*Folders) Add(string) {}

// Changed returns true.
func (*Folders) Changed(func(dir, name string, arrived bool) bool) bool { return true }

// Close does nothing.
func (*Folders) Close() {}
