//go:build unix

package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/cordon/cordon/examples"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

const shellBlock = "plugin \"shell\" \"bash-local\" {}\n"

// machine is a home folder, a folder for the file, and one with the shipped plugins' names.
type machine struct {
	t              testing.TB
	home, dir, bin string
}

func newMachine(t testing.TB) machine {
	root := t.TempDir()
	m := machine{t, root + "/home", root + "/my config é", root + "/bin"}
	t.Setenv("HOME", m.home)
	for _, name := range []string{"XDG_CONFIG_HOME", "CORDON_CONFIG", "CORDON_PROFILE", "UNSET"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"sandbox-local", "bash-sandbox", "bash-local", "fs-sandbox", "fs-local", "user-approval", "permission-presets", "snapshot-local"} {
		m.write(m.bin+"/"+name, "", 0o755)
	}
	return m
}

func (m machine) write(path, text string, perm os.FileMode) string {
	m.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), perm)); err != nil {
		m.t.Fatal(err)
	}
	return path
}

func (m machine) load(text, profile string) (*Deployment, error) {
	return Load(Source{Path: m.write(m.dir+"/deploy.hcl", text, 0o644), Profile: profile, PluginDirs: []string{m.bin}})
}

func (m machine) mustLoad(text, profile string) *Deployment {
	m.t.Helper()
	d, err := m.load(text, profile)
	if err != nil {
		m.t.Fatal(err)
	}
	return d
}

func wantProblem(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, sdk.ErrInvalidConfig) {
		t.Fatalf("got %v, want %s", err, sdk.ErrInvalidConfig)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from:\n%v", part, err)
		}
	}
}

func TestEveryPolicyAttribute(t *testing.T) {
	m := newMachine(t)
	t.Setenv("BUILDS", "/srv/builds")
	d := m.mustLoad(shellBlock+`policy {
  mode = "workspace-write"
  workspace_root = "project"
  tmp = "private"
  writable = ["~/shared", env("BUILDS"), "${env("UNSET", "/opt")}/x", "../out"]
  protect = [".envrc"]
  hide = ["~", "~/link/../keys"]
  devices = ["/dev/kfd"]
  caches = false
  env_allow = ["NPM_TOKEN"]
  require_full_enforcement = true
  network = "proxy"
  allow_hosts = ["*.example.com:443"]
  allow_ports = [5432]
  allow_sockets = ["db.sock"]
}
escalation {
  advertise = false
  redundant = "run"
}`, "")
	want := policy.Config{
		Mode: sdk.WorkspaceWrite, WorkspaceRoot: m.dir + "/project", Tmp: policy.TmpPrivate,
		Writable: []string{m.home + "/shared", "/srv/builds", "/opt/x", "../out"},
		Protect:  []string{".envrc"}, Hide: []string{m.home, m.home + "/link/../keys"}, Devices: []string{"/dev/kfd"},
		EnvAllow: []string{"NPM_TOKEN"}, RequireFull: true, Network: sdk.NetworkProxy,
		AllowHosts: []string{"*.example.com:443"}, AllowPorts: []uint16{5432}, AllowSockets: []string{m.dir + "/db.sock"},
	}
	if diff := cmp.Diff(want, d.Policy); diff != "" {
		t.Error(diff)
	}
	if !reflect.DeepEqual(d.Escalation, Escalation{Redundant: RedundantRun, Scopes: sdk.Scopes()}) {
		t.Errorf("escalation: %+v", d.Escalation)
	}
}

func TestDefaults(t *testing.T) {
	d := newMachine(t).mustLoad(shellBlock+"policy {\n workspace_root = cwd()\n}", "")
	if d.Policy.Mode != sdk.ReadOnly || !reflect.DeepEqual(d.Policy, policy.Default()) || !reflect.DeepEqual(d.Escalation, Escalation{true, RedundantRefuse, sdk.Scopes()}) {
		t.Errorf("got %+v, %+v", d.Policy, d.Escalation)
	}
}

func TestBuiltInProfiles(t *testing.T) {
	m := newMachine(t)
	names := func(d *Deployment) (out []string) {
		for _, p := range d.Plugins {
			out = append(out, p.Name)
		}
		return out
	}
	plain, strict, unconfined := m.mustLoad(examples.Deploy, ""), m.mustLoad(examples.Deploy, "strict"), m.mustLoad(examples.Deploy, "unconfined")
	if got := names(unconfined); !slices.Equal(got, []string{"bash-local", "fs-local", "snapshot-local"}) {
		t.Errorf("unconfined has %v", got)
	}
	if len(plain.Plugins) != 6 || !slices.Equal(names(plain), names(strict)) {
		t.Errorf("got %v and %v", names(plain), names(strict))
	}
	if p := strict.Policy; p.Mode != sdk.WorkspaceWrite || p.Network != sdk.NetworkNone || !p.HideSecrets || plain.Policy.Hides() {
		t.Errorf("strict is %+v", p)
	}
	starter := m.mustLoad(Starter(), "").Policy
	if plain.Policy.HideSecrets = true; !reflect.DeepEqual(starter, plain.Policy) || m.mustLoad(Starter(), "unconfined").Policy.Hides() {
		t.Errorf("a new file has %+v", starter)
	}
	if !slices.Contains(plain.Programs, m.bin+"/bash-local") {
		t.Errorf("another profile's plugin is not protected: %v", plain.Programs)
	}
}

