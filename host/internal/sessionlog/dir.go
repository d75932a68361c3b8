package sessionlog

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

// Dir is the state folder that holds the logs.
type Dir string

const (
	extension = ".jsonl"
	maxID     = 128
)

// NewID returns a random session ID.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// CheckID refuses what could not be a plain file name, or would read as a flag.
func CheckID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if id == "" || len(id) > maxID || id[0] == '.' || id[0] == '-' || strings.Trim(id, allowed) != "" {
		return sdk.NewError(sdk.ErrInvalidArgs, "%.140q cannot be a session ID", id).
			WithFix("use up to %d ASCII letters, digits, '.', '_' and '-', with no '.' or '-' first", maxID)
	}
	return nil
}

func (d Dir) logs() string { return filepath.Join(string(d), "sessions") }

// Path is where the log of a session is.
func (d Dir) Path(id string) string { return filepath.Join(d.logs(), id+extension) }

// HostDir is the folder for the files of a host that is left running for a session. It goes with the log.
func (d Dir) HostDir(id string) string { return filepath.Join(string(d), "hosts", id) }

// open returns a log's file. The error for a missing one matches [fs.ErrNotExist].
func (d Dir) open(id string, flag int) (*os.File, fs.FileInfo, error) {
	if err := CheckID(id); err != nil {
		return nil, nil, err
	}
	f, err := os.OpenFile(d.Path(id), flag|filelock.OpenFlags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, sdk.NewError(sdk.ErrSessionUnavailable, "there is no session %q in %s", id, sdk.Visible(string(d))).
			WithCause(fs.ErrNotExist).WithFix("`cordon session list` shows the stored ones")
	}
	if err != nil {
		return nil, nil, unavailable(d.Path(id), err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, unavailable(d.Path(id), err)
	}
	return f, info, nil
}

// Open verifies a whole log, and cuts off a torn end. The error for a missing one matches [fs.ErrNotExist].
func (d Dir) Open(id string) (*Log, error) {
	f, info, err := d.open(id, os.O_RDWR|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	l := &Log{path: d.Path(id), turnPath: d.turnPath(id), versioned: versioned{file: f}, identity: info}
	l.live, err = filelock.Acquire(d.livePath(id), filelock.Shared, lockPatience)
	if err == nil {
		var line []byte
		l.header, line, err = l.readHeader()
		l.offset = int64(len(line))
	}
	if err == nil {
		// The ID comes from the file's name and not from its header, so that a copy of a log is a session of its own.
		l.header.ID = id
		err = l.skim()
	}
	if err == nil {
		_, err = l.State()
	}
	if err != nil {
		_ = l.Close()
		return nil, unavailable(l.path, err)
	}
	return l, nil
}

// Header reads a log's first line alone.
func (d Dir) Header(id string) (Header, error) {
	f, _, err := d.open(id, os.O_RDONLY)
	if err != nil {
		return Header{}, err
	}
	defer func() { _ = f.Close() }()
	h, _, err := readHeader(bufio.NewReader(f))
	if err != nil {
		return Header{}, unavailable(d.Path(id), err)
	}
	return h, nil
}

// Events yields a log's events, and then the damage if there is any. It takes
// no lock, so that a slow reader holds up no session, and changes nothing.
func (d Dir) Events(id string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f, _, err := d.open(id, os.O_RDONLY)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer func() { _ = f.Close() }()
		r := bufio.NewReaderSize(f, 64<<10)
		h, _, err := readHeader(r)
		if err == nil {
			log := versioned{file: f}
			log.version.Store(int64(h.Version))
			_, err = log.scan(r, 0, func(e Event, _ Payload) bool { return yield(e, nil) })
		}
		if err != nil {
			yield(Event{}, unavailable(d.Path(id), err))
		}
	}
}

// List returns the stored logs' files, by session ID.
func (d Dir) List() (map[string]fs.FileInfo, error) {
	entries, err := os.ReadDir(d.logs())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, sdk.NewError(sdk.ErrSessionUnavailable, "cannot list the sessions").WithCause(err).
			WithFix("check CORDON_STATE_DIR")
	}
	logs := map[string]fs.FileInfo{}
	for _, e := range entries {
		id, ok := strings.CutSuffix(e.Name(), extension)
		if !ok || CheckID(id) != nil {
			continue
		}
		// One that was removed meanwhile is not listed.
		if info, err := e.Info(); err == nil {
			logs[id] = info
		}
	}
	return logs, nil
}

// ErrLive is the cause when a session that is open cannot be removed.
var ErrLive = errors.New("a process has it open")

// Remove deletes a log, damaged or not, unless some process has it open.
func (d Dir) Remove(id string) error {
	f, _, err := d.open(id, os.O_RDONLY)
	if err != nil {
		return err
	}
	_ = f.Close()
	live, err := filelock.Acquire(d.livePath(id), filelock.Exclusive, 0)
	if errors.Is(err, filelock.ErrLocked) {
		return sdk.NewError(sdk.ErrSessionUnavailable, "the session %q is in use", id).
			WithCause(ErrLive).WithFix("end that process first")
	}
	if err == nil {
		// Remove the lock file before the log, so that a new log of this name cannot end up with two lock files.
		err = errors.Join(os.RemoveAll(d.turnPath(id)), os.RemoveAll(d.serverPath(id)), os.RemoveAll(d.HostDir(id)),
			os.Remove(d.Path(id)), os.Remove(d.livePath(id)))
		live.Release()
	}
	if err != nil {
		return unavailable(d.Path(id), err)
	}
	return nil
}
