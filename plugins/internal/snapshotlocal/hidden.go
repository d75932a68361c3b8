//go:build linux || darwin

package snapshotlocal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// hiddenFile is a file or folder that has been seen at a hidden path. It stays hidden under any other name.
type hiddenFile struct {
	Path   []byte `json:"path"`
	Device uint64 `json:"device"`
	Inode  uint64 `json:"inode"`
	// Born tells it from a later file with its inode. It is zero if the file system does not say.
	Born int64 `json:"born"`
}

func (f hiddenFile) id() fileID { return fileID{f.Device, f.Inode} }

func (f hiddenFile) equal(other hiddenFile) bool {
	return slices.Equal(f.Path, other.Path) && f.id() == other.id() && f.Born == other.Born
}

// hiddenFiles is the store's file "hidden". The oldest come first.
type hiddenFiles struct {
	Version int          `json:"version"`
	Files   []hiddenFile `json:"files"`
}

// maxFormer bounds the files that are remembered for one hidden path.
const maxFormer = 16

// everHidden notes what lies at the hidden paths now, and returns all that is known to have lain there or at a match of the patterns.
func (w *workspace) everHidden(paths []string, patterns []sdk.Pattern) []hiddenFile {
	if len(paths)+len(patterns) == 0 {
		return nil
	}
	var known hiddenFiles
	file := filepath.Join(w.dir, "hidden")
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &known) != nil || known.Version != recordVersion {
		known = hiddenFiles{recordVersion, w.excluded.former}
	}
	grown := false
	for _, path := range paths {
		var st unix.Stat_t
		if unix.Lstat(path, &st) != nil {
			continue
		}
		now := hiddenFile{[]byte(path), idOf(&st).device, st.Ino, born(path)}
		if slices.ContainsFunc(known.Files, now.equal) {
			continue
		}
		files, kept := []hiddenFile{now}, 1
		for _, f := range slices.Backward(known.Files) {
			if kept += int(bit(string(f.Path) == path)); string(f.Path) != path || kept <= maxFormer {
				files = append(files, f)
			}
		}
		slices.Reverse(files)
		known.Files, grown = files, true
	}
	if grown {
		// These fields always encode. A disk that is too full for this has no room for a copy either.
		data, _ := json.Marshal(known)
		_ = atomicfile.Replace(file, filepath.Join(w.dir, draftName), atomicfile.Bytes(data))
	}
	return slices.DeleteFunc(slices.Clone(known.Files), func(f hiddenFile) bool {
		return !slices.Contains(paths, string(f.Path)) && !matchesAny(patterns, string(f.Path), false)
	})
}

// matchesAny reports whether a canonical path is, or lies in, a match of one of the patterns.
func matchesAny(patterns []sdk.Pattern, path string, folder bool) bool {
	return slices.ContainsFunc(patterns, func(p sdk.Pattern) bool { return identity.Matcher{Pattern: p}.Outermost(path, folder) != "" })
}

// wasHidden reports whether the file at a path once lay at a hidden one.
func (t *tracker) wasHidden(path string, id fileID) bool {
	return slices.ContainsFunc(t.excluded.former, func(f hiddenFile) bool {
		if f.id() != id {
			return false
		}
		at := born(filepath.Join(t.root, path))
		return at == 0 || f.Born == 0 || at == f.Born
	})
}
