// Package paths tests, through the real binaries, that ordinary work succeeds
// in the sandbox, that protected paths hold, and that the shell, the file tools
// and `cordon explain` follow one policy.
package paths
