package executor

import (
	"context"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/executor/cgroup"
	"github.com/cordon/cordon/sdk"
)

// group is a command's cgroup. Its zero value is none.
type group struct{ cgroup *cgroup.Group }

// settlement is the cgroup in which a helper process keeps the cgroups of its commands. It is made for
// the first command that has limits.
type settlement struct {
	mu   sync.Mutex
	home cgroup.Home
}

func (s *settlement) homeOf(ctx context.Context, helper int) (cgroup.Home, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.home != (cgroup.Home{}) {
		return s.home, nil
	}
	source, err := cgroup.Find()
	if err != nil {
		return cgroup.Home{}, err
	}
	home, err := source.Settle(ctx, helper)
	if err == nil {
		s.home = home
	}
	return home, err
}

// newGroup fails with an [sdk.Error] only if the system has no cgroup to give.
func (c *cell) newGroup(ctx context.Context, limits sdk.Limits) (g group, err error) {
	s := &c.settlement
	if c.machine != nil {
		s = &c.machine.settlement
	}
	home, err := s.homeOf(ctx, c.reaper.Pid())
	if err == nil {
		g.cgroup, err = home.New(limits)
	}
	return g, err
}

// shortfall says why the group does not hold a command to all of its limits, or is nil.
func (g group) shortfall(policy sdk.Policy, c sdk.Confinement) error {
	opens := func(r sdk.Rule) bool {
		around := sdk.Within(cgroup.Root, r.Path) &&
			(!slices.Contains(c.Enforces, sdk.FeatureProtect) || policy.Decide(cgroup.Root).Access.Writable())
		return r.Access == sdk.AccessWrite && (around || sdk.Within(r.Path, cgroup.Root))
	}
	if i := slices.IndexFunc(policy.Rules, opens); i >= 0 {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "%s is writable, and the %s runner cannot stop a command from changing the limits in it",
			sdk.Visible(policy.Rules[i].Path), c.Backend).WithFix("make only the folders that you need writable")
	}
	return g.cgroup.Shortfall
}

// name is for [process.Spec].
func (g group) name() string {
	if g.cgroup == nil {
		return ""
	}
	return string(g.cgroup.Handle)
}

// end returns the kernel's account of the command. If kill is true, it also kills every process that is
// left in the group.
func (g group) end(kill bool) (sdk.Limit, *sdk.Usage) {
	if g.cgroup == nil {
		return "", nil
	}
	if kill {
		g.cgroup.Kill()
	}
	return g.cgroup.Hit(), g.cgroup.Usage()
}

func (g group) close() {
	if g.cgroup != nil {
		g.cgroup.Close()
	}
}

// ProbeLimits returns what would enforce limits here, or why nothing would. If no limit is set, it
// changes nothing, and answers for all three kinds of limit.
func ProbeLimits(ctx context.Context, limits sdk.Limits) (through string, reason error) {
	source, err := cgroup.Find()
	if err != nil {
		return "", err
	}
	if limits.IsZero() {
		return source.String(), source.Lacks(sdk.Limits{Memory: sdk.MaxMemory, Processes: sdk.MaxProcesses, CPUs: sdk.MaxCPUs})
	}
	pool := newCells(Options{})
	defer pool.close()
	c, err := pool.take(placement{})
	if err != nil {
		return "", err
	}
	defer c.release("")
	g, err := c.newGroup(ctx, limits)
	if err != nil {
		return "", err
	}
	defer g.close()
	return source.String(), g.cgroup.Shortfall
}
