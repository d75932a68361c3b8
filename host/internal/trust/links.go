package trust

import (
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/sdk/safepath"
)

const (
	linkSurveyVersion = 1
	// crowd is the number of names in one folder from which on the folder's stamp is checked in place of each name.
	// That is not done for a few names, since the home folder, which is on the way to many paths, changes all the time.
	crowd = 16
)

// linkSurvey is the answer of [safepath.Untrusted.Links], kept in the state folder. Finding it means following
// hundreds of links in /usr/bin, which would otherwise delay every start of Cordon by a tenth.
type linkSurvey struct {
	Version int
	// Question is a digest of the PATH and of what was untrusted.
	Question string
	Links    []string
	// Folders and Names are what the answer rests on, with the results of [stampAt] and [identityAt].
	Folders, Names map[string]filestat.Stamp
}

func (k *Keeper) linkSurveyPath() string { return filepath.Join(k.stateDir, "path-links") }

// untrustedLinks returns the links on a PATH that lead where a command could have written.
func (k *Keeper) untrustedLinks(untrusted *safepath.Untrusted, list string) []string {
	question := digest(list + "\x00" + strings.Join(untrusted.Paths(), "\x00"))
	if kept, err := readLinkSurvey(k.linkSurveyPath()); err == nil && kept.answers(question) {
		return kept.Links
	}
	links, basis := untrusted.Links(list)
	fresh := linkSurvey{Version: linkSurveyVersion, Question: question}
	if stampAt(k.stateDir) == (filestat.Stamp{}) || !fresh.note(basis) {
		return links
	}
	// The answer that is kept must be newer than its stamps, and rest on nothing else.
	var again safepath.Basis
	if fresh.Links, again = untrusted.Links(list); sameSet(again.Names, basis.Names) && sameSet(again.Folders, basis.Folders) {
		// If it cannot be kept, the next start looks again.
		_ = fresh.write(k.linkSurveyPath())
	}
	return fresh.Links
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// note takes the stamps of a basis, and reports whether every later change would show in them.
func (s *linkSurvey) note(basis safepath.Basis) (reliable bool) {
	s.Folders, s.Names, reliable = map[string]filestat.Stamp{}, map[string]filestat.Stamp{}, true
	byFolder := map[string][]string{}
	for _, name := range basis.Names {
		byFolder[filepath.Dir(name)] = append(byFolder[filepath.Dir(name)], name)
	}
	for dir, names := range byFolder {
		if len(names) >= crowd {
			basis.Folders = append(basis.Folders, dir)
			continue
		}
		for _, name := range names {
			s.Names[name] = identityAt(name)
			reliable = reliable && (s.Names[name].Changed == 0 || s.Names[name].Reliable())
		}
	}
	for _, dir := range basis.Folders {
		s.Folders[dir] = stampAt(dir)
		reliable = reliable && s.Folders[dir].Reliable()
	}
	return reliable
}

func (s linkSurvey) answers(question string) bool {
	if s.Version != linkSurveyVersion || s.Question != question {
		return false
	}
	for dir, was := range s.Folders {
		if stampAt(dir) != was {
			return false
		}
	}
	for name, was := range s.Names {
		if identityAt(name) != was {
			return false
		}
	}
	return true
}

// identityAt changes when a name comes to stand for another file, and not when that file is written to.
func identityAt(path string) filestat.Stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return filestat.Stamp{}
	}
	stamp := filestat.StampOf(info)
	if info.Mode().Type() != fs.ModeSymlink {
		stamp.Size, stamp.Changed = 0, 0
	}
	return stamp
}

func readLinkSurvey(path string) (s linkSurvey, err error) {
	file, err := os.Open(path)
	if err != nil {
		return s, err
	}
	err = errors.Join(gob.NewDecoder(file).Decode(&s), file.Close())
	return s, err
}

func (s linkSurvey) write(path string) error {
	name := filepath.Join(filepath.Dir(path), ".new-"+rand.Text())
	return atomicfile.Replace(path, name, func(f *os.File) error { return gob.NewEncoder(f).Encode(s) })
}
