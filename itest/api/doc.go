// Package api tests the Go API from outside, with real plugins on the real kernel.
package api
