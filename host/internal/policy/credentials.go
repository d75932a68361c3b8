package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// Credential is a variable of Cordon's own environment that commands can use at some hosts, and cannot see.
type Credential struct {
	Name, Env string
	// Hosts are as [CredentialHost] returns them.
	Hosts   []string
	Headers []string
}

// ShortestSecret is the length from which a value is unlikely to occur by accident in another.
const ShortestSecret = 8

// CredentialHost checks an element of a credential's hosts, and gives it HTTPS's port if it has none.
func CredentialHost(text string) (string, error) {
	host, err := netproxy.ParsePattern(text)
	if err != nil || host.Port() != 0 {
		return host.String(), err
	}
	return host.String() + ":443", nil
}

// IsPublished reports whether a credential's host is one of the published ports, where a command's own server would answer.
func IsPublished(host string, published []uint16) bool {
	pattern, err := netproxy.ParsePattern(host)
	return err == nil && pattern.Local() && slices.Contains(published, pattern.Port())
}

// CredentialValue returns what goes into requests for a variable's value, or why nothing can.
func CredentialValue(variable, value string) (sdk.Secret, error) {
	// A value that came from a file often ends with that file's line ending.
	switch value = strings.TrimSpace(value); {
	case value == "":
		return "", sdk.NewError(sdk.ErrInvalidConfig, "%s is not set in Cordon's own environment", variable).WithFix("set it before Cordon starts")
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", sdk.NewError(sdk.ErrInvalidConfig, "%s holds a line break or a control character, which a header cannot contain", variable).
			WithFix("set it to the token alone")
	}
	return sdk.Secret(value), nil
}

// placeholder depends only on the variable's name. It is not a secret, and so may stay in a file from
// one session to the next.
func placeholder(variable string) string {
	sum := sha256.Sum256([]byte(variable))
	return "cordon-placeholder-" + hex.EncodeToString(sum[:12])
}

// ForPlugins returns an environment without the values of the guarded variables. A proxy's URL stays whole, for the shell to chain to.
func ForPlugins(environ, guarded []string) []string {
	proxies := without(environ, func(name, _ string) bool { return !namesProxy(name) })
	return append(guard(without(environ, func(name, _ string) bool { return namesProxy(name) }), guarded, environ), proxies...)
}

// guard returns an environment without the guarded variables, and with a placeholder
// wherever another variable repeats a value that one of them has in any of the sources.
func guard(list, guarded []string, sources ...[]string) []string {
	if len(guarded) == 0 {
		return list
	}
	var swaps [][2]string
	for _, variable := range slices.Concat(sources...) {
		name, value, _ := strings.Cut(variable, "=")
		if value = strings.TrimSpace(value); len(value) >= ShortestSecret && slices.Contains(guarded, name) {
			swaps = append(swaps, [2]string{value, placeholder(name)}, [2]string{url.QueryEscape(value), placeholder(name)})
		}
	}
	return swapped(without(list, func(name, _ string) bool { return slices.Contains(guarded, name) }), swaps)
}

// swapped returns a copy of an environment in whose values each first text has become the second.
func swapped(list []string, swaps [][2]string) []string {
	// Of two secrets that begin alike, the longer must go first.
	slices.SortStableFunc(swaps, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var pairs []string
	for _, swap := range swaps {
		pairs = append(pairs, swap[:]...)
	}
	replacer, out := strings.NewReplacer(pairs...), make([]string, len(list))
	for i, variable := range list {
		name, value, _ := strings.Cut(variable, "=")
		out[i] = name + "=" + replacer.Replace(value)
	}
	return out
}

// credentials are those of the deployment and of the call. They need the deployment's own proxy, not one that a grant opened.
func (s *survey) credentials() []Credential {
	if s.cfg.Network != sdk.NetworkProxy || s.call.Mode == sdk.DangerFullAccess {
		return nil
	}
	return slices.Concat(s.cfg.Credentials, s.call.Credentials)
}

// openCredentialHosts makes each credential's hosts reachable.
func (s *survey) openCredentialHosts(n *sdk.Network) {
	for _, c := range s.credentials() {
		for _, text := range c.Hosts {
			if host, err := netproxy.ParsePattern(text); err == nil {
				openHost(n, host, text)
			}
		}
	}
}

// guardSecrets is the last step for a call's environment. It takes out every credential's value and, if the
// network is closed, the password of the proxy outside. It then adds the placeholders that the call can use.
func (s *survey) guardSecrets(out *Resolved) {
	out.Guarded = slices.Clip(s.cfg.Guarded)
	for _, c := range s.call.Credentials {
		out.Guarded = append(out.Guarded, c.Env)
	}
	if s.call.Mode != sdk.DangerFullAccess && out.Policy.Network.Restricted() {
		out.HostEnv, out.Env = s.withoutOuterProxy(out.HostEnv), s.withoutOuterProxy(out.Env)
	}
	out.HostEnv = guard(out.HostEnv, out.Guarded, s.host.Environ, s.call.Environ)
	out.Env = guard(out.Env, out.Guarded, s.host.Environ, s.call.Environ)
	for _, c := range s.credentials() {
		if own := Lookup(s.call.Environ, c.Env); own != "" && own != s.env[c.Env] {
			s.note("the caller's %s is ignored: a credential's value is the one that the session's host was started with; restart the host to change it", c.Env)
		}
		if value, err := CredentialValue(c.Env, s.env[c.Env]); err == nil {
			out.Env = append(out.Env, c.Env+"="+placeholder(c.Env))
			out.Credentials = append(out.Credentials, sdk.Credential{
				Name: c.Name, Placeholder: placeholder(c.Env), Value: value, Hosts: c.Hosts, Headers: c.Headers,
			})
		}
	}
}
