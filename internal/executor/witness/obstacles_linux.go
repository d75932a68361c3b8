package witness

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// obstacle is a call that the sandbox failed although no rule refuses it.
type obstacle struct {
	sdk.Obstacle
	// source is the old name in a rename or a link.
	source string
}

func (c call) note(o obstacle) {
	if len(c.obstacles) < sdk.MaxDenials && !slices.Contains(c.obstacles, o) {
		c.obstacles = append(c.obstacles, o)
	}
}

func (c call) noteCrossing(asked denial.Call) {
	// mv copies what it cannot rename.
	if filepath.Base(c.program()) != "mv" {
		c.note(obstacle{sdk.Obstacle{Op: asked.Op, Target: asked.Target.Path}, asked.Source.Path})
	}
}

// lastingObstacles leaves out each rename or link that the command made up for by copying.
func (w *Watch) lastingObstacles(succeeded bool) (lasting []sdk.Obstacle) {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	for _, o := range w.obstacles {
		undone := o.Op == sdk.OpSignal || !succeeded && !exists(o.Target) || exists(o.source) && (o.Op == sdk.OpRename || !exists(o.Target))
		if undone {
			lasting = append(lasting, o.Obstacle)
		}
	}
	return lasting
}

// kill notes a signal that would reach a process if the sandbox did not keep that out of reach. The kernel answers it.
func (c call) kill() answer {
	target := max(c.int(0), -c.int(0))
	if target == 0 {
		return c.killGroup(unix.Signal(c.int(1)))
	}
	if c.int(0) != -1 && c.isOutOfReach(target) && c.isUsersProcess(target) {
		c.note(obstacle{Obstacle: sdk.Obstacle{Op: sdk.OpSignal, Target: strconv.Itoa(target)}})
	}
	return proceed
}

func (c call) isOutOfReach(pid int) bool {
	if c.pidLevel == 0 {
		return c.subject.ScopesSignals && !c.isCommands(pid)
	}
	// The part of a runner that stays outside the namespace has no id in it, and signals by the host's.
	_, _, outside := c.ownIDs()
	return outside == nil && errors.Is(unix.Fstatat(c.view, "proc/"+strconv.Itoa(pid), new(unix.Stat_t), 0), unix.ENOENT)
}

// isUsersProcess reports whether the user could signal pid. The kernel's threads, which run no program, do not count.
// Nor do a program's threads: in a container their ids are as small as those of the command's own ended processes.
func (c call) isUsersProcess(pid int) bool {
	_, err := c.readlink(c.proc, strconv.Itoa(pid)+"/exe")
	return !errors.Is(err, unix.ENOENT) && unix.Kill(pid, 0) == nil && c.statusNumber(pid, "Tgid:") == pid
}
