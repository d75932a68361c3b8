package audit

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/regular"
)

// ownedHeader is the first line of the file, and gives its format. Each later line is a digest.
const ownedHeader = "version 1\n"

// owned is a file of everything in one workspace that git would run and that was the user's when some call began, each
// by its path and content. An undo puts old files among newer ones, and only these may come back armed.
type owned struct {
	path string
	// written are the digests that this process knows to be in the file.
	written map[string]bool
}

// OwnedDir holds what [Workspace.Remember] notes, in one file for each workspace. Only an undo reads it.
func OwnedDir(stateDir string) string { return filepath.Join(stateDir, "owned") }

// OwnedName is the name of a root's file in [OwnedDir].
func OwnedName(root string) string { return digest(root) }

func newOwned(stateDir, root string) owned {
	return owned{path: filepath.Join(OwnedDir(stateDir), OwnedName(root))}
}

// load treats a file that is too large, or of another format, as empty. That errs towards disarming more.
func (o *owned) load() (digests map[string]bool, sound bool) {
	data, err := regular.Read(o.path, maxText)
	lines, sound := strings.CutPrefix(string(data), ownedHeader)
	digests = map[string]bool{}
	if err != nil || !sound {
		return digests, false
	}
	for key := range strings.FieldsSeq(lines) {
		digests[key] = true
	}
	return digests, true
}

func (o *owned) add(digests map[string]bool) {
	known := true
	for key := range digests {
		known = known && o.written[key]
	}
	if known || os.MkdirAll(filepath.Dir(o.path), 0o700) != nil {
		return
	}
	written, sound := o.load()
	text, flags := "", os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if !sound {
		text, flags = ownedHeader, flags|os.O_TRUNC
	}
	for key := range digests {
		if !written[key] {
			text, written[key] = text+key+"\n", true
		}
	}
	f, err := os.OpenFile(o.path, flags, 0o600)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	if _, err := f.WriteString(text); err == nil {
		o.written = written
	}
}

// Remember notes what is the user's now, for [Watch.Restored]. Call it before a call that
// can be undone. It returns what it found in finishing the audit of a host that was killed.
func (w *Workspace) Remember() []Finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	current, listener := w.baseline, &Watch{}
	if current == nil {
		// With no baseline there is no other watch.
		w.watches = []*Watch{listener}
		current = w.takeBaseline()
		w.watches = nil
	}
	w.owned.add(current.placed)
	return listener.findings
}

// Rejoin says that another session begins to use the workspace. The file may have been removed with the
// last stored session, so the next [Workspace.Remember] reads it again.
func (w *Workspace) Rejoin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.owned.written = nil
}

// Restored says that the call was a person's undo, which was free to write protected files. What
// [Workspace.Remember] has noted is then left alone, however new it is.
func (c *Watch) Restored() {
	c.workspace.mu.Lock()
	defer c.workspace.mu.Unlock()
	c.restored, _ = c.workspace.owned.load()
}
