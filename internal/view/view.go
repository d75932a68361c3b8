// Package view keeps the files that a sandbox needs in sight of its commands, whatever the policy hides.
package view

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Lacks reports whether a command cannot see the host's file at a canonical path.
func Lacks(p sdk.Policy, path string) bool {
	access := p.Decide(path).Access
	return access == sdk.AccessHidden || access == sdk.AccessScratch
}

// With returns a policy under which a command can read, and not change, a canonical path of Cordon's own that the sandbox needs.
func With(p sdk.Policy, path string, kind sdk.Kind, source sdk.Source) sdk.Policy {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r sdk.Rule) bool { return r.Path == path })
	p.Rules = append(p.Rules, sdk.Rule{Path: path, Access: sdk.AccessRead, Kind: kind, Source: source})
	slices.SortFunc(p.Rules, func(a, b sdk.Rule) int { return strings.Compare(a.Path, b.Path) })
	return p
}
