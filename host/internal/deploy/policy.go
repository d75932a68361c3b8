package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

var policySchema = &hcl.BodySchema{Attributes: attributes(
	"mode", "workspace_root", "tmp", "scratch", "writable", "readable", "protect", "hide", "hide_secrets", "devices", "caches", "env_allow",
	"require_full_enforcement", "network", "allow_hosts", "allow_ports", "allow_sockets", "publish_ports",
), Blocks: []hcl.BlockHeaderSchema{{Type: "limits"}}}

// policy lays a policy block, which may be nil, over cfg. It returns the block's allow_hosts too, if it has any.
func (d *decoder) policy(block *hcl.Block, cfg policy.Config) (_ policy.Config, allowHosts *hcl.Attribute) {
	if block == nil {
		return cfg, nil
	}
	return d.settings(block, policySchema, cfg)
}

// settings is [decoder.policy] for a block that may have only what the schema lists.
func (d *decoder) settings(block *hcl.Block, schema *hcl.BodySchema, cfg policy.Config) (_ policy.Config, allowHosts *hcl.Attribute) {
	content := d.content(block.Body, schema)
	attrs := content.Attributes
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		d.policyAttribute(fieldOf(attrs[name]), &cfg)
	}
	cfg.Limits = d.limits(d.single(content.Blocks, "limits"), cfg.Limits)
	d.circularPorts(cmp.Or(attrs["publish_ports"], attrs["allow_ports"]), cfg)
	if len(cfg.AllowHosts) == 0 {
		return cfg, nil
	}
	return cfg, attrs["allow_hosts"]
}

func (d *decoder) policyAttribute(f field, cfg *policy.Config) {
	// Rules are relative to the workspace, which is not known until a call is made.
	rule, path := d.pathEntry(expandHome), d.pathEntry(d.absolute)
	switch f.name {
	case "mode":
		cfg.Mode, _ = oneOf(d, f, sdk.Modes()...)
	case "workspace_root":
		// cwd() only spells out the default, so it is treated as the default. A default root that is
		// the home folder starts read-only.
		if cfg.WorkspaceRoot = ""; !isCwdCall(f.expr) {
			cfg.WorkspaceRoot, _ = d.checked(d.absolute)(f)
		}
	case "tmp":
		cfg.Tmp, _ = oneOf(d, f, policy.TmpShared, policy.TmpPrivate)
	case "scratch":
		cfg.Scratch, _ = d.boolean(f)
	case "writable":
		cfg.Writable = list(d, f, rule)
	case "readable":
		cfg.Readable = list(d, f, rule)
	case "protect":
		cfg.Protect = list(d, f, d.pathOrPattern)
	case "hide":
		cfg.Hide = list(d, f, d.pathOrPattern)
	case "hide_secrets":
		cfg.HideSecrets, _ = d.boolean(f)
	case "devices":
		cfg.Devices = list(d, f, path)
	case "caches":
		cfg.Caches, _ = d.boolean(f)
	case "env_allow":
		cfg.EnvAllow = list(d, f, d.checked(variableName))
	case "require_full_enforcement":
		cfg.RequireFull, _ = d.boolean(f)
	case "network":
		cfg.Network, _ = oneOf(d, f, sdk.NetworkAllow, sdk.NetworkNone, sdk.NetworkProxy)
	case "allow_hosts":
		cfg.AllowHosts = list(d, f, d.checked(func(host string) (string, error) { return host, netproxy.CheckHost(host) }))
	case "allow_ports":
		cfg.AllowPorts = list(d, f, d.port)
	case "publish_ports":
		cfg.PublishPorts = list(d, f, d.publishedPort)
	case "allow_sockets":
		cfg.AllowSockets = list(d, f, path)
	}
}

func (d *decoder) port(f field) (uint16, bool) {
	n, ok := d.integer(f)
	if ok && (n < 1 || n > math.MaxUint16) {
		d.invalid(f, fmt.Sprintf("There is no port %d. Write a number from 1 to %d.", n, math.MaxUint16))
		return 0, false
	}
	return uint16(n), ok
}

// publishedPort leaves out the ports on which no command can listen, and those that Cordon uses inside the sandbox.
func (d *decoder) publishedPort(f field) (uint16, bool) {
	const first, last = 1024, 60999
	port, ok := d.port(f)
	if ok && (port < first || port > last) {
		d.invalid(f, fmt.Sprintf("Port %d cannot be published. Move the server to a port from %d to %d.", port, first, last))
		return 0, false
	}
	return port, ok
}

// circularPorts refuses a port that would lead both into the sandbox and out of it. The attribute may be nil.
func (d *decoder) circularPorts(attr *hcl.Attribute, cfg policy.Config) {
	for _, port := range cfg.PublishPorts {
		if attr != nil && slices.Contains(cfg.AllowPorts, port) {
			d.fail(attr.NameRange, fmt.Sprintf("Port %d is in both publish_ports and allow_ports", port),
				"Keep it in publish_ports if the server runs in the sandbox, and in allow_ports if it runs outside.")
		}
	}
}

func variableName(name string) (string, error) {
	if name == "" || strings.ContainsAny(name, "=*?$, \t\n") {
		return "", invalid("%q is not the name of a variable", name).
			WithFix(`write each name by itself and in full, such as "NPM_TOKEN"`)
	}
	return name, nil
}

// idleHosts refuses a list of hosts that reads as a restriction and would do nothing.
func (d *decoder) idleHosts(allowHosts *hcl.Attribute, network sdk.NetworkMode) {
	if allowHosts != nil && network != sdk.NetworkProxy && network != "" {
		d.fail(allowHosts.NameRange, fmt.Sprintf("allow_hosts has no effect with network = %q", network), `Set network = "proxy", or remove allow_hosts.`)
	}
}

func (d *decoder) escalation(block *hcl.Block) Escalation {
	e := Escalation{Advertise: true, Redundant: RedundantRefuse, Scopes: sdk.Scopes()}
	if block == nil {
		return e
	}
	attrs := d.content(block.Body, &hcl.BodySchema{Attributes: attributes("advertise", "redundant", "grant_scopes")}).Attributes
	if attr := attrs["advertise"]; attr != nil {
		e.Advertise, _ = d.boolean(fieldOf(attr))
	}
	if attr := attrs["redundant"]; attr != nil {
		e.Redundant, _ = oneOf(d, fieldOf(attr), RedundantRefuse, RedundantRun)
	}
	if attr := attrs["grant_scopes"]; attr != nil {
		listed := list(d, fieldOf(attr), func(f field) (sdk.Scope, bool) { return oneOf(d, f, sdk.Scopes()...) })
		e.Scopes = slices.DeleteFunc(e.Scopes, func(s sdk.Scope) bool { return !slices.Contains(listed, s) })
		if len(listed) > 0 && !slices.Contains(listed, sdk.ScopeOnce) {
			d.invalid(fieldOf(attr), `The list must include "once" if it has any other scope. Add "once", or write [] to turn grants off.`)
		}
	}
	return e
}
