package gitconfig

import (
	"errors"
	"fmt"
	"slices"
)

// Surroundings answers what the safety of a change depends on, beyond the file itself. Paths are as the file spells them.
type Surroundings interface {
	// QuietRemote reports whether fetching from and pushing to a repository on this machine runs no program.
	QuietRemote(path string) bool
	// MayCheckOutAt reports whether core.worktree may be set to a path, or be unset if that is empty.
	MayCheckOutAt(path string) bool
	// QuietWorktreeConfigs reports whether the repository's config.worktree files hold only harmless settings.
	QuietWorktreeConfigs() bool
}

// CheckChange returns why replacing a config's text could make git run a program that it did not run before, or nil.
//
// Most harmless settings may come and go freely. The others must stay, in their order, because a later
// setting overrides an earlier one: taking away even `core.fsmonitor = false` can make git run a program.
func CheckChange(oldText, newText string, around Surroundings) error {
	if oldText == newText {
		return nil
	}
	before, oldEnd := Parse(oldText)
	after, newEnd := Parse(newText)
	if oldEnd < len(oldText) || newEnd < len(newText) {
		return errors.New("the config holds text that is not a valid setting")
	}
	c := change{newListing(renamed(before, after)), newListing(after), around, new(int)}
	for _, s := range after {
		if path := c.newLocalRemote(s); path != "" && (len(path) > maxAddress || !c.mayAsk() || !around.QuietRemote(path)) {
			return fmt.Errorf("%s names a repository on this machine, and a push there could run a program", s.shortName())
		}
	}

	stayed := slices.DeleteFunc(slices.Clone(c.before.settings), func(s Setting) bool { return c.free(s) || !c.after.has(s) && c.mayGo(s) })
	stays := slices.DeleteFunc(slices.Clone(after), func(s Setting) bool { return c.free(s) || !c.before.has(s) && c.mayCome(s) })
	if i := slices.IndexFunc(stays, func(s Setting) bool { return !c.before.has(s) }); i >= 0 {
		return fmt.Errorf("setting %s in this way is not known to be harmless, so git could run a program outside the sandbox", stays[i].shortName())
	}
	for i := range max(len(stayed), len(stays)) {
		if i >= len(stayed) {
			return errMoved(stays[i])
		}
		if i >= len(stays) || stayed[i].assignment() != stays[i].assignment() {
			return errMoved(stayed[i])
		}
	}
	return nil
}

func errMoved(s Setting) error {
	return fmt.Errorf("removing, repeating or moving %s could change which programs git runs outside the sandbox", s.shortName())
}

// shortName is the name for a message.
func (s Setting) shortName() string { return fmt.Sprintf("%.200s", s.Name()) }

// assignment is a setting apart from its place in the file.
type assignment struct{ name, value string }

func (s Setting) assignment() assignment { return assignment{s.Name(), s.Value} }

// group is a section and its subsection.
type group struct{ section, subsection string }

func (s Setting) group() group { return group{s.Section, s.Subsection} }

// listing is a config's settings, indexed.
type listing struct {
	settings []Setting
	assigned map[assignment]bool
	// last holds the final setting of each name, and lastInclude the start of the final include.
	last        map[string]Setting
	lastInclude int
	// groups says, for each group that has settings, whether one of them is not harmless.
	groups    map[group]bool
	addresses map[string]bool
}

func newListing(settings []Setting) listing {
	l := listing{
		settings: settings, assigned: map[assignment]bool{}, last: map[string]Setting{},
		groups: map[group]bool{}, addresses: map[string]bool{},
	}
	for _, s := range settings {
		l.assigned[s.assignment()], l.last[s.Name()] = true, s
		l.groups[s.group()] = l.groups[s.group()] || !s.Harmless()
		if s.isURL() {
			l.addresses[s.Value] = true
		}
		if s.Includes() {
			l.lastInclude = s.Start
		}
	}
	return l
}

func (l listing) has(s Setting) bool { return l.assigned[s.assignment()] }

func (l listing) hasGroup(g group) bool {
	_, has := l.groups[g]
	return has
}

func (s Setting) isURL() bool { return remoteKeys[s.shape()] && (s.Key == "url" || s.Key == "pushurl") }

// named are the sections that git renames and removes whole, with whatever other tools have noted in them.
var named = set(`branch remote submodule`)

