// Package cgroupfs moves processes into a command's cgroup, ends them, and removes it.
package cgroupfs
