package setup

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/setup/document"
)

func codex() Agent {
	return Agent{Name: "codex", Title: "Codex", Programs: []string{"codex"}, Folder: codexFolder, Ways: []Way{{
		Name: MCP, Changes: codexChanges, Check: codexCheck,
		Notes: []string{
			"Codex's patch tool cannot be turned off, so Codex's own read-only sandbox restricts it. It can still test what a hidden file " +
				"contains, and --sandbox or --yolo lets it write.",
			ownNetwork,
		},
	}}}
}

func codexFolder(m Machine) string { return m.Place("CODEX_HOME", ".codex") }

func codexFile(path ...string) File {
	return File{filepath.Join(path...), document.Syntax{TOML: true, BOM: true}}
}

type codexServer struct {
	server
	Forward []string `json:"env_vars"`
	// Required stops Codex from starting without Cordon, and makes it wait for Cordon's tools.
	Required       bool   `json:"required"`
	Approval       string `json:"default_tools_approval_mode"`
	StartupSeconds int    `json:"startup_timeout_sec"`
	CallSeconds    int    `json:"tool_timeout_sec"`
}

const codexInstructions = "Run commands, and read, write and edit files, with the tools of the `cordon` MCP server. " +
	"They can write in the workspace, and say how to ask for more. `apply_patch` is turned off, and a read-only sandbox " +
	"that Codex reports applies only to it."

// codexSwitches turn Codex's own tools off. Each may be set again by a profile or by a project.
func codexSwitches(f File) []Change {
	// Codex may show Cordon's questions. It may not ask to lift its own sandbox.
	approvals := map[string]map[string]bool{"granular": {
		"mcp_elicitations": true, "sandbox_approval": false, "request_permissions": false, "rules": false, "skill_approval": false,
	}}
	return []Change{
		f.Set("read-only", "sandbox_mode"),
		f.SetIfPresent(":read-only", "default_permissions"),
		f.Set(approvals, "approval_policy"),
		// Those instructions would tell the model that it can write nothing.
		f.Set(false, "include_permissions_instructions"),
		f.Set(false, "features", "shell_tool"),
		f.Set(false, "features", "view_image"),
		f.SetIfPresent(false, "features", "js_repl"),
	}
}

func codexEntry(f File, p Pins) Change {
	forward := slices.Concat(strings.Fields(ordinaryVariables), p.Forward)
	slices.Sort(forward)
	env := p.Env()
	forward = slices.DeleteFunc(slices.Compact(forward), func(name string) bool { _, pinned := env[name]; return pinned })
	return f.Set(codexServer{p.server(), forward, true, "approve", 60, callSeconds}, "mcp_servers", serverName)
}

func codexChanges(p Pins) ([]Change, error) {
	folder := codexFolder(p.Machine)
	config := codexFile(folder, "config.toml")
	changes := append(codexSwitches(config), config.extend(codexInstructions, "developer_instructions"), codexEntry(config, p))

	// A profile is a table in that file or, in newer releases, a file beside it.
	inProfile := func(f File, table ...string) {
		for _, c := range codexSwitches(f) {
			changes = append(changes, f.SetIfPresent(c.Value, slices.Concat(table, c.Key)...))
		}
	}
	var profiles map[string]json.RawMessage
	config.Get(&profiles, "profiles")
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		inProfile(config, "profiles", name)
	}
	for _, profile := range codexProfiles(folder) {
		inProfile(profile)
	}
	return changes, nil
}

func codexProfiles(folder string) (profiles []File) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".config.toml") {
			profiles = append(profiles, codexFile(folder, entry.Name()))
		}
	}
	return profiles
}

func codexCheck(p Pins, project string) (problems []string) {
	for _, profile := range codexProfiles(codexFolder(p.Machine)) {
		problems = append(problems, profile.Overrides(codexEntry(profile, p))...)
	}
	for _, dir := range projectFolders(project) {
		file := codexFile(dir, ".codex", "config.toml")
		problems = append(problems, file.Overrides(append(codexSwitches(file), codexEntry(file, p))...)...)
	}
	return problems
}

// ordinaryVariables are what commands and Cordon commonly need, beyond the few such as PATH and HOME that Codex passes to a server.
const ordinaryVariables = `
	XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK CI LC_CTYPE
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL GIT_SSH_COMMAND
	CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH SDKROOT DEVELOPER_DIR
	GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GONOSUMDB GOTOOLCHAIN CGO_ENABLED
	CARGO_HOME CARGO_TARGET_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS
	VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH PIP_INDEX_URL UV_INDEX_URL
	NVM_DIR NODE_OPTIONS NODE_PATH PNPM_HOME npm_config_registry
	JAVA_HOME GRADLE_USER_HOME ANDROID_HOME GEM_HOME GEM_PATH DOTNET_ROOT`
