package executor

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/cordon/cordon/sdk"
)

// impatient returns a writer that stops waiting for a pipe's reader once a cancelled command has had its grace.
// Any other writer is returned as it is.
func impatient(ctx context.Context, w io.Writer) (_ io.Writer, release func()) {
	var own *os.File
	if file, ok := w.(*os.File); ok {
		own = reopenPipe(file)
	}
	if own == nil {
		return w, func() {}
	}
	stop := context.AfterFunc(ctx, func() { _ = own.SetWriteDeadline(time.Now().Add(sdk.StopGrace)) })
	return own, func() {
		stop()
		_ = own.Close()
	}
}

// reopenPipe returns nil if it cannot. A deadline needs O_NONBLOCK, which on the file itself would affect the caller too.
func reopenPipe(file *os.File) (own *os.File) {
	info, err := file.Stat()
	if err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return nil
	}
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			own, _ = os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(fd)), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		})
	}
	return own
}
