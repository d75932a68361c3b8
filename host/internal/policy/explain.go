package policy

import "github.com/cordon/cordon/sdk"

// Explain resolves a path, a relative one from the policy's root, and returns
// its canonical form and the rule that governs it.
func Explain(p sdk.Policy, path string) (string, sdk.Rule) {
	r := disk{}.trace(from(p.Root, path))
	// A link in a hidden folder cannot be followed, and where it leads is itself hidden.
	for _, link := range r.links {
		if rule := p.Decide(link); rule.Access == sdk.AccessHidden {
			return link, rule
		}
	}
	return r.path, p.Decide(r.path)
}
