package capture

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// budget is how much one session's finished spills may hold before the oldest go.
	budget = 16 * SpillSize
	// maxAge is how long a spill that outlived its process is kept.
	maxAge = 24 * time.Hour
	suffix = ".spill"
	// separator ends the session's part of a spill's name. No session ID holds it.
	separator = "+"
)

// Spills are the files of one session's long outputs. They have a folder of their own, so that a policy can hide the other sessions'.
type Spills struct {
	// Shown, if it is set before the first stream, gives the path by which a spill is handed out.
	Shown func(path string) (string, error)

	dir, session string
	live         func(session string) bool
	sweep        sync.Once

	mu    sync.Mutex
	files []File
	size  int64
}

// File is a spill.
type File struct {
	Path, Session string
	Size          int64
	Modified      time.Time
}

// NewSpills touches no file until a stream overflows. Then it also removes the
// day-old spills of sessions that are not live.
func NewSpills(dir, session string, live func(session string) bool) *Spills {
	return &Spills{dir: dir, session: session, live: live}
}

// Dir returns the session's folder, which exists from its first spill on.
func (s *Spills) Dir() string { return filepath.Join(s.dir, s.session) }

// Stream returns an empty stream. If it spills, name becomes part of the spill file's name.
func (s *Spills) Stream(name string) *Stream { return &Stream{spills: s, name: name} }

// show returns an output with its spill's path as it is handed out. s may be nil if there is no spill.
func (s *Spills) show(out Output) Output {
	if out.SpillPath != "" && s.Shown != nil {
		out.SpillPath, out.SpillErr = s.Shown(out.SpillPath)
	}
	return out
}

func (s *Spills) create(name string) (*os.File, error) {
	s.sweep.Do(func() {
		// Errors are ignored in this housekeeping. `cordon gc` reports what cannot be listed or removed.
		files, _ := List(s.dir)
		for _, f := range files {
			if time.Since(f.Modified) > maxAge && !s.live(f.Session) {
				_ = os.Remove(f.Path)
			}
		}
		Tidy(s.dir, maxAge, s.live)
	})
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(s.Dir(), s.session+separator+"*."+name+suffix)
}

func (s *Spills) finished(path string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, File{Path: path, Size: size})
	s.size += size
	s.shrink(budget)
}

// Clear removes the spills of every stream that has been closed.
func (s *Spills) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shrink(0)
}

func (s *Spills) shrink(limit int64) {
	for s.size > limit {
		_ = os.Remove(s.files[0].Path)
		s.size -= s.files[0].Size
		s.files = s.files[1:]
	}
}

// Tidy removes the folders that have been empty for some time. It leaves a live session's, which a call may be about to mount.
func Tidy(dir string, age time.Duration, live func(session string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && e.IsDir() && time.Since(info.ModTime()) >= age && !live(e.Name()) {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

// List returns the spills in the sessions' folders in dir, and nothing else that may be there.
// It also returns those in dir itself, where earlier releases put them.
func List(dir string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	var errs []error
	for _, e := range entries {
		if e.IsDir() {
			inner, err := List(filepath.Join(dir, e.Name()))
			files, errs = append(files, inner...), append(errs, err)
			continue
		}
		session, rest, _ := strings.Cut(e.Name(), separator)
		if !strings.HasSuffix(rest, suffix) {
			continue
		}
		if info, err := e.Info(); err == nil {
			files = append(files, File{Path: filepath.Join(dir, e.Name()), Session: session, Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return files, errors.Join(errs...)
}