func TestWhichFile(t *testing.T) {
	m := newMachine(t)
	t.Chdir(filepath.Dir(m.write(m.dir+"/cordon/deploy.hcl", shellBlock, 0o644)) + "/..")
	m.write(m.dir+"/deploy.hcl", shellBlock, 0o644)
	want := func(src Source, file string) {
		t.Helper()
		src.PluginDirs = []string{m.bin}
		if d, err := Load(src); err != nil || d.File != file {
			t.Fatalf("got %+v, %v; want the file %q", d, err, file)
		}
	}
	t.Setenv("XDG_CONFIG_HOME", ".")
	want(Source{}, "")
	want(Source{}, m.write(m.home+"/.config/cordon/deploy.hcl", shellBlock, 0o644))
	t.Setenv("XDG_CONFIG_HOME", m.home+"/xdg")
	want(Source{}, m.write(m.home+"/xdg/cordon/deploy.hcl", shellBlock, 0o644))
	t.Setenv("CORDON_CONFIG", m.write(m.home+"/env.hcl", shellBlock, 0o644))
	want(Source{}, m.home+"/env.hcl")
	want(Source{Path: "deploy.hcl"}, m.dir+"/deploy.hcl")
}

func TestUnreadableFileNeverFallsBack(t *testing.T) {
	for name, plant := range map[string]func(string) error{
		"no such file":       func(path string) error { return os.Symlink("gone", path) },
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"limit of 1 MiB":     func(path string) error { return os.WriteFile(path, []byte(strings.Repeat(" ", maxSize+1)), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			path := filepath.Dir(m.write(m.home+"/.config/cordon/x", "", 0o644)) + "/deploy.hcl"
			if err := plant(path); err != nil {
				t.Fatal(err)
			}
			_, err := Load(Source{PluginDirs: []string{m.bin}})
			wantProblem(t, err, path, name)
		})
	}
}

func TestWaysOfSavingTheFile(t *testing.T) {
	m := newMachine(t)
	clean := shellBlock + "policy {\n  hide = [\"caf\u00e9\"]\n}\nhook \"pre_tool\" {\n  command = <<END\necho a\nEND\n}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"no final newline": strings.TrimSpace(clean), "Latin-1 comment": "# caf\xe9\n" + clean,
		"CR":                strings.ReplaceAll("# a comment\n"+clean, "\n", "\r"),
		"exactly the limit": clean + strings.Repeat(" ", maxSize-len(clean)),
	} {
		if d := m.mustLoad(text, ""); d.Policy.Hide[0] != "caf\u00e9" || d.Hooks[0].Command != "echo a\n" {
			t.Errorf("%s: got %q and %q", name, d.Policy.Hide, d.Hooks[0].Command)
		}
	}
}

func TestPathsKeepTheirBytes(t *testing.T) {
	m := newMachine(t)
	t.Setenv("ODD", "/e\u0301\xff")
	d := m.mustLoad(shellBlock+"policy {\n hide = [\"e\u0301\", \"\u00e9\", \"\u212b\", \"\U000F00FF\", \"${env(\"ODD\")}/x\"]\n}", "")
	if want := []string{"e\u0301", "\u00e9", "\u212b", "\U000F00FF", "/e\u0301\xff/x"}; !slices.Equal(d.Policy.Hide, want) {
		t.Errorf("got %+q, want %+q", d.Policy.Hide, want)
	}
}

