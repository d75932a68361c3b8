// Package laststep restores the keyboard's signals for a command on a terminal, whose runner ignores them.
// The command shares its caller's process group, so the step also keeps its signals inside the sandbox.
//
// The step is the running binary started again, inside the sandbox. Only Linux needs it.
package laststep
