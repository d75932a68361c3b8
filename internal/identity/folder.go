package identity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// probeNames is how many entries are tried to learn how a folder compares names.
	probeNames = 64
	// maxNames bounds the search for the spelling that a file's name has on the disk.
	maxNames = 1 << 14
)

// IgnoresCase reports whether a folder takes names that differ in case for one name. A missing folder is judged by
// the nearest one above it, from which it would inherit the setting. When in doubt, it returns true.
func IgnoresCase(dir string) bool {
	for !isTop(dir) && !look(dir).dir {
		dir = filepath.Dir(dir)
	}
	if ignores, known := declaredCase(dir); known {
		return ignores
	}
	return probeCase(dir)
}

// probeCase looks for one of a folder's entries in the other case. An empty folder is judged by its parent.
func probeCase(dir string) bool {
	names := list(dir, probeNames)
	for _, name := range names {
		swapped := swapCase(name)
		if slices.Contains(names, swapped) {
			continue
		}
		_, err := os.Lstat(filepath.Join(dir, swapped))
		if err == nil {
			return true
		}
		// An entry that has just been removed shows nothing.
		if errors.Is(err, fs.ErrNotExist) && look(filepath.Join(dir, name)) != (status{}) {
			return false
		}
	}
	parent := filepath.Dir(dir)
	return isTop(dir) || look(parent).id.device != look(dir).id.device || probeCase(parent)
}

func list(dir string, limit int) []string {
	// The trailing separator makes the open fail on a FIFO that was swapped in.
	f, err := os.Open(dir + separator)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	names, _ := f.Readdirnames(limit)
	return names
}

// Listing is the names in a folder, once [Listing.OnDisk] has needed them.
type Listing struct {
	names []string
	read  bool
}

// OnDisk returns the name under which dir lists the file that name leads to, or name if it cannot tell.
// Where case matters it usually takes one look, and lists nothing.
func (l *Listing) OnDisk(dir, name string) string {
	if !l.read {
		swapped := swapCase(name)
		if swapped != name && look(filepath.Join(dir, swapped)) == (status{}) {
			return name
		}
		// FAT and NTFS give a long name a short one too, with a tilde in it.
		if swapped == name && Fold(name) == name && isASCII(name) && !strings.Contains(name, "~") {
			return name
		}
		if l.read = true; IgnoresCase(dir) {
			l.names = list(dir, maxNames)
		}
	}
	if len(l.names) == 0 || slices.Contains(l.names, name) {
		return name
	}
	id, folded := look(filepath.Join(dir, name)).id, Fold(name)
	var alike []string
	for _, listed := range l.names {
		isAlike := Fold(listed) == folded
		if (isAlike || strings.Contains(name, "~")) && look(filepath.Join(dir, listed)).id == id {
			return listed
		}
		if isAlike {
			alike = append(alike, listed)
		}
	}
	// Some servers give each spelling an inode of its own.
	if len(alike) == 1 {
		return alike[0]
	}
	return name
}
