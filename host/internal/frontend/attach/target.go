package attach

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// Target is the host that a caller wants. A field that is empty accepts whatever the host has.
type Target struct {
	Place Place
	// File and Workspace are absolute.
	File, Profile, Workspace string
	// Mode, if set, changes the session's mode.
	Mode sdk.Mode
}

// NewTarget resolves a command line against this process's folder and variables.
func NewTarget(store *host.Store, config, profile string, opts host.SessionOptions) (t Target, err error) {
	t.Workspace, t.Mode = opts.Workspace, opts.Mode
	if t.Place, err = PlaceOf(store, opts.ID); err != nil {
		return t, err
	}
	if t.File, t.Profile, err = deploy.Named(deploy.Source{Path: config, Profile: profile}); err != nil {
		return t, err
	}
	if t.Workspace != "" && !filepath.IsAbs(t.Workspace) {
		// The path is not cleaned, since ".." means something else after a symbolic link.
		cwd, err := syscall.Getwd()
		if err != nil {
			return t, sdk.NewError(sdk.ErrInvalidWorkspace, "the current folder cannot be found").WithCause(err).
				WithFix("give --workspace as an absolute path")
		}
		t.Workspace = cwd + string(filepath.Separator) + t.Workspace
	}
	return t, nil
}

// succeeding fills in the deployment of an earlier host, so that a flag or a variable which this caller lacks does not change it.
// The values of variables are not stored, since they may be secret, so a caller that lacks one which the deployment read is refused.
func (t Target) succeeding(r Record) (Target, error) {
	if t.File != "" && !sameFile(t.File, string(r.File)) {
		return t, nil
	}
	for _, name := range r.Variables {
		if os.Getenv(name) == "" {
			return t, sdk.NewError(sdk.ErrInvalidConfig, "the deployment of the last host of the session %s named the variable %s, which that host had and this process lacks",
				t.Place.ID, sdk.Visible(name)).WithFix("set it, or run `cordon session stop %s` to go on without it", t.Place.ID)
		}
	}
	t.File, t.Profile = cmp.Or(t.File, string(r.File)), cmp.Or(t.Profile, r.Profile)
	return t, nil
}

// AfterIdle is for a session with no host. If its last one ended when idle, the target gets that one's deployment.
func (t Target) AfterIdle() (Target, error) {
	e, err := t.Place.openAt(t.Place.idlePath(), os.O_RDONLY)
	if errors.Is(err, ErrNoHost) {
		return t, nil
	}
	if err != nil {
		return t, err
	}
	defer e.close()
	if e.damage != nil {
		return t, t.Place.damaged(e)
	}
	return t.succeeding(e.Record)
}

// check refuses a host that serves another deployment than the caller named.
func (t Target) check(r Record) error {
	switch {
	case t.File != "" && !sameFile(t.File, string(r.File)):
		return t.differs(r, "the file "+sdk.Visible(t.File), "--config and CORDON_CONFIG")
	case t.Profile != "" && t.Profile != r.Profile:
		return t.differs(r, "the profile "+sdk.Visible(t.Profile), "--profile and CORDON_PROFILE")
	}
	return nil
}

// Rival returns a notice if the session has a running host that serves another deployment than the one given, or "".
func (p Place) Rival(file, profile string) string {
	r, running, err := p.Look()
	if err != nil || !running || sameFile(file, string(r.File)) && profile == r.Profile {
		return ""
	}
	return fmt.Sprintf("this uses %s, but the host of the session %s serves %s, so its commands have another policy; name the same with --config and --profile",
		Record{File: sessionlog.Text(file), Profile: profile}.deployment(), p.ID, r.deployment())
}

func (t Target) differs(r Record, wanted, how string) error {
	return sdk.NewError(sdk.ErrInvalidConfig, "the host of the session %s serves %s, not %s", t.Place.ID, r.deployment(), wanted).
		WithFix("leave out %s, or run `cordon session stop %s` first", how, t.Place.ID)
}

func sameFile(a, b string) bool {
	if a == b {
		return true
	}
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
