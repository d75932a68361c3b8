package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// backends are the profiles that differ only in the witness.
var backends = []struct{ name, with, without string }{
	{"namespace", "", "no-witness"},
	{"Landlock", "landlock", "landlock-no-witness"},
}

// against races a script with and without the witness, on each runner.
func (l *lab) against(title string, rounds int, script string, factor float64, plus time.Duration) error {
	var field []*contestant
	for _, b := range backends {
		without := l.script(b.name+", no witness", b.without, script, nil)
		field = append(field, without, l.script(b.name, b.with, script, &target{of: without, factor: factor, plus: plus}))
	}
	defer l.stopServers()
	return race(title, rounds, field...)
}

func (l *lab) witnessPerCall() error {
	return l.against("The witness: `true`", 5*l.rounds, "true", 1, time.Millisecond)
}

func (l *lab) witnessBuild() error {
	if err := os.WriteFile(filepath.Join(l.workspace, "main.go"), []byte("package main\n\nimport \"fmt\"\n\nfunc main() { fmt.Println() }\n"), 0o600); err != nil {
		return err
	}
	const script = `GOCACHE=$PWD/cold go build -o /dev/null main.go && rm -rf cold`
	return l.against("The witness: a cold `go build`", max(l.rounds/12, 1), script, 1.05, 0)
}

func goRoot() (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	return strings.TrimSpace(string(root)), err
}

func (l *lab) witnessUntar() error {
	root, err := goRoot()
	if err != nil {
		return err
	}
	archive := filepath.Join(l.dir, "src.tar")
	if err := l.run(nil, "tar", "-C", root, "--mode=u+w", "-cf", archive, "src"); err != nil {
		return err
	}
	return l.against("The witness: untar and delete Go's source tree", max(l.rounds/6, 1), "tar -xf "+archive+" && rm -rf src", 1.7, 0)
}

// witnessFlood reads memory after a million denied calls, when the heaps have their working size, and after a million more.
func (l *lab) witnessFlood() error {
	s, err := l.serve("")
	if err != nil {
		return err
	}
	fmt.Printf("\n| Memory of the host and plugins | PSS | Target | |\n|---|---|---|---|\n")
	previous := 0.0
	const calls = 1_000_000
	for round := 1; round <= 2; round++ {
		script := fmt.Sprintf(`cd %s; for ((i = 0; i < %d; i++)); do true > $i; done 2>&-; true`, l.dir, calls)
		if err := s.bash(script, `"denied":true`); err != nil {
			return err
		}
		pss, err := treePSS(strconv.Itoa(s.cmd.Process.Pid))
		if err != nil {
			return err
		}
		goal, verdict := "", ""
		if previous > 0 {
			goal, verdict = fmt.Sprintf("at most %gx the row above", flatGrowth), met(pss <= flatGrowth*previous)
		}
		fmt.Printf("| after %d denied calls | %.1f MiB | %s | %s |\n", round*calls, pss, goal, verdict)
		previous = pss
	}
	return nil
}
