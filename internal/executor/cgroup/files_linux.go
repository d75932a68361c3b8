package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Root is where the hierarchy is mounted.
const Root = "/sys/fs/cgroup"

// read returns "" for a file that cannot be read.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// counter returns one number from lines of "key number", or zero.
func counter(text, key string) int64 { return number(after(text, key+" ")) }

// after returns the rest of the first line that starts with prefix.
func after(text, prefix string) string {
	for line := range strings.SplitSeq(text, "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return rest
		}
	}
	return ""
}

// dirOf returns the cgroup of a process, or "" if that is out of this process's view.
func dirOf(pid int) string {
	path := after(read("/proc/"+strconv.Itoa(pid), "cgroup"), "0::")
	if !filepath.IsAbs(path) || filepath.Clean(path) != path {
		return ""
	}
	return filepath.Join(Root, path)
}
