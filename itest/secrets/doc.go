// Package secrets tests policy.hide_secrets, patterns and policy.readable, on the real binaries.
package secrets
