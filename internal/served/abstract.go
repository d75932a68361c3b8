package served

import (
	"bytes"
	"io"
	"math"
	"os"
	"strings"
	"sync"
)

// table is the kernel's list of Unix sockets. It stays open, because opening it takes as long as reading it.
var table struct {
	sync.Mutex
	file *os.File
	text bytes.Buffer
}

// Abstract returns "@" and the name of each socket that listens in Linux's abstract namespace, in this process's network.
func Abstract() (names []string) {
	const flagsColumn, listening = 3, "00010000"
	table.Lock()
	defer table.Unlock()
	if table.file == nil {
		table.file, _ = os.Open("/proc/net/unix")
	}
	table.text.Reset()
	_, _ = table.text.ReadFrom(io.NewSectionReader(table.file, 0, math.MaxInt64))
	for line := range bytes.Lines(table.text.Bytes()) {
		if before, name, abstract := bytes.Cut(line, []byte(" @")); abstract {
			if columns := strings.Fields(string(before)); len(columns) > flagsColumn && columns[flagsColumn] == listening {
				names = append(names, "@"+strings.TrimSuffix(string(name), "\n"))
			}
		}
	}
	return names
}
