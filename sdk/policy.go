package sdk

import (
	"path/filepath"
	"slices"
	"strings"
)

// Policy is everything that one call may do. The host works it out once for each call, and the runner,
// the witness and the fs plugin all enforce that same value.
//
// A path that no rule covers can be read but not written. Apart from the rules, a command may use
// /dev/null, zero, full, random, urandom, tty and its own stdio. It may also use pseudo-terminals if
// its [Policy.BaseMode] is [WorkspaceWrite].
//
// Under [DangerFullAccess] only Mode, Root, Place and Limits are set, and RequireFull if there are limits.
type Policy struct {
	Mode Mode
	// Root is the canonical workspace root.
	Root string
	// Rules have canonical paths. No path has two rules, and a parent comes before its children.
	Rules []Rule
	// Devices are more device nodes to expose for reading and writing.
	Devices []string
	Network Network
	// RequireFull says that a command must be refused if it would have any [Gap].
	RequireFull bool
	// GitFolders have canonical paths.
	GitFolders []GitFolder
	// Limits are for a shell to enforce, under every mode. See [FeatureLimits].
	Limits Limits
	// Patterns restrict the matches that appear while the call runs.
	Patterns []Pattern
	StandIns []StandIn
	// Place is where the call is carried out, under every mode. See [FeaturePlaces].
	Place Place
}

// Access is what a [Rule] allows.
type Access string

// The kinds of access.
const (
	// AccessHidden allows neither reading nor writing.
	AccessHidden Access = "hidden"
	// AccessRead allows reading.
	AccessRead Access = "read"
	// AccessWrite allows reading and writing.
	AccessWrite Access = "write"
	// AccessScratch gives each command an empty, writable folder of its own at
	// the path. File tools may not write there.
	AccessScratch Access = "scratch"
)

// Writable reports whether a command may write under a.
func (a Access) Writable() bool { return a == AccessWrite || a == AccessScratch }

// Kind is what the host found at a rule's path when the call began.
type Kind string

// The kinds of path.
const (
	KindDir Kind = "dir"
	// KindFile is anything but a folder or a symbolic link.
	KindFile Kind = "file"
	// KindSymlink is the link itself, which must not be replaced. It covers
	// nothing beyond it: the target has a rule of its own.
	KindSymlink Kind = "symlink"
	// KindMissing is a name that does not exist. A plugin must never create a placeholder there in
	// order to enforce the rule.
	KindMissing Kind = "missing"
	// KindPattern is a set of missing names: the last element of the path is a [filepath.Match]
	// pattern. A rule for an exact name takes precedence.
	KindPattern Kind = "pattern"
)

// Source says why a rule exists. Later releases add sources, so treat an unknown one as text.
type Source string

// The sources of rules.
const (
	SourceDefault   Source = "default"    // no rule covers the path
	SourceMode      Source = "mode"       // danger-full-access
	SourceWorkspace Source = "workspace"  // the workspace root
	SourceTemp      Source = "temp"       // a temp folder
	SourceScratch   Source = "scratch"    // a read-only command's own temp folder
	SourceCache     Source = "cache"      // this workspace's build caches
	SourceWorktree  Source = "worktree"   // what a linked git worktree shares
	SourceWritable  Source = "writable"   // policy.writable
	SourceProtect   Source = "protect"    // policy.protect
	SourceHide      Source = "hide"       // policy.hide
	SourceReadable  Source = "readable"   // policy.readable
	SourceSecret    Source = "secret"     // policy.hide_secrets
	SourceState     Source = "state"      // Cordon's state and cache folders
	SourceConfig    Source = "config"     // Cordon's config folder and deployment file
	SourceProgram   Source = "program"    // a program that Cordon starts
	SourceAgent     Source = "agent-file" // a project file through which agents start programs
	SourceGit       Source = "git"        // a file that makes git run code
	SourceSocket    Source = "socket"     // one of [Network.ClosedSockets]
	SourceGrant     Source = "grant"      // a [Grant]
	SourceLimits    Source = "limits"     // the kernel's files that hold the [Limits]
)

// Rule sets the access to a path and everything under it. The most specific rule wins.
type Rule struct {
	Path   string
	Access Access
	Kind   Kind
	Source Source
	// Vital says that the kernel must enforce the rule. If it cannot, the call is refused with [ErrStateExposed].
	Vital bool
}

// Exists reports whether the rule names a file or folder, which a mount or a grant can cover.
func (r Rule) Exists() bool { return r.Kind == KindDir || r.Kind == KindFile }

// Covers reports whether the canonical path is the rule's own, or under it.
func (r Rule) Covers(path string) bool {
	if r.Kind != KindPattern {
		return Within(path, r.Path)
	}
	dir, pattern := filepath.Split(r.Path)
	rest, ok := strings.CutPrefix(path, dir)
	if !ok {
		return false
	}
	name, _, _ := strings.Cut(rest, string(filepath.Separator))
	matched, err := filepath.Match(pattern, name)
	return matched || err != nil
}

