package setup

import (
	"strings"
	"testing"
)

// spellings are the ways in which editors save one and the same file.
func spellings(text string, withMark bool) map[string]string {
	all := map[string]string{
		"plain": text, "crlf": strings.ReplaceAll(text, "\n", "\r\n"), "no final newline": strings.TrimSuffix(text, "\n"),
		"tabs": strings.ReplaceAll(text, "  ", "\t"),
	}
	if withMark {
		all["bom"] = "\ufeff" + all["crlf"]
	}
	return all
}

// roundTrip sets an agent up over a file, and removes that twice: at once, and after the user has edited the file.
func (u user) roundTrip(agent, path, text string, check func()) {
	u.t.Helper()
	u.Write(path, text)
	u.setup(agent, "--mcp")
	check()
	edited := u.Read(path)
	if strings.Contains(text, "\r\n") && strings.Count(edited, "\n") != strings.Count(edited, "\r\n") ||
		strings.HasPrefix(edited, "\ufeff") != strings.HasPrefix(text, "\ufeff") ||
		strings.HasSuffix(edited, "\n") != strings.HasSuffix(text, "\n") {
		u.t.Errorf("%q lost its style, and became %q", text, edited)
	}
	u.setup(agent, "--remove")
	u.WantFile(path, text)

	u.setup(agent, "--mcp")
	u.replace(path, "café", "thé")
	wantIn(u.t, u.setup(agent, "--mcp"), "already set up")
	u.setup(agent, "--remove")
	u.WantFile(path, strings.Replace(text, "café", "thé", 1))
}

func TestJSONKeepsEverythingElse(t *testing.T) {
	const text = `// My settings.
{
  "theme": "café <&>", /* why */
  "permission": {
    "bash": {"git *": "allow" /* safe */}, // was
    "webfetch": "ask", // last
  },
  "mcp": {
    "other": {"type": "remote", "url": "http://localhost/x"} // theirs
  },
  "big": 12345678901234567890
}
`
	u := newUser(t)
	path := u.home(".config/opencode/opencode.jsonc")
	for _, spelt := range spellings(text, true) {
		u.roundTrip("opencode", path, spelt, func() {
			wantIn(t, u.value(path, "permission"), `"bash":"deny"`, `"read":"deny"`, `"webfetch":"ask"`)
			wantIn(t, u.Read(path), `"http://localhost/x"}, // theirs`, `"ask", // last`, "12345678901234567890", "café <&>")
		})
	}
}

func TestNewJSONFollowsTheFilesIndentation(t *testing.T) {
	u := newUser(t)
	path := u.Write(u.home(claudeSettings), "{\n\t\"permissions\": {\n\t\t\"deny\": [\n\t\t\t\"Read\"\n\t\t]\n\t}\n}\n")
	u.setup("claude", "--mcp")
	wantIn(t, u.Read(path), "\t\t\"deny\": [\n\t\t\t\"Read\",\n\t\t\t\"Bash\",\n", "\t\t],\n\t\t\"allow\": [\n\t\t\t\"mcp__cordon\"\n\t\t]\n\t}\n}\n")

	// What was there before, and what the user adds afterwards, are the user's.
	u.replace(path, `"mcp__cordon"`, `"mcp__cordon", "WebFetch"`)
	u.setup("claude", "--remove")
	if got := u.value(path, "permissions"); got != `{"allow":["WebFetch"],"deny":["Read"]}` {
		t.Errorf("left %s", got)
	}
}

