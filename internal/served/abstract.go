package served

import (
	"bytes"
	"io"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
)

// table is the kernel's list of Unix sockets. It stays open, because opening it takes as long as reading it.
var table struct {
	sync.Mutex
	file *os.File
	text bytes.Buffer
}

// Abstract reports whether a socket that matches listens in Linux's abstract namespace, in this process's network.
// It gives matches "@" and the socket's name. It is true when in doubt.
func Abstract(matches func(name string) bool) bool {
	const flagsColumn, listening = 3, "00010000"
	if runtime.GOOS != "linux" {
		return false
	}
	table.Lock()
	defer table.Unlock()
	if readTable() != nil {
		return true
	}
	for line := range bytes.Lines(table.text.Bytes()) {
		if before, name, abstract := bytes.Cut(line, []byte(" @")); abstract {
			columns := strings.Fields(string(before))
			if len(columns) > flagsColumn && columns[flagsColumn] == listening && matches("@"+strings.TrimSuffix(string(name), "\n")) {
				return true
			}
		}
	}
	return false
}

func readTable() (err error) {
	if table.file == nil {
		// A /proc that is mounted with subset=pid has no /proc/net.
		if table.file, err = os.Open("/proc/self/net/unix"); err != nil {
			return err
		}
	}
	table.text.Reset()
	if _, err = table.text.ReadFrom(io.NewSectionReader(table.file, 0, math.MaxInt64)); err != nil {
		_ = table.file.Close()
		table.file = nil
	}
	return err
}
