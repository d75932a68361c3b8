package host

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/protocol/enforcement"
	"github.com/cordon/cordon/internal/view"
	"github.com/cordon/cordon/sdk"
)

// Credential is a variable of this process's environment, as it was at [Open], whose value a program
// can use in requests but cannot see. It works like a credential block in the deployment file.
type Credential struct {
	// Env is the variable's name.
	Env string
	// Hosts are the only hosts to which the value may be sent. A host without a port means port 443.
	Hosts []string
	// Headers, if it is not empty, lists the only request headers into which the value may be put.
	Headers []string
}

// ownCredentials checks the credentials of one call.
func (s *Session) ownCredentials(given []Credential) (checked []policy.Credential, err error) {
	for _, c := range given {
		if _, err := policy.CredentialValue(c.Env, s.rt.resolver.Getenv(c.Env)); err != nil {
			return nil, err
		}
		hosts := make([]string, len(c.Hosts))
		for i, host := range c.Hosts {
			if hosts[i], err = policy.CredentialHost(host); err != nil {
				return nil, sdk.Errorf(sdk.ErrInvalidArgs, "the credential %s: %v", sdk.Visible(c.Env), err)
			}
			if policy.IsPublished(hosts[i], s.rt.deployment.Policy.PublishPorts) {
				return nil, sdk.NewError(sdk.ErrInvalidArgs, "the credential %s would go to a command's own server", sdk.Visible(c.Env)).
					WithFix("remove the port of %s from publish_ports", hosts[i])
			}
		}
		checked = append(checked, policy.Credential{Name: c.Env, Env: c.Env, Hosts: hosts, Headers: c.Headers})
	}
	return checked, nil
}

// equipNetwork refuses a command if the shell plugin would silently ignore one of its network settings. If the
// command has a proxy, equipNetwork gives it the files and variables through which ordinary clients use the proxy.
func (s *Session) equipNetwork(p *plan, req request) error {
	network := p.Policy.Network
	if len(req.credentials) > 0 && len(p.Credentials) == 0 {
		return sdk.NewError(sdk.ErrInvalidArgs, "only the proxy can add a credential to requests, and this call has none").
			WithFix(`set network = "proxy", and use a mode that confines`)
	}
	for _, need := range [...]struct {
		relied  bool
		feature sdk.Feature
	}{{len(p.Credentials) > 0, sdk.FeatureCredentials}, {len(network.PublishPorts) > 0, sdk.FeaturePublishPorts}} {
		if need.relied && !req.provider.Features.Has(need.feature) {
			return sdk.NewError(sdk.ErrSandboxUnavailable, "the shell plugin does not declare the feature %q, so the command did not run", need.feature).
				WithFix("use a current bash-sandbox, or remove the setting from the deployment")
		}
	}
	if network.Mode != sdk.NetworkProxy || req.provider.World != sdk.HostWorld {
		return nil
	}
	current := func(name string) string { return cmp.Or(policy.Lookup(p.Env, name), policy.Lookup(p.HostEnv, name)) }
	if ssh, err := s.proxyKit.SSH(); err != nil {
		s.notify("ssh will not use the proxy, because its wrapper cannot be made (" + sdk.Visible(err.Error()) + "); point CORDON_STATE_DIR at another folder")
	} else if path := current("PATH"); ssh.Bin != "" && path != "" {
		// Git tries GIT_SSH last, so setting it overrides none of the user's settings. It is for a
		// script that sets a PATH of its own.
		p.Env = append(slices.Clip(p.Env), "PATH="+ssh.Bin+string(filepath.ListSeparator)+path, "GIT_SSH="+cmp.Or(current("GIT_SSH"), ssh.Wrapper))
		if view.Lacks(p.Policy, ssh.Program) {
			p.Policy = view.With(p.Policy, ssh.Program, sdk.KindFile, sdk.SourceProgram)
		}
	}
	if len(p.Credentials) > 0 {
		trust, err := s.proxyKit.Trust(s.rt.resolver.Getenv)
		if err != nil {
			return sdk.NewError(sdk.ErrSandboxUnavailable, "the certificates that credentials need cannot be made, so the command did not run").
				WithCause(err).WithFix("point CORDON_STATE_DIR at a writable folder")
		}
		const java = "JAVA_TOOL_OPTIONS"
		p.Env = slices.Concat(p.Env, trust.Env, []string{java + "=" + strings.TrimSpace(current(java)+" "+trust.JavaOption)})
		p.injection = &sdk.Injection{Credentials: p.Credentials, Authority: trust.Authority, AuthorityKey: trust.Key}
	}
	if dir := s.proxyKit.Dir(); dir != "" && p.Policy.Decide(dir).Access != sdk.AccessRead {
		p.Policy = view.With(p.Policy, dir, sdk.KindDir, sdk.SourceState)
	}
	return nil
}

// exposedCredentials returns the variables whose values a command with no sandbox could read from this process.
func (r *Runtime) exposedCredentials() []string {
	if r.places != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.deployment.Policy.Guarded), func(name string) bool { return r.resolver.Getenv(name) == "" })
}

// exposesCredentials reports whether a call is a command that has no sandbox, and so can read a
// credential's value from this process. Wiping the value from this process would not close the gap,
// since the process that started Cordon has it too.
func (r *Runtime) exposesCredentials(by provider, mode sdk.Mode) bool {
	return mode == sdk.DangerFullAccess && !by.files && by.World == sdk.HostWorld && len(r.exposedCredentials()) > 0
}

// withCredentialsGap adds the plan's gap to the report of a command that has no sandbox.
func (e *execution) withCredentialsGap(report *sdk.Report) *sdk.Report {
	if report == nil || !slices.Contains(e.plan.gaps, sdk.GapCredentials) {
		return report
	}
	whole := *report
	whole.Gaps = enforcement.Tidy(append(slices.Clone(whole.Gaps), sdk.GapCredentials))
	return &whole
}
