package attach

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

const (
	recordVersion = 1
	maxRecord     = 64 << 10
)

// Record says which host was started for a session. Every version keeps
// Version and PID, so that any Cordon can stop any host.
type Record struct {
	Version int       `json:"version"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// IdleMS is zero for a host that never ends by itself.
	IdleMS int64 `json:"idle_ms"`
	// File is empty for the built-in deployment.
	File    sessionlog.Text `json:"file"`
	Profile string          `json:"profile"`
	// Variables names those that the file reads, and that were set.
	Variables []string `json:"variables,omitempty"`
	// Program tells the host's executable from any other, for as long as the host runs.
	Program string `json:"program"`
}

// Idle is how long the host waits for a command before it ends, or zero.
func (r Record) Idle() time.Duration { return time.Duration(r.IdleMS) * time.Millisecond }

// program is this process's [Record.Program].
func program() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	stamp := filestat.StampOf(info)
	return fmt.Sprintf("%d:%d", stamp.Device, stamp.Inode), nil
}

// entry is a record that is open.
type entry struct {
	Record
	file *os.File
	// damage is why the record could not be understood.
	damage error
}

func (e *entry) running() bool { return filelock.Held(e.file) }

func (e *entry) close() { _ = e.file.Close() }

// open returns [ErrNoHost] only if the record is surely absent.
func (p Place) open(flag int) (*entry, error) { return p.openAt(p.recordPath(), flag) }

func (p Place) openAt(path string, flag int) (*entry, error) {
	file, err := os.OpenFile(path, flag|filelock.OpenFlags, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, ErrNoHost
	}
	if err != nil {
		return nil, p.barred(err)
	}
	e := &entry{file: file}
	if e.damage = json.NewDecoder(io.LimitReader(file, maxRecord)).Decode(&e.Record); e.damage == nil && e.Version != recordVersion {
		e.damage = fmt.Errorf("it has the version %d, and this Cordon knows only %d", e.Version, recordVersion)
	}
	return e, nil
}

// Look returns the session's record, and whether its host lives. It needs no write access.
func (p Place) Look() (record Record, running bool, err error) {
	e, err := p.open(os.O_RDONLY)
	if err != nil {
		return Record{}, false, err
	}
	defer e.close()
	return e.Record, e.running(), nil
}

// publish replaces the record in one step, with one that is held until the result is closed. The caller has the lock.
func (p Place) publish(r Record) (*os.File, error) {
	draft := p.recordPath() + ".new"
	// Remove any draft that a host left when it was killed at this point.
	_ = os.Remove(draft)
	file, err := filelock.Publish(draft, func(f *os.File) error { return errors.Join(json.NewEncoder(f).Encode(r), f.Sync()) })
	if err != nil {
		return nil, err
	}
	if err := os.Rename(draft, p.recordPath()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// isRecord reports whether file is the one that has the record's name now.
func (p Place) isRecord(file *os.File) bool {
	named, err := os.Lstat(p.recordPath())
	if err != nil {
		return false
	}
	opened, err := file.Stat()
	return err == nil && os.SameFile(opened, named)
}

func (r Record) deployment() string {
	text := sdk.Visible(cmp.Or(string(r.File), "the built-in deployment"))
	if r.Profile == "" {
		return text + " with no profile"
	}
	return fmt.Sprintf("%s with the profile %q", text, r.Profile)
}
