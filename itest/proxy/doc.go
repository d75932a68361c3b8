// Package proxy tests credentials, chaining and published ports, with real clients against servers of its own.
// It runs in a network that has only loopback, and in which its own /etc/hosts answers for names.
//
// The clients that are slow to start need the build tag everyday.
package proxy
