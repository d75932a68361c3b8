package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

var (
	pluginHeader     = hcl.BlockHeaderSchema{Type: "plugin", LabelNames: []string{"seam", "name"}}
	credentialHeader = hcl.BlockHeaderSchema{Type: "credential", LabelNames: []string{"name"}}
	fileSchema       = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "policy"}, pluginHeader, credentialHeader, {Type: "escalation"},
		{Type: "hook", LabelNames: []string{"event"}}, {Type: "profile", LabelNames: []string{"name"}},
	}}
	profileSchema = &hcl.BodySchema{Attributes: attributes("without"), Blocks: []hcl.BlockHeaderSchema{{Type: "policy"}, {Type: "extend"}, pluginHeader, credentialHeader}}
)

// Load finds, reads and checks a deployment file, with all of its profiles.
// Mistakes in the file come back together, in one [*Error].
func Load(src Source) (*Deployment, error) {
	defaultPath, _ := DefaultPath()
	file, err := findSource(src, defaultPath)
	if err != nil {
		return nil, err
	}
	body, problems := file.parse()
	if len(problems) > 0 {
		return nil, &Error{Problems: problems, source: file}
	}
	dirs := defaultPluginDirs()
	if len(src.PluginDirs) > 0 {
		dirs = make([]string, len(src.PluginDirs))
		for i, dir := range src.PluginDirs {
			if dirs[i], err = filepath.Abs(dir); err != nil {
				return nil, invalid("cannot find the plugin folder %s", sdk.Visible(dir)).WithCause(err).
					WithFix("give it as an absolute path")
			}
		}
	}

	if !src.Exact {
		src.Profile = cmp.Or(src.Profile, os.Getenv("CORDON_PROFILE"))
	}
	d := &decoder{source: file, untrusted: src.Untrusted}
	deployment := d.deployment(body, src.Profile, dirs)
	if defaultPath != "" {
		deployment.ConfigDir = filepath.Dir(defaultPath)
	}
	if err := deployment.Fail(d.problems); err != nil {
		return nil, err
	}
	return deployment, nil
}

// layer is the top level of the file, or a profile laid over it.
type layer struct {
	at          hcl.Range
	policy      policy.Config
	plugins     map[sdk.Seam]*Plugin
	dropped     map[sdk.Seam]*hcl.Range
	credentials []credential
}

func (d *decoder) deployment(body hcl.Body, profile string, dirs []string) *Deployment {
	blocks := d.content(body, fileSchema).Blocks
	out := &Deployment{File: d.path, Profile: profile, Escalation: d.escalation(d.single(blocks, "escalation")), source: d.source}

	base := layer{at: hcl.Range{Start: hcl.InitialPos}, plugins: d.plugins(blocks, dirs), credentials: d.credentials(blocks, nil)}
	var allowHosts *hcl.Attribute
	base.policy, allowHosts = d.policy(d.single(blocks, "policy"), policy.Default())
	profiles := d.profiles(blocks, base, profile, dirs)

	proxied, layers := false, append(slices.Collect(maps.Values(profiles)), base)
	// Most of a profile's plugins are those of the top level.
	plugins := map[*Plugin]bool{}
	for _, l := range layers {
		proxied = proxied || l.policy.Network == sdk.NetworkProxy
		for _, p := range l.plugins {
			plugins[p] = true
		}
	}
	for p := range plugins {
		out.Programs = append(out.Programs, p.programs(dirs)...)
	}
	if !proxied {
		d.idleHosts(allowHosts, base.policy.Network)
	}

	switch chosen, known := profiles[profile]; {
	case profile == "":
		d.apply(base, out, dirs)
		d.applyCredentials(&out.Policy, base, layers)
	case known:
		d.apply(chosen, out, dirs)
		d.applyCredentials(&out.Policy, chosen, layers)
	default:
		d.unknownProfile(profile, blocks.OfType("profile"))
	}

	if out.Policy.Network != sdk.NetworkProxy {
		d.idleCredentials(blocks, base.policy.Network)
	}

	root, _ := filepath.Abs(out.Policy.WorkspaceRoot)
	d.noteSlips(root)
	d.hooks(blocks.OfType("hook"), out, root)
	slices.Sort(out.Programs)
	out.Programs, out.Notices = slices.Compact(out.Programs), d.notices
	return out
}

