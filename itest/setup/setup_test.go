// Package setup tests how `cordon setup` edits settings. No agent runs here: itest/agents has those tests.
package setup

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/itest/harness"
)

type user struct {
	*harness.Env
	t *testing.T
}

func newUser(t *testing.T) user {
	return of(t, harness.NewOn(t, "", slices.Max(harness.Users())))
}

// of takes any real agent off the PATH.
func of(t *testing.T, e *harness.Env) user {
	e.Setenv("PATH", "/usr/bin:/bin")
	return user{e, t}
}

func (u user) home(path string) string { return filepath.Join(u.Home, path) }

// setup runs a `cordon setup` that must succeed.
func (u user) setup(args ...string) string {
	u.t.Helper()
	r := u.Cordon(append([]string{"setup"}, args...)...)
	if r.Code != 0 {
		u.t.Fatalf("setup %v: %s", args, r)
	}
	return r.Stdout
}

// refused runs a `cordon setup` that must fail, say why, and change nothing.
func (u user) refused(args string, why ...string) {
	u.t.Helper()
	before := u.tree()
	r := u.Cordon(append([]string{"setup"}, strings.Fields(args)...)...)
	if r.Code == 0 {
		u.t.Errorf("setup %s was not refused: %s", args, r)
	}
	wantIn(u.t, r.Stderr, why...)
	u.wantTree(before)
}

// tree describes everything in the home folder.
func (u user) tree() map[string]string {
	u.t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(u.Home, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = u.Read(path)
		}
		found[path] = info.Mode().String() + " " + content
		return nil
	})
	if err != nil {
		u.t.Fatal(err)
	}
	return found
}

func (u user) wantTree(want map[string]string) {
	u.t.Helper()
	if diff := cmp.Diff(want, u.tree()); diff != "" {
		u.t.Errorf("the home folder differs (-want +got):\n%s", diff)
	}
}

func (u user) replace(path, old, with string) {
	u.t.Helper()
	text := u.Read(path)
	wantIn(u.t, text, old)
	u.Write(path, strings.Replace(text, old, with, 1))
}

