package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func shed() {
	self, _ := os.Executable()
	smaps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	ours := false
	for line := range strings.Lines(string(smaps)) {
		name, value, _ := strings.Cut(line, " ")
		if !strings.HasSuffix(name, ":") {
			_, err := fmt.Sscanf(name, "%x-%x", &start, &end)
			ours = err == nil && strings.HasPrefix(value, "r-") && self != "" && strings.HasSuffix(value, " "+self+"\n")
		} else if ours && name == "Anonymous:" && strings.TrimSpace(value) == "0 kB" {
			// Only a mapping that differs in no page from its file can be dropped without loss.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
