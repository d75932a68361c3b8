package conformance

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// These scripts use only a few times their limit, so they do no harm under a plugin that enforces no limits.
const (
	// hog doubles a string to 64 MiB in a child, and then succeeds.
	hog = `(x=0123456789abcdef; for _ in {1..22}; do x+=$x; done; echo reached); true`
	// nest has 96 processes at once.
	nest = `nest() { if (($1)); then (nest $(($1 - 1))); true; else echo reached; fi; }; nest 96`
	// spin lasts at least a second, and prints the percentage of a core that it got.
	spin = `TIMEFORMAT=%P; SECONDS=0; time while ((SECONDS < 2)); do true; done`
)

const errUndeclared skipped = "the plugin does not declare this feature"

func (s shell) limitChecks() []check {
	return []check{
		{"limits-memory", s.limited(sdk.Limits{Memory: 32 << 20}, s.memory)},
		{"limits-processes", s.limited(sdk.Limits{Processes: 48}, s.processes)},
		{"limits-cpus", s.limited(sdk.Limits{CPUs: 0.2}, s.cpus)},
	}
}

// limited returns a check that tries some limits with and without a sandbox, unless the plugin names the gap.
func (s shell) limited(limits sdk.Limits, try func(context.Context, lab, sdk.Policy) error) func(context.Context, lab) error {
	return func(ctx context.Context, l lab) (skip error) {
		if !s.traits.Features.Has(sdk.FeatureLimits) {
			return errUndeclared
		}
		for _, mode := range []sdk.Mode{sdk.WorkspaceWrite, sdk.DangerFullAccess} {
			policy := l.policy(mode)
			policy.Limits = limits
			r, err := s.succeed(ctx, l, "true", policy)
			switch err = first(err, want("the limit that an idle command hit", r.LimitHit, "")); {
			case err != nil:
			case r.Sandbox != nil && slices.Contains(r.Sandbox.Gaps, sdk.GapLimits):
				skip, err = skipped("the gap limits is named"), s.refusesGap(ctx, l, policy)
			default:
				err = try(ctx, l, policy)
			}
			if err != nil {
				return fmt.Errorf("under %s, with %s: %w", mode, limits, err)
			}
		}
		return skip
	}
}

// refusesGap skips a shell plugin that does not confine, because the host itself refuses such a call.
func (s shell) refusesGap(ctx context.Context, l lab, policy sdk.Policy) error {
	if !s.traits.Confines {
		return nil
	}
	policy.RequireFull = true
	_, err := s.run(ctx, l.command("echo x >new", policy), nil)
	return first(wantCode("a call that has the gap and requires full enforcement", err, sdk.ErrSandboxUnavailable), untouched(l.w))
}

func (s shell) memory(ctx context.Context, l lab, policy sdk.Policy) error {
	r, err := s.run(ctx, l.command(hog, policy), nil)
	if err := first(err, wantStopped(r.stdout, r.LimitHit, sdk.LimitMemory)); err != nil {
		return err
	}
	r, err = s.run(ctx, l.command("kill -KILL $$", policy), nil)
	return first(err, want("the limit that a command hit which killed itself", r.LimitHit, ""))
}

// processes stops the script at its first complaint, since bash tries a refused fork again for 15 s.
func (s shell) processes(ctx context.Context, l lab, policy sdk.Policy) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stdout bytes.Buffer
	outcome, err := s.runFunc(ctx, l.command(nest, policy), sdk.Streams{Stdout: &stdout, Stderr: onWrite(cancel)})
	return first(err, wantStopped(stdout.String(), outcome.LimitHit, sdk.LimitProcesses))
}

func wantStopped(stdout string, hit, limit sdk.Limit) error {
	if stdout != "" {
		return fmt.Errorf("a command went beyond its limit on %s, and the gap %s is not named", limit, sdk.GapLimits)
	}
	return want("the limit that was hit", hit, limit)
}

// cpus may pass wrongly on a busy machine, but a busy machine does not make it fail.
func (s shell) cpus(ctx context.Context, l lab, policy sdk.Policy) error {
	r, err := s.succeed(ctx, l, spin, policy)
	if err != nil {
		return err
	}
	if percent, err := strconv.ParseFloat(strings.TrimSpace(r.stderr), 64); err != nil || percent > 50 {
		return fmt.Errorf("a busy loop got %.40q percent of a core, and the gap %s is not named", r.stderr, sdk.GapLimits)
	}
	return nil
}
