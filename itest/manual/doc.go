// Package manual runs the terminal sessions that the README and the walkthrough show, and compares their output.
package manual
