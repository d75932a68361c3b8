package sdk

import (
	"slices"
	"strings"
)

// These are the features that a [Shell] or an [FS] can declare in its [Traits]. A plugin silently drops
// any field that it was not built to read, so the host relies on a feature only if the plugin has
// declared it. Each comment says what the host does if the feature is missing.
const (
	// FeatureTrustedPath declares that a shell plugin gives [Command.TrustedPath] to whatever it starts outside the
	// sandbox. Without it, the host reports [GapRunnerPath] when the trusted PATH differs from the command's.
	FeatureTrustedPath Feature = "trusted-path"
	// FeatureAbstractSockets declares that a shell plugin closes [Network.ClosedAbstractSockets] and
	// [Network.ClosedSocketPatterns], or reports the gap itself. Without it, the host reports
	// [GapUnixSockets] when the policy has any ClosedAbstractSockets.
	FeatureAbstractSockets Feature = "abstract-sockets"
	// FeatureCaseFolding declares that, in a folder that ignores case, a shell or fs plugin applies a
	// rule to every spelling of its path. Without it, in such a workspace, the host reports
	// [GapProtectedNames] for a shell plugin and gives a notice for an fs plugin.
	FeatureCaseFolding Feature = "case-folding"
	// FeatureCredentials declares that a shell plugin honours [Command.Injection]. Without it, the host
	// refuses the call and sends no secret.
	FeatureCredentials Feature = "credentials"
	// FeaturePublishPorts declares that a shell plugin honours [Network.PublishPorts]. Without it, the
	// host refuses the call.
	FeaturePublishPorts Feature = "publish-ports"
	// FeaturePatterns declares that a shell or fs plugin honours [Policy.Patterns], or reports the gap itself.
	// Without it, the host reports [GapProtectedNames] for a shell plugin and gives a notice for an fs plugin.
	FeaturePatterns Feature = "patterns"
	// FeatureKeepFormat declares that an fs plugin honours [WriteRequest.KeepFormat]. Without it, the
	// host gives a notice.
	FeatureKeepFormat Feature = "keep-format"
	// FeatureImages declares that an fs plugin honours [ReadRequest.Images]. Without it, reading an
	// image fails as it does for any file that is not text.
	FeatureImages Feature = "images"
	// FeatureRehearse declares that an fs plugin honours [WriteRequest.Rehearse] and
	// [EditRequest.Rehearse]. Without it, a person may be asked about a change that then fails.
	FeatureRehearse Feature = "rehearse"
)

// FeatureSet is a set of features. Its zero value is empty, and two sets with
// the same members are equal under ==, which keeps [Traits] comparable.
type FeatureSet struct{ names string }

// featureSeparator cannot occur in a name that [NewFeatureSet] keeps.
const featureSeparator = "\x00"

// NewFeatureSet returns the set of features. It leaves out a name that is empty or holds a NUL.
func NewFeatureSet(features ...Feature) FeatureSet {
	var names []string
	for _, f := range features {
		if f != "" && !strings.Contains(string(f), featureSeparator) {
			names = append(names, string(f))
		}
	}
	slices.Sort(names)
	return FeatureSet{strings.Join(slices.Compact(names), featureSeparator)}
}

// Has reports whether f is in the set.
func (s FeatureSet) Has(f Feature) bool { return slices.Contains(s.List(), f) }

// List returns the members, sorted.
func (s FeatureSet) List() []Feature {
	var features []Feature
	for name := range strings.SplitSeq(s.names, featureSeparator) {
		if name != "" {
			features = append(features, Feature(name))
		}
	}
	return features
}
