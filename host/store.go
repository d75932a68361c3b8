package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// Store is a state folder. Using it starts no plugin.
type Store struct{ dir string }

// OpenStore returns the state folder dir or, if that is empty, $CORDON_STATE_DIR,
// else $XDG_STATE_HOME/cordon, else ~/.local/state/cordon. It creates nothing.
func OpenStore(dir string) (*Store, error) {
	dir = cmp.Or(dir, os.Getenv("CORDON_STATE_DIR"))
	// The XDG specification says to ignore a relative path.
	if xdg := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(xdg) {
		dir = filepath.Join(xdg, "cordon")
	}
	if dir == "" {
		homeDir, err := home.Dir()
		if err != nil {
			return nil, sdk.NewError(sdk.ErrInvalidConfig, "there is no home folder to keep state in").WithCause(err).
				WithFix("set CORDON_STATE_DIR")
		}
		dir = filepath.Join(homeDir, ".local", "state", "cordon")
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, sdk.NewError(sdk.ErrInvalidConfig, "cannot find the state folder %s (%v)", sdk.Visible(dir), err).
			WithFix("give CORDON_STATE_DIR as an absolute path")
	}
	return &Store{dir: abs}, nil
}

// Dir is the folder's absolute path.
func (s *Store) Dir() string { return s.dir }

// Root returns a stored session's workspace root.
func (s *Store) Root(id string) (string, error) {
	header, err := s.logs().Header(id)
	return string(header.Root), err
}

func (s *Store) logs() sessionlog.Dir { return sessionlog.Dir(s.dir) }

func (s *Store) spillDir() string { return filepath.Join(s.dir, "spills") }

// SessionInfo describes a stored session.
type SessionInfo struct {
	ID, Root string
	// Parent is the session that delegated to this one, if any.
	Parent            string
	Created, Modified time.Time
	// Size is the size of the log, in bytes.
	Size int64
	// Live is true while some process has the session open.
	Live bool
	// Version is the version of the log's format.
	Version int
	// Err is set if the log's header cannot be read.
	Err error
}

// Sessions lists the stored sessions, most recently used first. It reads only their headers.
func (s *Store) Sessions() ([]SessionInfo, error) {
	files, err := s.logs().List()
	var sessions []SessionInfo
	for id, file := range files {
		h, err := s.logs().Header(id)
		sessions = append(sessions, SessionInfo{
			ID: id, Root: string(h.Root), Parent: h.Parent, Created: h.Created, Version: h.Version,
			Modified: file.ModTime(), Size: file.Size(), Live: s.logs().Live(id), Err: err,
		})
	}
	slices.SortFunc(sessions, func(a, b SessionInfo) int { return cmp.Or(b.Modified.Compare(a.Modified), cmp.Compare(a.ID, b.ID)) })
	return sessions, err
}

// Event is one line of a session's log. docs/sessions.md gives the data of each type.
type Event struct {
	Seq  int64           `json:"seq"`
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// Summary is the event's data as one short line that is safe to show. Its wording may change.
func (e Event) Summary() string {
	payload, err := sessionlog.Decode(e.Type, e.Data)
	if err != nil {
		return sdk.Visible(err.Error())
	}
	return sessionlog.Summary(payload)
}

// Events yields a session's events in order. At a damaged line it yields an error that names the line, and ends.
func (s *Store) Events(id string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for e, err := range s.logs().Events(id) {
			if !yield(Event{Seq: e.Seq, Time: e.Time, Type: e.Type, Data: e.Data}, err) {
				return
			}
		}
	}
}

// Remove deletes a session's log, records and spills. It refuses a session that some process has open.
func (s *Store) Remove(id string) error {
	header, unreadable := s.logs().Header(id)
	if err := s.removeSession(id); err != nil {
		return err
	}
	spills, err := capture.List(s.spillDir())
	if unreadable == nil {
		err = errors.Join(err, s.removeOrphanedSnapshots(string(header.Root)))
	}
	for _, spill := range spills {
		if spill.Session == id {
			err = errors.Join(err, os.Remove(spill.Path))
		}
	}
	capture.Tidy(s.spillDir(), 0, func(session string) bool { return session != id })
	return err
}
