// Package secrets knows where people keep secrets, and what a file of settings looks like without them.
// It touches no file. docs/secrets.md has the same list.
package secrets

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Kind says what sort of secret a store holds, in words for a person.
type Kind string

// The kinds of store.
const (
	SSH         Kind = "ssh keys"
	Credentials Kind = "credentials"
	Login       Kind = "an agent's login"
	Browser     Kind = "a browser profile"
	History     Kind = "a history"
	Logs        Kind = "Cordon's logs"
	DotEnv      Kind = "a .env file"
)

// Store is a file or folder that holds secrets.
type Store struct {
	// Path need not exist. It is absolute, unless a variable holds a relative one.
	Path string
	Kind Kind
	// Redact, if it is set, makes the store a file of settings, which is a secret only if Redact changes it.
	Redact func(content string) string
	// Readers are the programs that open the store whether or not they need a secret, as in [sdk.StandIn].
	Readers []string
}

// group is stores that are alike. Its paths are separated by line breaks or commas, and start with "~" or a variable.
type group struct {
	Store
	paths string
}

func groups() []group {
	node := []string{"node", "nodejs", "bun", "deno", "pnpm*", "yarn*"}
	python := []string{"python*", "pypy*", "uv"}
	return []group{
		{Store{Kind: SSH, Readers: []string{"ssh"}}, `~/.ssh, $ACCOUNT/.ssh`},
		{Store{Kind: Credentials}, `
			~/.gnupg, $GNUPGHOME, ~/.password-store, $PASSWORD_STORE_DIR, $DATA/keyrings, $DATA/kwalletd, $DATA/python_keyring
			$CONFIG/op, $CONFIG/sops/age, $SOPS_AGE_KEY_FILE, ~/.vault-token
			~/.git-credentials, $CONFIG/git/credentials, $CONFIG/gh, $GH_CONFIG_DIR/hosts.yml, $CONFIG/glab-cli, $CONFIG/hub
			~/.aws, $AWS_SHARED_CREDENTIALS_FILE, ~/.azure, $AZURE_CONFIG_DIR, $CONFIG/gcloud, $CLOUDSDK_CONFIG
			$GOOGLE_APPLICATION_CREDENTIALS, ~/.oci, $CONFIG/doctl, ~/.fly/config.yml, ~/.s3cfg, $CONFIG/rclone
			~/.kube, $KUBECONFIG, ~/.docker, $DOCKER_CONFIG/config.json, $CONFIG/containers/auth.json, $XDG_RUNTIME_DIR/containers/auth.json
			~/.terraform.d/credentials.tfrc.json, ~/.pulumi/credentials.json
			~/.pypirc, ~/.gem/credentials, $DATA/gem/credentials, ~/.m2/settings-security.xml, $CACHE/huggingface/token, $HF_HOME/token
			~/.pgpass, $PGPASSFILE, ~/.my.cnf, ~/.mylogin.cnf, $MAC/Keychains`},
		{Store{Kind: Credentials, Readers: append([]string{"go", "git-remote-http*", "wget"}, python...)}, `~/.netrc, $NETRC`},
		{Store{Kind: Credentials, Readers: []string{"cargo"}}, `
			~/.cargo/credentials.toml, ~/.cargo/credentials, $CARGO_HOME/credentials.toml, $CARGO_HOME/credentials`},
		{Store{Kind: Credentials, Readers: python}, `$CONFIG/pypoetry/auth.toml`},

		{Store{Kind: Credentials, Redact: redactNpmrc, Readers: node}, `~/.npmrc, $NPM_CONFIG_USERCONFIG, $npm_config_userconfig, $CONFIG/pnpm/rc`},
		{Store{Kind: Credentials, Redact: redactLines, Readers: node}, `~/.yarnrc, ~/.yarnrc.yml, ~/.bunfig.toml`},
		{Store{Kind: Credentials, Redact: redactLines, Readers: python}, `
			$CONFIG/pip/pip.conf, ~/.pip/pip.conf, $PIP_CONFIG_FILE, $MAC/Application Support/pip/pip.conf, $CONFIG/uv/uv.toml`},
		{Store{Kind: Credentials, Redact: redactLines, Readers: []string{"cargo"}}, `~/.cargo/config.toml, ~/.cargo/config, $CARGO_HOME/config.toml`},
		{Store{Kind: Credentials, Redact: redactLines, Readers: []string{"go", "gopls"}}, `$CONFIG/go/env, $GOENV, $MAC/Application Support/go/env`},
		{Store{Kind: Credentials, Redact: redactLines, Readers: []string{"git", "git-*", "cargo"}}, `~/.gitconfig, $CONFIG/git/config, $GIT_CONFIG_GLOBAL`},
		{Store{Kind: Credentials, Redact: redactProperties, Readers: []string{"java"}}, `~/.gradle/gradle.properties, $GRADLE_USER_HOME/gradle.properties`},
		{Store{Kind: Credentials, Redact: redactXML, Readers: []string{"java"}}, `~/.m2/settings.xml`},
		{Store{Kind: Credentials, Redact: redactJSON, Readers: []string{"php*"}}, `$CONFIG/composer/auth.json, ~/.composer/auth.json`},

		{Store{Kind: Login}, `
			~/.claude/.credentials.json, $CLAUDE_CONFIG_DIR/.credentials.json, ~/.claude/backups, $CLAUDE_CONFIG_DIR/backups
			~/.codex/auth.json, ~/.codex/.credentials.json, $CODEX_HOME/auth.json, $CODEX_HOME/.credentials.json
			~/.gemini/oauth_creds.json, ~/.gemini/gemini-credentials.json, ~/.gemini/mcp-oauth-tokens.json, ~/.gemini/.env
			$DATA/opencode/auth.json, $DATA/opencode/mcp-auth.json, $CONFIG/cursor/auth.json, $CONFIG/github-copilot`},
		{Store{Kind: Login, Redact: redactJSON}, `~/.claude.json, ~/.claude.json.backup, $CLAUDE_CONFIG_DIR/.claude.json`},
		{Store{Kind: Browser}, `
			~/.mozilla, $CONFIG/mozilla, ~/.thunderbird, ~/snap/firefox, ~/snap/chromium, ~/.var/app/org.mozilla.firefox, ~/.var/app/com.google.Chrome
			$CONFIG/google-chrome, $CONFIG/chromium, $CONFIG/BraveSoftware, $CONFIG/microsoft-edge, $CONFIG/vivaldi, $CONFIG/opera
			$MAC/Safari, $MAC/Cookies, $MAC/Application Support/Firefox, $MAC/Application Support/Google/Chrome, $MAC/Application Support/Chromium
			$MAC/Application Support/BraveSoftware, $MAC/Application Support/Microsoft Edge, $MAC/Application Support/Arc`},
		{Store{Kind: History}, `
			~/.bash_history, ~/.zsh_history, ~/.zhistory, $ZDOTDIR/.zsh_history, ~/.sh_history, $HISTFILE, $DATA/fish/fish_history, $DATA/atuin
			~/.python_history, ~/.node_repl_history, ~/.psql_history, ~/.mysql_history, ~/.rediscli_history`},
		{Store{Kind: Logs}, `$STATE/sessions, $STATE/approvals, $STATE/hosts, $STATE/spills`},
	}
}

