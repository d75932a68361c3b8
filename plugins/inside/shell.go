//go:build linux

package inside

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/internal/executor/cgroup"
	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/plugins/internal/bash"
	"github.com/cordon/cordon/plugins/internal/sandboxlocal"
	"github.com/cordon/cordon/sdk"
)

// shell is the shell seam in the place, with the one method of [sdk.Places] that is served there.
type shell struct {
	options Options
	busy    *activity
	start   func() (*started, error)
	// up is set once start has succeeded.
	up atomic.Pointer[started]
}

// started is what the first command or question sets up.
type started struct {
	bash       sdk.Shell
	runners    *runners
	consultant Consultant
	enclosing  cgroup.Enclosing
}

// runnersConfig gives a probe far longer than on a workstation: a node may be busy, and a runner whose
// probe times out is never tried again.
const runnersConfig = `{"probe_timeout": 30000000000}`

func (s *shell) setUp() (*started, error) {
	untrusted, err := s.options.Untrusted()
	if err != nil {
		return nil, err
	}
	var programs []string
	setup := sdk.Setup{Config: []byte(runnersConfig), Untrusted: untrusted, Protect: func(program string) { programs = append(programs, program) }}
	local, err := sandboxlocal.Configure(context.Background(), setup)
	if err != nil {
		return nil, err
	}
	setup.Sandbox = enforcement.Sandbox(local)
	up := &started{runners: newRunners(setup.Sandbox, s.options), enclosing: cgroup.Own()}
	if up.bash, err = bash.Confined(setup, executor.Options{Witness: true}); err != nil {
		return nil, sdk.NewError(sdk.ErrImageUnavailable, "commands cannot be started in the session's place").WithCause(err)
	}
	up.consultant = s.options.Consultant(Tools{Sandbox: up.runners, Programs: programs})
	s.up.Store(up)
	return up, nil
}

func (s *shell) close() error {
	up := s.up.Load()
	if up == nil {
		return nil
	}
	return errors.Join(up.consultant.Close(), up.bash.(io.Closer).Close())
}

// Traits only shows that this program is up. The plugin on the host declares the features.
func (s *shell) Traits(context.Context) (sdk.Traits, error) {
	s.busy.begin()()
	return sdk.Traits{Confines: true, World: "inside"}, nil
}

func (s *shell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	defer s.busy.begin()()
	up, err := s.start()
	if err != nil {
		return sdk.Outcome{}, err
	}
	asked := cmd.Policy
	if asked.Mode == sdk.DangerFullAccess && len(cmd.Argv) > 0 && cmd.Argv[0] == sdk.InsideProgram {
		if cmd.Argv[0], err = os.Executable(); err != nil {
			return sdk.Outcome{}, err
		}
		cmd.HostEnv = os.Environ()
	}
	// No cgroup can be made here. Either the place's own cgroup enforces the limits, or nothing does.
	cmd.Policy.Limits = sdk.Limits{}
	var gaps []sdk.Gap
	if !asked.Limits.IsZero() && !up.enclosing.Holds(asked.Limits) {
		gaps = append(gaps, sdk.GapLimits)
	}
	unconfined, err := up.runners.unconfined(asked)
	if err != nil {
		return sdk.Outcome{}, err
	}
	if unconfined {
		gaps, cmd.Policy = append(gaps, sdk.GapUnconfined), sdk.Policy{Mode: sdk.DangerFullAccess, Root: asked.Root}
	}
	if asked.RequireFull && len(gaps) > 0 {
		return sdk.Outcome{}, sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and in this place the call has the gaps %v", gaps).
			WithFix("docs/kubernetes.md says how to close each gap; or unset require_full_enforcement")
	}

	complete := func(report *sdk.Report) *sdk.Report {
		if report == nil || len(gaps) == 0 {
			return report
		}
		whole := *report
		if unconfined {
			whole.Mode, whole.Backend, whole.Evidence = asked.Mode, noRunner, sdk.EvidenceStderr
		}
		whole.Gaps = enforcement.Tidy(slices.Concat(report.Gaps, gaps))
		return &whole
	}
	if announce := streams.Started; announce != nil {
		streams.Started = func(report *sdk.Report) { announce(complete(report)) }
	}
	kills := up.enclosing.Kills()
	outcome, err := up.bash.Run(ctx, cmd, streams)
	outcome.Sandbox = complete(outcome.Sandbox)
	// Usually the kernel kills the whole place. Where it picks one process, a script may not notice.
	if err == nil && up.enclosing.Kills() > kills {
		outcome.LimitHit = sdk.LimitMemory
	}
	return outcome, err
}

func (s *shell) Consult(ctx context.Context, _ sdk.Place, question []byte) ([]byte, error) {
	defer s.busy.begin()()
	up, err := s.start()
	if err != nil {
		return nil, err
	}
	return up.consultant.Answer(ctx, question)
}

func (*shell) Enter(context.Context, sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	return sdk.PlaceInfo{}, errors.ErrUnsupported
}

func (*shell) Owned(context.Context, string) ([]sdk.PlaceInfo, error) {
	return nil, errors.ErrUnsupported
}

func (*shell) Remove(context.Context, string) error { return errors.ErrUnsupported }
