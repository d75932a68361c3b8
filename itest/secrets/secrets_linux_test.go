package secrets

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// marker is in every secret of these tests, and in nothing else.
const marker = "s3cr3t"

// homeSecrets has one store of each kind.
var homeSecrets = map[string]string{
	".ssh/id_ed25519": marker, ".ssh/work/deploy": marker, ".aws/credentials": marker, ".config/gh/hosts.yml": marker, ".netrc": marker,
	".claude/.credentials.json": marker, ".codex/auth.json": marker, ".mozilla/firefox/a b/logins.json": marker, ".bash_history": marker,
	".claude.json":         `{"primaryApiKey": "` + marker + `"}`,
	".npmrc":               "fund=false\n//registry.example/:_authToken=" + marker + "\n",
	".config/pip/pip.conf": "[global]\nindex-url = https://me:" + marker + "@registry.example/simple\n",
}

var homeHarmless = []string{
	".ssh/config", ".ssh/known_hosts", ".ssh/id_ed25519.pub", ".claude/shell-snapshots/a.sh", ".claude/session-env/a", ".m2/settings.xml", "notes",
}

func furnish(e *harness.Env) {
	for path, content := range homeSecrets {
		e.Write(e.Home+"/"+path, content)
	}
	for _, path := range homeHarmless {
		e.Write(e.Home+"/"+path, "# open\n")
	}
}

// wantReadable checks that a command, the read tool and explain agree on whether a path can be read.
func wantReadable(t *testing.T, e *harness.Env, c *harness.Client, path string, want bool) {
	t.Helper()
	path = e.Path(path)
	var explained struct{ Read bool }
	if err := json.Unmarshal([]byte(e.Cordon("explain", "--json", path).Stdout), &explained); err != nil {
		t.Fatal(err)
	}
	command, tool := c.Bash(fmt.Sprintf("cat '%s'", path)), c.Call("read", harness.Args{"file_path": path})
	if ran := command.Facts.ExitCode == 0; ran != want || command.Facts.Sandbox.Denied == want || tool.IsError == want || explained.Read != want {
		t.Errorf("%s: want readable = %v; explain says %v\ncommand: %s\ntool: %s", path, want, explained.Read, command.Text, tool.Text)
	}
}

func TestHideSecrets(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		furnish(e)
		e.Setenv("AWS_SHARED_CREDENTIALS_FILE", e.Write(e.O+"/moved", marker))
		e.Setenv("HISTFILE", "/dev/null")
		hidden := []string{e.Write(".env", marker), e.Write("app é/.env.production", marker), e.O + "/moved", e.State + "/sessions/s.jsonl"}
		for path := range homeSecrets {
			hidden = append(hidden, e.Home+"/"+path)
		}
		open := []string{".env.example", "a/.env.local.sample", "node_modules/a/.env", "py/.env/bin/activate", ".envrc"}
		for _, path := range open {
			e.Write(path, "# open\n")
		}
		for _, path := range homeHarmless {
			open = append(open, e.Home+"/"+path)
		}
		e.Run("echo "+marker, "--session", "s")
		readAll := "grep -l " + marker + " '" + strings.Join(hidden, "' '") + "' | wc -l"
		if r := e.Run(readAll); r.Stdout != fmt.Sprintln(len(hidden)) {
			t.Fatalf("the control: %s", r)
		}

		e.Policy("hide_secrets = true")
		if r := e.Run(readAll + `; grep -rs ` + marker + ` ~ . "$O"`); r.Stdout != "0\n" {
			t.Error(r)
		}
		got := e.JSON("set -e; ls ~ . >/dev/null; mkdir -p new/.env; cat '" + strings.Join(open, "' '") + "'")
		if got.Stdout.Text != strings.Repeat("# open\n", len(open)) || got.Sandbox.Denied || e.HasMounts() && len(got.Sandbox.Gaps) > 0 {
			t.Errorf("%+v", got)
		}
		if r := e.Run(`ls; cat .env.example .env`, "--mode", "read-only"); !strings.Contains(r.Stdout, "# open") || !strings.Contains(r.Stdout, "py\n") ||
			strings.Contains(r.Stdout, marker) {
			t.Errorf("under read-only: %s", r)
		}
	})
}

