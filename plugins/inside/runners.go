//go:build linux

package inside

import (
	"context"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/sdk"
)

// noRunner is the [sdk.Report.Backend] of a command that only its place confines.
const noRunner = "none"

// reachLimit is how long a connection to the outside may take before the network counts as closed.
const reachLimit = 2 * time.Second

// runners decides what becomes of a command in a place whose kernel cannot confine.
type runners struct {
	sdk.Sandbox
	options Options
	// unusable says why no runner works, and is empty if one does.
	unusable func() (string, error)

	mu sync.Mutex
	// closedAt is when the outside was last found to be out of reach.
	closedAt time.Time
}

func newRunners(sandbox sdk.Sandbox, options Options) *runners {
	r := &runners{Sandbox: sandbox, options: options}
	r.unusable = sync.OnceValues(r.findUnusable)
	return r
}

func (r *runners) findUnusable() (string, error) {
	verdicts, err := r.Sandbox.(sdk.Surveyor).Survey(context.Background())
	var reasons []string
	for _, v := range verdicts {
		if v.Usable {
			return "", nil
		}
		reasons = append(reasons, v.Name+": "+v.Detail)
	}
	return strings.Join(reasons, "; "), err
}

// closedFor is how long the network counts as closed after a probe, which costs up to reachLimit.
const closedFor = time.Minute

// leaks reports whether the outside can be reached. A network policy may take effect late, or be removed, so no answer lasts.
func (r *runners) leaks() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.closedAt) < closedFor {
		return false
	}
	if r.reachOutside() {
		return true
	}
	r.closedAt = time.Now()
	return false
}

// reachOutside counts a place with no address to try as open.
func (r *runners) reachOutside() bool {
	if r.options.Outside == "" {
		return true
	}
	conn, err := net.DialTimeout("tcp", r.options.Outside, reachLimit)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// unconfined reports whether a command under the policy is to run with no runner, or why it must not run.
func (r *runners) unconfined(policy sdk.Policy) (bool, error) {
	if policy.Mode == sdk.DangerFullAccess {
		return false, nil
	}
	why, err := r.unusable()
	switch {
	case why == "" || err != nil:
		return false, err
	case !r.options.Boundary:
		return false, sdk.NewError(sdk.ErrSandboxUnavailable, "the kernel under the session's pod cannot confine a command (%s), so nothing ran", why).
			WithFix("use nodes with Linux 5.13 or later and Landlock enabled, or set pod_is_boundary = true if the pod alone is enough of a sandbox")
	case policy.Network.Mode == sdk.NetworkProxy:
		return false, sdk.NewError(sdk.ErrSandboxUnavailable, "no runner works in the session's pod, so a command could bypass the proxy, and nothing ran").
			WithFix(`use network = "none" or "allow"`)
	case policy.Network.Mode == sdk.NetworkNone && r.leaks():
		return false, sdk.NewError(sdk.ErrSandboxUnavailable, "no runner works in the session's pod, and its network is not closed, so nothing ran").
			WithFix(`use a network plugin that enforces NetworkPolicy, or network = "allow"`)
	}
	return true, nil
}

func (r *runners) Confine(ctx context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	unconfined, err := r.unconfined(policy)
	switch {
	case err != nil:
		return sdk.Confinement{}, err
	case unconfined:
		return sdk.Confinement{Backend: noRunner, Gaps: []sdk.Gap{sdk.GapUnconfined}}, nil
	}
	return r.Sandbox.Confine(ctx, argv, policy)
}
