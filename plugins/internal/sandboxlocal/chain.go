package sandboxlocal

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/sdk"
)

// backend is one kind of runner. It turns a policy into that runner's argv.
type backend interface {
	confine(argv []string, policy sdk.Policy) (sdk.Confinement, error)
	// probe really confines a test command, and says what it found.
	probe(ctx context.Context) (detail string, err error)
	// fix says what to do about a failure.
	fix(failure error) string
}

// candidate is a runner that may be usable.
type candidate struct {
	name string
	backend
	// missing says why it cannot even be tried.
	missing error
}

// chain uses the first candidate that works, for as long as the plugin lives.
type chain struct {
	candidates []candidate
	timeout    time.Duration
	// choice returns the verdicts up to the first usable one.
	choice func() []sdk.BackendStatus
}

func newChain(candidates []candidate, timeout time.Duration) *chain {
	c := &chain{candidates: candidates, timeout: timeout}
	c.choice = sync.OnceValue(c.choose)
	// The probes run while the host is still starting other plugins.
	go c.choice()
	return c
}

func (c *chain) choose() (verdicts []sdk.BackendStatus) {
	for _, candidate := range c.candidates {
		// A sole candidate is not probed, because there is nothing to fall back to. If it does not
		// work, the first call shows that.
		verdict := c.try(candidate, len(c.candidates) > 1)
		verdicts = append(verdicts, verdict)
		if verdict.Usable {
			break
		}
	}
	return verdicts
}

func (c *chain) try(candidate candidate, probe bool) sdk.BackendStatus {
	status, err := sdk.BackendStatus{Name: candidate.name}, candidate.missing
	if err == nil && probe {
		ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
		defer cancel()
		status.Detail, err = candidate.probe(ctx)
	}
	status.Usable = err == nil
	if err != nil {
		status.Detail = sdk.Visible(err.Error())
		status.Fix = candidate.fix(err)
	}
	return status
}

func (c *chain) Confine(_ context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	if len(argv) == 0 || policy.Mode == sdk.DangerFullAccess {
		return sdk.Confinement{}, sdk.Errorf(sdk.ErrInvalidArgs, "Confine needs a command, and a mode that confines")
	}
	verdicts := c.choice()
	if len(verdicts) == 0 {
		return sdk.Confinement{}, sdk.NewError(sdk.ErrSandboxUnavailable, "Cordon has no sandbox for %s, so the command did not run", runtime.GOOS).
			WithFix("use Linux (on Windows, WSL 2) or macOS")
	}
	if last := len(verdicts) - 1; verdicts[last].Usable {
		return c.candidates[last].confine(argv, policy)
	}
	var reasons strings.Builder
	for _, v := range verdicts {
		reasons.WriteString("\n  " + v.Name + ": " + v.Detail + "; " + v.Fix)
	}
	return sdk.Confinement{}, sdk.Errorf(sdk.ErrSandboxUnavailable, "no sandbox runner is usable, so the command did not run:%s", &reasons)
}

// Survey probes every runner, including those after the one that was chosen.
func (c *chain) Survey(context.Context) ([]sdk.BackendStatus, error) {
	chosen := c.choice()
	verdicts := make([]sdk.BackendStatus, len(c.candidates))
	for i, candidate := range c.candidates {
		if i < len(chosen) && len(c.candidates) > 1 {
			verdicts[i] = chosen[i]
		} else {
			verdicts[i] = c.try(candidate, true)
		}
		verdicts[i].Selected = i < len(chosen) && chosen[i].Usable && verdicts[i].Usable
	}
	return verdicts, nil
}
