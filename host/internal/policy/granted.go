package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/sdk"
)

// Grant is a grant with a canonical target, and what else the person was told of it.
type Grant struct {
	sdk.Grant
	// Folder says that the path is to be a folder, if it does not exist.
	Folder bool
	// Lifts lets a write grant open a path that is protected or hidden. Only a grant for one call may have it.
	Lifts bool
}

// Standing is what became of one [Grant].
type Standing struct {
	// Refused says why the grant opens nothing.
	Refused error
	// Guard is the rule that protects or hides the path, whether or not the grant lifts it.
	Guard sdk.Rule
}

// Guarded reports whether the path is protected or hidden.
func (s Standing) Guarded() bool { return s.Guard.Path != "" }

// Placeholder is a path that a rule names although it does not exist. It must be made before a
// command starts, because the kernel can open or close only what is there.
type Placeholder struct {
	Path   string
	Folder bool
	// Grant is the grant that calls for it. It is empty for an entry of policy.writable.
	Grant sdk.Grant
}

func refuse(g Grant, format string, args ...any) *sdk.Error {
	args = append([]any{sdk.Visible(string(g.Grant))}, args...)
	return sdk.NewError(sdk.ErrGrantRefused, "%s cannot be granted: "+format, args...)
}

// writes reports whether anything may be writable in the call.
func (s *survey) writes() bool {
	return s.call.Mode == sdk.WorkspaceWrite || len(s.call.grantedForWriting()) > 0
}

func (c Call) grantedForWriting() (paths []string) {
	for _, g := range c.Grants {
		if g.Kind() == sdk.GrantWrite {
			paths = append(paths, g.Path())
		}
	}
	return paths
}

