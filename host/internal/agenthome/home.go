package agenthome

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// The parts of a home.
const (
	// ownPart is what the agent can write to, and sealedPart what it only reads.
	ownPart, sealedPart = "own", "sealed"
	// notesPart holds the version of this layout, and a note of each login that has been lent.
	notesPart = "notes"
)

const versionNote, version = "version", "1\n"

// lockPatience bounds the wait for a Cordon that was stopped while it held a home.
const lockPatience = 20 * time.Second

// Home is an agent's home for one workspace and mode, while an agent uses it.
type Home struct {
	// Env points the agent at the home.
	Env []string
	// Notices are for the person.
	Notices []string

	user     user
	dir      string
	plan     policy.Resolved
	rules    *policy.Agent
	live     *filelock.Lock
	livePath string
	// withoutSetup has the content of each file that a set-up changed, by its canonical path. It is nil for one that the set-up made.
	withoutSetup       map[string]*string
	own, sealed, notes folder
	loans              []*loan
}

// livePath is a file on which each Cordon that uses a home holds a shared lock. It lies where no command can take it.
func livePath(stateDir, name string) string { return filepath.Join(stateDir, "locks", name+".agent") }

// InUse reports whether an agent is running in the home of that name.
func InUse(stateDir, name string) bool { return filelock.Busy(livePath(stateDir, name)) }

// Open fills the agent's home from the user's settings, and adds the home to rules.
// The plan is the call's without the home: what it hides is not copied.
func (a Agent) Open(l Launch, mode sdk.Mode, plan policy.Resolved, rules *policy.Agent) (*Home, error) {
	// Each workspace and mode has its own home, because what an agent wrote must not run in another
	// workspace, or under a wider mode.
	name := a.Name + "-" + policy.CacheName(plan.Policy.Root + "\x00" + string(mode))[:16]
	dir := canonical(filepath.Join(policy.AgentsDir(l.StateDir), name))
	h := &Home{user: a.of(l), dir: dir, plan: plan, rules: rules, livePath: livePath(l.StateDir, name)}
	err := h.inTurn(func() (err error) {
		if h.live, err = filelock.Acquire(h.livePath, filelock.Shared, lockPatience); err != nil {
			return err
		}
		return h.fill()
	})
	if err != nil {
		_ = h.Close()
		return nil, sdk.NewError(sdk.ErrSandboxUnavailable, "%s did not run, because its folder %s cannot be prepared", a.Name, sdk.Visible(dir)).
			WithCause(err).WithFix("correct that, or point CORDON_STATE_DIR at a writable folder")
	}
	return h, nil
}

func (h *Home) inTurn(do func() error) error {
	turn, err := filelock.Acquire(h.livePath+"-turn", filelock.Exclusive, lockPatience)
	if err != nil {
		return err
	}
	defer turn.Release()
	return do()
}

// Close hands renewed logins back to the user. The last agent to leave a home also removes the copies of the logins.
func (h *Home) Close() error {
	if h.live == nil {
		return nil
	}
	err := h.inTurn(func() error {
		err := h.settle()
		h.live.Release()
		if err == nil && !filelock.Busy(h.livePath) {
			for _, l := range h.loans {
				err = errors.Join(err, l.end())
			}
		}
		return err
	})
	now := time.Now()
	_ = os.Chtimes(h.dir, now, now) // at worst the home is collected early
	for _, f := range []folder{h.own, h.sealed, h.notes} {
		if f.Root != nil {
			_ = f.Close()
		}
	}
	return err
}

func (h *Home) fill() (err error) {
	for name, f := range map[string]*folder{ownPart: &h.own, sealedPart: &h.sealed, notesPart: &h.notes} {
		if *f, err = openFolder(filepath.Join(h.dir, name)); err != nil {
			return err
		}
	}
	if found := h.notes.read(versionNote); found != nil && string(found) != version {
		return errors.New("a newer Cordon made it")
	}
	if err := h.notes.write(versionNote, []byte(version), 0o600); err != nil {
		return err
	}
	h.undoSetup()
	agent := h.user.agent
	h.rules.Home, h.rules.Writable, h.rules.Unset = h.dir, filepath.Join(h.dir, ownPart), agent.unset
	if socket, _, _ := strings.Cut(h.user.getenv("TMUX"), ","); socket != "" && !policy.Holds(h.plan.Policy, sdk.Grant("connect:"+socket)) {
		// An agent that knows of tmux asks it about the terminal.
		h.rules.Unset = slices.Concat(agent.unset, []string{"TMUX", "TMUX_PANE"})
	}
	h.Env = slices.Clone(agent.set)
	if h.plan.Policy.Network.Restricted() {
		h.Env = append(h.Env, agent.quiet...)
	}
	for _, p := range agent.places {
		if err := h.fillPlace(p); err != nil {
			return err
		}
	}
	return nil
}

// filling is the work on one place.
type filling struct {
	*Home
	place place
	into  folder
	// inner is the agent's folder, relative to into.
	inner string
	site  site
	// done are the names that an earlier entry has dealt with.
	done map[string]bool
}

