package served

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// socketTable is the kernel's list of Unix sockets. A /proc that is mounted with subset=pid has no /proc/net.
var socketTable = "/proc/self/net/unix"

// Abstract reports whether a socket that matches listens in Linux's abstract namespace, in this process's network.
// It gives matches the socket's name, with "@" for each zero byte. It is true when in doubt.
func Abstract(matches func(name string) bool) bool {
	names, err := queryListeners()
	if err != nil {
		names, err = readListeners(socketTable)
	}
	return err != nil || slices.ContainsFunc(names, matches)
}

// readListeners is [queryListeners] for a kernel without unix_diag. Its table has every socket, so it is several times slower.
func readListeners(table string) (names []string, _ error) {
	const flagsColumn, listening = 3, "00010000"
	text, err := os.ReadFile(table)
	for line := range bytes.Lines(text) {
		if before, name, abstract := bytes.Cut(line, []byte(" @")); abstract {
			if columns := strings.Fields(string(before)); len(columns) > flagsColumn && columns[flagsColumn] == listening {
				names = append(names, "@"+strings.TrimSuffix(string(name), "\n"))
			}
		}
	}
	return names, err
}
