package site

import (
	"context"
	"maps"
	"net"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// Parse implements [Site].
func (l *Local) Parse(r GrantRequest) ([]Parsed, error) {
	if r.Clues.File != "" {
		r.Clues.File = policy.Locate(l.Root, r.Clues.File).Path
	}
	all := make([]Parsed, len(r.Grants))
	for i, text := range r.Grants {
		parsed, err := grants.Parse(text, l.Root, r.Clues)
		if err == nil && r.Vouched {
			err = l.checkLinks(text, parsed.At)
		}
		if err != nil {
			return nil, err
		}
		all[i] = Parsed{parsed, r.Base != nil && policy.Holds(*r.Base, parsed.Grant.Grant)}
	}
	return all, nil
}

func (l *Local) checkLinks(grant sdk.Grant, at policy.Location) error {
	untrusted, err := l.Trust.Untrusted()
	if err != nil {
		return err
	}
	for _, link := range at.Links {
		if untrusted.Holding(filepath.Dir(link)) != "" {
			return sdk.NewError(sdk.ErrGrantRefused, "%s leads to %s through the symbolic link %s, which a confined command could have made",
				sdk.Visible(string(grant)), sdk.Visible(at.Path), sdk.Visible(link)).
				WithFix("if that is what you mean, name the real path")
		}
	}
	return nil
}

// Suggest implements [Site].
func (l *Local) Suggest(ctx context.Context, denied Denied) (all []Suggestion, _ error) {
	c := grants.Case{Policy: denied.Policy, Denials: denied.Denials, Command: denied.Command, Home: canonicalHome(), Lookup: net.DefaultResolver}
	for _, text := range grants.Suggest(ctx, c) {
		// If a path has just become a link, a grant for it would open something other than what was denied.
		if g, err := grants.Parse(text, l.Root, grants.Clues{Denials: denied.Denials}); err == nil && g.Grant.Grant == text {
			all = append(all, Suggestion{g.Grant, c.Spell(text)})
		}
	}
	return all, nil
}

// Warning implements [Site].
func (l *Local) Warning(g Granted) (string, error) {
	g.Network.AllowSockets = nil
	around := grants.Surroundings{Home: canonicalHome(), Path: l.Resolver.Getenv("PATH"), Root: l.Root, Network: g.Network}
	return grants.Warning(g.Grant, g.Standing, around), nil
}

// StillStarts implements [Site]. Cordon never again trusts what was once writable, so after such a
// grant it could not run any command.
func (l *Local) StillStarts(list []sdk.Grant) error {
	untrusted, err := l.Trust.Untrusted()
	if err != nil {
		return err
	}
	names := []string{"bash"}
	for _, program := range slices.Sorted(maps.Keys(l.Programs)) {
		// Launchers are found beside the plugins, whatever PATH says.
		if !slices.Contains(l.PluginDirs, filepath.Dir(program)) {
			names = append(names, filepath.Base(program))
		}
	}
	path := l.Resolver.Getenv("PATH")
	for _, g := range list {
		if g.Kind() != sdk.GrantWrite {
			continue
		}
		after := untrusted.With(g.Path())
		for _, name := range names {
			program, before := untrusted.Program(name, path)
			if _, err := after.Program(name, path); before == nil && err != nil {
				return sdk.NewError(sdk.ErrGrantRefused, "%s cannot be granted: it holds %s, which Cordon starts outside the sandbox",
					sdk.Visible(string(g)), sdk.Visible(program)).WithFix("grant only the files that are needed, or install that program elsewhere")
			}
		}
	}
	return nil
}

// canonicalHome is "" if there is no home folder.
func canonicalHome() string {
	dir, err := home.Dir()
	if err != nil {
		return ""
	}
	return policy.Locate("", dir).Path
}
