package agenthome

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func compact(content []byte) string { return strings.Join(strings.Fields(string(content)), "") }

func TestAnEditKeepsTheOrderOfKeys(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff{\r\n// A comment.\r\n\"z\": {\"*\": 1.50, \"#\": \"a<b\",},}": `{"z":{"*":1.50,"#":"a<b"},"new":true}`,
		"":                 `{"new":true}`,
		`{"new": true} //`: `{"new":true}//`,
		`{"broken`:         `{"broken`,
		`null`:             `null`,
	} {
		got, err := edited("a.json", []byte(content), func(settings object) { settings["new"] = true })
		if err != nil || compact(got) != want {
			t.Errorf("%q became %s, %v", content, got, err)
		}
	}
}

func TestADeepFileIsNotParsed(t *testing.T) {
	for _, name := range []string{"a.json", "a.toml"} {
		if decode(name, []byte("a="+strings.Repeat("[", 20<<20))) != nil {
			t.Errorf("%s was parsed", name)
		}
	}
}

func TestOnlyTokensTravelBack(t *testing.T) {
	const theirs = `{"a":{"type":"oauth","access":"old","expires":1}}`
	for ours, want := range map[string]string{
		`{"a":{"type":"other","access":"new","expires":2,"refresh":"added"},"b":{}}`: `{"a":{"type":"oauth","access":"new","expires":2}}`,
		`{"a":{"access":{"command":"x"},"expires":"2"}}`:                             theirs,
		`{"a":{"access":"{file:/etc/passwd}"}}`:                                      theirs,
		`{"a":{"access":"two\nlines"}}`:                                              theirs,
		`{"a":{"access":""}}`:                                                        theirs,
		`{"a":"text"}`:                                                               theirs,
		`{"a":{"acc`:                                                                 theirs,
	} {
		got, err := edited("a.json", []byte(theirs), func(login object) {
			renew(login, decode("a.json", []byte(ours)), []string{"access", "refresh", "expires"})
		})
		if err != nil || compact(got) != want {
			t.Errorf("after %s the login is %s, %v", ours, got, err)
		}
	}
}

func TestALoginToAnotherAccountStaysInTheHome(t *testing.T) {
	for account, want := range map[string]string{"mine": "new", "other": "old", "": "old"} {
		login := object{"tokens": object{"account_id": "mine", "access_token": "old"}}
		renew(login, object{"tokens": object{"account_id": account, "access_token": "new"}}, []string{"access_token"})
		if got := text(login, "tokens", "access_token"); got != want {
			t.Errorf("after a login to %q the token is %s", account, got)
		}
	}
}

func TestKeysAndHostsFollowTheSettings(t *testing.T) {
	for _, tc := range []struct {
		argv, file, content string
		key, notKey, host   string
	}{
		{"claude", "", "", "ANTHROPIC_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "connect:api.anthropic.com:443"},
		{"claude", ".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"http://gate.example/v1"}}`, "ANTHROPIC_AUTH_TOKEN", "", "connect:gate.example:80"},
		{"claude", ".claude/settings.json", `{"env":{"CLAUDE_CODE_USE_BEDROCK":"1"}}`, "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "connect:HOST"},
		{"codex", ".codex/auth.json", `{"tokens":{}}`, "CODEX_API_KEY", "", "connect:chatgpt.com:443"},
		{"codex", ".codex/config.toml", "[model_providers.a]\nenv_key='A_KEY'\n[mcp_servers.b]\nenv_key='B_KEY'", "A_KEY", "B_KEY", "connect:api.openai.com:443"},
		{"gemini", "", "", "GEMINI_API_KEY", "", "connect:generativelanguage.googleapis.com:443"},
		{"opencode", "", "", "ANTHROPIC_API_KEY", "", "connect:HOST"},
		{"opencode -m openai/a", ".config/opencode/opencode.json", `{"model":"anthropic/a"}`, "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "connect:api.openai.com:443"},
		{"opencode", ".config/opencode/opencode.json", `{"provider":{"a":{"x":"{env:A_KEY}"}},"mcp":{"x":"{env:B_KEY}"}}`, "A_KEY", "B_KEY", "connect:HOST"},
	} {
		home := t.TempDir()
		if path := filepath.Join(home, tc.file); tc.file != "" {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(tc.content), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		l := Launch{Argv: strings.Fields(tc.argv), Environ: []string{"HOME=" + home}}
		agent, err := Named(l.Argv[0])
		if err != nil {
			t.Fatal(err)
		}
		keys := agent.Rules(l).Keys
		notice := agent.Unreachable(l, sdk.Policy{Mode: sdk.WorkspaceWrite, Network: sdk.Network{Mode: sdk.NetworkNone}})
		if !slices.Contains(keys, tc.key) || slices.Contains(keys, tc.notKey) || !strings.Contains(notice, tc.host) {
			t.Errorf("%s with %s: %v, %q", tc.argv, tc.content, keys, notice)
		}
	}
}
