package policy

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/host/internal/lookout"
	"github.com/cordon/cordon/sdk"
)

// maxGitMemos bounds the workspaces whose repositories are remembered.
const maxGitMemos = 8

// gitMemos keep what repositories were found to need, since each of them and each submodule takes dozens of looks at the disk.
type gitMemos struct {
	mu    sync.Mutex
	byKey map[string]*gitMemo
}

// gitMemo is one survey of repositories. It never changes.
type gitMemo struct {
	claims  []claim
	notes   []string
	folders []sdk.GitFolder
	// looked has each path that the survey asked about, and whether it used the contents.
	looked map[string]bool
	// lookout, unless it is nil, has watched all of those since before the survey.
	lookout *lookout.Lookout
	// earlier counts the surveys before this one.
	earlier int
}

// protectRepositories claims what makes git run code, in the repositories that some folders are or lie in.
func (s *survey) protectRepositories(dirs []string) {
	// The key is all that a survey depends on, apart from the disk and the resolver's own environment.
	key := strings.Join(slices.Concat([]string{s.call.Root}, dirs, []string{""}, s.cfg.Writable, []string{""}, s.places.now.Paths()), "\x00")
	memo := s.gitMemos.find(key)
	if memo == nil || !memo.lookout.Quiet() {
		memo = s.surveyRepositories(dirs, memo)
		s.gitMemos.keep(key, memo)
	}
	s.claims, s.gitFolders = append(s.claims, memo.claims...), append(s.gitFolders, memo.folders...)
	for _, note := range memo.notes {
		if !slices.Contains(s.notes, note) {
			s.notes = append(s.notes, note)
		}
	}
}

// surveyRepositories watches the paths that the last survey asked about, which are nearly always those that this one will.
func (s *survey) surveyRepositories(dirs []string, last *gitMemo) *gitMemo {
	memo := &gitMemo{}
	if last != nil {
		memo.earlier = last.earlier + 1
	}
	if last != nil && lookout.Pays(len(last.looked), memo.earlier+1) {
		memo.lookout = lookout.New()
		for path, contents := range last.looked {
			if contents {
				memo.lookout.Contents(path)
			} else {
				memo.lookout.Name(path)
			}
		}
	}
	own := &survey{Resolver: s.Resolver, disk: s.lastGitLook.take(s.call.Root), call: s.call, cfg: s.cfg, places: s.places}
	defer s.lastGitLook.keep(s.call.Root, own.disk, lookout.Worthwhile)
	git := newGitSurvey(own)
	for _, dir := range dirs {
		git.around(dir)
	}

	memo.claims, memo.notes, memo.looked = own.claims, own.notes, make(map[string]bool, len(own.disk))
	for _, dir := range slices.Sorted(maps.Keys(git.checkouts)) {
		memo.folders = append(memo.folders, sdk.GitFolder{Path: dir, Checkout: git.checkouts[dir]})
	}
	for path, e := range own.disk {
		memo.looked[path] = e.listed || e.kind == sdk.KindFile && e.mode.IsRegular()
	}
	for i, c := range memo.claims {
		memo.claims[i].unlinked = c.Exists() && own.disk[c.Path].isUnlinked()
	}
	slices.SortFunc(memo.claims, compareClaims)
	if last != nil && !maps.Equal(memo.looked, last.looked) {
		memo.lookout.Close()
	}
	return memo
}

func (m *gitMemos) find(key string) *gitMemo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byKey[key]
}

func (m *gitMemos) keep(key string, memo *gitMemo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := m.byKey[key]; last != nil {
		last.lookout.Close()
	} else if len(m.byKey) == maxGitMemos || m.byKey == nil {
		m.forget()
	}
	m.byKey[key] = memo
}

// forget must be called with the lock held.
func (m *gitMemos) forget() {
	for _, memo := range m.byKey {
		memo.lookout.Close()
	}
	m.byKey = map[string]*gitMemo{}
}

// Close stops watching repositories. A later call would start again.
func (r *Resolver) Close() {
	r.gitMemos.mu.Lock()
	defer r.gitMemos.mu.Unlock()
	r.gitMemos.forget()
}
