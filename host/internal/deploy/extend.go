package deploy

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
)

// extend adds the entries of a profile's extend block, which may be nil, to the lists in cfg.
// It returns the block's allow_hosts too, if it has any.
func (d *decoder) extend(block *hcl.Block, cfg policy.Config) (_ policy.Config, allowHosts *hcl.Attribute) {
	if block == nil {
		return cfg, nil
	}
	lists := &hcl.BodySchema{Attributes: attributes(
		"writable", "readable", "protect", "hide", "devices", "env_allow", "allow_hosts", "allow_ports", "allow_sockets", "publish_ports",
	)}
	more, allowHosts := d.settings(block, lists, policy.Config{})
	cfg.Writable = slices.Concat(cfg.Writable, more.Writable)
	cfg.Readable = slices.Concat(cfg.Readable, more.Readable)
	cfg.Protect = slices.Concat(cfg.Protect, more.Protect)
	cfg.Hide = slices.Concat(cfg.Hide, more.Hide)
	cfg.Devices = slices.Concat(cfg.Devices, more.Devices)
	cfg.EnvAllow = slices.Concat(cfg.EnvAllow, more.EnvAllow)
	cfg.AllowHosts = slices.Concat(cfg.AllowHosts, more.AllowHosts)
	cfg.AllowPorts = slices.Concat(cfg.AllowPorts, more.AllowPorts)
	cfg.AllowSockets = slices.Concat(cfg.AllowSockets, more.AllowSockets)
	cfg.PublishPorts = slices.Concat(cfg.PublishPorts, more.PublishPorts)
	if len(more.PublishPorts)+len(more.AllowPorts) > 0 {
		d.circularPorts(&hcl.Attribute{NameRange: block.DefRange}, cfg)
	}
	return cfg, allowHosts
}
