package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCredentialNames(t *testing.T) {
	for name := range strings.FieldsSeq(`OPENAI_API_KEY AWS_ACCESS_KEY_ID GH_TOKEN PGPASSWORD npm_config__authToken apikey API_TOKENS
		GOOGLE_APPLICATION_CREDENTIALS GPG_PASSPHRASE KEYCLOAK_SECRET MAX_API_KEY MYSQL_PASSWD`) {
		if !credential(name) {
			t.Errorf("%s passes", name)
		}
	}
	for name := range strings.FieldsSeq(`PATH PWD GIT_CONFIG_KEY_0 TOKENIZERS_PARALLELISM KEYBOARD_LAYOUT MONKEY_PATCH
		MAX_THINKING_TOKENS SSH_AUTH_SOCK PYTHON_KEYRING_BACKEND`) {
		if credential(name) {
			t.Errorf("%s is removed", name)
		}
	}
	if got := scrub([]string{"A_KEY=1", "B_KEY=2", "C=KEY"}, []string{"B_KEY"}); !slices.Equal(got, []string{"B_KEY=2", "C=KEY"}) {
		t.Errorf("got %v", got)
	}
}

func TestCheckPath(t *testing.T) {
	for _, entry := range []string{"", " ", "a\x00", "**/.env", "key?", "$HOME/.ssh", strings.Repeat("a/", maxPath)} {
		if CheckPath(entry) == nil {
			t.Errorf("%.20q is accepted", entry)
		}
	}
	for _, entry := range []string{".", "app/[id]", "mes données/é", "/a/../b/"} {
		if err := CheckPath(entry); err != nil {
			t.Error(err)
		}
	}
}

func TestGoProxy(t *testing.T) {
	const local = "file:///a%20b%2Cc"
	for _, c := range []struct {
		list    string
		offline bool
		want    string
	}{
		{"https://example.com,direct", false, "https://example.com|" + local + ",direct"},
		{"https://example.com", false, "https://example.com|" + local},
		{"https://example.com", true, local + ",https://example.com"},
		{"off", false, local + ",off"},
		{"direct", false, "direct"},
	} {
		if got := goProxy(c.list, "/a b,c", c.offline); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

const oddGitConfig = "\xef\xbb\xbf[Core] HooksPath = \"my hooks\"/é ; why\r\n\tbare\r\n# worktree = no\n" +
	"[alias]\n x = one \\\n[core] worktree = no\n" +
	"[includeIf \"gitdir:a]\\\"b\"]\n\tpath = a\\\n\\\\b#c\n[submodule.lib]\npath=x"

func TestParseGitConfig(t *testing.T) {
	want := []gitSetting{
		{"core", "", "hookspath", "my hooks/é"},
		{"includeif", `gitdir:a]"b`, "path", `a\b`},
		{"submodule", "lib", "path", "x"},
	}
	if diff := cmp.Diff(want, parseGitConfig(oddGitConfig), cmp.AllowUnexported(gitSetting{})); diff != "" {
		t.Error(diff)
	}
}

// FuzzGitConfig checks that no file can put a path into the policy that would invalidate it.
func FuzzGitConfig(f *testing.F) {
	f.Add(oddGitConfig)
	f.Add("[include]path=a\x00b\n[submodule \"\x00\"]url=\"\\")
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseGitConfig(text) {
			if s.value == "" || strings.ContainsRune(s.subsection+s.value, 0) {
				t.Errorf("got %+v", s)
			}
		}
	})
}