func (d *decoder) apply(l layer, out *Deployment, dirs []string) {
	out.Policy, out.dropped = l.policy, l.dropped
	if out.Policy.Network != sdk.NetworkProxy {
		out.Policy.AllowHosts = nil
	}
	for _, seam := range sdk.Seams() {
		p := l.plugins[seam]
		// The built-in file must go on working with an older release's plugins, which have none for this seam.
		if p != nil && (seam != sdk.SeamSnapshot || p.Path != "" || d.path != "") {
			d.requireProgram(p, dirs)
			out.Plugins = append(out.Plugins, p)
		}
	}
	if l.plugins[sdk.SeamShell] == nil {
		d.fail(l.at, `No plugin provides the seam "shell", which the host requires`, out.HowToAdd(sdk.SeamShell))
	}
}

func (d *decoder) profiles(blocks hcl.Blocks, base layer, chosen string, dirs []string) map[string]layer {
	profiles := map[string]layer{}
	for _, block := range blocks.OfType("profile") {
		name := unescapeBytes(block.Labels[0])
		inner := &decoder{source: d.source}
		l := inner.profile(block, base, dirs)
		if name != chosen {
			// A variable that only another profile uses need not be set.
			inner.problems = slices.DeleteFunc(inner.problems, fromUnsetVariable)
		}
		d.problems, d.listed = append(d.problems, inner.problems...), append(d.listed, inner.listed...)

		if first, repeated := profiles[name]; repeated {
			d.fail(block.DefRange, fmt.Sprintf("A second profile named %q", name), fmt.Sprintf("The first is on line %d. Rename or merge them.", first.at.Start.Line))
		} else if name == "" {
			d.fail(block.DefRange, "A profile without a name", "Name it, so that --profile can select it.")
		} else {
			profiles[name] = l
		}
	}
	return profiles
}

func (d *decoder) profile(block *hcl.Block, base layer, dirs []string) layer {
	content := d.content(block.Body, profileSchema)
	l := layer{at: block.DefRange, plugins: maps.Clone(base.plugins), dropped: map[sdk.Seam]*hcl.Range{}}
	var allowHosts *hcl.Attribute
	l.policy, allowHosts = d.policy(d.single(content.Blocks, "policy"), base.policy)
	d.idleHosts(allowHosts, l.policy.Network)
	l.policy, allowHosts = d.extend(d.single(content.Blocks, "extend"), l.policy)
	d.idleHosts(allowHosts, l.policy.Network)
	l.credentials = d.credentials(content.Blocks, base.credentials)
	d.idleCredentials(content.Blocks, l.policy.Network)

	own := d.plugins(content.Blocks, dirs)
	maps.Copy(l.plugins, own)
	if attr := content.Attributes["without"]; attr != nil {
		for _, seam := range list(d, fieldOf(attr), func(f field) (sdk.Seam, bool) { return oneOf(d, f, sdk.Seams()...) }) {
			if p := own[seam]; p != nil {
				d.fail(p.block.DefRange, fmt.Sprintf("The profile both drops and provides the seam %q", seam),
					fmt.Sprintf("A plugin in a profile already replaces the one outside it. Remove %q from `without`, or remove this block.", seam))
				continue
			}
			delete(l.plugins, seam)
			l.dropped[seam] = &attr.Range
		}
	}
	return l
}

func (d *decoder) unknownProfile(name string, profiles hcl.Blocks) {
	at, fix := hcl.Range{Start: hcl.InitialPos}, "This file has no profiles. Add one, or drop --profile and CORDON_PROFILE."
	if len(profiles) > 0 {
		var names []string
		for _, block := range profiles {
			names = append(names, unescapeBytes(block.Labels[0]))
		}
		at, fix = profiles[0].DefRange, "Set --profile or CORDON_PROFILE to "+choices(names)+", or leave both out."
	}
	d.fail(at, fmt.Sprintf("Unknown profile %q", name), fix)
}
