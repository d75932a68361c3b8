package deploy

import (
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// credential is one credential block.
type credential struct {
	policy.Credential
	at hcl.Range
}

// credentials lays the blocks of one layer over those that it inherits. A block replaces one of the same name.
func (d *decoder) credentials(blocks hcl.Blocks, inherited []credential) []credential {
	var own []credential
	for _, block := range blocks.OfType("credential") {
		c := d.credential(block)
		sameName := func(other credential) bool { return other.Name == c.Name }
		if i := slices.IndexFunc(own, sameName); i >= 0 {
			d.fail(c.at, fmt.Sprintf("A second credential named %q", c.Name), fmt.Sprintf("The first is on line %d. Rename or merge them.", own[i].at.Start.Line))
		}
		own, inherited = append(own, c), slices.DeleteFunc(slices.Clone(inherited), sameName)
	}
	return slices.Concat(inherited, own)
}

func (d *decoder) credential(block *hcl.Block) credential {
	c := credential{policy.Credential{Name: unescapeBytes(block.Labels[0])}, block.DefRange}
	attrs := d.content(block.Body, &hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "env", Required: true}, {Name: "hosts", Required: true}, {Name: "headers"},
	}}).Attributes
	if attr := attrs["env"]; attr != nil {
		// Writing env = env("TOKEN") is an easy mistake, and must not put the token's value into an error message.
		if _, computed := attr.Expr.Value(nil); computed.HasErrors() {
			d.invalid(fieldOf(attr), `Write the variable's name in double quotes, such as "GITHUB_TOKEN", and not its value.`)
		} else {
			c.Env, _ = d.checked(variableName)(fieldOf(attr))
		}
	}
	c.Hosts = d.someOf(attrs["hosts"], policy.CredentialHost, `Name at least one, such as "api.example.com:443".`)
	c.Headers = d.someOf(attrs["headers"], headerName, `Name at least one, such as "Authorization", or remove the attribute.`)
	return c
}

// someOf reads a list that may be absent, but not empty.
func (d *decoder) someOf(attr *hcl.Attribute, check func(string) (string, error), fix string) []string {
	if attr == nil {
		return nil
	}
	before := len(d.problems)
	values := list(d, fieldOf(attr), d.checked(check))
	if len(values) == 0 && len(d.problems) == before {
		d.invalid(fieldOf(attr), fix)
	}
	return values
}

func headerName(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", invalid("%q is not the name of a header", name).WithFix(`write it without a colon or a value, such as "X-Api-Key"`)
	}
	return name, nil
}

// idleCredentials refuses credential blocks unless there is a proxy to add them to requests.
func (d *decoder) idleCredentials(blocks hcl.Blocks, network sdk.NetworkMode) {
	for _, block := range blocks.OfType("credential") {
		if network != sdk.NetworkProxy && network != "" {
			d.fail(block.DefRange, fmt.Sprintf("The credential %q cannot work with network = %q", unescapeBytes(block.Labels[0]), network),
				`Set network = "proxy" in the policy, or move the credential into a profile that does.`)
		}
	}
}

// applyCredentials gives cfg the chosen layer's credentials. It guards the variables of every other layer's
// too, unless env_allow passes them, so that choosing another profile does not hand a value to commands.
func (d *decoder) applyCredentials(cfg *policy.Config, chosen layer, all []layer) {
	// A command of any profile may be running beside one of the chosen profile.
	var published []uint16
	for _, l := range all {
		published = append(published, l.policy.PublishPorts...)
		for _, c := range l.credentials {
			if !slices.Contains(cfg.EnvAllow, c.Env) {
				cfg.Guarded = append(cfg.Guarded, c.Env)
			}
		}
	}
	for _, c := range chosen.credentials {
		cfg.Guarded = append(cfg.Guarded, c.Env)
		if slices.Contains(cfg.EnvAllow, c.Env) {
			d.noteCredential(c, "env_allow does not pass its value; remove "+c.Env+" from that list")
		}
		if cfg.Network == sdk.NetworkProxy {
			cfg.Credentials = append(cfg.Credentials, c.Credential)
			d.checkCredential(c, published)
		}
	}
	slices.Sort(cfg.Guarded)
	cfg.Guarded = slices.Compact(cfg.Guarded)
}

func (d *decoder) checkCredential(c credential, published []uint16) {
	if value, err := policy.CredentialValue(c.Env, os.Getenv(c.Env)); err != nil {
		d.noteCredential(c, "commands do not get it, because "+err.Error())
	} else if len(value) < policy.ShortestSecret {
		d.noteCredential(c, "its value is so short that it is not looked for in other variables, and masking it may garble replies")
	}
	for _, host := range c.Hosts {
		if policy.IsPublished(host, published) {
			d.fail(c.at, fmt.Sprintf("The credential %q would go to a command's own server", c.Name),
				fmt.Sprintf("Remove %q from its hosts, or that port from publish_ports in every profile.", host))
		}
	}
}

func (d *decoder) noteCredential(c credential, text string) {
	d.notice(c.at, "the credential %q: %s", c.Name, text)
}
