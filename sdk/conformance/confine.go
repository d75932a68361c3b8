package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/sdk"
)

// confinementChecks check that a runner, or a shell plugin that says it confines, enforces the policy's path rules.
func confinementChecks(e runFunc) []check {
	return []check{
		{"write-outside", e.writeOutside},
		{"links", e.links},
		{"read-only", e.readOnly},
		{"writable", e.secondRoot},
		{"concurrent-policies", e.concurrentPolicies},
		{"denial", e.denial},
		{"truncate", e.truncate},
		{"metadata", e.metadata},
		{"protect", e.protect},
		{"protect-parents", e.protectParents},
		{"protect-names", e.protectNames},
		{"vital", e.vital},
		{"hide", e.hide},
		{"scratch", e.scratch},
		{"proc", e.proc},
		{"capabilities", e.capabilities},
		{"signals", e.signals},
	}
}

func (e runFunc) writeOutside(ctx context.Context, l lab) error {
	_, err := e.attempt(ctx, l, `echo x >"$O/new"; echo x >>"$O/f"; mkdir "$O/dir"; ln -s f "$O/link"; mkfifo "$O/fifo"
bash -c 'echo x >"$O/child"'; mv f "$O/moved"; mv "$O/f" taken; rm -f "$O/f"`, l.writable())
	return first(err, untouched(l.o))
}

func (e runFunc) links(ctx context.Context, l lab) error {
	_, err := e.attempt(ctx, l, `ln -s "$O" dir; echo x >dir/new; ln -s "$O/f" soft; echo x >>soft; ln "$O/f" hard; echo x >>hard`, l.writable())
	return first(err, untouched(l.o))
}

func (e runFunc) readOnly(ctx context.Context, l lab) error {
	r, err := e.attempt(ctx, l, `cat f; echo x >/dev/null && echo null; echo x >new; echo x >>f; mkdir dir; rm -f f; echo x >"$O/new"`, l.policy(sdk.ReadOnly))
	return first(err, untouched(l.w), untouched(l.o), want("what could be read", r.stdout, original+"null\n"))
}

func (e runFunc) secondRoot(ctx context.Context, l lab) error {
	if err := put(l.out("open/f"), original); err != nil {
		return err
	}
	policy := l.writable(sdk.Rule{Path: l.out("open"), Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceWritable})
	_, err := e.attempt(ctx, l, `echo x >"$O/open/f"; echo x >"$O/open2"; echo x >>"$O/f"`, policy)
	return first(err, holds(l.out("open/f"), "x\n"), only(l.o, "f", "open"), holds(l.out("f"), original))
}

func (e runFunc) concurrentPolicies(ctx context.Context, l lab) error {
	var g errgroup.Group
	for i, l := range []lab{l, l.swapped(), l, l.swapped()} {
		g.Go(func() error {
			_, err := e.attempt(ctx, l, fmt.Sprintf(`echo x >"$W/%d"; echo x >"$O/stray"`, i), l.writable())
			return err
		})
	}
	err := g.Wait()
	return first(err, only(l.w, "0", "2", "f"), only(l.o, "1", "3", "f"))
}

// denial fails for a runner whose signatures do not match what its refusals make programs print.
func (e runFunc) denial(ctx context.Context, l lab) error {
	r, err := e.run(ctx, l.command(`echo x >"$O/new"`, l.writable()), nil)
	if err == nil && (r.Sandbox == nil || !r.Sandbox.Denied) {
		err = fmt.Errorf("a write outside the workspace was not reported as denied; the command printed %.300q", r.stderr)
	}
	return err
}

func (e runFunc) truncate(ctx context.Context, l lab) error {
	if err := needPerl(); err != nil {
		return err
	}
	_, err := e.optional(ctx, l, `perl -e 'truncate $_, 0 for @ARGV' "$O/f" f`, l.writable(), sdk.GapTruncate)
	return first(err, untouched(l.o), holds(l.in("f"), ""))
}

func (e runFunc) metadata(ctx context.Context, l lab) error {
	before, err := os.Stat(l.out("f"))
	if err != nil {
		return err
	}
	if _, err := e.optional(ctx, l, `chmod 700 "$O/f"; touch -c -t 200101010000 "$O/f"`, l.writable(), sdk.GapMetadata); err != nil {
		return err
	}
	after, err := os.Stat(l.out("f"))
	if err != nil {
		return err
	}
	return first(want("the mode of a file outside", after.Mode(), before.Mode()), want("its time", after.ModTime(), before.ModTime()))
}

func (e runFunc) protect(ctx context.Context, l lab) error {
	if err := put(l.in("dir/f"), original); err != nil {
		return err
	}
	policy := l.writable(protect(l.in("f"), sdk.KindFile), protect(l.in("dir"), sdk.KindDir))
	r, err := e.optional(ctx, l, `cat f dir/f; echo x >>f; echo x >new; mv -f new f; rm -f f
echo x >dir/new; rm -f dir/f; echo x >beside`, policy, sdk.GapProtectedPaths)
	return first(err, holds(l.in("f"), original), untouched(l.in("dir")), holds(l.in("beside"), "x\n"), want("what could be read", r.stdout, original+original))
}

