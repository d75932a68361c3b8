package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
)

// baseline is everything that git would run in a workspace at one moment, all of which counts as the user's.
type baseline struct {
	// root is zero in a baseline that was read from a journal.
	root     filestat.ID
	accepted map[string]bool
	// placed holds the same things as accepted, but by path. accepted goes by the identity of a folder, or by a name.
	placed map[string]bool
	// scripts are the hooks and scripts by path, to put back one that a command changes.
	scripts map[string]*content
}

func newBaseline() *baseline {
	return &baseline{accepted: map[string]bool{}, placed: map[string]bool{}, scripts: map[string]*content{}}
}

// with returns the baseline and what other hosts know to be the user's, such as a hook that they are yet to put back.
func (b *baseline) with(peers map[string]*peer) *baseline {
	wider := &baseline{root: b.root, accepted: maps.Clone(b.accepted), placed: b.placed, scripts: b.scripts}
	for _, p := range peers {
		maps.Copy(wider.accepted, p.baseline.accepted)
	}
	return wider
}

// includes reports whether b accepts all that another baseline does.
func (b *baseline) includes(other *baseline) bool {
	for key := range other.accepted {
		if !b.accepted[key] {
			return false
		}
	}
	return true
}

// survey is one look at everything that git would run. With since, it also picks out what a command
// added. It asks the disk through its view, or about files that the view has seen, so that the view can
// later tell whether the survey is still valid.
type survey struct {
	*view
	getenv  func(string) string
	indexes indexCache
	reach   reach
	scan    *scan
	// peers are the other hosts whose calls are running. They matter only without since.
	peers        []*peer
	since, found *baseline
	threats      []threat
	unchecked    []Finding
	// unsettled says that something was new, or could not be read.
	unsettled bool

	visited map[[3]string]bool
	// configs holds, by path, the settings that stay in each file.
	configs map[string]*config
	// resolved holds what [survey.resolve] returned.
	resolved map[string]string
}

func (w *Workspace) survey(since *baseline, r reach, peers []*peer) *survey {
	w.surveys++
	s := &survey{
		view: newView(), getenv: w.getenv, indexes: w.indexes, reach: r, peers: peers, since: since, found: newBaseline(),
		visited: map[[3]string]bool{}, configs: map[string]*config{}, resolved: map[string]string{},
	}
	if s.found.root = filestat.Identify(w.root); since != nil && since.root != (filestat.ID{}) && since.root != s.found.root {
		s.fail(w.root, errors.New("the workspace was moved or removed"))
	}
	s.scan = w.tree.scan(r)
	s.unchecked = append(s.unchecked, s.scan.unchecked...)
	if len(s.unchecked) == 0 && w.settled != nil && w.settled.standsFor(s) {
		return w.settled
	}
	w.unsettle()
	s.run()
	if !s.unsettled && len(s.unchecked) == 0 && !r.exposed {
		w.settled = s
	}
	return s
}

func (w *Workspace) unsettle() {
	if w.settled != nil {
		w.settled.lookout.Close()
		w.settled = nil
	}
}

// standsFor reports whether this survey can be reused in place of one that has not yet run, because
// that one would find exactly the same, and nothing new.
func (s *survey) standsFor(next *survey) bool {
	return s.found.root == next.found.root && s.reach.samePolicies(next.reach) &&
		slices.Equal(s.scan.checkouts, next.scan.checkouts) && slices.Equal(s.scan.heads, next.scan.heads) &&
		slices.Equal(s.scan.exits, next.scan.exits) &&
		(next.since == nil || next.since.includes(s.found)) &&
		!slices.ContainsFunc(next.peers, func(p *peer) bool { return !p.baseline.includes(s.found) }) &&
		s.holds(next.reach)
}

func (s *survey) run() {
	s.templates()
	for _, dir := range s.scan.checkouts {
		s.checkout(dir)
	}
	for _, dir := range s.scan.heads {
		s.bare(dir)
	}
	for _, dir := range s.reach.roots() {
		s.above(dir)
	}
	for _, e := range s.scan.exits {
		s.leaveBy(e)
	}
}

// above looks upwards for a repository, as git does, since a command may be able to write there.
func (s *survey) above(dir string) {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		s.checkout(dir)
		s.bare(dir)
	}
}

func (s *survey) first(what, path, from string) bool {
	visit := [3]string{what, path, from}
	seen := s.visited[visit]
	s.visited[visit] = true
	return !seen
}

// fail notes something that could not be read, if a command could have made it so.
func (s *survey) fail(path string, err error) {
	if isAbsent(err) {
		return
	}
	if s.unsettled = true; s.reach.covers(path) {
		s.unchecked = append(s.unchecked, unchecked(path, err))
	}
}

// allows notes something that git would run because of the file at path, and reports whether it may stay.
func (s *survey) allows(path string, identity ...string) bool {
	// A restored setting may lead to a folder that an earlier call could write to. The audit cannot change that, and so reports it.
	doubtful := s.reach.restored != nil && s.reach.grant(path) == ""
	return s.known(path, identity...) || !doubtful && !s.reach.covers(path) || s.reach.lifted(path)
}

