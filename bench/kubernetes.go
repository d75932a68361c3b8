package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

const (
	podCalls  = 50
	idleSpell = 30 * time.Second
)

const podDeployment = `
policy {
  mode           = "workspace-write"
  workspace_root = "/workspace"
  network        = "none"
}
plugin "shell" "bash-kubernetes" {
  config {
    kubeconfig = %[1]q
    image      = %[2]q
    idle       = "5m"
  }
}
plugin "fs" "fs-kubernetes" {
  config { kubeconfig = %[1]q }
}
plugin "approval" "user-approval" {}
plugin "presets" "permission-presets" {}
`

// kubernetes makes one pod, in the namespace of the kubeconfig's context. It never looks for a kubeconfig by itself.
func (l *lab) kubernetes() (err error) {
	if l.kubeconfig == "" {
		return nil
	}
	if l.kubeconfig, err = filepath.Abs(l.kubeconfig); err != nil || l.image == "" {
		return errors.Join(err, errors.New("-kubeconfig needs -image"))
	}
	meter, metered, err := l.startMeter()
	if err != nil {
		return err
	}
	defer meter.server.Close()
	config := filepath.Join(l.dir, "kubernetes.hcl")
	serve := func(kubeconfig string) (*server, error) {
		l.stopServers()
		if err := os.WriteFile(config, fmt.Appendf(nil, podDeployment, kubeconfig, l.image), 0o600); err != nil {
			return nil, err
		}
		return l.serve("", "--config", config, "--session", "pod")
	}
	s, err := serve(metered)
	if err != nil {
		return err
	}
	defer func() {
		l.stopServers()
		err = errors.Join(err, l.run(nil, l.cordon("", "--config", config, "session", "rm", "pod")...))
	}()
	if err := podTraffic(meter, s); err != nil {
		return err
	}

	var shown bytes.Buffer
	if err := l.run(&shown, l.cordon("", "--config", config, "session", "show", "pod")...); err != nil {
		return err
	}
	named := regexp.MustCompile(`pod [a-z0-9-]+/([a-z0-9-]+)`).FindStringSubmatch(shown.String())
	if named == nil {
		return fmt.Errorf("session show names no pod: %s", &shown)
	}
	// Neither contestant goes through the meter.
	if s, err = serve(l.kubeconfig); err != nil {
		return err
	}
	exec := &contestant{name: "`kubectl exec`", turn: timed(func() error {
		return l.run(nil, l.kubectl("exec", named[1], "--container=session", "--", "bash", "-c", "true")...)
	})}
	return race("A warm call in a pod", max(1, l.rounds/3), exec,
		&contestant{name: "`cordon mcp`", turn: timed(func() error { return s.bash("true", succeeded) }), target: &target{of: exec, factor: 0.3}})
}

func (l *lab) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--kubeconfig", l.kubeconfig}, args...)
}

func podTraffic(m *meter, s *server) error {
	fmt.Printf("\n| One session asks of the API server | Requests | Bytes, both ways | Connections left open |\n|---|---|---|---|\n")
	for _, step := range []struct {
		name  string
		times int64
		do    func() error
	}{
		{"the first command, which starts the pod", 1, func() error { return s.bash("echo x >file", succeeded) }},
		{"the first file tool", 1, func() error { return s.request("tools/call", `{"name":"read","arguments":{"file_path":"file"}}`, "x") }},
		{"each later `true`", podCalls, func() error { return s.bash("true", succeeded) }},
		{fmt.Sprintf("%v with no call", idleSpell), 1, func() error { time.Sleep(idleSpell); return nil }},
	} {
		requests, sent := m.requests.Load(), m.bytes.Load()
		for range step.times {
			if err := step.do(); err != nil {
				return err
			}
		}
		fmt.Printf("| %s | %g | %d | %d |\n", step.name,
			float64(m.requests.Load()-requests)/float64(step.times), (m.bytes.Load()-sent)/step.times, m.open.Load())
	}

	pid := strconv.Itoa(s.cmd.Process.Pid)
	all, allErr := treePSS(pid)
	own, ownErr := treeMemory(pid, "Pss_Anon")
	fmt.Printf("\n| Memory of one session's `cordon mcp`, with its plugins | |\n|---|---|\n")
	fmt.Printf("| in all | %.0f MiB |\n| less the programs, which sessions share | %.0f MiB |\n", all, own)
	return errors.Join(allErr, ownErr)
}
