package sessionlog

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Create stores a new log with its first events, and opens it. The error for an
// ID that is taken matches [fs.ErrExist].
func (d Dir) Create(h Header, first ...Payload) (*Log, error) {
	return d.create(h, nil, fold{}, first)
}

// Child creates the log of a delegated session, in d unless l is in memory. It
// starts with l's history if fork is set, and then the events that first returns for l's state.
func (l *Log) Child(d Dir, id string, fork bool, first func(parent State) []Payload) (*Log, error) {
	h := Header{ID: id, Root: l.header.Root, Parent: l.header.ID}
	if _, err := l.State(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	parent, end := l.fold, l.offset
	parent.observed = maps.Clone(parent.observed)
	l.mu.Unlock()

	switch {
	case l.file == nil:
		child := InMemory(h)
		if fork {
			child.fold = parent
		}
		_, err := child.Append(first(parent.State)...)
		return child, err
	case !fork:
		return d.Create(h, first(parent.State)...)
	}
	// Events that have already been read never change, so they can be copied without the lock.
	history := bufio.NewReader(io.NewSectionReader(l.file, 0, end))
	if _, _, err := readHeader(history); err != nil {
		return nil, unavailable(l.path, err)
	}
	return d.create(h, history, parent, first(parent.State))
}

// create stores the lines of history, and then the first events. past is the state that the history leads to.
func (d Dir) create(h Header, history io.Reader, past fold, first []Payload) (*Log, error) {
	if err := CheckID(h.ID); err != nil {
		return nil, err
	}
	h.Format, h.Version, h.Created = formatName, max(past.needs, versionFor(first...)), now()
	err := d.publish(h.ID, len(first) > 0, func(w io.Writer) error {
		header, err := encodeLine(h)
		if err != nil {
			return err
		}
		events, err := encodeEvents(past.Seq, h.Created, first)
		if err != nil {
			return err
		}
		if _, err = w.Write(header); err == nil && history != nil {
			_, err = io.Copy(w, history)
		}
		if err == nil {
			_, err = w.Write(events)
		}
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, sdk.NewError(sdk.ErrInvalidArgs, "cannot create the session %q", h.ID).
			WithCause(fs.ErrExist).WithFix("choose another ID")
	}
	if err != nil {
		return nil, unavailable(d.Path(h.ID), err)
	}
	return d.Open(h.ID)
}

// publish gives a log its name only once it is whole, so that no crash and no
// other process sees a session without the events that narrow it.
func (d Dir) publish(id string, syncName bool, write func(io.Writer) error) error {
	if err := os.MkdirAll(d.logs(), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(d.logs(), draftPrefix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if another process got there first.
	if err := os.Link(f.Name(), d.Path(id)); err != nil || !syncName {
		return err
	}
	return SyncDir(d.logs())
}

// draftPrefix starts the name of a file that is still being written. No ID can start so.
const draftPrefix = ".new-"

// Drafts returns, by path, the files that are being written, or were when their process died.
func (d Dir) Drafts() map[string]fs.FileInfo {
	// List reports a folder that cannot be read.
	entries, _ := os.ReadDir(d.logs())
	drafts := map[string]fs.FileInfo{}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), draftPrefix) {
			continue
		}
		if info, err := e.Info(); err == nil {
			drafts[filepath.Join(d.logs(), e.Name())] = info
		}
	}
	return drafts
}
