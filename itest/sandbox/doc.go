// Package sandbox tests what the backends and the witness enforce and report, from outside.
package sandbox