// specificity orders the rules that cover one path. A pattern ranks between its folder and any name in it.
func (r Rule) specificity() int {
	if r.Kind == KindPattern {
		return 2*len(filepath.Dir(r.Path)) + 1
	}
	return 2 * len(r.Path)
}

// Within reports whether path is dir or lies under it. Both must be clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	if !ok || dir == "" {
		return false
	}
	return rest == "" || rest[0] == filepath.Separator || dir[len(dir)-1] == filepath.Separator
}

// Decide returns the rule that governs a canonical path. It touches no file:
// resolve symbolic links first.
func (p Policy) Decide(path string) Rule {
	if p.Mode == DangerFullAccess {
		return Rule{Path: "/", Access: AccessWrite, Kind: KindDir, Source: SourceMode}
	}
	best, rank := Rule{Path: "/", Access: AccessRead, Kind: KindDir, Source: SourceDefault}, -1
	for i := range p.Rules {
		r := &p.Rules[i]
		// Nearly every rule is for an unrelated path. Comparing the length and the last byte rejects those quickly.
		if n := len(r.Path); n > 0 && r.Kind != KindPattern && (n > len(path) || r.Path[n-1] != path[n-1]) {
			continue
		}
		if r.Covers(path) && r.specificity() > rank {
			best, rank = *r, r.specificity()
		}
	}
	return best
}

// Hides reports whether any rule or pattern is [AccessHidden].
func (p Policy) Hides() bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Access == AccessHidden }) ||
		slices.ContainsFunc(p.Patterns, func(g Pattern) bool { return g.Access == AccessHidden })
}

// HidesNames reports whether policy.hide names something that exists. If it does not, only the content
// of hidden paths matters, and a runner need not keep their names out of folder listings.
func (p Policy) HidesNames() bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return r.Access == AccessHidden && r.Exists() && r.Source != SourceSecret && r.Source != SourceSnapshots
	})
}

// MissingNames returns the rules for protected names that do not exist, and that a command could otherwise
// create. No mount can cover one, so enforcing them needs [FeatureProtectNames] or the witness.
func (p Policy) MissingNames() []Rule {
	var rules []Rule
	decide := p.Decider()
	for _, r := range p.Rules {
		if (r.Kind == KindMissing || r.Kind == KindPattern) && !r.Access.Writable() && decide(filepath.Dir(r.Path)).Access == AccessWrite {
			rules = append(rules, r)
		}
	}
	return rules
}

// Validate returns an [ErrInvalidArgs] error for a policy that is malformed or contradicts itself.
func (p Policy) Validate() error {
	if _, err := ParseMode(string(p.Mode)); err != nil {
		return err
	}
	if !canonical(p.Root) {
		return Errorf(ErrInvalidArgs, "the policy's root %q is not a clean absolute path", p.Root)
	}
	if err := p.Limits.Validate(); err != nil || p.Mode == DangerFullAccess {
		return err
	}
	for _, r := range p.Rules {
		if err := r.validate(p.Mode); err != nil {
			return err
		}
	}
	for _, pattern := range p.Patterns {
		if err := pattern.validate(); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(p.Devices, p.Network.AllowSockets, p.Network.ClosedSockets) {
		if !canonical(path) {
			return Errorf(ErrInvalidArgs, "the policy's device or socket %q is not a clean absolute path", path)
		}
	}
	for _, g := range p.GitFolders {
		if !canonical(g.Path) || g.Checkout != "" && !canonical(g.Checkout) {
			return Errorf(ErrInvalidArgs, "the policy's git folder %q and its checkout %q must be clean absolute paths", g.Path, g.Checkout)
		}
	}
	return p.Network.validate()
}

func (r Rule) validate(mode Mode) error {
	switch {
	case !canonical(r.Path):
		return Errorf(ErrInvalidArgs, "the rule for %q needs a clean absolute path", r.Path)
	case !slices.Contains([]Access{AccessHidden, AccessRead, AccessWrite, AccessScratch}, r.Access):
		return Errorf(ErrInvalidArgs, "the rule for %q has the unknown access %q", r.Path, r.Access)
	case !slices.Contains([]Kind{KindDir, KindFile, KindSymlink, KindMissing, KindPattern}, r.Kind):
		return Errorf(ErrInvalidArgs, "the rule for %q has the unknown kind %q", r.Path, r.Kind)
	case mode == ReadOnly && r.Access.Writable():
		return Errorf(ErrInvalidArgs, "the rule for %q grants writing under %s mode", r.Path, ReadOnly)
	}
	return nil
}

func canonical(path string) bool {
	// A policy can have thousands of paths, and searching one is much quicker than cleaning it.
	plain := filepath.Separator == '/' && !strings.Contains(path, "//") && !strings.Contains(path, "./") && strings.TrimRight(path, "./") == path
	return filepath.IsAbs(path) && (plain || filepath.Clean(path) == path) && !strings.ContainsRune(path, 0)
}
