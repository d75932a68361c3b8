package sandboxlocal

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// options are the parts of bwrap's command line that not every version has.
type options struct {
	// perms is --perms, which came with 0.5. Without it a hidden folder is empty, and can be listed.
	perms bool
	// bindFD is --bind-fd, which came with 0.10 and with distributions' security updates.
	bindFD bool
}

// finding is what came of probing a bwrap.
type finding struct {
	options
	err error
}

// examine finds the options by trying them, since a version number says nothing of a
// patched build or a wrapper. A current bwrap is run once.
func (b *bwrap) examine() finding {
	ctx, cancel := context.WithTimeout(context.Background(), b.probeTimeout)
	defer cancel()
	// An operator's runner gets no descriptors that it has not asked for.
	all := options{perms: true, bindFD: b.operators == nil}
	err := b.try(ctx, all)
	if err == nil || errors.Is(err, errTimedOut) || errors.Is(err, errUnconfined) {
		return finding{all, err}
	}
	if err := b.try(ctx, options{}); err != nil {
		// This failure says nothing about the options, and may be temporary. If bwrap is the only
		// runner, it is used all the same.
		return finding{all, err}
	}
	return finding{options: options{
		perms:  b.try(ctx, options{perms: true}) == nil,
		bindFD: all.bindFD && b.try(ctx, options{bindFD: true}) == nil,
	}}
}

// try enforces a profile that uses the options, on names in the sandbox's own /dev.
func (b *bwrap) try(ctx context.Context, with options) error {
	c := sdk.Confinement{Argv: slices.Clone(b.prefix)}
	if err := b.profile(&c, probePolicy); err != nil {
		return err
	}
	var uses []string
	var files []*os.File
	if with.perms {
		uses = append(uses, "--perms", "0111", "--tmpfs", "/dev/probe-perms")
	}
	if with.bindFD {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer func() { _ = null.Close() }()
		uses, files = append(uses, "--bind-fd", "3", "/dev/probe-bind-fd"), append(files, null)
	}
	sealing := len(b.prefix) + slices.Index(c.Argv[len(b.prefix):], "--remount-ro")
	return probeConfinement(ctx, runLikeACommand, append(slices.Insert(c.Argv, sealing, uses...), "--"), files...)
}

func (b *bwrap) probe(context.Context) (string, error) {
	found := b.finding()
	detail := sdk.Visible(b.prefix[0]) + " confined a test command"
	if !found.perms {
		detail += "; it lacks --perms, so a hidden folder looks empty"
	}
	if !found.bindFD && b.operators == nil {
		detail += "; it lacks --bind-fd, so writable folders are mounted by name"
	}
	return detail, found.err
}

func (b *bwrap) fix(failure error) string {
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	_, complained := errors.AsType[complaint](failure)
	switch {
	case b.operators != nil:
		return "correct runner_command in the deployment file"
	case errors.Is(failure, errNotLinux):
		return "take it out of runners"
	case len(b.prefix) == 0:
		return "install bubblewrap (apt install bubblewrap, dnf install bubblewrap)"
	case errors.Is(failure, errTimedOut):
		return "on a slow machine, raise probe_timeout; otherwise reinstall bubblewrap"
	case complained && !b.root && strings.HasPrefix(string(restricted), "1"):
		return "AppArmor restricts user namespaces here (Ubuntu 23.10 and later): install apparmor-profiles, link " +
			"/usr/share/apparmor/extra-profiles/bwrap-userns-restrict into /etc/apparmor.d and load it with apparmor_parser -r"
	case complained:
		return "bwrap 0.4 or later needs user and mount namespaces: in a container, allow them or rely on Landlock; " +
			"on a host, check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone"
	}
	return "reinstall bubblewrap, or take it out of runners"
}