func (h *Home) fillPlace(p place) error {
	f := filling{Home: h, place: p, into: h.own, done: map[string]bool{}}
	if p.sealed {
		f.into = h.sealed
	}
	top := cmp.Or(strings.TrimPrefix(path.Base(p.usual), "."), "home")
	f.inner = path.Join(top, p.sub)
	f.site = site{h.user.folder(p), filepath.Join(f.into.Name(), f.inner), h.plan.Policy.Network.Restricted()}
	h.Env = append(h.Env, p.variable+"="+filepath.Join(f.into.Name(), top))
	if err := f.into.makeDir(f.inner); err != nil {
		return err
	}
	// Other programs that follow this variable keep the folder that they would have had, which may be
	// the workspace's cache.
	others := cmp.Or(policy.Lookup(h.plan.Env, p.variable), h.user.base(p))
	for _, glob := range p.beside {
		if err := f.linkAll(others, top, glob, p.sub); err != nil {
			return err
		}
	}
	for _, e := range p.entries {
		if err := f.add(e); err != nil {
			return err
		}
	}
	if p.sealed {
		// Under Landlock only the mode tells a program that it cannot write here.
		return f.into.Chmod(f.inner, 0o500)
	}
	return nil
}

func (f filling) add(e entry) error {
	dir, last := path.Split(strings.TrimSuffix(e.name, "/"))
	theirs, ours := join(f.site.theirs, dir), path.Join(f.inner, dir)
	if err := f.into.makeDir(ours); err != nil {
		return err
	}
	switch {
	case e.how == linked:
		return f.linkAll(theirs, ours, last, e.except)
	case isGlob(last):
		return f.copyAll(theirs, ours, last, true)
	}
	theirs, ours = f.user.file(f.place, e), path.Join(ours, last)
	f.done[ours] = true
	if _, err := os.Stat(theirs); err == nil && e.foundInPlace && f.mayCopy(theirs) {
		f.rules.Readable = append(f.rules.Readable, theirs)
	}
	if e.how == login {
		return f.lend(e, theirs, ours)
	}
	if e.how == fixed {
		f.protect(ours)
	}
	if !strings.HasSuffix(e.name, "/") {
		return f.copyFile(e, theirs, ours)
	}
	if err := f.into.makeDir(ours); err != nil {
		return err
	}
	return f.copyAll(theirs, ours, "*", false)
}

func (f filling) protect(name string) {
	if !f.place.sealed {
		f.rules.Fixed = append(f.rules.Fixed, filepath.Join(f.into.Name(), name))
	}
}

// linkAll links each of the user's entries that matches, unless the agent has made one of that name. It drops links to what is gone.
func (f filling) linkAll(theirs, ours, glob, except string) error {
	wanted := theirNames(theirs, glob)
	for _, name := range tidy(slices.Concat(wanted, f.into.names(ours, glob))) {
		info, err := f.into.Lstat(path.Join(ours, name))
		switch {
		case name == except || err == nil && info.Mode()&fs.ModeSymlink == 0:
			continue
		case slices.Contains(wanted, name):
			err = f.into.link(path.Join(ours, name), filepath.Join(theirs, name))
		default:
			err = f.into.remove(path.Join(ours, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyAll makes the entries that match the same as the user's. Files are copied, because some agents pass over a file that is a link.
func (f filling) copyAll(theirs, ours, glob string, protect bool) error {
	for _, name := range tidy(slices.Concat(theirNames(theirs, glob), f.into.names(ours, glob))) {
		from, to := join(theirs, name), path.Join(ours, name)
		info, err := os.Stat(from)
		switch {
		case f.done[to]:
			continue
		case err != nil:
			err = f.into.remove(to)
		case info.IsDir() && f.holdsSetup(from):
			if err = f.into.makeDir(to); err == nil {
				err = f.copyAll(from, to, "*", false)
			}
		case !info.Mode().IsRegular() || info.Size() > maxFile:
			err = f.into.link(to, from)
		default:
			if protect {
				f.protect(to)
			}
			err = f.copyFile(entry{}, from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f filling) copyFile(e entry, theirs, ours string) error {
	content, err := f.readTheirs(theirs)
	if err != nil {
		return err
	}
	if content == nil && e.initial != "" {
		content = []byte(e.initial)
	}
	if e.edit != nil || e.answers != nil {
		var earlier object
		if e.answers != nil {
			earlier = decode(ours, f.into.read(ours))
		}
		content, err = edited(ours, content, func(settings object) {
			for _, keys := range e.answers {
				carry(settings, earlier, nil, keys)
			}
			if e.edit != nil {
				e.edit(settings, f.site)
			}
		})
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", theirs, err)
	case content == nil:
		return f.into.remove(ours)
	}
	perm := fs.FileMode(0o600)
	if info, err := os.Stat(theirs); err == nil {
		perm |= info.Mode() & 0o100
	}
	return f.into.write(ours, content, perm)
}

// readTheirs returns a file of the user's, or nil if there is none or the policy hides it.
func (h *Home) readTheirs(file string) ([]byte, error) {
	if _, err := os.Stat(file); err != nil && !errors.Is(err, fs.ErrPermission) || !h.mayCopy(file) {
		return nil, nil
	}
	if content, changed := h.withoutSetup[canonical(file)]; changed && content != nil {
		return []byte(*content), nil
	} else if changed {
		return nil, nil
	}
	content, err := regular.Read(file, maxFile)
	if errors.Is(err, regular.ErrUnfit) {
		err = fmt.Errorf("%s: %w", file, err)
	}
	return content, err
}

// mayCopy reports whether the policy lets the agent have a file. Hiding secrets spares the agent's own.
func (h *Home) mayCopy(file string) bool {
	_, rule := policy.Explain(h.plan.Policy, file)
	own := func(dir string) bool { return sdk.Within(rule.Path, canonical(dir)) }
	if rule.Access != sdk.AccessHidden || rule.Source == sdk.SourceSecret && slices.ContainsFunc(h.user.folders(), own) {
		return true
	}
	notice := fmt.Sprintf("%s starts without what is in %s, because the policy hides that", h.user.agent.Name, sdk.Visible(rule.Path))
	if !slices.Contains(h.Notices, notice) {
		h.Notices = append(h.Notices, notice)
	}
	return false
}
