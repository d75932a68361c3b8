// Package itest holds the rules of the source tree. Its folders hold the
// black-box tests: real binaries on the real kernel.
package itest
