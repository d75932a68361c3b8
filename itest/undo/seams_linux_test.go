package undo

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/itest/harness"
)

// lease holds a write lease on a file, as the witness does while it rewrites git's config, until somebody else opens it.
func lease(t *testing.T, path string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	fd := f.Fd()
	if _, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		harness.Unavailable(t, "no lease is to be had: %v", err)
	}
	go func() {
		defer func() { _ = f.Close() }()
		for held := unix.F_WRLCK; held == unix.F_WRLCK && t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			held, _ = unix.FcntlInt(fd, unix.F_GETLEASE, 0)
		}
	}()
}

func TestALeasedFileIsReadAndRecorded(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	lease(t, e.Write("file", "old\n"))
	c := e.MCP()
	works(t, c.Bash("rm file"))
	works(t, c.Call("undo", args{}))
	e.WantFile("file", "old\n")

	lease(t, e.Write(e.O+"/other", "text\n"))
	wantText(t, works(t, c.Call("read", args{"file_path": e.O + "/other"})).Text, "text")
}

// Past the limit on matches, a hidden file has no rule of its own.
func TestTheModelsUndoMovesNoMatchOutOfItsPattern(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Policy(`hide = ["*.pem", "keys/**/*.pem"]`)
	e.Write("cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
	e.Write("cache/deep/file", "")
	c := e.MCP()
	works(t, c.Bash("mv cache keys"))
	works(t, c.Call("undo", args{}))
	e.WantFile("cache/deep/file", "")

	works(t, c.Bash("mv cache keys"))
	for i := range 512 {
		e.Write(fmt.Sprintf("%03d.pem", i), "")
	}
	e.Write("keys/deep/key.pem", "secret")
	if got := c.Call("undo", args{}); !strings.Contains(got.Text, "left") {
		t.Error(got.Text)
	}
	e.WantMissing("cache/deep/key.pem")
	e.WantFile("keys/deep/key.pem", "secret")
}
