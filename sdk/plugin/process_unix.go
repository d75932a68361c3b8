//go:build unix

package plugin

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// tidyProcess undoes what starting the plugin left behind.
func tidyProcess() {
	table := "/dev/fd"
	if runtime.GOOS == "linux" {
		table = "/proc/self/fd"
		// A plugin with a checksum is executed through descriptor 3, so process listings would show "3" as its name.
		if name, _ := os.ReadFile("/proc/self/comm"); string(name) == "3\n" {
			_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
		}
	}
	// That descriptor, and any that the host inherited itself, must not reach a command.
	unix.CloseOnExec(3)
	entries, _ := os.ReadDir(table)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 3 {
			unix.CloseOnExec(fd)
		}
	}
}
