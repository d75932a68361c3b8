package executor

import (
	"bytes"
	"os"

	"github.com/cordon/cordon/internal/linux/mountwatch"
)

// watchMounts returns a function, to be called once, that reports whether a mount may have been passed on
// to a copy of this process's mounts since. It is true when in doubt.
func watchMounts() (passedOn func() bool) {
	watch, err := mountwatch.Start()
	if err != nil {
		return func() bool { return true }
	}
	before := propagates()
	return func() bool {
		defer watch.Close()
		return watch.Changed() && (before || propagates())
	}
}

// propagates reports whether some mount passes on what is mounted below it, as every mount does under systemd.
func propagates() bool {
	table, err := os.ReadFile(mountwatch.Table)
	return err != nil || bytes.Contains(table, []byte(" shared:")) || bytes.Contains(table, []byte(" master:"))
}