func TestOneMistake(t *testing.T) {
	inPolicy := func(line string) string { return "policy {\n" + line + "\n}" }
	inPlugin := func(line string) string { return "plugin \"fs\" \"fs-local\" {\n" + line + "\n}" }
	inHook := func(line string) string { return "hook \"pre_tool\" {\n" + line + "\ncommand = \"true\"\n}" }
	// Each text follows the shell's block, and has its mistake on line 3.
	for text, fix := range map[string]string{
		inPolicy(`mode = "rw"`):                     `"read-only", "workspace-write" or "danger-full-access"`,
		inPolicy(`mode = workspace-write`):          "double quotes",
		inPolicy(`mode = null`):                     "double quotes",
		inPolicy(`mdoe = "read-only"`):              `Did you mean "mode"`,
		inPolicy(`colour = 1`):                      `"require_full_enforcement"`,
		inPolicy(`hide = "~/.ssh"`):                 "square brackets",
		inPolicy(`hide = ["~/*.pem"]`):              "name each path",
		inPolicy(`hide = ["/etc/*.pem"]`):           "outside the workspace",
		inPolicy(`protect = ["../*.pem"]`):          "outside the workspace",
		inPolicy(`hide = ["*.{pem"]`):               "malformed",
		inPolicy(`hide = ["!*.pem"]`):               "readable",
		inPolicy(`readable = ["*.pem"]`):            "only hide and protect",
		inPolicy(`writable = ["*.pem"]`):            "only hide and protect",
		inPolicy(`hide = [""]`):                     "empty",
		inPolicy(`hide = ["~root/x"]`):              "in full",
		inPolicy(`hide = ["a\u0000"]`):              "NUL",
		inPolicy("hide = [\"caf\xe9\"]"):            "Save the file as UTF-8",
		inPolicy(`hide = [env("UNSET")]`):           "give a default",
		inPolicy(`caches = "maybe"`):                "true or false",
		inPolicy(`allow_ports = [70000]`):           "from 1 to 65535",
		inPolicy(`allow_ports = [1.5]`):             "whole number",
		inPolicy(`allow_hosts = ["a.example"]`):     `Set network = "proxy"`,
		inPolicy(`allow_hosts = ["https://a.b/"]`):  "scheme",
		inPolicy(`env_allow = ["AWS_*"]`):           "in full",
		inPlugin(`sha256 = "abc"`):                  "sha256sum",
		inPlugin(`path = "nowhere"`):                "does not exist",
		inPlugin(`path = "deploy.hcl"`):             "chmod +x",
		inPlugin(`path = "."`):                      "not a file",
		inPlugin(`env = ["A=b"]`):                   "braces",
		inPlugin(`env = { A = null }`):              "double quotes",
		inHook(`match = "Bash|write"`):              `no tool "Bash"`,
		inHook(`match = "x.*"`):                     "matches no tool",
		inHook(`match = "bash("`):                   "not a regular expression",
		inHook(`timeout = 30`):                      `"30s"`,
		"\nhook \"pre_tool\" {}":                    `"command" is required`,
		"\nhook \"before\" { command = \"true\" }":  `"pre_tool" or "post_tool"`,
		"\nhook \"pre_tool\" { command = \"./x\" }": "this file's folder",
		"\nplugin \"fs\" \"nope\" {}":               "PATH is never searched",
		"\nplugin \"fs\" \"../fs-local\" {}":        "add path =",
		"\nplugin \"files\" \"fs-local\" {}":        `"sandbox", "shell", "fs"`,
		"\nplugin \"shell\" \"bash-sandbox\" {}":    "on line 1 already provides it",
		"policy {}\npolicy {}":                      "Merge it into the one on line 2",
		"profile \"a\" {}\nprofile \"a\" {}":        "first is on line 2",
		"profile \"a\" {\nwithout = [\"net\"]\n}":   `"presets" or "snapshot"`,
		"profile \"a\" {\npolicy { tmp = 1 }\n}":    `"shared" or "private"`,
		"\nescalation { redundant = \"ask\" }":      `"refuse" or "run"`,
		"\nx = " + strings.Repeat("[", 100_000):     "simplify",
		"\nx = " + strings.Repeat("!", 100_000):     "simplify",
	} {
		t.Run(fmt.Sprintf("%.50s", text), func(t *testing.T) {
			m := newMachine(t)
			_, err := m.load(shellBlock+text+"\n", "")
			wantProblem(t, err, "has 1 problem", m.dir+"/deploy.hcl:3:", fix)
		})
	}
}

func TestProfiles(t *testing.T) {
	m := newMachine(t)
	const text = shellBlock + `policy {
  hide = ["a"]
  protect = ["b"]
  network = "proxy"
  allow_hosts = ["example.com"]
}
profile "off" {
  policy {
    hide = []
    network = "none"
  }
}
profile "elsewhere" {
  plugin "fs" "not-installed" { path = env("UNSET") }
}
profile "empty" { without = ["shell"] }
`
	t.Setenv("CORDON_PROFILE", "off")
	if p := m.mustLoad(text, "").Policy; len(p.Hide) != 0 || len(p.AllowHosts) != 0 || !slices.Equal(p.Protect, []string{"b"}) {
		t.Errorf("got %+v", p)
	}
	_, err := m.load(text, "elsewhere")
	wantProblem(t, err, "deploy.hcl:15:", "UNSET is not set")
	_, err = m.load(text, "empty")
	wantProblem(t, err, "deploy.hcl:17:", "which the host requires", "from `without`")
	_, err = m.load(text, "of")
	wantProblem(t, err, `Unknown profile "of"`, `"off", "elsewhere" or "empty"`)
}

