// Package netclose closes the sockets that a network namespace leaves open.
package netclose