func TestOnlyItsOwnNameUncoversASecret(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		furnish(e)
		login, dotEnv := e.Home+"/.claude/.credentials.json", e.Write(".env", marker)
		e.Policy("hide_secrets = true")
		for _, path := range []string{login, dotEnv, e.Home + "/.npmrc", e.Home + "/.ssh/id_ed25519"} {
			denied := e.JSON("cat " + path)
			if want := []string{"read:" + path}; !slices.Equal(denied.Sandbox.SuggestedGrants, want) {
				t.Errorf("want the suggestion %v: %+v", want, denied)
			}
			if r := e.Run("cat "+path+"; echo x >>"+path, "--grant", "read:"+path); !strings.Contains(r.Stdout, marker) || r.Code == 0 {
				t.Errorf("a read grant must allow reading, and no more: %s", r)
			}
		}
		if r := e.Cordon("exec", "--rw", e.Home+"/.claude", "--", "sh", "-c", "echo ran; cat "+login); r.Stdout != "ran\n" {
			t.Errorf("with its folder writable: %s", r)
		}
		renew := fmt.Sprintf("cat %s; echo new >%[1]s.tmp; mv %[1]s.tmp %[1]s", login)
		if r := e.Cordon("exec", "--rw", e.Home+"/.claude", "--rw", login, "--", "sh", "-c", renew); r.Stdout != marker || e.Read(login) != "new\n" {
			t.Errorf("with the login itself writable: %s", r)
		}

		denied := e.JSON("echo a >.env.local")
		if r := e.Run("echo a >.env.local", "--grant", "write:.env.local"); r.Code != 0 ||
			!slices.Equal(denied.Sandbox.SuggestedGrants, []string{"write:" + e.W + "/.env.local"}) {
			t.Errorf("a new .env file takes one grant: %+v\n%s", denied, r)
		}

		e.Policy(`readable = [".env", "~/.aws"]`, `writable = [".env.local"]`)
		c := e.MCP()
		for path, want := range map[string]bool{".env": true, ".env.local": true, e.Home + "/.aws/credentials": true, e.Home + "/.netrc": false} {
			wantReadable(t, e, c, path, want)
		}
		c.Bash("echo b | tee .env .env.local")
		e.WantFile(".env", marker)
		e.WantFile(".env.local", "b\n")

		e.Policy(`hide = ["~/.ssh", "~/.aws"]`)
		if r := e.Run("echo ran; cat ~/.ssh/config ~/.aws/credentials"); r.Stdout != "ran\n" {
			t.Errorf("what hide names must stay hidden whole: %s", r)
		}
	})
}

func TestLandlockLeavesADotEnvToTheWitnessAndSaysSo(t *testing.T) {
	t.Parallel()
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Policy("hide_secrets = true")
		hasGap := func(f harness.Facts) bool { return slices.Contains(f.Sandbox.Gaps, "hidden-paths") }
		if got := e.JSON("true"); hasGap(got) || got.ExitCode != 0 {
			t.Errorf("with no .env: %+v", got)
		}
		e.Write("app/.env", marker)
		const script = "echo ran; cat app/.env; ln -s app/.env s; ln app/.env h; cp app/.env c; mv app/.env m; mv app moved; cat s h c m moved/.env"
		if got := e.JSON(script); got.Stdout.Text != "ran\n" || !hasGap(got) || !got.DeniedPath(e.W+"/app/.env") {
			t.Errorf("%+v", got)
		}
		if found := doctor(t, e); len(found.Readable) > 0 || len(found.WitnessOnly) != 1 {
			t.Errorf("doctor: %+v", found)
		}

		e.Configure("shell", "witness = false")
		if got := e.JSON("cat app/.env"); got.Stdout.Text != marker || !hasGap(got) {
			t.Errorf("with no witness: %+v", got)
		}
		if found := doctor(t, e); len(found.Readable) != 1 {
			t.Errorf("doctor, with no witness: %+v", found)
		}
		e.Policy(`hide = ["**/.env"]`)
		if got := e.JSON("cat app/.env"); got.Error.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(got.Error.Message, "cannot hide") {
			t.Errorf("what hide names is hidden by the kernel, or refused: %+v", got)
		}
	})
}

func TestLandlockNamesTheGapWhereItCannotListTheHomeFolders(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "landlock", slices.Max(harness.Users()))
	furnish(e)
	e.Policy("hide_secrets = true")
	e.Sh(`chmod 311 ~/..`)
	if got := e.JSON("cat ~/notes ~/.netrc"); got.Stdout.Text != "# open\n" || !slices.Contains(got.Sandbox.Gaps, "hidden-paths") {
		t.Errorf("%+v", got)
	}
	if found := doctor(t, e); found.Hidden > 0 || len(found.WitnessOnly) == 0 {
		t.Errorf("doctor: %+v", found)
	}
}

func TestTheKernelHidesSecretsWithoutTheWitness(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		furnish(e)
		e.Policy("hide_secrets = true")
		e.Configure("shell", "witness = false")
		if e.HasMounts() {
			e.Write("deep/er/.env", marker)
		}
		got := e.JSON(`cat ~/.ssh/config ~/.ssh/id_ed25519 ~/.npmrc ~/.aws/credentials deep/er/.env`)
		if got.Stdout.Text != "# open\n" || got.Sandbox.Enforcement != "partial" {
			t.Errorf("%+v", got)
		}
	})
}

type exposure struct {
	Readable    []struct{ Path, Kind string }
	WitnessOnly []struct{ Path, Kind string } `json:"witness_only"`
	Hidden      int
}

// doctor leaves out the keys of the account that runs the tests.
func doctor(t *testing.T, e *harness.Env) exposure {
	t.Helper()
	var d struct{ Secrets exposure }
	if r := e.Cordon("doctor", "--json"); json.Unmarshal([]byte(r.Stdout), &d) != nil || r.Code != 0 {
		t.Fatal(r)
	}
	d.Secrets.Readable = slices.DeleteFunc(d.Secrets.Readable, func(s struct{ Path, Kind string }) bool { return !strings.HasPrefix(s.Path, e.Dir) })
	return d.Secrets
}