// renamed returns before with one branch or remote under its new name, if that is all that changed.
func renamed(before, after []Setting) []Setting {
	if len(before) != len(after) {
		return before
	}
	first := 0
	for first < len(before) && before[first].group() == after[first].group() {
		first++
	}
	if first == len(before) || !before[first].plainlyNamed() || !after[first].plainlyNamed() {
		return before
	}
	from, to := before[first].group(), after[first].group()
	if !named[from.section] || from.section != to.section || slices.ContainsFunc(before, func(s Setting) bool { return s.group() == to }) {
		return before
	}
	moved := slices.Clone(before)
	for i := range moved {
		if moved[i].group() == from {
			moved[i].Subsection = to.subsection
		}
		if moved[i].assignment() != after[i].assignment() {
			return before
		}
	}
	return moved
}

type change struct {
	before, after listing
	around        Surroundings
	// asked counts the questions put to around, each of which reads the disk.
	asked *int
}

// Git changes one setting at a time. These limits make it quick to refuse a config that has many changes at once.
const (
	maxQuestions = 32
	maxAddress   = 1024
)

func (c change) mayAsk() bool {
	*c.asked++
	return *c.asked <= maxQuestions
}

// newLocalRemote returns the path of a repository on this machine that a setting leads to, and that the config did not lead to before.
func (c change) newLocalRemote(s Setting) string {
	path, _ := s.LocalRemote()
	switch {
	case !s.Harmless():
		return ""
	case s.Section == "remote" && s.Scoped && !s.isURL():
		// If a remote has no address, git uses its name as the address.
		if c.after.isRemote(s.Subsection) || c.before.hasGroup(s.group()) && !c.before.isRemote(s.Subsection) {
			return ""
		}
		path, _ = parseAddress(s.Subsection)
	case c.before.addresses[s.Value]:
		return ""
	case !s.isURL() && (s.Value == "." || c.after.isRemote(s.Value) || c.before.has(s) && !c.before.isRemote(s.Value)):
		return ""
	}
	return path
}

func (l listing) isRemote(name string) bool { return l.last["remote."+name+".url"].Value != "" }

// steering are harmless keys that decide which other settings count, where their relative paths
// start, or which file, perhaps a hidden one, git copies to where commands can read it.
var steering = set(`core.bare core.repositoryformatversion extensions.worktreeconfig commit.template`)

// free reports whether a setting has no bearing on programs, wherever it stands and whether or not it is there.
func (c change) free(s Setting) bool {
	if s.Is("remote.*.url") || s.Is("remote.*.pushurl") {
		// The remote's own settings, such as uploadpack, would run somewhere else.
		return s.Harmless() && !c.before.groups[s.group()] && !c.after.groups[s.group()]
	}
	return s.Harmless() && !s.overrides() && !steering[s.Name()]
}

// mayCome reports whether a setting that is not free can be added.
func (c change) mayCome(s Setting) bool {
	switch s.Name() {
	case "core.worktree":
		return s.Value != "" && s.PlainPath() && c.mayAsk() && c.around.MayCheckOutAt(s.Value)
	case "core.bare":
		_, had := c.before.last[s.Name()]
		return s.Value == "false" && !had
	case "core.repositoryformatversion":
		return s.Value == "1"
	case "extensions.worktreeconfig":
		return s.Value == "true" && c.mayAsk() && c.around.QuietWorktreeConfigs()
	case "core.hookspath", "core.editor":
		// These would turn off the user's own hooks and reviews.
		return false
	}
	return s.Harmless() && s.overrides() && (s.Section != "pager" || slices.Contains(falsehoods, s.Value))
}

// mayGo reports whether a setting that is not free can be removed.
func (c change) mayGo(s Setting) bool {
	last, stays := c.after.last[s.Name()]
	switch {
	case s.Scoped && named[s.Section] && !c.after.hasGroup(s.group()):
		return true
	case s.Is("commit.template"):
		return true
	case s.Is("core.worktree"):
		return c.around.MayCheckOutAt("")
	case s.Is("core.repositoryformatversion"):
		return last.Value == "1"
	case !s.Harmless() || !s.overrides():
		return false
	case stays:
		// The setting may go if a later, harmless value overrides it.
		return last.Harmless() && last.Start > c.after.lastInclude && s.Name() != "credential.helper"
	}
	return c.after.lastInclude == 0 && (s.Section == "alias" || s.Section == "submodule")
}
