package host

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// Secret is a well-known place for secrets that exists on this machine. docs/secrets.md lists the places.
type Secret struct {
	// Path is canonical.
	Path string
	// Kind says what is kept there, in words for a person.
	Kind string
	// Readable says that the session's commands are allowed to read it.
	Readable bool
	// InWritable says that it is hidden inside a writable folder, which only a runner with mounts or a
	// Seatbelt profile can enforce.
	InWritable bool
}

// Secrets returns the well-known secrets that exist, in the home folder and in the session's workspace, and says
// which of them a command may read under the session's mode and remembered grants.
func (s *Session) Secrets(context.Context) ([]Secret, error) {
	state, err := s.log.State()
	// Commands in a place can read nothing of this machine's.
	if err != nil || s.place != nil {
		return nil, err
	}
	p, err := s.plan(request{provider: s.rt.commands(), state: state, trial: true})
	if err != nil {
		return nil, err
	}
	var all []Secret
	for _, found := range s.rt.resolver.Secrets(s.Root()) {
		_, rule := policy.Explain(p.Policy, found.Path)
		hidden := rule.Access == sdk.AccessHidden || slices.ContainsFunc(p.Policy.Patterns, func(all sdk.Pattern) bool {
			// A folder that must stay listable has its entries hidden instead.
			return all.Dir == found.Path && all.Source == sdk.SourceSecret
		})
		inWritable := hidden && slices.ContainsFunc(p.Policy.Rules, func(r sdk.Rule) bool {
			return r.Access.Writable() && sdk.Within(filepath.Dir(found.Path), r.Path)
		})
		all = append(all, Secret{Path: found.Path, Kind: string(found.Kind), Readable: !hidden, InWritable: inWritable})
		for _, r := range p.Policy.Rules {
			// The policy may uncover a part of a hidden store.
			if hidden && r.Access != sdk.AccessHidden && r.Source != sdk.SourceSecret && r.Exists() && sdk.Within(r.Path, found.Path) {
				all = append(all, Secret{Path: r.Path, Kind: string(found.Kind), Readable: true})
			}
		}
	}
	return all, nil
}
