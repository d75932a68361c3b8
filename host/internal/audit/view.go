package audit

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk/safepath"
)

// view is the disk as one survey saw it. It asks each question once and keeps the answer,
// so that it can later tell, more cheaply than another survey, whether any answer has changed.
type view struct {
	sights map[string]*sight
	// linked holds where each path with a symbolic link on its way led.
	linked map[string]string
	// doubtful is set if some change might not show.
	doubtful bool
	// lookout, while it is quiet, shows that no sight has changed. checks counts the times that the
	// sights were checked without a lookout.
	lookout *lookout.Lookout
	checks  int
}

// sight is what is known of one name in a canonical folder.
type sight struct {
	info fs.FileInfo
	err  error
	// stamp is zero if a change might not have shown in it.
	stamp filestat.Stamp
	// folder is the sight of the name's folder, which was taken first. It is nil for the top folder.
	folder *sight
	// listed says that a folder's entries were used, and entries are those.
	listed  bool
	entries []fs.DirEntry
	// text is not nil if the file was read.
	text []byte
}

func newView() *view { return &view{sights: map[string]*sight{}, linked: map[string]string{}} }

func (v *view) see(path string) *sight {
	s := v.sights[path]
	if s != nil {
		return s
	}
	s = &sight{}
	if dir := filepath.Dir(path); dir != path {
		s.folder = v.see(dir)
	}
	if s.info, s.err = os.Lstat(path); s.err == nil {
		if stamp := filestat.StampOf(s.info); stamp.Reliable() {
			s.stamp = stamp
		}
	}
	v.sights[path] = s
	return s
}

func (v *view) lstat(path string) (fs.FileInfo, error) {
	s := v.see(path)
	return s.info, s.err
}

func (v *view) has(path string) bool { return v.see(path).err == nil }

func (v *view) isLink(path string) bool {
	s := v.see(path)
	return s.err == nil && s.info.Mode().Type() == fs.ModeSymlink
}

// list is [list] for a canonical folder.
func (v *view) list(dir string, r reach) ([]fs.DirEntry, error) {
	s := v.see(dir)
	if s.listed {
		return s.entries, nil
	}
	entries, err := list(dir, r)
	s.listed, s.entries, v.doubtful = err == nil, entries, v.doubtful || err != nil
	return entries, err
}

// read is [read] for a canonical path that holds text.
func (v *view) read(path string) ([]byte, fs.FileInfo, error) {
	s := v.see(path)
	if s.err != nil || s.text != nil {
		return s.text, s.info, s.err
	}
	var err error
	s.text, err = read(path, s.info, maxText)
	v.doubtful = v.doubtful || err != nil && !errors.Is(err, regular.ErrUnfit)
	return s.text, s.info, err
}

// relativeToProcess holds the folders whose links lead somewhere else for git than for Cordon.
var relativeToProcess = safepath.New([]string{"/proc", "/dev/fd"})

// unknowable is what [view.canonical] returns for a path through one of those.
const unknowable = "/proc"

// canonical returns the canonical form of an absolute path, or "" and the reason why there is none.
func (v *view) canonical(path string) (string, error) {
	at := "/"
	for name := range strings.SplitSeq(path, "/") {
		if name == "" {
			continue
		}
		if at = filepath.Join(at, name); at == unknowable || v.isLink(at) {
			real, err := followLinks(path)
			v.linked[path] = real
			return real, err
		}
		if _, err := v.lstat(at); err != nil {
			return "", err
		}
	}
	return at, nil
}

func followLinks(path string) (string, error) {
	real, err := relativeToProcess.Resolve(path)
	if _, through := errors.AsType[*safepath.Error](err); through {
		return unknowable, nil
	}
	return real, err
}

// holds reports whether the disk would still give every answer that it gave.
func (v *view) holds(r reach) bool {
	if v.doubtful {
		return false
	}
	if !v.lookout.Quiet() {
		// A view that has lasted for one call is likely to last for more.
		if v.checks++; v.checks > 2 && lookout.Pays(len(v.sights), v.checks) {
			v.watch()
		}
		if !v.sightsHold(r) {
			v.lookout.Close()
			return false
		}
	}
	for path, was := range v.linked {
		if real, err := followLinks(path); real != was || err != nil && !isAbsent(err) {
			return false
		}
	}
	return true
}

func (v *view) watch() {
	v.lookout = lookout.New()
	for path, s := range v.sights {
		if s.listed || s.err == nil && s.info.Mode().IsRegular() {
			v.lookout.Contents(path)
		} else {
			v.lookout.Name(path)
		}
	}
}

func (v *view) sightsHold(r reach) bool {
	// quiet are the folders that have gained and lost no name.
	quiet := make(map[*sight]bool, len(v.sights))
	for path, s := range v.sights {
		if s.err != nil {
			continue
		}
		info, err := os.Lstat(path)
		if err != nil || !os.SameFile(info, s.info) || info.Mode() != s.info.Mode() {
			return false
		}
		same := s.stamp != filestat.Stamp{} && filestat.StampOf(info) == s.stamp
		if !same && (s.listed || !info.IsDir()) {
			return false
		}
		quiet[s] = same && info.IsDir()
		if s.text != nil && r.covers(path) {
			// A command that writes through a memory mapping may leave the stamp as it was.
			if text, err := read(path, info, maxText); err != nil || !bytes.Equal(text, s.text) {
				return false
			}
		}
	}
	for path, s := range v.sights {
		if s.err != nil && !quiet[s.folder] {
			if _, err := os.Lstat(path); !errors.Is(err, errors.Unwrap(s.err)) {
				return false
			}
		}
	}
	return true
}