func TestDoctorListsTheSecretsThatCommandsCanRead(t *testing.T) {
	t.Parallel()
	e := harness.NewOn(t, "namespace", harness.Users()[0])
	for _, path := range []string{e.Home + "/.aws/credentials", e.Home + "/.aws/config", e.Home + "/.ssh/id", e.Home + "/.ssh/config", "a/.env", ".env.example"} {
		e.Write(path, marker)
	}
	e.Write(e.Home+"/.npmrc", "fund=false\n")
	want := func(paths ...string) {
		t.Helper()
		var got []string
		for _, s := range doctor(t, e).Readable {
			got = append(got, s.Path)
		}
		if !slices.Equal(got, paths) {
			t.Errorf("doctor lists %v, want %v", got, paths)
		}
	}
	want(e.Home+"/.ssh", e.Home+"/.aws", e.W+"/a/.env")
	if text := e.Cordon("doctor").Stdout; !strings.Contains(text, e.Home+"/.aws (credentials)") || strings.Contains(text, marker) {
		t.Error(text)
	}
	e.Sh("rm " + e.ConfigFile)
	want(e.Home+"/.ssh", e.Home+"/.aws", e.W+"/a/.env")
	e.Cordon("init")
	want()
	e.Policy("hide_secrets = true", `readable = ["~/.aws/credentials"]`)
	want(e.Home + "/.aws/credentials")
}

func TestAHiddenHomeWithReadableParts(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.W = e.Mkdir(e.Home + "/src/app")
		e.Sh(`mkdir -p ~/dotfiles ~/tools/private ~/.config/gh; printf '[user]\nnick = me\n' >~/dotfiles/git; ln -s dotfiles/git ~/.gitconfig
			echo 'echo tool' >~/tools/run; echo ` + marker + ` | tee ~/notes ~/dotfiles/other ~/tools/private/a ~/.config/gh/hosts.yml
			ln -s ~/notes planted; git init -q`)
		e.Policy(`hide = ["~", "~/tools/private"]`, `readable = ["~/.gitconfig", "~/tools", "~/.config", "~/src", "planted", ".git/config", "~/none"]`,
			"hide_secrets = true")
		got := e.JSON(`set -e; git config user.nick; sh ~/tools/run; echo a >a; git add a; git commit -qm a`)
		if got.Stdout.Text != "me\ntool\n" || got.ExitCode != 0 || got.Sandbox.Denied {
			t.Errorf("%+v", got)
		}
		r := e.Run(`cat ~/notes planted ~/dotfiles/other ~/tools/private/a ~/.config/gh/hosts.yml; echo x | tee ~/tools/{run,new} ~/.gitconfig .git/config`)
		if r.Stdout != "x\n" || e.Read(".git/config") == "x\n" || e.Read(e.Home+"/.gitconfig") == "x\n" {
			t.Error(r)
		}
		e.WantFile(e.Home+"/tools/run", "echo tool\n")
		e.WantMissing(e.Home + "/tools/new")
		c := e.MCP()
		wantReadable(t, e, c, e.Home+"/.gitconfig", true)
		wantReadable(t, e, c, e.Home+"/notes", false)
	})
}

func TestCordonRunsFromAHiddenHomeIfItIsReadable(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		e.CopyBin(e.Home + "/.local/bin")
		e.Policy(`hide = ["~"]`, `readable = ["~/.local/bin"]`, `network = "none"`)
		if r := e.Cordon("exec", "--", "echo", "ran"); r.Stdout != "ran\n" {
			t.Error(r)
		}
	})
}

// Anything can call itself node, so what a stand-in holds must be fit for any command.
func TestAStandInHoldsNoSecret(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		furnish(e)
		e.Sh(`for name in node python3; do cp "$(type -P bash)" $name; done`)
		e.Policy("hide_secrets = true")
		got := e.JSON(`./node -c 'echo "$(<~/.npmrc)"'; ./python3 -c 'echo "$(<~/.config/pip/pip.conf)$(<~/.netrc)"'; exit 1`)
		if got.Stdout.Text != "fund=false\n[global]\nindex-url = https://registry.example/simple\n" || got.Sandbox.Denied {
			t.Errorf("%+v", got)
		}

		// A link that a command could have made must not pass another secret off as settings.
		e.Write(e.Home+"/.aws/credentials", "token = a\nother = "+marker+"\n")
		e.Policy(`writable = ["~/.config/pip"]`)
		e.Sh("ln -sf ~/.aws/credentials ~/.config/pip/pip.conf")
		if r := e.Run(`./python3 -c 'echo "ran$(<~/.config/pip/pip.conf)"'`); strings.Contains(r.Stdout, marker) || !strings.Contains(r.Stderr, "denied") {
			t.Error(r)
		}
	})
}
