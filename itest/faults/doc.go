// Package faults tests what happens when plugins, the host or the disk fail.
package faults
