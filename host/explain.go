package host

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cordon/cordon/sdk"
)

// Explanation says what the policy allows at a path. The file's own permissions apply as well.
type Explanation struct {
	// Path is canonical.
	Path string
	Mode sdk.Mode
	// Read and Write say what the policy allows. Only plugins that confine enforce that.
	Read, Write bool
	Rule        sdk.Rule
	// Reason is the rule in words.
	Reason string
	// Commands and FileTools say what each kind of tool can really do. FileTools is nil if no fs plugin was started.
	Commands  Allowed
	FileTools *Allowed
	// Grant is the remembered grant behind the rule, if there is one.
	Grant *HeldGrant
}

// Allowed is what one kind of tool can do at a path.
type Allowed struct {
	Read, Write bool
	// Confined is false if the tool's plugin ignores the policy.
	Confined bool
}

// Explain says what the policy allows at a path, which is absolute or relative to the workspace root.
// It judges under mode, or under the session's mode if mode is empty. It does not change the session.
func (s *Session) Explain(ctx context.Context, path string, mode sdk.Mode) (Explanation, error) {
	if err := s.rt.checkSwitch(Switch{Mode: mode}); err != nil {
		return Explanation{}, err
	}
	state, err := s.log.State()
	if err != nil {
		return Explanation{}, err
	}
	if err := cmp.Or(s.checkPlace(state), s.reach(ctx)); err != nil {
		return Explanation{}, err
	}
	// Where commands run decides whether a missing entry of writable is made for them.
	asked := s.rt.commands()
	asked.Confines = s.rt.confined()
	p, err := s.plan(request{provider: asked, state: state, mode: mode})
	if err != nil {
		return Explanation{}, err
	}
	explained, err := p.site.Explain(p.Policy, path)
	if err != nil {
		return Explanation{}, err
	}
	path, rule := explained[0].Path, explained[0].Rule
	e := Explanation{
		Path: path, Mode: p.mode, Rule: rule, Reason: reason(rule, p.mode),
		Read: rule.Access != sdk.AccessHidden, Write: rule.Access.Writable(),
	}
	if rule.Source == sdk.SourceGrant {
		for _, h := range s.held(state) {
			if sdk.Grant(h.Grant) == grantOf(rule) {
				e.Grant = new(s.heldGrant(h))
			}
		}
	}
	if e.Grant != nil {
		e.Reason += ", held for the " + string(e.Grant.Scope)
	}
	allowed := func(by provider, write bool) Allowed {
		if by.Confines {
			return Allowed{Read: e.Read, Write: write, Confined: true}
		}
		// A plugin that does not confine can read and write everything, unless the host refuses its calls altogether.
		runs := s.admitUnconfined(state) == nil
		return Allowed{Read: runs, Write: runs}
	}
	e.Commands = allowed(s.rt.commands(), e.Write)
	if s.rt.fs != nil {
		e.FileTools = new(allowed(s.rt.fileTools(), rule.Access == sdk.AccessWrite))
	}
	switch {
	case !s.rt.confined():
		e.Reason = "this deployment confines nothing"
	case !e.Commands.Confined:
		e.Reason += "; this applies only to the file tools, since the shell plugin does not confine"
	case e.FileTools != nil && !e.FileTools.Confined:
		e.Reason += "; this applies only to commands, since the fs plugin does not confine"
	}
	return e, nil
}

// grantOf returns the grant that a rule from [sdk.SourceGrant] stands for.
func grantOf(rule sdk.Rule) sdk.Grant {
	if rule.Access.Writable() {
		return sdk.NewGrant(sdk.GrantWrite, rule.Path)
	}
	return sdk.NewGrant(sdk.GrantRead, rule.Path)
}

// reason describes a rule in words. For a default rule it also says how to override it.
func reason(rule sdk.Rule, mode sdk.Mode) string {
	if rule.Source == sdk.SourceSecret && rule.Access == sdk.AccessHidden {
		return ruleReason(rule, mode) + "; name it in policy.readable or policy.writable to override that"
	}
	if rule.Source == sdk.SourceAgent || rule.Source == sdk.SourceGit {
		return ruleReason(rule, mode) + "; name it in policy.writable to override that"
	}
	return ruleReason(rule, mode)
}

func ruleReason(rule sdk.Rule, mode sdk.Mode) string {
	what := "is covered by a rule from " + sdk.Visible(string(rule.Source))
	switch rule.Source {
	case sdk.SourceDefault:
		return fmt.Sprintf("no rule makes it writable under %s mode", mode)
	case sdk.SourceMode:
		return fmt.Sprintf("%s mode allows everything", mode)
	case sdk.SourceWorkspace:
		what = "is the workspace root"
	case sdk.SourceTemp:
		what = "is a temp folder"
		if rule.Access == sdk.AccessScratch {
			what += ", empty for each command and closed to the file tools (policy.tmp)"
		}
	case sdk.SourceCache:
		what = "holds this workspace's build caches (policy.caches)"
	case sdk.SourceWorktree:
		what = "is where git keeps the repository that this workspace belongs to"
	case sdk.SourceWritable, sdk.SourceReadable, sdk.SourceProtect, sdk.SourceHide:
		what = "is named in policy." + string(rule.Source)
	case sdk.SourceSecret:
		what = "is a well-known place for secrets, which policy.hide_secrets hides"
		if rule.Access != sdk.AccessHidden {
			what = "lies among secrets but is not a secret itself, so policy.hide_secrets leaves it readable"
		}
	case sdk.SourceState:
		what = "holds Cordon's state, and is always protected"
	case sdk.SourceSnapshots:
		what = "holds Cordon's snapshots, and is always protected and, where the runner can, hidden"
	case sdk.SourceConfig:
		what = "is Cordon's configuration or puts an agent in the sandbox, and is always protected"
	case sdk.SourceProgram:
		what = "is a program that Cordon starts, and is always protected"
	case sdk.SourceLimits:
		what = "holds the cgroup files that set commands' limits, and is always protected while any limit is set"
	case sdk.SourceAgent:
		what = "is where agents find servers and hooks to start, and is protected by default"
	case sdk.SourceAgentHome:
		what = "is in the confined agent's home, which starts from your own settings; change your own settings instead, outside the sandbox"
	case sdk.SourceAgentState:
		what = "is used by agents that run unconfined, and is protected from confined commands"
	case sdk.SourceSocket:
		what = "is the socket of a service that runs commands, and is closed; policy.allow_sockets opens it"
	case sdk.SourceGit:
		what = "can make git run code outside the sandbox, and is protected by default"
	case sdk.SourceGrant:
		what = "is opened by the grant " + sdk.Visible(string(grantOf(rule)))
	}
	return sdk.Visible(rule.Path) + " " + what
}
