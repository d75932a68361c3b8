package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// cacheVariable points one tool at a folder of the workspace's cache.
type cacheVariable struct {
	name, dir string
	// usual is the user's own folder when the variable is not set. Its first name is one that [toolCache.base] knows.
	usual string
	// ifSet variables are only replaced: another one moves the tool's default.
	ifSet bool
	// programs says that the tool installs programs in the folder, or in its bin.
	programs bool
}

var cacheVariables = [...]cacheVariable{
	{name: "XDG_CACHE_HOME", dir: "xdg", usual: "$cache"},
	{name: "GOCACHE", dir: "go-build", usual: "$cache/go-build"},
	{name: "GOMODCACHE", dir: "go/pkg/mod", usual: "$modules"},
	{name: "GOPATH", dir: "go", usual: "$gopath", programs: true}, // the checksum database's state has no variable of its own
	{name: "GOLANGCI_LINT_CACHE", dir: "golangci-lint", ifSet: true},
	{name: "npm_config_cache", dir: "npm", usual: "~/.npm"},
	{name: "NPM_CONFIG_CACHE", dir: "npm", ifSet: true},
	{name: "YARN_GLOBAL_FOLDER", dir: "yarn", usual: "~/.yarn/berry"},
	{name: "YARN_CACHE_FOLDER", dir: "yarn/cache", ifSet: true}, // setting it would move a project's own .yarn/cache
	{name: "PNPM_HOME", dir: "pnpm", usual: "$data/pnpm", programs: true},
	{name: "COREPACK_HOME", dir: "xdg/node/corepack", usual: "$cache/node/corepack", ifSet: true},
	{name: "BUN_INSTALL_CACHE_DIR", dir: "bun", usual: "~/.bun/install/cache"},
	{name: "DENO_DIR", dir: "deno", usual: "$cache/deno"},
	{name: "PIP_CACHE_DIR", dir: "pip", usual: "$cache/pip"},
	{name: "UV_CACHE_DIR", dir: "uv", usual: "$cache/uv"},
	{name: "UV_TOOL_DIR", dir: "uv-tools", usual: "$data/uv/tools"}, // uvx locks it
	{name: "UV_TOOL_BIN_DIR", dir: "uv-bin", usual: "~/.local/bin", programs: true},
	{name: "POETRY_CACHE_DIR", dir: "xdg/pypoetry", usual: "$cache/pypoetry", ifSet: true},
	{name: "CARGO_HOME", dir: "cargo", usual: "~/.cargo", programs: true},
	{name: "CCACHE_DIR", dir: "ccache", usual: "~/.ccache"},
	{name: "CCACHE_TEMPDIR", dir: "ccache/tmp"}, // the default is under /run/user
	{name: "SCCACHE_DIR", dir: "sccache", ifSet: true},
	{name: "CLANG_MODULE_CACHE_PATH", dir: "clang"}, // on macOS the default is under /var/folders, whatever XDG_CACHE_HOME says
	{name: "GRADLE_USER_HOME", dir: "gradle", usual: "~/.gradle"},
	{name: "NUGET_PACKAGES", dir: "nuget/packages", usual: "~/.nuget/packages"},
	{name: "NUGET_HTTP_CACHE_PATH", dir: "nuget/http"},
	{name: "COMPOSER_CACHE_DIR", dir: "composer", usual: "$cache/composer"},
}

// toolCache is a workspace's cache, as one call's tools are to use it.
type toolCache struct {
	*survey
	dir    string
	policy sdk.Policy
}

// environ returns the variables that point tools at the cache, and at what they can reuse of the user's own.
func (c toolCache) environ() []string {
	env := make([]string, 0, len(cacheVariables)+8)
	path := filepath.SplitList(c.env["PATH"])
	var installed []string
	for _, v := range cacheVariables {
		own, isSet := c.own(v), c.env[v.name] != ""
		switch stays := c.stays(own); {
		case stays && !isSet:
			// Another variable may have moved the tool's default.
			env = append(env, v.name+"="+own)
		case !stays && (isSet || !v.ifSet):
			env = append(env, v.name+"="+under(c.dir, v.dir))
			for _, bin := range [...]string{"", "/bin"} {
				if v.programs && own != "" && slices.ContainsFunc(path, func(dir string) bool { return filepath.Clean(dir) == own+bin }) {
					installed = append(installed, under(c.dir, v.dir+bin))
				}
			}
		}
	}
	// These go last, so that nothing a command installs takes the place of a program that the user has.
	if separator := string(os.PathListSeparator); len(installed) > 0 && !strings.Contains(c.dir, separator) {
		env = append(env, "PATH="+strings.Join(append(path, installed...), separator))
	}
	return slices.Concat(env, c.goProxyEnv(), c.pnpmEnv(), c.mavenEnv(), c.readOnlyEnv())
}

// own returns the folder that a tool uses outside the sandbox, or "" if that is not known.
func (c toolCache) own(v cacheVariable) string {
	if dir := c.env.dir(v.name); dir != "" && v.name != "GOPATH" {
		return filepath.Clean(dir)
	}
	first, rest, _ := strings.Cut(v.usual, "/")
	if base := c.base(first); base != "" {
		return filepath.Join(base, rest)
	}
	return ""
}

// ownOf is [toolCache.own] by the variable's name.
func (c toolCache) ownOf(name string) string {
	return c.own(cacheVariables[slices.IndexFunc(cacheVariables[:], func(v cacheVariable) bool { return v.name == name })])
}

func (c toolCache) base(name string) string {
	switch name {
	case "~":
		return c.env.dir("HOME")
	case "$cache":
		return c.env.dirOr("XDG_CACHE_HOME", ".cache")
	case "$data":
		return c.env.dirOr("XDG_DATA_HOME", ".local/share")
	case "$gopath":
		return c.goPath()
	case "$modules":
		return c.goModCache()
	}
	return ""
}

// stays reports whether a tool keeps the user's own folder, because commands can write to it. In an
// escalated call it does not, since a command with fewer rights may have filled that folder.
func (c toolCache) stays(own string) bool {
	return own != "" && !c.call.Escalated && c.policy.Decide(c.trace(own).path).Access == sdk.AccessWrite
}

// reusable reports whether a folder of the user's exists, and commands can read it but not write to it.
func (c toolCache) reusable(dir string) bool {
	if dir == "" {
		return false
	}
	r := c.trace(dir)
	return r.kind == sdk.KindDir && c.policy.Decide(r.path).Access == sdk.AccessRead
}

// readOnlyEnv names the user's folders to the tools that have a variable for a second, read-only one.
func (c toolCache) readOnlyEnv() (env []string) {
	gradle := under(c.ownOf("GRADLE_USER_HOME"), "caches")
	browsers, packages := under(c.base("$cache"), "ms-playwright"), c.ownOf("NUGET_PACKAGES")
	for _, v := range [...]struct{ name, dir, needs string }{
		{"GRADLE_RO_DEP_CACHE", gradle, under(gradle, "modules-2")},
		{"PLAYWRIGHT_BROWSERS_PATH", browsers, browsers},
		{"NUGET_FALLBACK_PACKAGES", packages, packages},
	} {
		if c.env[v.name] == "" && c.reusable(v.needs) {
			env = append(env, v.name+"="+v.dir)
		}
	}
	return env
}
