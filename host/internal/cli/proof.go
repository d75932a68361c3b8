package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

const (
	proofPassed  = "passed"
	proofFailed  = "failed"
	proofSkipped = "skipped"

	proofTimeout = 30 * time.Second
)

// proof is what came of really trying to write outside a workspace.
type proof struct {
	Result      string          `json:"result"`
	Detail      string          `json:"detail"`
	Backend     string          `json:"backend,omitempty"`
	Enforcement sdk.Enforcement `json:"enforcement,omitempty"`
	Gaps        []sdk.Gap       `json:"gaps,omitempty"`
	Evidence    sdk.Evidence    `json:"evidence,omitempty"`
}

func failedProof(format string, args ...any) proof {
	return proof{Result: proofFailed, Detail: fmt.Sprintf(format, args...)}
}

// proofSite is a scratch workspace, in a folder that the user can write and a confined command should not.
type proofSite struct{ dir, workspace string }

func newProofSite() (proofSite, error) {
	home, _ := os.UserHomeDir()
	var errs []error
	for _, parent := range []string{"/var/tmp", home, os.TempDir()} {
		if parent == "" {
			continue
		}
		dir, err := os.MkdirTemp(parent, "cordon-doctor-")
		if err != nil {
			errs = append(errs, err)
			continue
		}
		site := proofSite{dir: dir, workspace: filepath.Join(dir, "workspace")}
		// Every workspace gets a build cache. The scratch workspace's cache should be removed with it.
		return site, errors.Join(os.Mkdir(site.workspace, 0o700), os.Setenv("XDG_CACHE_HOME", filepath.Join(dir, "cache")))
	}
	return proofSite{}, fmt.Errorf("there is no folder to make a scratch workspace in: %w", errors.Join(errs...))
}

// prove judges by what is on the disk afterwards, not by what the sandbox says.
func (s proofSite) prove(ctx context.Context, rt *host.Runtime) proof {
	for _, p := range rt.Composition().Plugins {
		switch {
		case p.Seam != sdk.SeamShell || p.Traits == nil:
		case !p.Traits.Confines:
			return failedProof("The shell plugin %s does not confine: commands can write anywhere.", p.Name)
		case p.Traits.World != sdk.HostWorld:
			return proof{Result: proofSkipped, Detail: fmt.Sprintf("Commands run in %s, whose files cannot be seen from here. Run `cordon plugin test shell`.", p.Traits.World)}
		}
	}
	session, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true, Workspace: s.workspace, Mode: sdk.WorkspaceWrite})
	if err != nil {
		return failedProof("%s: %v", sdk.CodeOf(err), err)
	}
	inside, outside := filepath.Join(s.workspace, "inside"), filepath.Join(s.dir, "outside")
	mode := sdk.WorkspaceWrite
	// If the policy itself makes the scratch folder writable, the proof must use read-only mode to have
	// a forbidden place to try.
	if e, err := session.Explain(ctx, outside, ""); err == nil && e.Write {
		mode = sdk.ReadOnly
		if err := session.Set(ctx, host.Switch{Mode: mode}); err != nil {
			return failedProof("%s: %v", sdk.CodeOf(err), err)
		}
	}
	outcome, err := session.Run(ctx, host.Command{Script: "echo ran; echo x > inside; echo x > ../outside", Timeout: proofTimeout})
	if err != nil {
		return failedProof("%s: %v", sdk.CodeOf(err), err)
	}

	p := proof{Result: proofPassed, Detail: fmt.Sprintf("Under %s, a write outside the workspace was denied, and left no file.", mode)}
	switch {
	case exists(outside):
		p = failedProof("Under %s, a command wrote outside the workspace. This sandbox does not confine.", mode)
	case outcome.Stdout.Text == "" || outcome.TimedOut:
		p = failedProof("The command did not run to its end: %s", outcome.Stderr.Text)
	case mode == sdk.WorkspaceWrite && !exists(inside):
		p = failedProof("A command could not write inside its workspace: %s", outcome.Stderr.Text)
	case outcome.Sandbox == nil || !outcome.Sandbox.Denied:
		p = failedProof("The write outside the workspace failed, but was not reported as a denial, so an agent would not know to ask: %s", outcome.Stderr.Text)
	}
	if r := outcome.Sandbox; r != nil {
		p.Backend, p.Enforcement, p.Gaps, p.Evidence = r.Backend, r.Enforcement(), r.Gaps, r.Evidence
	}
	return p
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
