package policy

import (
	"path/filepath"
	"sync"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// lastLook hands a [disk] from one call to the next, which nearly always asks about the same names.
//
// Most of those are missing, and each of the others takes a second look to learn its spelling. Neither can change
// unless the stamp of its folder does. So bringing a disk up to date takes a third of the looks that making one does.
type lastLook struct {
	mu   sync.Mutex
	root string
	disk disk
}

// take returns a disk that is the caller's alone, and that answers as a new one would.
func (l *lastLook) take(root string) disk {
	l.mu.Lock()
	d, same := l.disk, l.root == root
	l.disk = nil
	l.mu.Unlock()
	if d != nil && same && d.refresh() {
		return d
	}
	return make(disk, 96)
}

// keep takes over a disk, unless it has grown to limit names.
func (l *lastLook) keep(root string, d disk, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(d) < limit {
		l.root, l.disk = root, d
	}
}

// maxKeptNames bounds a disk, in which the names that only an earlier call asked about pile up.
const maxKeptNames = 1024

// refresh reports whether every name is still what it was. If not, the disk must be dropped.
func (d disk) refresh() bool {
	// Each folder's stamp is taken before the names in it are looked at, so that no change falls between the two.
	for path, e := range d {
		if !e.isOnlyAName() && !e.refresh(path) {
			return false
		}
	}
	for path, e := range d {
		dir, name := filepath.Dir(path), filepath.Base(path)
		known := e.kind != sdk.KindMissing || e.absent
		if folder := d[dir]; known && folder != nil && folder.quiet && isChild(path, dir, name) {
			continue
		}
		if e.isOnlyAName() && !e.refresh(path) || e.onDisk != "" && !isChild(e.onDisk, dir, new(identity.Listing).OnDisk(dir, name)) {
			return false
		}
	}
	return true
}

// isOnlyAName is true for what cannot change unless its folder does: a missing name, and a link.
func (e *entry) isOnlyAName() bool { return e.kind == sdk.KindMissing || e.kind == sdk.KindSymlink }

func (e *entry) refresh(path string) bool {
	now := lookAt(path)
	if now.kind != e.kind || now.target != e.target || now.barred != e.barred || now.absent != e.absent {
		return false
	}
	e.mode, e.info, e.listing, e.listed, e.samplesOnly = now.mode, now.info, nil, false, false
	// A server's folder, or one that the kernel makes up, can gain a name and keep its stamp.
	if e.quiet = e.stamp == now.stamp && e.vouches; !e.quiet {
		e.stamp, e.vouches = now.stamp, now.stamp != filestat.Stamp{} && now.stamp.Reliable() && lookout.IsLocal(path)
	}
	return true
}
