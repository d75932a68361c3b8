package host

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// Explanation says what the policy allows at a path. The file's own permissions apply as well.
type Explanation struct {
	// Path is canonical.
	Path        string
	Mode        sdk.Mode
	Read, Write bool
	Rule        sdk.Rule
	// Reason is the rule in words.
	Reason string
}

// Explain judges a path, absolute or relative to the root, under mode, or under
// the session's if that is empty. It switches nothing.
func (s *Session) Explain(_ context.Context, path string, mode sdk.Mode) (Explanation, error) {
	if err := s.rt.checkSwitch(Switch{Mode: mode}); err != nil {
		return Explanation{}, err
	}
	state, err := s.log.State()
	if err != nil {
		return Explanation{}, err
	}
	resolved, err := s.resolve(s.resolver, s.rt.confined(), cmp.Or(mode, s.rt.mode(state)), false)
	if err != nil {
		return Explanation{}, err
	}
	path, rule := policy.Explain(resolved.Policy, path)
	e := Explanation{
		Path: path, Mode: resolved.Policy.Mode, Rule: rule, Reason: reason(rule, resolved.Policy.Mode),
		Read: rule.Access != sdk.AccessHidden, Write: rule.Access.Writable(),
	}
	if !s.rt.confined() {
		e.Reason = "this deployment confines nothing"
	}
	return e, nil
}

func reason(rule sdk.Rule, mode sdk.Mode) string {
	const lift = "; name it in policy.writable to lift that"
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
		what = "is shared with this linked git worktree"
	case sdk.SourceWritable, sdk.SourceProtect, sdk.SourceHide:
		what = "is named in policy." + string(rule.Source)
	case sdk.SourceState:
		what = "holds Cordon's state, and is always protected"
	case sdk.SourceConfig:
		what = "is Cordon's configuration, and is always protected"
	case sdk.SourceProgram:
		what = "is a program that Cordon starts, and is always protected"
	case sdk.SourceAgent:
		what = "is where agents find servers and hooks to start, and is protected by default" + lift
	case sdk.SourceSocket:
		what = "is the socket of a service that runs commands, and is closed; policy.allow_sockets opens it"
	case sdk.SourceGit:
		what = "can make git run code outside the sandbox, and is protected by default" + lift
	}
	return sdk.Visible(rule.Path) + " " + what
}
