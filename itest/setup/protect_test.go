package setup

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestSettingsInADotfilesWorkspaceAreProtected(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		u := of(t, e)
		config := u.Write("codex/config.toml", "model = \"x\"\n")
		u.Sh(`ln -s "$W/codex" ~/.codex`)
		u.setup("codex")
		confining := u.Read(config)

		u.Run(`echo > codex/config.toml; rm -f codex/config.toml; mv codex moved; echo ran > codex/other; ` + u.Bin + `/cordon setup codex --remove`)
		u.WantFile("codex/other", "ran\n")
		client := u.MCP()
		client.Call("read", harness.Args{"file_path": config})
		wantIn(t, client.Call("write", harness.Args{"file_path": config, "content": ""}).Text, "FS_SANDBOX_DENIED")
		u.WantFile(config, confining)

		u.setup("codex", "--remove")
		u.Run(`echo free > codex/config.toml`)
		u.WantFile(config, "free\n")
	})
}

func TestWhatElseTheAgentLoadsIsProtectedByDefault(t *testing.T) {
	u := newUser(t)
	u.Write("opencode/opencode.json", "{}")
	u.Sh(`ln -s "$W/opencode" ~/.config/opencode`)
	u.setup("opencode", "--mcp")
	const plant = `echo x > opencode/plugins/mine.js; echo x > opencode/opencode.jsonc; echo ran > beside`
	u.Run(plant)
	u.WantFile("beside", "ran\n")
	u.WantMissing("opencode/plugins/mine.js")
	u.WantMissing("opencode/opencode.jsonc")

	// A person can open those, but not the set-up itself.
	confining := u.Read("opencode/opencode.json")
	u.Run(plant+"; echo x > opencode/opencode.json", "--grant", "write:"+u.W+"/opencode")
	u.WantFile("opencode/plugins/mine.js", "x\n")
	u.WantFile("opencode/opencode.json", confining)
}

func TestNoGrantOpensTheSettings(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		u := of(t, e)
		u.setup("claude", "--mcp")
		settings := u.home(claudeSettings)
		confining := u.Read(settings)
		u.Run(`cd ~/.claude; echo '{}' > settings.json; echo ran > notes`, "--grant", "write:"+u.home(".claude"))
		u.WantFile(u.home(".claude/notes"), "ran\n")
		wantIn(t, u.Run(`echo '{}' > `+settings, "--grant", "write:"+settings).Stderr, "always protected")
		u.WantFile(settings, confining)
	})
}

func TestABackupIsAsHiddenAsItsOriginal(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		u := of(t, e)
		u.Write(u.home(codexConfig), "[mcp_servers.cordon]\nenv = { KEY = \"hunter2\" }\n")
		u.setup("codex")
		const search = `grep -rl hunter2 ~/.config/cordon; echo searched`
		wantIn(t, u.Run(search).Stdout, "receipt.json", "backup-")
		for _, policy := range [][]string{{"hide_secrets = true"}, {"hide_secrets = false", `hide = ["~/.codex"]`}} {
			u.Policy(policy...)
			if out := u.Run(search).Stdout; !strings.HasPrefix(out, "searched") {
				t.Errorf("with %s, the copies can be read:\n%s", policy, out)
			}
		}
	})
}
