package host

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/cwd"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// keptFolder is where bash calls start under [SessionOptions.KeepCwd]. A command chooses it, so it is
// not trusted. It is only the default of the workdir parameter, and has no effect on the root, the
// policy or the paths of the file tools.
type keptFolder struct{ dir atomic.Pointer[string] }

// path is empty until a command moves, and for a session that keeps no folder.
func (k *keptFolder) path() string {
	if k != nil {
		if dir := k.dir.Load(); dir != nil {
			return *dir
		}
	}
	return ""
}

// followCwd returns the command, changed if need be so that it reports where it ends.
func (c *call) followCwd(cmd sdk.Command) sdk.Command {
	if c.kept != nil {
		cmd.Script, c.trail = cwd.Follow(cmd.Script)
	}
	return cmd
}

// withoutTrail removes the report that followCwd added from a command's stdout. Call the returned
// function when the stream ends.
func (c *call) withoutTrail(stdout io.Writer) (_ io.Writer, flush func()) {
	if c.trail == nil {
		return stdout, func() {}
	}
	return c.trail.Filter(stdout), c.trail.Flush
}

// keepCwd notes where a bash call ended, and tells the model where the next will start.
func (c *call) keepCwd(result Result) Result {
	if c.kept == nil {
		return result
	}
	before := c.kept.path()
	if c.startsIn != "" && errors.Is(result.Err, sdk.ErrInvalidWorkdir) {
		// The kept folder cannot be used. The command is not run in the root instead, where it would
		// act on other files than the model meant.
		c.kept.dir.Store(nil)
		result.Text = render.Lines(result.Text, "[cwd: the kept folder cannot be used, so nothing ran; the next command starts in the workspace root]")
		return result
	}
	note := ""
	if moved := c.trail.Moved(); filepath.IsAbs(moved) && result.Outcome != nil {
		if report := result.Outcome.Sandbox; report != nil && report.Denied {
			note = "; this command's cd was not kept, so that it can be retried as it is"
		} else if moved == c.Root() {
			c.kept.dir.Store(nil)
		} else {
			c.kept.dir.Store(&moved)
		}
	}
	if now := c.kept.path(); now != "" || before != "" || note != "" {
		result.Text = render.Lines(result.Text, fmt.Sprintf("[cwd: %s%s]", sdk.Visible(c.absolute(now)), note))
	}
	return result
}
