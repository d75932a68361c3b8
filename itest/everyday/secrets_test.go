//go:build everyday

package everyday

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Each tool learns of the registry only from the file that also holds its token.
func TestWithSecretsHidden(t *testing.T) {
	home, _ := os.UserHomeDir()
	tasks := slices.Clone(secretTasks)
	for i := range tasks {
		tasks[i].policy = []string{"hide_secrets = true"}
	}
	run(t, tasks, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
}

const (
	netrc = `echo "machine 127.0.0.1 login me password ` + token + `" >~/.netrc; chmod 600 ~/.netrc
		`
	npmrc = `printf '%s\n' "registry=$REGISTRY$1/npm/" "${REGISTRY#http:}/private/:_authToken=` + token + `" update-notifier=false audit=false >~/.npmrc
		` + nodeProject
	pipConf = `mkdir -p ~/.config/pip; printf '[global]\nindex-url = http://me:` + token + `@%s/pypi\n' "${REGISTRY#http://}$1" >~/.config/pip/pip.conf
		`
	mavenServer = `sed -i 's|<mirrors>|<servers><server><id>local</id><username>me</username><password>` + token +
		`</password></server></servers>&|' ~/.m2/settings.xml
		`
	public, private = "set -- ''\n", "set -- /private\n"
	pipInstall      = `python3 -m pip install -q --no-input --no-compile --target lib alpha`
)

var pipEnv = []string{"PATH=/usr/bin:/bin", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_BREAK_SYSTEM_PACKAGES=1"}

var secretTasks = table([]task{
	{
		name:   "npm: install from a public registry, and fail a test",
		tools:  []string{"npm"},
		setUp:  public + npmrc + `echo KEY=1 >.env`,
		script: `npm install alpha >&2; echo 'process.exit(3)' >test.js; npm test >&2 || true`,
	},
	{
		name:   "npm: a script that fails does not ask for the token",
		tools:  []string{"npm"},
		setUp:  public + npmrc + `echo 'process.exit(3)' >test.js`,
		script: `npm test >&2`,
		exit:   3,
	},
	{
		name:   "npm: install from a private registry",
		tools:  []string{"npm"},
		setUp:  private + npmrc,
		script: `npm install alpha >&2`,
		grant:  "read:$HOME/.npmrc",
	},
	{
		name:    "bun: install from a public registry",
		tools:   []string{"bun"},
		env:     []string{"DO_NOT_TRACK=1"},
		setUp:   public + npmrc,
		script:  `bun add alpha >&2`,
		ignored: []string{"$HOME/.bun"},
	},
	{
		name:   "pip: install from a public registry",
		tools:  []string{"python3"},
		env:    pipEnv,
		setUp:  public + pipConf + netrc + `printf '[pypi]\npassword = x\n' >~/.pypirc`,
		script: pipInstall,
	},
	{
		name:   "pip: install from a private registry",
		tools:  []string{"python3"},
		env:    pipEnv,
		setUp:  private + pipConf,
		script: pipInstall,
		grant:  "read:$HOME/.config/pip/pip.conf",
	},
	{
		name:  "cargo: fetch from a public registry",
		tools: []string{"cargo"},
		setUp: cargoConfig + `printf '[registries.other]\nindex = "sparse+http://other.invalid/"\ntoken = "x"\n' >>~/.cargo/config.toml
			printf '[registry]\ntoken = "x"\n' >~/.cargo/credentials.toml; cargo init -q --name app --vcs none`,
		script:  `cargo add alpha; cargo fetch`,
		ignored: cargoOwn,
	},
	{
		name:   "go: fetch from a public proxy",
		tools:  []string{"go"},
		env:    []string{"GOSUMDB=off", "GOTOOLCHAIN=local"},
		setUp:  netrc + `go env -w "GOPROXY=$REGISTRY/go,https://me:` + token + `@127.0.0.1:1"; go mod init example.com/m`,
		script: `go get example.com/alpha@v1.0.0`,
	},
	{
		name:    "maven: fetch from a public registry",
		tools:   []string{"mvn"},
		env:     mavenEnv,
		setUp:   mavenProject + mavenServer,
		script:  `mvn -q validate >&2`,
		ignored: []string{"$HOME/.m2/repository"},
	},
	{
		name:    "maven: fetch from a private registry",
		tools:   []string{"mvn"},
		env:     mavenEnv,
		setUp:   mavenProject + mavenServer + `sed -i 's|/maven<|/private&|' ~/.m2/settings.xml`,
		script:  `mvn -q -U validate >&2`,
		ignored: []string{"$HOME/.m2/repository"},
		grant:   "read:$HOME/.m2/settings.xml",
	},
	{
		name:  "git: commit with a token in the user's config",
		tools: []string{"git"},
		setUp: `git config --global alias.st 'status -s'; git config --global url.https://me:` + token + `@a.invalid/.insteadOf https://a.invalid/
			git init -q; echo a >a; echo .env >.gitignore; echo KEY=1 >.env`,
		script: `git st; git add -A; git commit -qm first; git log --oneline`,
	},
})
