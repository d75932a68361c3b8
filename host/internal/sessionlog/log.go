package sessionlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

// Log is an open session log.
type Log struct {
	header Header
	// path is empty, and the files nil, for a log in memory.
	path, turnPath string
	versioned
	live     *filelock.Lock
	identity fs.FileInfo

	mu   sync.Mutex
	fold fold
	// offset is the end of the part of the file that has been applied to the state.
	offset    int64
	dirSynced bool
	closed    bool
}

// InMemory returns a log that keeps only its state, and no events.
func InMemory(h Header, first ...Payload) *Log {
	l := &Log{header: h}
	for _, p := range first {
		l.fold.apply(now(), p)
	}
	return l
}

// Header returns the log's first line. Its version is the one as of the last time that the log was read.
func (l *Log) Header() Header {
	h := l.header
	h.Version = int(l.version.Load())
	return h
}

// Path is empty for a log in memory.
func (l *Log) Path() string { return l.path }

// State reads the events that other processes have appended, and returns the resulting state.
func (l *Log) State() (State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size, err := l.size()
	if err == nil && size != l.offset {
		err = l.locked(func() error { return nil })
	}
	return l.result(err)
}

// Observed returns the version of a file that the session last read or wrote, as of the last time that
// the log was read.
func (l *Log) Observed(path string) sdk.Version {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fold.observed[path]
}

// Append adds events, all or none, and returns the state that includes them.
// Switches, approvals and findings are on the disk when it returns.
// A log whose format is too old for an event is migrated first.
func (l *Log) Append(payloads ...Payload) (State, error) {
	return l.Update(func(State) []Payload { return payloads })
}

// Update is [Log.Append] for events that depend on the state. No process can
// append while decide runs, so it must not wait for anything.
func (l *Log) Update(decide func(State) []Payload) (State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.result(l.locked(func() error { return l.append(decide(l.fold.State)) }))
}

func (l *Log) result(err error) (State, error) {
	if err != nil {
		return State{}, unavailable(l.path, err)
	}
	return l.fold.State, nil
}

// Close releases the log.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	if l.file == nil {
		return nil
	}
	defer l.live.Release()
	return l.file.Close()
}

// locked runs do with other processes shut out and the state up to date.
func (l *Log) locked(do func() error) error {
	if l.file != nil && !l.closed {
		turn, err := l.takeTurn()
		if err != nil {
			return err
		}
		defer turn.Release()
	}
	if err := l.catchUp(); err != nil {
		return err
	}
	return do()
}

// size looks at the file by its name, and not through the descriptor. Otherwise, if another file had
// replaced this one, a change of settings made there would be acknowledged but never seen here.
func (l *Log) size() (int64, error) {
	if l.closed {
		return 0, sdk.NewError(sdk.ErrSessionUnavailable, "the session %s is closed", l.header.ID).
			WithFix("open it again")
	}
	if l.file == nil {
		return 0, nil
	}
	info, err := os.Stat(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if err != nil || !os.SameFile(info, l.identity) || info.Size() < l.offset {
		return 0, l.replaced()
	}
	return info.Size(), nil
}

func (l *Log) replaced() error {
	return sdk.NewError(sdk.ErrSessionUnavailable,
		"the session log %s was removed, replaced or shortened while in use", sdk.Visible(l.path)).
		WithFix("open the session again, after `cordon session stop` if it has a host, or start another")
}

func (l *Log) catchUp() error {
	size, err := l.size()
	if err != nil || size == l.offset {
		return err
	}
	err = l.foldUpTo(size)
	if err == nil && l.offset < size {
		// The log ends in a torn line. Writers hold the lock until they are done, so the writer of that line has died.
		err = l.file.Truncate(l.offset)
	}
	return err
}

const readBuffer = 256 << 10

func (l *Log) foldUpTo(size int64) error {
	r := bufio.NewReaderSize(io.NewSectionReader(l.file, l.offset, size-l.offset), int(min(size-l.offset, readBuffer)))
	n, err := l.scan(r, l.fold.Seq, func(e Event, p Payload) bool {
		l.fold.apply(e.Time, p)
		return true
	})
	l.offset += n
	return err
}

// skim reads most of a long log without the lock, so that opening it holds up no other process.
func (l *Log) skim() error {
	if l.identity.Size() <= readBuffer {
		return nil
	}
	size, err := l.stableSize()
	if err != nil || size <= l.offset {
		return err
	}
	return l.foldUpTo(size)
}

// stableSize is a length up to which the log will never change. It is zero if
// the end is torn, since another process may then cut that off and write over it.
func (l *Log) stableSize() (int64, error) {
	turn, err := l.takeTurn()
	if err != nil {
		return 0, err
	}
	defer turn.Release()
	size, err := l.size()
	if err != nil {
		return 0, err
	}
	// The last event of a group ends with its data, and the others with "more".
	whole := []byte("}}\n")
	end := make([]byte, len(whole))
	if _, err := l.file.ReadAt(end, size-int64(len(end))); err != nil || !bytes.Equal(end, whole) {
		return 0, err
	}
	return size, nil
}

func (l *Log) append(payloads []Payload) error {
	for _, p := range payloads {
		if err := validate(p); err != nil {
			return err
		}
	}
	at := now()
	if l.file != nil && len(payloads) > 0 {
		lines, err := encodeEvents(l.fold.Seq, at, payloads)
		if err != nil {
			return err
		}
		if err := l.migrate(versionFor(payloads...)); err != nil {
			return err
		}
		if err := l.write(lines, slices.ContainsFunc(payloads, durable)); err != nil {
			// Remove the part that was written, so that a change which was reported as failed cannot take effect later.
			return errors.Join(err, l.file.Truncate(l.offset))
		}
		l.offset += int64(len(lines))
	}
	for _, p := range payloads {
		l.fold.apply(at, p)
	}
	return nil
}

func (l *Log) write(lines []byte, sync bool) error {
	if _, err := l.file.Write(lines); err != nil || !sync {
		return err
	}
	if err := l.file.Sync(); err != nil || l.dirSynced {
		return err
	}
	// The file may be new, so its name must be synced too.
	err := SyncDir(filepath.Dir(l.path))
	l.dirSynced = err == nil
	return err
}

// SyncDir puts a folder's names on the disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