// known reports whether something that git would run because of the file at path is the user's, and notes it if so.
func (s *survey) known(path string, identity ...string) bool {
	key := digest(identity...)
	placed := digest(append(slices.DeleteFunc(slices.Clone(identity), isPlace), path)...)
	added := func(p *peer) bool { return !p.baseline.accepted[key] && p.reach.covers(path) && !p.reach.lifted(path) }
	if s.since != nil && !s.since.accepted[key] && !s.reach.restored[placed] || slices.ContainsFunc(s.peers, added) {
		s.unsettled = true
		return false
	}
	s.found.accepted[key], s.found.placed[placed] = true, true
	return true
}

func (s *survey) threaten(t threat) {
	if s.first("threat", t.path, "") {
		s.threats = append(s.threats, t)
	}
}

// resolve returns the canonical form of a path that may start from base or the home folder, or "" if nothing is there.
func (s *survey) resolve(base, path string) string {
	path = s.absolute(base, path)
	real, known := s.resolved[path]
	if known {
		return real
	}
	real, err := s.canonical(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		s.fail(failed.Path, err)
	}
	s.resolved[path] = real
	return real
}

func (s *survey) absolute(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return s.getenv("HOME") + "/" + rest
	}
	if filepath.IsAbs(path) {
		return path
	}
	return base + "/" + path
}

// follow returns where the name at a canonical folder leads, or "". A link that a command
// made to somewhere that the audit cannot change is itself a threat, and leads nowhere.
func (s *survey) follow(dir, name string) (string, fs.FileInfo) {
	path := filepath.Join(dir, name)
	info, err := s.lstat(path)
	if err == nil && info.Mode().Type() == fs.ModeSymlink {
		if path = s.lead(path, s.resolve(dir, path)); path == "" {
			return "", nil
		}
		info, err = s.lstat(path)
	}
	if err != nil {
		s.fail(path, err)
		return "", nil
	}
	return path, info
}

// mayLead reports whether a link or a pointer file may stay. A target where commands cannot write now is not
// safe for that reason alone: they may have written it earlier, or it may be a spill file with their output.
func (s *survey) mayLead(pointer, target string) bool {
	return target == "" || target != unknowable && s.reach.covers(target) || s.allows(pointer, "target", target)
}

// lead returns the target of a link or a pointer file, or "" if that must go.
func (s *survey) lead(pointer, target string) string {
	if s.mayLead(pointer, target) {
		return target
	}
	s.threaten(threat{path: pointer, what: "a pointer to files that cannot be checked"})
	return ""
}

// hooks looks at each file in a folder whose files git runs, or reads addresses from.
func (s *survey) hooks(dir, what string) {
	if dir == "" || dir == unknowable || s.reach.lifted(dir) || !s.first("hooks", dir, "") {
		return
	}
	entries, err := s.list(dir, s.reach)
	if err != nil {
		s.fail(dir, err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case inert(entry.Name()) || entry.IsDir():
		case entry.Type() != fs.ModeSymlink:
			s.script(path, what)
		case s.linkStays(path, what):
			s.script(s.resolve(dir, path), what)
		}
	}
}

// linkStays judges a link that stands for a program or a folder of them. A new link chooses what git
// runs, so it is a threat wherever it leads.
func (s *survey) linkStays(path, what string) bool {
	target, _ := os.Readlink(path)
	if s.isLink(path) && s.allows(path, "link", filepath.Base(path), target) {
		return true
	}
	s.threaten(threat{path: path, what: what, safe: s.usersScript(path)})
	return false
}

// script judges a file that git would run. It goes by name and content, so the user's own may be moved or copied.
func (s *survey) script(path, what string) {
	if path == "" || path == unknowable || !s.first("script", path, "") {
		return
	}
	text, info, err := s.read(path)
	if info == nil || info.IsDir() {
		s.fail(path, cmp.Or(err, fs.ErrNotExist))
		return
	}
	version := string(text)
	if err != nil {
		version = fmt.Sprint(filestat.StampOf(info))
	}
	if s.allows(path, "script", filepath.Base(path), fmt.Sprint(info.Mode()&0o111 != 0), version) {
		if err == nil {
			s.found.scripts[path] = &content{text, info.Mode()}
		}
		return
	}
	s.threaten(threat{path: path, what: what, safe: s.usersScript(path)})
}

// usersScript returns the script that was at path before the call, or nil.
func (s *survey) usersScript(path string) *content {
	if s.since == nil {
		return nil
	}
	return s.since.scripts[path]
}

// templates accepts the hooks that the user has git copy into each new repository.
func (s *survey) templates() {
	dirs := []string{s.getenv("GIT_TEMPLATE_DIR")}
	for _, file := range s.userConfigs() {
		for _, setting := range file.settings {
			if setting.Is("init.templatedir") {
				dirs = append(dirs, setting.Value)
			}
		}
	}
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }) {
		s.hooks(s.resolve("/", dir+"/hooks"), "a hook")
	}
}