func TestHooks(t *testing.T) {
	m := newMachine(t)
	script, guard, log := m.write(m.dir+"/a b.py", "", 0o644), m.write(m.home+"/guard", "", 0o755), m.write(m.home+"/log", "", 0o644)
	check := m.write(m.dir+"/check.sh", "", 0o755)
	for _, c := range []struct{ command, want, program string }{
		{"./check.sh --x; true", "'" + check + "' --x; true", check},
		{`python3 "a b.py" | cat`, "python3 '" + script + "' | cat", script},
		{`python3 -u -X dev "a b.py"`, "python3 -u -X dev '" + script + "'", script},
		{`A=1 /usr/bin/env -u B C=2 python3 -Werror a\ b.py`, "A=1 /usr/bin/env -u B C=2 python3 -Werror '" + script + "'", script},
		{"exec bash -eo pipefail check.sh 2>" + log, "exec bash -eo pipefail '" + check + "' 2>" + log, check},
		{"python3 -um json.tool|" + guard, "", guard},
		{"cat >> " + log + " && ~/guard", "", guard},
		{`"$HOME/guard"`, "", guard},
		{"sh -c 'exit 2'; " + guard, "", guard},
	} {
		d := m.mustLoad(fmt.Sprintf("%shook \"post_tool\" {\nmatch = \"bash|job_.*\"\ntimeout = \"2m\"\ncommand = %q\n}", shellBlock, c.command), "")
		h := d.Hooks[0]
		if c.want == "" {
			c.want = c.command
		}
		if h.Command != c.want || !slices.Contains(d.Programs, c.program) || slices.Contains(d.Programs, log) {
			t.Errorf("%s: became %s, and protects %q", c.command, h.Command, d.Programs)
		}
		if h.Event != PostTool || h.Timeout != 2*time.Minute || !h.Matches("job_kill") || h.Matches("write") || h.Matches("bashful") {
			t.Errorf("got %+v", h)
		}
	}
}

func TestHookScriptsInTheWorkspace(t *testing.T) {
	for command, want := range map[string]string{
		`"$CLAUDE_PROJECT_DIR"/hooks/g`:                   "./hooks/g",
		`uv run "${CLAUDE_PROJECT_DIR}/g.py" "$PWD/data"`: "./g.py",
		`cat|python3 -u g.py >"$PWD/out.sh" 2>&1 # ./no`:  "g.py",
		`bash -ec '"$PWD"/g; x=$(./h arg)'`:               "./g ./h",
		`cat "$PWD/log" $(pwd)/x; node .`:                 "",
		"cat <<END\nsrc/\nEND":                            "",
	} {
		if got := strings.Join(newMachine(t).hook(command).WorkspacePrograms, " "); got != want {
			t.Errorf("%s: protects %q, want %q", command, got, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(examples.Deploy)
	f.Add(shellBlock + "hook \"pre_tool\" {\ncommand = \"sh 'x\"\nmatch = \"a|b\"\n}\npolicy { hide = [for x in [1, null]: x] }")
	m := newMachine(f)
	f.Fuzz(func(t *testing.T, text string) {
		m.t = t
		d, err := m.load(text, "")
		if err != nil {
			wantProblem(t, err, "deploy.hcl")
		} else if !d.Policy.Mode.Valid() || d.Plugin(sdk.SeamShell) == nil {
			t.Errorf("loaded %+v", d)
		}
	})
}

func TestAProfileExtendsLists(t *testing.T) {
	m := newMachine(t)
	const text = `
policy {
  hide        = ["a"]
  protect     = ["b"]
  allow_ports = [3001]
}
plugin "shell" "bash-local" {}
profile "more" {
  extend {
    hide          = ["**/*.pem"]
    protect       = ["d"]
    readable      = ["e"]
    publish_ports = [3002]
  }
  policy {
    protect = ["c"]
    network = "none"
  }
}
profile "other" {
  extend {
    hide = ["f"]
  }
}
`
	for profile, want := range map[string]string{"": "[a] [b] [] []", "more": "[a **/*.pem] [c d] [e] [3002]", "other": "[a f] [b] [] []"} {
		p := m.mustLoad(text, profile).Policy
		if got := fmt.Sprint(p.Hide, p.Protect, p.Readable, p.PublishPorts); got != want {
			t.Errorf("the profile %q has %s, want %s", profile, got, want)
		}
	}
	for line, want := range map[string]string{
		`mode = "read-only"`: `"allow_sockets"`, `allow_hosts = ["example.com"]`: "no effect", `publish_ports = [3001]`: "in both",
	} {
		if _, err := m.load(strings.Replace(text, `hide = ["f"]`, line, 1), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("extending with %s: %v", line, err)
		}
	}
}