// Places are the folders that the list starts from, besides the variables.
type Places struct {
	// Account is the home folder in the user's account, where ssh looks whatever $HOME says. State is Cordon's state folder.
	Account, State string
	Getenv         func(name string) string
}

// List returns the well-known stores, each path once. Where a variable moves a store, the usual place is listed too.
func List(in Places) []Store {
	var stores []Store
	for _, g := range groups() {
		for _, written := range strings.FieldsFunc(g.paths, func(r rune) bool { return r == ',' || r == '\n' || r == '\t' }) {
			first, rest, _ := strings.Cut(strings.TrimSpace(written), "/")
			for _, base := range in.expand(first) {
				// The path is not cleaned, since ".." means something else after a symbolic link.
				if g.Path = base; rest != "" {
					g.Path = strings.TrimSuffix(base, "/") + "/" + rest
				}
				if base != "" && !slices.ContainsFunc(stores, func(s Store) bool { return s.Path == g.Path }) {
					stores = append(stores, g.Store)
				}
			}
		}
	}
	return stores
}

// Variables returns the names of the variables that [List] follows.
func Variables() (names []string) {
	List(Places{Getenv: func(name string) string {
		names = append(names, name)
		return ""
	}})
	slices.Sort(names)
	return slices.Compact(names)
}

// expand returns what the first name of a listed path stands for. The caller drops what is empty.
func (in Places) expand(name string) []string {
	home := in.Getenv("HOME")
	if !filepath.IsAbs(home) {
		home = in.Account
	}
	inHome := func(rest string) string {
		if home == "" {
			return ""
		}
		return filepath.Join(home, rest)
	}
	switch name {
	case "~":
		return []string{home}
	case "$ACCOUNT":
		return []string{in.Account}
	case "$STATE":
		return []string{in.State}
	case "$CONFIG":
		return []string{inHome(".config"), in.Getenv("XDG_CONFIG_HOME")}
	case "$DATA":
		return []string{inHome(".local/share"), in.Getenv("XDG_DATA_HOME")}
	case "$CACHE":
		return []string{inHome(".cache"), in.Getenv("XDG_CACHE_HOME")}
	case "$KUBECONFIG":
		return filepath.SplitList(in.Getenv("KUBECONFIG"))
	case "$MAC":
		if runtime.GOOS != "darwin" {
			return nil
		}
		return []string{inHome("Library")}
	}
	return []string{in.Getenv(name[1:])}
}

// DotEnvPattern matches a workspace's .env files. A folder of that name is a Python environment, and
// the packages that a project installs come from a registry, with whatever their authors left in them.
func DotEnvPattern(root string) sdk.Pattern {
	const examples = "**/.env*[._-]{example,sample,template,tmpl,tpl,dist,defaults,schema}"
	return sdk.Pattern{
		Dir: root, Glob: "**/{.env,.env[._~-]*}", FilesOnly: true, Access: sdk.AccessHidden, Source: sdk.SourceSecret,
		Except: []string{"**/{.git,node_modules,site-packages,vendor}", examples, examples + ".*", "**/.env.d.ts"},
	}
}

// IsPublicSSHFile reports whether a name in ~/.ssh is one of those that hold no secret.
func IsPublicSSHFile(name string) bool {
	return name == "config" || name == "allowed_signers" || strings.HasPrefix(name, "known_hosts") || strings.HasSuffix(name, ".pub")
}

// HoldsPrivateKey reports whether a text has a key in it, in OpenSSH's, PEM or PuTTY's form.
func HoldsPrivateKey(content string) bool {
	return strings.Contains(content, "PRIVATE KEY") || strings.Contains(content, "PuTTY-User-Key")
}
