package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// deployment is the default one, with a profile for each thing that is compared. Its runner is the first in the default chain.
const deployment = `
policy { mode = "workspace-write" }
plugin "sandbox" "sandbox-local" {}
plugin "shell" "bash-sandbox" {}
plugin "fs" "fs-sandbox" {}
plugin "approval" "user-approval" {}
plugin "presets" "permission-presets" {}
plugin "snapshot" "snapshot-local" {}

profile "bwrap" {
  plugin "sandbox" "sandbox-local" {
    config { runners = ["bwrap"] }
  }
}
profile "landlock" {
  plugin "sandbox" "sandbox-local" {
    config { runners = ["landlock"] }
  }
}
profile "no-witness" {
  plugin "shell" "bash-sandbox" {
    config { witness = false }
  }
}
profile "landlock-no-witness" {
  plugin "sandbox" "sandbox-local" {
    config { runners = ["landlock"] }
  }
  plugin "shell" "bash-sandbox" {
    config { witness = false }
  }
}
profile "no-snapshot" {
  without = ["snapshot"]
}
profile "landlock-no-snapshot" {
  without = ["snapshot"]
  plugin "sandbox" "sandbox-local" {
    config { runners = ["landlock"] }
  }
}
profile "secrets" {
  policy { hide_secrets = true }
}
profile "none" {
  policy { network = "none" }
}
profile "proxy" {
  policy {
    network     = "proxy"
    allow_hosts = ["example.com"]
  }
}
`

// A lab is a scratch home and workspace, which every contestant shares. The
// workspace is a git repository, so that Cordon has its usual paths to protect.
type lab struct {
	options
	dir, workspace string
	env            []string
	servers        []*server
}

func newLab(opts options) (*lab, error) {
	dir, err := os.MkdirTemp("/var/tmp", "cordon-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{options: opts, dir: dir, workspace: filepath.Join(dir, "workspace")}
	home, config := filepath.Join(dir, "home"), filepath.Join(dir, "deploy.hcl")
	l.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CORDON_CONFIG=" + config, "CORDON_STATE_DIR=" + filepath.Join(dir, "state")}
	l.bin, err = filepath.Abs(opts.bin)
	err = errors.Join(err, os.Mkdir(l.workspace, 0o700), os.Mkdir(home, 0o700), os.WriteFile(config, []byte(deployment), 0o600))
	if err == nil {
		err = l.run(nil, "git", "init", "-q")
	}
	if err == nil {
		err = l.checkRunner()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// checkRunner refuses a machine on which another runner would be timed under the name of the first.
func (l *lab) checkRunner() error {
	var facts bytes.Buffer
	if err := l.run(&facts, l.cordon("", "run", "--json", "--", "true")...); err != nil {
		return err
	}
	if !bytes.Contains(facts.Bytes(), []byte(`"backend":"namespace"`)) {
		return errors.New("the namespace runner does not work here; `cordon doctor` says why")
	}
	return nil
}

func (l *lab) close() { _ = os.RemoveAll(l.dir) }

func (l *lab) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = l.workspace, l.env
	return cmd
}

func (l *lab) run(stdout io.Writer, argv ...string) error {
	var stderr bytes.Buffer
	cmd := l.command(argv...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(argv[0]), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

func (l *lab) cordon(profile string, args ...string) []string {
	argv := []string{filepath.Join(l.bin, "cordon")}
	if profile != "" {
		argv = append(argv, "--profile="+profile)
	}
	return append(argv, args...)
}

func bash(script string) []string { return []string{"bash", "-c", script} }

// bwrap is the least that gives workspace-write.
func (l *lab) bwrap(script string) []string {
	return append([]string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent",
		"--bind", "/tmp", "/tmp", "--bind", l.workspace, l.workspace, "--",
	}, bash(script)...)
}

func (l *lab) codexSandbox(script string) []string {
	return append([]string{l.codex, "sandbox", "-P", ":workspace", "--"}, bash(script)...)
}

func lookPath(name string) string {
	path, _ := exec.LookPath(name)
	return path
}

// findCodex looks past npm's launcher, whose Node start-up is not Codex's sandbox's fault.
func findCodex() string {
	launcher, err := filepath.EvalSymlinks(lookPath("codex"))
	if err != nil || launcher == "." {
		return ""
	}
	if !strings.HasSuffix(launcher, ".js") {
		return launcher
	}
	pkg := filepath.Dir(filepath.Dir(launcher))
	for _, holder := range []string{pkg + "/node_modules/@openai/codex-linux-*", pkg + "-linux-*"} {
		if found, _ := filepath.Glob(holder + "/vendor/*/*/codex"); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

func machine() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	load, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%s, %d cores, Linux %s, %s; load average %s at the start.",
		procField("/proc/cpuinfo", "model name"), runtime.NumCPU(), bytes.TrimSpace(kernel), runtime.Version(), first)
}

// procField returns the first value of a "name: value" file, or "".
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
