package executor

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/linux/mountwatch"
)

// watchMounts returns a function, to be called once, that reports whether a mount may have been passed on
// to a copy of this process's mounts since. It is true when in doubt.
func watchMounts() (passedOn func() bool) {
	watch, err := mountwatch.Start()
	if err != nil {
		return func() bool { return true }
	}
	before, _ := propagating()
	return func() bool {
		defer watch.Close()
		if !watch.Changed() {
			return false
		}
		// Where the root passes mounts on, as under systemd, one that has come and gone counts too.
		now, err := propagating()
		return err != nil || slices.Contains(now, "/") || !slices.Equal(before, now)
	}
}

// propagating returns the paths of the mounts that pass on what is mounted below them. What is mounted there does so too.
func propagating() (paths []string, _ error) {
	const pathColumn = 4
	table, err := os.ReadFile(mountwatch.Table)
	for line := range strings.Lines(string(table)) {
		if own, _, _ := strings.Cut(line, " - "); strings.Contains(own, " shared:") || strings.Contains(own, " master:") {
			paths = append(paths, strings.Split(own, " ")[pathColumn])
		}
	}
	return paths, err
}