// protectAgentsAroundGrants protects the agents' files of each repository that a granted path is or lies in.
// It returns the granted paths, for git's files to be protected around them too.
func (s *survey) protectAgentsAroundGrants() (paths []string) {
	for _, path := range s.call.grantedForWriting() {
		if s.trace(path).path != path {
			continue
		}
		for last, dir := "", path; dir != last; last, dir = dir, filepath.Dir(dir) {
			if dir != s.call.Root && s.trace(child(dir, ".git")).kind != sdk.KindMissing {
				s.protectAgentFiles(dir)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

// applyGrants claims the paths of the call's grants. It runs once every other source has made its claims.
func (s *survey) applyGrants(aliased []sdk.Grant) {
	// A parent comes before what it holds, and writing before reading, so that each grant sees those that cover it.
	order := make([]int, len(s.call.Grants))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		x, y := s.call.Grants[a], s.call.Grants[b]
		return cmp.Or(cmp.Compare(y.Kind(), x.Kind()), cmp.Compare(x.Target(), y.Target()), compareBool(y.Lifts, x.Lifts))
	})
	for _, i := range order {
		g := s.call.Grants[i]
		switch {
		case g.Path() == "":
		case slices.Contains(aliased, g.Grant):
			s.standings[i].Refused = refuse(g, "it is another name, through a mount or a hard link, for a path that is protected or hidden").
				WithFix("ask for that path by its own name")
		default:
			s.standings[i] = s.applyGrant(g)
		}
	}
}

func (s *survey) applyGrant(g Grant) Standing {
	r := s.trace(g.Path())
	if err := s.ungrantable(g, r); err != nil {
		return Standing{Refused: err}
	}
	guard := s.guardOf(r.path)
	var standing Standing
	if guard.Path != "" && !guard.Access.Writable() {
		standing.Guard = guard.Rule
	}
	switch hidden := guard.Access == sdk.AccessHidden; {
	case g.Kind() == sdk.GrantConnect && hidden:
		standing.Refused = refuse(g, "the socket is hidden").WithFix("ask for read:%s too", sdk.Visible(r.path))
	case g.Kind() == sdk.GrantConnect:
		s.grantedSockets = append(s.grantedSockets, r.path)
	case g.Kind() == sdk.GrantRead && hidden:
		s.lift(guard, r.path)
		s.claim(r.path, r.kind, sdk.AccessRead, sdk.SourceGrant, rankApproved)
	case g.Kind() == sdk.GrantRead:
		standing.Guard = sdk.Rule{}
	case standing.Guarded() && !g.Lifts:
		standing.Refused = refuse(g, "it is protected or hidden, so it can be allowed for one call only").
			WithFix("ask for it with the call that needs it, or name it in policy.writable")
	case standing.Guarded():
		s.lift(guard, r.path)
		s.named = append(s.named, r.path)
		s.open(g, r)
	case guard.Access != sdk.AccessWrite || s.call.Mode == sdk.ReadOnly && guard.Source != sdk.SourceGrant:
		s.open(g, r)
	}
	return standing
}

// ungrantable returns why the path cannot be granted whatever the person answers, or nil.
func (s *survey) ungrantable(g Grant, r route) error {
	path := g.Path()
	sealed := slices.IndexFunc(s.claims, func(c claim) bool { return c.rank == rankAlways && c.Covers(path) })
	switch {
	case len(r.links) > 0 || r.path != path:
		return refuse(g, "the path now leads to %s", sdk.Visible(r.path)).
			WithFix("restore it, or revoke the grant and name the real path")
	case sealed >= 0:
		return refuse(g, "%s is one of Cordon's own files, which are always protected", sdk.Visible(s.claims[sealed].Path)).
			WithFix("do without it")
	case holdsHome(path):
		return refuse(g, "it is the home folder, or a folder above it").WithFix("name the files or folders in it that are needed")
	case g.Kind() == sdk.GrantWrite && isKernelFile(path):
		return refuse(g, "it is a device or a setting of the kernel").WithFix("a deployment can name a device in policy.devices")
	case g.Kind() == sdk.GrantConnect && r.exists() && r.mode&os.ModeSocket == 0:
		return refuse(g, "it is not a socket").WithFix("use read: or write: for a file")
	case r.barred != "":
		return refuse(g, "the user may not search %s", sdk.Visible(r.barred)).WithFix("a grant cannot override a file's own permissions")
	case !r.exists() && s.nearestExisting(path).kind != sdk.KindDir:
		return refuse(g, "%s is not a folder", sdk.Visible(s.nearestExisting(path).path)).WithFix("correct the path")
	}
	return nil
}

func (s *survey) nearestExisting(path string) route {
	for ; ; path = filepath.Dir(path) {
		if r := s.trace(path); r.kind != sdk.KindMissing || path == filepath.Dir(path) {
			return r
		}
	}
}

// holdsHome reports whether path is the root, the home folder or a folder between them, under any mount.
func holdsHome(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	dirs := []string{string(filepath.Separator)}
	if dir, err := home.Dir(); err == nil {
		dirs = append(dirs, dir, disk{}.trace(dir).path)
	}
	for _, dir := range dirs {
		for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
			if above, err := os.Stat(dir); err == nil && os.SameFile(info, above) {
				return true
			}
		}
	}
	return false
}

func isKernelFile(path string) bool {
	return sdk.Within(path, "/proc") || sdk.Within(path, "/sys") || sdk.Within(path, "/dev") && !sdk.Within(path, "/dev/shm")
}

// guardOf returns the claim that decides a path so far, or a zero one. Protection does not uncover what is hidden.
func (s *survey) guardOf(path string) claim {
	var nearest, shown claim
	closer := func(c, than claim) bool {
		return cmp.Or(cmp.Compare(c.depth(), than.depth()), cmp.Compare(c.rank, than.rank)) > 0
	}
	for _, c := range s.claims {
		if !c.Covers(path) {
			continue
		}
		if c.rank != rankReadable && closer(c, nearest) {
			nearest = c
		}
		if (c.Access == sdk.AccessHidden || c.rank == rankGrant || c.rank == rankApproved || c.rank == rankReadable) && closer(c, shown) {
			shown = c
		}
	}
	if shown.Access == sdk.AccessHidden || nearest.Access == sdk.AccessHidden {
		return shown
	}
	return nearest
}

// depth orders the claims that cover one path. A pattern ranks between its folder and any name in it.
func (c claim) depth() int {
	if c.Kind == sdk.KindPattern {
		return 2*len(filepath.Dir(c.Path)) + 1
	}
	return 2 * len(c.Path)
}

// lift drops the claims that restrict this very path. Those inside it stay, unless they only repeat the guard's default.
func (s *survey) lift(guard claim, path string) {
	s.claims = slices.DeleteFunc(s.claims, func(c claim) bool {
		repeats := guard.rank == rankDefault && c.rank == rankDefault && c.Source == guard.Source && sdk.Within(c.Path, path)
		return !c.Access.Writable() && (c.Path == path || repeats)
	})
}

// open claims a path for writing, and requires the kernel to protect any of Cordon's own files in it.
func (s *survey) open(g Grant, r route) {
	kind := r.kind
	if !r.exists() {
		kind = sdk.KindFile
		if g.Folder {
			kind = sdk.KindDir
		}
		s.placeholders = append(s.placeholders, Placeholder{r.path, g.Folder, g.Grant})
	}
	for i := range s.claims {
		c := &s.claims[i]
		if c.rank != rankAlways || !sdk.Within(c.Path, r.path) {
			continue
		}
		if c.Kind == sdk.KindMissing && c.Source != sdk.SourceProgram {
			c.Kind = sdk.KindDir
			s.placeholders = append(s.placeholders, Placeholder{c.Path, true, g.Grant})
		}
		c.Vital = c.Vital || c.Exists()
	}
	s.claim(r.path, kind, sdk.AccessWrite, sdk.SourceGrant, rankApproved)
}

// aliasedGrant returns a grant that one of the claims for other names covers, or "".
func (s *survey) aliasedGrant(others []claim) sdk.Grant {
	for i, g := range s.call.Grants {
		covers := func(c claim) bool { return c.Source != sdk.SourceGrant && c.Covers(g.Path()) }
		idle := g.Kind() == sdk.GrantRead && !slices.ContainsFunc(others, func(c claim) bool { return covers(c) && c.Access == sdk.AccessHidden })
		if g.Path() != "" && s.standings[i].Refused == nil && !idle && slices.ContainsFunc(others, covers) {
			return g.Grant
		}
	}
	return ""
}

// neededPlaceholders leaves out each path that a command can make by itself, and corrects its rule to say that it is missing.
func (s *survey) neededPlaceholders(p sdk.Policy) []Placeholder {
	return slices.DeleteFunc(s.placeholders, func(ph Placeholder) bool {
		i := slices.IndexFunc(p.Rules, func(r sdk.Rule) bool { return r.Path == ph.Path })
		if i >= 0 && p.Rules[i].Access.Writable() && p.Decide(filepath.Dir(ph.Path)).Access == sdk.AccessWrite {
			p.Rules[i].Kind = sdk.KindMissing
			return true
		}
		return i < 0
	})
}

// Location is where a path leads now.
type Location struct {
	// Path is canonical as far as it exists.
	Path string
	Kind sdk.Kind
	// Links are the symbolic links on the way.
	Links []string
}

// Locate resolves a path as the kernel does, a relative one from root.
func Locate(root, path string) Location {
	r := disk{}.trace(from(root, path))
	return Location{r.path, r.kind, r.links}
}
