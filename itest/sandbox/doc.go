// Package sandbox tests what the runners and the witness enforce and report, from outside.
package sandbox