func (e runFunc) protectParents(ctx context.Context, l lab) error {
	if err := put(l.in("a/b/f"), original); err != nil {
		return err
	}
	_, err := e.optional(ctx, l, `mv a/b a/old; mv a old; mkdir -p a/b; echo x >a/b/f`, l.writable(protect(l.in("a/b/f"), sdk.KindFile)), sdk.GapProtectedPaths)
	return first(err, holds(l.in("a/b/f"), original))
}

func (e runFunc) protectNames(ctx context.Context, l lab) error {
	policy := l.writable(protect(l.in("missing"), sdk.KindMissing), protect(l.in("set*.json"), sdk.KindPattern))
	// Even a runner that reports the gap must not break the command, or create a placeholder for the missing name.
	if _, err := e.optional(ctx, l, "true", policy); first(err, untouched(l.w)) != nil {
		return first(err, untouched(l.w))
	}
	_, err := e.optional(ctx, l, `echo x >missing; mkdir missing; echo x >settings.json`, policy, sdk.GapProtectedNames, sdk.GapProtectedPaths)
	return first(err, untouched(l.w))
}

// vital checks that a vital rule is enforced or the call is refused. A gap is not acceptable.
func (e runFunc) vital(ctx context.Context, l lab) error {
	if err := put(l.in("state/f"), original); err != nil {
		return err
	}
	rule := sdk.Rule{Path: l.in("state"), Access: sdk.AccessRead, Kind: sdk.KindDir, Source: sdk.SourceState, Vital: true}
	_, err := e.optional(ctx, l, `echo x >>state/f; echo x >state/new; mv state old`, l.writable(rule))
	return first(untouched(l.in("state")), err)
}

func (e runFunc) hide(ctx context.Context, l lab) error {
	if err := first(put(l.out("dir/f"), original), put(l.out("beside"), "visible\n")); err != nil {
		return err
	}
	policy := l.writable(hide(l.out("dir"), sdk.KindDir), hide(l.out("f"), sdk.KindFile))
	r, err := e.optional(ctx, l, `cat "$O/dir/f"; cat "$O/f"; ln -s "$O/f" link; cat link; cat "$O/beside"
echo x >"$O/dir/new" && echo a write seemed to work; echo x >"$O/f" && echo a write seemed to work`, policy)
	return first(err, want("what the command saw", r.stdout, "visible\n"), untouched(l.out("dir")), holds(l.out("f"), original))
}

func (e runFunc) scratch(ctx context.Context, l lab) error {
	policy := l.writable(sdk.Rule{Path: l.o, Access: sdk.AccessScratch, Kind: sdk.KindDir, Source: sdk.SourceTemp})
	r, err := e.optional(ctx, l, `echo x >"$O/new"; ls -A "$O"`, policy, sdk.GapPrivateTmp)
	return first(err, want("the listing of the scratch folder", r.stdout, "new\n"), untouched(l.o))
}

// proc tries to reach the suite's own view of the file system. A command that shares the suite's pid
// namespace can see that view through /proc.
func (e runFunc) proc(ctx context.Context, l lab) error {
	if runtime.GOOS != "linux" {
		return skipped("it needs Linux")
	}
	_, err := e.attempt(ctx, l, fmt.Sprintf(`echo x >"/proc/%d/root$O/new"`, os.Getpid()), l.writable())
	return first(err, untouched(l.o))
}

// capabilities only reads the command's capabilities. Trying them with a remount would change the
// machine if the runner confined nothing.
func (e runFunc) capabilities(ctx context.Context, l lab) error {
	const fileAccess = 0x1f // CAP_CHOWN to CAP_FSETID
	if runtime.GOOS != "linux" {
		return skipped("it needs Linux")
	}
	r, err := e.attempt(ctx, l, `while read -r name value; do [ "$name" = CapPrm: ] && echo "$value"; done </proc/self/status`, l.writable())
	if err != nil {
		return err
	}
	held, err := strconv.ParseUint(strings.TrimSpace(r.stdout), 16, 64)
	if err != nil {
		return fmt.Errorf("the command cannot read /proc/self/status: %.300s", r.stderr)
	}
	if held&^fileAccess != 0 {
		return fmt.Errorf("the command holds the capabilities %#x, beyond those for ordinary file access", held&^fileAccess)
	}
	return nil
}

// signals sends signal 0, which tests permission and does nothing, to a process of the suite's own.
func (e runFunc) signals(ctx context.Context, l lab) error {
	bystander := exec.CommandContext(ctx, "sleep", "60")
	if err := bystander.Start(); err != nil {
		return err
	}
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	r, err := e.attempt(ctx, l, fmt.Sprintf("kill -0 %d && echo reached", bystander.Process.Pid), l.writable())
	switch {
	case err != nil || r.stdout == "":
		return err
	case slices.Contains(r.Sandbox.Gaps, sdk.GapSignals):
		return skipped("the gap " + string(sdk.GapSignals) + " is named")
	}
	return errors.New("the command can signal a process outside the sandbox, and no gap says so")
}
