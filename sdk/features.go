package sdk

import (
	"slices"
	"strings"
)

// The features that a [Shell] or an [FS] declares in its [Traits]. A plugin
// drops in silence any field that it was not built to read, so the host relies
// on none of these unless the plugin has declared it.
const (
	// FeatureTrustedPath is for a shell that gives [Command.TrustedPath] to whatever it starts
	// outside the sandbox. Without it: [GapRunnerPath], when that differs from the command's PATH.
	FeatureTrustedPath Feature = "trusted-path"
	// FeatureAbstractSockets is for a shell that closes [Network.ClosedAbstractSockets] and
	// [Network.ClosedSocketPatterns], or names the gap itself. Without it: [GapUnixSockets], when
	// there are any of the former.
	FeatureAbstractSockets Feature = "abstract-sockets"
	// FeatureCaseFolding is for a shell or an fs that holds a rule to every spelling of its path, in
	// a folder that ignores case. Without it, in such a workspace: [GapProtectedNames], or a notice for an fs.
	FeatureCaseFolding Feature = "case-folding"
	// FeatureCredentials is for a shell that honours [Command.Injection]. Without it: a refusal, and no secret is sent.
	FeatureCredentials Feature = "credentials"
	// FeaturePublishPorts is for a shell that honours [Network.PublishPorts]. Without it: a refusal.
	FeaturePublishPorts Feature = "publish-ports"
	// FeaturePatterns is for a shell or an fs that honours [Policy.Patterns], or names the gap itself.
	// Without it: [GapProtectedNames], or a notice for an fs.
	FeaturePatterns Feature = "patterns"
	// FeatureKeepFormat is for an fs that honours [WriteRequest.KeepFormat]. Without it: a notice.
	FeatureKeepFormat Feature = "keep-format"
	// FeatureImages is for an fs that honours [ReadRequest.Images]. Without it, an image is not text.
	FeatureImages Feature = "images"
	// FeatureRehearse is for an fs that honours [WriteRequest.Rehearse] and [EditRequest.Rehearse].
	// Without it, a person may be asked about a change that then fails.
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
