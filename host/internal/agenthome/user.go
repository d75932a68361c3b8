package agenthome

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/agentconfig"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// maxFile bounds a file that is copied or parsed.
const maxFile = 64 << 20

// Launch is how an agent is about to be started.
type Launch struct {
	Argv []string
	// Dir is its working folder, from which a variable's relative path starts.
	Dir string
	// Environ is the user's whole environment.
	Environ []string
	// StateDir and ConfigDir are Cordon's.
	StateDir, ConfigDir string
}

// user is one agent's files, as an unconfined run would find them.
type user struct {
	Launch
	agent Agent
}

func (a Agent) of(l Launch) user { return user{l, a} }

func (u user) getenv(name string) string { return policy.Lookup(u.Environ, name) }

// path returns the path that a variable holds, or "".
func (u user) path(variable string) string {
	value := u.getenv(variable)
	if value == "" || filepath.IsAbs(value) {
		return value
	}
	return filepath.Join(u.Dir, value)
}

// inHome returns a path in the home folder, or "" if there is none.
func (u user) inHome(name string) string { return join(u.path("HOME"), name) }

func join(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func (u user) base(p place) string { return cmp.Or(u.path(p.variable), u.inHome(p.usual)) }

func (u user) folder(p place) string { return join(u.base(p), p.sub) }

// file returns the user's path for an entry that is not a glob.
func (u user) file(p place, e entry) string {
	if e.outside != "" && u.path(p.variable) == "" {
		return u.inHome(e.outside)
	}
	return cmp.Or(u.path(e.movedBy), join(u.folder(p), e.name))
}

// settings returns the entry of that name, or the file that "$" and a variable name. It is nil for what cannot be read.
func (u user) settings(name string) object {
	var path string
	if variable, ok := strings.CutPrefix(name, "$"); ok {
		path = u.path(variable)
	}
	for _, p := range u.agent.places {
		if i := slices.IndexFunc(p.entries, func(e entry) bool { return e.name == name }); i >= 0 {
			path = u.file(p, p.entries[i])
		}
	}
	content, _ := regular.Read(path, maxFile)
	return decode(name, content)
}

// folders returns the agent's own files and folders: where its variables put them, and where they are without those.
func (u user) folders() (paths []string) {
	for _, p := range u.agent.places {
		paths = append(paths, u.folder(p), u.inHome(filepath.Join(p.usual, p.sub)))
		for _, e := range p.entries {
			paths = append(paths, u.path(e.movedBy))
			if e.outside != "" {
				paths = append(paths, u.inHome(e.outside))
			}
		}
	}
	for _, name := range u.agent.elsewhere {
		if variable, ok := strings.CutPrefix(name, "$"); ok {
			paths = append(paths, u.path(variable))
		} else {
			paths = append(paths, u.inHome(name))
		}
	}
	return tidy(paths)
}

// tidy sorts a list, and drops what is empty or repeated.
func tidy(list []string) []string {
	slices.Sort(list)
	return slices.DeleteFunc(slices.Compact(list), func(element string) bool { return element == "" })
}

// Rules returns what an agent adds to a policy, apart from its home. Any agent could plant a program
// for any other, so it protects them all.
func (a Agent) Rules(l Launch) *policy.Agent {
	rules := &policy.Agent{Keys: tidy(slices.Concat(a.keys, a.needs(a.of(l)).keys))}
	for _, other := range all() {
		u := other.of(l)
		rules.Theirs = append(rules.Theirs, u.folders()...)
		for _, p := range other.places {
			for _, e := range p.entries {
				if (e.how == fixed || e.edit != nil || e.outside != "") && agentconfig.IsSettings(e.name) && !isGlob(e.name) {
					rules.Settings = append(rules.Settings, u.file(p, e))
				}
			}
		}
	}
	rules.Theirs, rules.Settings = tidy(rules.Theirs), tidy(rules.Settings)
	rules.Temp = setup.Temp(Names(), a.of(l).path)
	// Node keeps compiled code here. The confined agent has a temp folder of its own, so it loses nothing.
	for _, dir := range tidy([]string{"/tmp", a.of(l).path("TMPDIR")}) {
		rules.Temp.Loaded = append(rules.Temp.Loaded, join(dir, "node-compile-cache"))
	}
	return rules
}

// Unreachable returns a notice if a policy closes a host that the agent needs, and otherwise "".
func (a Agent) Unreachable(l Launch, p sdk.Policy) string {
	if p.Mode == sdk.DangerFullAccess || !p.Network.Restricted() {
		return ""
	}
	var known bool
	var closed, flags []string
	for _, address := range a.needs(a.of(l)).urls {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" {
			continue
		}
		known = true
		port := cmp.Or(parsed.Port(), map[string]string{"http": "80"}[parsed.Scheme], "443")
		host := net.JoinHostPort(parsed.Hostname(), port)
		if g := sdk.Grant("connect:" + host); !policy.Holds(p, g) {
			closed, flags = append(closed, sdk.Visible(host)), append(flags, "--grant "+sdk.Visible(string(g)))
		}
	}
	switch {
	case len(closed) > 0:
		return fmt.Sprintf("%s needs %s, which the policy closes; add %s", a.Name, strings.Join(closed, " and "), strings.Join(flags, " "))
	case !known && p.Network.Mode == sdk.NetworkNone && len(p.Network.AllowPorts) == 0:
		return a.Name + " needs its model's host, and the policy closes the network; add --grant connect:HOST:443"
	}
	return ""
}
