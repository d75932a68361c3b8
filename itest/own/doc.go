// Package own plays an agent that keeps its own tools, by calling the launchers that `cordon setup` writes.
// The package agents runs the real ones.
package own
