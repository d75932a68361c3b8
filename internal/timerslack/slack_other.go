//go:build !linux

package timerslack

// Widen does nothing.
func Widen() {}

// Usual calls start.
func Usual(start func()) { start() }
