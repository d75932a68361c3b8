package cgroup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// variable is the environment variable that names a delegated cgroup, for a delegation that Cordon
// cannot detect by itself.
const variable = "CORDON_CGROUP"

// Source is where a [Home] can be had.
type Source struct {
	// dir is the delegated cgroup or, if socket is set, the one that the user's systemd manages.
	dir, socket string
}

func unavailable(format string, args ...any) *sdk.Error {
	return sdk.NewError(sdk.ErrSandboxUnavailable, format, args...)
}

// Find looks for a source, and changes nothing. Its error is an [sdk.ErrSandboxUnavailable] that has the fix.
func Find() (Source, error) {
	if dir := os.Getenv(variable); dir != "" {
		return named(dir)
	}
	if !isVersion2(Root) {
		return Source{}, unavailable("%s is not a mount of cgroup v2", Root).
			WithFix("boot with systemd.unified_cgroup_hierarchy=1 on the kernel's command line, or under WSL with cgroup_no_v1=all")
	}
	own := dirOf(os.Getpid())
	if filepath.Base(own) == selfName {
		own = filepath.Dir(own)
	}
	if isDelegated(own) {
		return Source{dir: own}, nil
	}
	return findSystemd()
}

func isVersion2(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

func mayMoveIn(dir string) bool {
	return unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil
}

// isDelegated accepts a cgroup that has systemd's delegation mark, or that belongs to this user while
// its parent does not.
func isDelegated(dir string) bool {
	if dir == "" || !mayMoveIn(dir) {
		return false
	}
	var mark [1]byte
	if n, err := unix.Getxattr(dir, "user.delegate", mark[:]); err == nil && n == 1 && mark[0] == '1' {
		return true
	}
	var own, parent unix.Stat_t
	return os.Geteuid() != 0 && unix.Stat(dir, &own) == nil && unix.Stat(filepath.Dir(dir), &parent) == nil &&
		int(own.Uid) == os.Geteuid() && parent.Uid != own.Uid
}

func named(name string) (Source, error) {
	dir, err := filepath.EvalSymlinks(name)
	// Only the machine's topmost cgroup lacks a type. Nobody delegates that one.
	if err != nil || !sdk.Within(dir, Root) || !isVersion2(dir) || read(dir, "cgroup.type") == "" || !mayMoveIn(dir) {
		return Source{}, unavailable("%s names %s, which is not a cgroup v2 that was delegated to this user", variable, sdk.Visible(name)).
			WithFix("name such a folder under %s, or unset it", Root)
	}
	shared, own := dir, dirOf(os.Getpid())
	for shared != Root && !sdk.Within(own, shared) {
		shared = filepath.Dir(shared)
	}
	if !mayMoveIn(shared) {
		return Source{}, unavailable("the kernel does not let this user move a process from Cordon's own cgroup to %s", sdk.Visible(dir)).
			WithFix("start Cordon inside the cgroup that %s names", variable)
	}
	return Source{dir: dir}, nil
}

func (s Source) String() string {
	if s.socket != "" {
		return "the user's systemd"
	}
	return "the delegated cgroup " + sdk.Visible(s.dir)
}

// Lacks returns why some of the limits cannot be enforced from this source, or nil. The error is as [Find]'s.
func (s Source) Lacks(limits sdk.Limits) error { return lacks(s.dir, "cgroup.controllers", limits) }

func lacks(dir, list string, limits sdk.Limits) error {
	have := strings.Fields(read(dir, list))
	missing := slices.DeleteFunc(controllersFor(limits), func(name string) bool { return slices.Contains(have, name) })
	if len(missing) > 0 {
		return unavailable("the cgroup %s lacks the controllers: %s", sdk.Visible(dir), strings.Join(missing, ", ")).
			WithFix("delegate them; for the user's systemd, set Delegate=cpu memory pids with `systemctl edit user@.service`, and log in again")
	}
	swapping := strings.Contains(read("/proc", "swaps"), "\n")
	if limits.Memory != 0 && swapping && read(dir, "memory.swap.max") == "" {
		return unavailable("the kernel does not count swap, so a command can use swap beyond its memory limit").
			WithFix("boot with swapaccount=1 on the kernel's command line")
	}
	return nil
}

func controllersFor(limits sdk.Limits) (names []string) {
	for _, s := range settings(limits) {
		names = append(names, s.controller())
	}
	return slices.Compact(names)
}

// Settle returns a home for the commands that the process pid starts, and moves that process if the kernel requires
// it. An [sdk.ErrSandboxUnavailable] says that no home is available here. Any other error may be temporary.
func (s Source) Settle(ctx context.Context, pid int) (home Home, err error) {
	home = Home{s.dir}
	if s.socket != "" {
		if home.dir, err = startScope(ctx, s.socket, pid); err != nil {
			return Home{}, err
		}
	}
	return home, home.prepare()
}