func TestTOMLKeepsEverythingElse(t *testing.T) {
	const usual = `# café
model = "o3" # mine
approval_policy = 'on-request' # asks
developer_instructions = """
Be brief.
[features]"""

# What is on.
[features]
  shell_tool = true # on
  apps = false

[profiles."my work"]
sandbox_mode = "danger-full-access"

[mcp_servers.other]
command = "x"

[mcp_servers.cordon]
# By hand.
command = "cordon"
args = ["mcp"]
`
	texts := spellings(usual, true)
	texts["dotted"] = "# café\nfeatures.apps = false\nmcp_servers.other.command = \"x\"\n"
	texts["inline"] = "# café\nfeatures = { apps = false }\nmcp_servers = { other = { command = \"x\" }, cordon = { command = 'old' } }\n"
	texts["tables only"] = "[ \"features\" ] # café\napps = false\n[mcp_servers.other]\ncommand = \"x\"\n[[skills.config]]\npath = \"a\"\n"
	u := newUser(t)
	path := u.home(codexConfig)
	for _, text := range texts {
		u.roundTrip("codex", path, text, func() {
			wantIn(t, u.value(path), `"features":{"apps":false,"shell_tool":false,"view_image":false}`, `"other":{"command":"x"}`,
				`"sandbox_mode":"read-only"`, `"approval_policy":{"granular":`, "--keep-cwd")
			if strings.Contains(text, "my work") {
				wantIn(t, u.value(path), `"my work":{"sandbox_mode":"read-only"}`, `"developer_instructions":"Be brief.`, `[features]\n\nRun commands`)
				wantIn(t, u.Read(path), "shell_tool = false # on", "# What is on.", "# asks")
			}
		})
	}
}

func TestCodexProfilesCannotTurnItsToolsBackOn(t *testing.T) {
	u := newUser(t)
	profile := u.Write(u.home(".codex/fast.config.toml"), "sandbox_mode = \"workspace-write\"\n[features]\nshell_tool = true\n")
	u.setup("codex")
	u.WantFile(profile, "sandbox_mode = \"read-only\"\n[features]\nshell_tool = false\n")
	u.Write(u.home(".codex/new.config.toml"), "features.shell_tool = true\n")
	wantIn(t, u.setup(), "codex: BROKEN", "new.config.toml")
	wantIn(t, u.setup("codex"), "codex: confined")
}

func TestAnEmptyFileIsAnEmptyTable(t *testing.T) {
	u := newUser(t)
	path := u.home(geminiSettings)
	for _, text := range []string{"", "\n\n", "// Nothing yet.", "{}", `{"mcpServers":{}}`} {
		u.Write(path, text)
		u.setup("gemini")
		wantIn(t, u.value(path, "mcpServers", "cordon"), "--keep-cwd")
		u.setup("gemini", "--remove")
		u.WantFile(path, text)
	}
}

func TestAFileThatItsAgentWouldNotReadIsLeftAlone(t *testing.T) {
	for _, c := range []struct{ agent, file, text, why string }{
		{"claude", claudeSettings, "{\n\"a\": 1\n\"b\": 2}", "line 3"},
		{"claude", claudeSettings, "{} // mine", "a comment"},
		{"claude", claudeSettings, `{"a": [1,]}`, "a comma"},
		{"claude", claudeSettings, `[]`, "JSON object"},
		{"claude", claudeSettings, `{"permissions": {"deny": "Bash"}}`, "permissions.deny is not a list"},
		{"claude", claudeSettings, `{"permissions": 1}`, "permissions is not a table"},
		{"claude", claudeSettings, "\xff\xfe{\x00}\x00", "UTF-8"},
		{"claude", claudeSettings, strings.Repeat("[", 5<<20), "more than"},
		{"gemini", geminiSettings, "\ufeff{}", "byte order mark"},
		{"gemini", geminiSettings, `{"a": 1,}`, "a comma"},
		{"codex", codexConfig, "a = 1\nb = \n", "line 2"},
		{"codex", codexConfig, "a = 1\na = 2\n", "already defined"},
		{"codex", codexConfig, "features = 1\n", "features is not a table"},
		{"codex", codexConfig, "[[features]]\n", "features.shell_tool"},
		{"codex", codexConfig + "/inside", "", "is not a regular file"},
	} {
		u := newUser(t)
		u.Write(u.home(c.file), c.text)
		u.refused(c.agent+" --mcp", u.home(strings.TrimSuffix(c.file, "/inside")), c.why)
	}
}