// value returns a key's value as compact JSON.
func (u user) value(path string, key ...string) string {
	u.t.Helper()
	text := []byte(strings.TrimPrefix(u.Read(path), "\ufeff"))
	var value any
	var err error
	if filepath.Ext(path) == ".toml" {
		err = toml.Unmarshal(text, &value)
	} else if text, err = hujson.Standardize(append(text, '\n')); err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", path, err, u.Read(path))
	}
	for _, name := range key {
		table, _ := value.(map[string]any)
		value = table[name]
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// client is where an agent keeps its MCP servers.
type client struct{ name, file, key string }

func clients() []client {
	code := ".config/Code/User/mcp.json"
	if runtime.GOOS == "darwin" {
		code = "Library/Application Support/Code/User/mcp.json"
	}
	return []client{
		{"claude", ".claude.json", "mcpServers"}, {"codex", ".codex/config.toml", "mcp_servers"},
		{"gemini", ".gemini/settings.json", "mcpServers"}, {"opencode", ".config/opencode/opencode.json", "mcp"},
		{"cursor", ".cursor/mcp.json", "mcpServers"}, {"vscode", code, "servers"},
	}
}

const (
	codexConfig    = ".codex/config.toml"
	geminiSettings = ".gemini/settings.json"
	claudeSettings = ".claude/settings.json"
)

func TestEachAgentIsSetUpOnceAndRemovedWithoutTrace(t *testing.T) {
	u := newUser(t)
	before := u.tree()
	for _, c := range clients() {
		wantIn(t, u.setup(c.name, "--mcp", "--dry-run"), "+++ "+u.home(c.file), "nothing was written")
		u.wantTree(before)

		wantIn(t, u.setup(c.name, "--mcp"), "+++ "+u.home(c.file), "is set up")
		wantIn(t, u.value(u.home(c.file), c.key, "cordon"), u.Bin+"/cordon", `"mcp","--keep-cwd","--config","`+u.ConfigFile+`"`,
			`"CORDON_PROFILE":""`, `"CORDON_STATE_DIR":"`+u.State+`"`)
		once := u.tree()
		wantIn(t, u.setup(c.name, "--mcp"), "already set up")
		wantIn(t, u.setup(c.name, "--remove", "--dry-run"), "--- "+u.home(c.file))
		u.wantTree(once)

		wantIn(t, u.setup(c.name, "--remove"), "no longer confined")
		wantIn(t, u.setup(c.name, "--remove"), "hold no set-up")
		u.wantTree(before)
	}
}

func TestNewPinsReplaceTheOld(t *testing.T) {
	u := newUser(t)
	u.Policy(`env_allow = ["NPM_TOKEN"]`, `protect = [env("SITE_FOLDER", "site")]`)
	u.Block("profile \"quiet\" {\n policy {\n network = \"none\"\n }\n}")
	u.Write("my déploy.hcl", u.Read(u.ConfigFile))
	config := u.Write(u.home(codexConfig), "sandbox_mode = 'workspace-write' # mine\n")
	before := u.tree()

	u.Setenv("CORDON_PROFILE", "quiet")
	u.setup("codex", "--config", "my déploy.hcl")
	wantIn(t, u.value(config, "mcp_servers", "cordon"), `"--config","`+u.W+`/my déploy.hcl","--profile","quiet"]`, `"NPM_TOKEN"`, `"SITE_FOLDER"`)
	u.Unsetenv("CORDON_PROFILE")
	u.setup("codex")
	wantIn(t, u.value(config, "mcp_servers", "cordon"), `"--config","`+u.ConfigFile+`"]`, `"CORDON_PROFILE":""`)
	u.setup("codex", "--remove")
	u.wantTree(before)
}

func TestOneWayReplacesTheOther(t *testing.T) {
	for _, name := range []string{"claude", "opencode"} {
		u := newUser(t)
		u.Write(u.home(claudeSettings), `{"permissions": {"deny": ["Read"]}}`)
		before := u.tree()
		u.setup(name)
		ownTools := u.tree()
		wantIn(t, u.setup(name, "--mcp"), name+": confined (mcp")
		wantIn(t, u.setup(name), name+": confined (own-tools")
		u.wantTree(ownTools)
		u.setup(name, "--remove")
		u.wantTree(before)
	}
}

func TestWithNoDeploymentFileOneIsWritten(t *testing.T) {
	u := newUser(t)
	u.Sh(`rm -r ~/.config`)
	u.Cordon("init", "--config", "init.hcl")
	before := u.tree()
	u.setup("gemini", "--dry-run")
	u.wantTree(before)
	wantIn(t, u.setup("gemini", "--profile", "strict"), "Wrote the default deployment", "gemini: confined")
	u.WantFile(u.ConfigFile, u.Read("init.hcl"))
}

func TestVariablesMoveTheSettings(t *testing.T) {
	u := newUser(t)
	u.setup("codex")
	for variable, c := range map[string]client{
		"CLAUDE_CONFIG_DIR": {"claude", ".claude.json", "mcpServers"}, "CODEX_HOME": {"codex", "config.toml", "mcp_servers"},
		"GEMINI_CLI_HOME": {"gemini", geminiSettings, "mcpServers"}, "XDG_CONFIG_HOME": {"opencode", "opencode/opencode.json", "mcp"},
	} {
		dir := u.home("autre dossier é/" + c.name)
		u.Setenv(variable, dir)
		u.setup(c.name, "--mcp")
		wantIn(t, u.value(dir+"/"+c.file, c.key, "cordon"), "--keep-cwd")
		u.setup(c.name, "--remove")
		u.WantMissing(dir + "/" + c.file)
		u.Unsetenv(variable)
	}
	// The set-up of the usual folder is another one, and stays.
	wantIn(t, u.setup(), "codex: confined")
}

func TestLinksModesAndOwnersAreKept(t *testing.T) {
	u := newUser(t)
	real := u.WriteMode(u.home("dotfiles/codex.toml"), "model = \"x\"\n", 0o640)
	u.Sh(`mkdir ~/.codex && ln -s ../dotfiles/codex.toml ~/.codex/config.toml`)
	before := u.tree()
	// The current user may be root, who then edits another user's file.
	cmd := u.Command("setup", "codex")
	cmd.SysProcAttr = nil
	u.Setenv("CORDON_STATE_DIR", u.Dir+"/other-state")
	if cmd.Env = u.Environ(); u.Finish(cmd).Code != 0 {
		t.Fatal("setup failed")
	}
	after := u.tree()
	wantIn(t, after[real], "-rw-r----- model", "shell_tool = false")
	wantIn(t, after[u.home(codexConfig)], "../dotfiles/codex.toml")
	u.Sh(`test -O ~/dotfiles/codex.toml`)
	cmd = u.Command("setup", "codex", "--remove")
	cmd.SysProcAttr = nil
	u.Finish(cmd)
	u.wantTree(before)
}

func TestRemovalWithoutTheReceiptOrTheOldProgram(t *testing.T) {
	u := newUser(t)
	shared := u.Bin
	u.CopyBin(u.Dir + "/old")
	const own = "{\n  \"mine\": true\n}\n"
	for _, c := range clients() {
		u.Write(u.home(c.file), map[bool]string{false: own, true: "mine = true\n"}[c.name == "codex"])
		u.setup(c.name, "--mcp")
	}
	u.Bin = shared
	u.Sh(`rm -r ../old`)
	wantIn(t, u.setup(), "codex: BROKEN", "Cordon is no longer at "+u.Dir+"/old/cordon")
	u.Sh(`cd ~/.config/cordon/agents && echo '{' > codex/receipt.json && rm -r claude gemini opencode cursor vscode`)
	wantIn(t, u.setup(), "receipt is lost", "it is damaged")
	wantIn(t, u.Run("true").Stderr, "an agent's settings are not protected")

	for _, c := range clients() {
		wantIn(t, u.setup(c.name, "--remove"), "had no receipt")
		u.WantFile(u.home(c.file), map[bool]string{false: own, true: "mine = true\n"}[c.name == "codex"])
	}
	for path, content := range u.tree() {
		if strings.Contains(strings.ToLower(content), "cordon") && !strings.Contains(path, "/backup-") {
			t.Errorf("%s still holds:\n%s", path, content)
		}
	}
}

func TestAReceiptOfANewerReleaseIsLeftAlone(t *testing.T) {
	u := newUser(t)
	u.setup("codex")
	u.replace(u.home(".config/cordon/agents/codex/receipt.json"), `"version": 1`, `"version": 2`)
	u.refused("codex", "newer Cordon")
	u.refused("codex --remove", "newer Cordon")
}

func TestAllFilesOrNone(t *testing.T) {
	u := newUser(t)
	if u.UID == 0 {
		t.Skip("root can write anywhere")
	}
	// The settings come after the receipt and the policy.
	u.WriteMode(u.home(geminiSettings), "{}", 0o444)
	u.refused("gemini", u.home(geminiSettings), "read-only")
	u.Sh(`mkdir ~/store && mv ~/.gemini/settings.json ~/store && ln -s ~/store/settings.json ~/.gemini && chmod 644 ~/store/* && chmod 555 ~/store`)
	u.refused("gemini", u.home(geminiSettings), "permission denied")
}

func TestWhatWouldNotConfineIsRefused(t *testing.T) {
	u := newUser(t)
	u.Block("profile \"open\" {\n policy {\n mode = \"danger-full-access\"\n }\n}")
	u.Block("profile \"local\" {\n plugin \"fs\" \"fs-local\" {}\n}")
	u.refused("codex --profile open", "does not confine", "danger-full-access")
	u.refused("codex --profile local", "does not confine", "fs-local")
	u.refused("codex --profile absent", `Unknown profile "absent"`)
	u.refused("codex --config absent.hcl", "absent.hcl")
	u.Write("$HOME.hcl", u.Read(u.ConfigFile))
	u.refused("gemini --config $HOME.hcl", "cannot be written into an agent's settings")
	u.refused("clod", "claude, codex")
	u.refused("--remove", "missing AGENT")
	u.refused("codex gemini", "unexpected argument")
}
