package sandbox

import (
	"fmt"
	"io/fs"
	"syscall"
)

// changeStamp shows changes of owner, attributes and link count too.
func changeStamp(info fs.FileInfo) string { return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ctim) }
