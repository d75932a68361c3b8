package host

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/sdk"
)

// Changed returns the path of a file that is no longer what the runtime loaded, or "". It looks at the
// deployment file, this program, the plugins, the hooks' scripts and the programs that plugins start.
// The runtime goes on with what it loaded; open another to use the new file.
func (r *Runtime) Changed() string {
	if file := r.deployment.Changed(); file != "" {
		return file
	}
	for path, was := range r.loaded {
		now := programStamp(path)
		if now == was {
			continue
		}
		// A new change time alone does not show that a compiled program has changed, because a build
		// with nothing to do also sets it. Ignoring it is safe: the kernel refuses writes to a program
		// that is running, and reads any other afresh when it starts.
		now.Changed = was.Changed
		if now != was || !compiled(path) {
			return path
		}
	}
	return ""
}

// loadedPrograms are the runtime's programs by path, each as it was when first seen.
type loadedPrograms map[string]filestat.Stamp

func (l loadedPrograms) note(paths ...string) {
	for _, path := range paths {
		if _, seen := l[path]; !seen {
			l[path] = programStamp(path)
		}
	}
}

// programStamp is zero for anything but a regular file.
func programStamp(path string) filestat.Stamp {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return filestat.Stamp{}
	}
	return filestat.StampOf(info)
}

// compiled reports whether a file is an ELF program.
func compiled(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == "\x7fELF"
}

// deploymentWatch tells whether the deployment file has changed, at the cost of one stat while it has not.
type deploymentWatch struct {
	mu    sync.Mutex
	stamp filestat.Stamp
	// changed is the file's path, if it differed at the last look.
	changed atomic.Pointer[string]
}

// look returns what to tell the person if the file is no longer what was loaded, or "".
func (w *deploymentWatch) look(d *deploy.Deployment) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var stamp filestat.Stamp
	if d.File != "" {
		stamp = programStamp(d.File)
	}
	if stamp != w.stamp || stamp == (filestat.Stamp{}) {
		if w.stamp = stamp; !stamp.Reliable() {
			w.stamp = filestat.Stamp{}
		}
		w.changed.Store(new(d.Changed()))
	}
	return w.notice()
}

// notice is the result of the last look.
func (w *deploymentWatch) notice() string {
	if file := w.changed.Load(); file != nil && *file != "" {
		return "the deployment file " + sdk.Visible(*file) + " has changed, and Cordon goes on with the one that it loaded; a restart is needed to apply it"
	}
	return ""
}
