package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cordon/cordon/itest/harness"
)

const (
	// shownHome is what the pages call the home folder.
	shownHome = "/home/me"
	// question ends a line on which the page shows an answer being typed.
	question = "[y/N] "
	// elision stands for any text in a line or, on a line of its own, for any number of lines.
	elision = "…"
)

func TestTheReadmeShowsARealRun(t *testing.T) {
	e := newcomer(t)
	e.Mkdir(e.Home + "/notes")
	e.Write(e.Home+"/project/src/main.go", "package main\n")

	follow(t, e, "README.md", e.Home+"/project")

	e.WantFile(e.Home+"/notes/todo.txt", "")
	e.WantFile(e.Home+"/project/src/main.go", "package main\n")
}

func TestTheWalkthroughCanBeFollowed(t *testing.T) {
	e := newcomer(t)

	follow(t, e, "docs/walkthrough.md", e.Home)

	e.WantFile(e.Home+"/cordon-tour/notes/monday.txt", "")
	e.WantFile(e.Home+"/cordon-tour/project/src/hello.txt", "hello\n")
	e.WantMissing(e.Home + "/.codex/config.toml")
}

// newcomer returns a user who has only just installed Cordon.
// The pages show the messages of the namespace runner, so a machine without it cannot follow them word for word.
func newcomer(t *testing.T) *harness.Env {
	t.Helper()
	e := harness.NewOn(t, "namespace", os.Getuid())
	if err := os.RemoveAll(e.Home + "/.config"); err != nil {
		t.Fatal(err)
	}
	e.Unsetenv("CORDON_STATE_DIR")
	e.Setenv("PATH", e.Bin+":"+os.Getenv("PATH"))
	return e
}

// step is a command on a page, and the output that the page shows for it.
type step struct {
	command string
	shown   []string
}

// steps returns the commands in the page's "console" blocks.
func steps(t *testing.T, page string) []step {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Repo(t), page))
	if err != nil {
		t.Fatal(err)
	}
	var found []step
	for _, block := range regexp.MustCompile("(?ms)^```console\n(\\$ .*?)^```").FindAllStringSubmatch(string(text), -1) {
		for line := range strings.Lines(block[1]) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				found = append(found, step{command: strings.TrimSpace(command)})
				continue
			}
			last := &found[len(found)-1]
			last.shown = append(last.shown, line)
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s shows no command", page)
	}
	return found
}

// pattern matches the whole of the output that the step shows.
func (s step) pattern() *regexp.Regexp {
	var pattern strings.Builder
	for _, line := range s.shown {
		if line == elision+"\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), elision, ".*"))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

// answer is what the step shows being typed. If it shows no question, that is an empty line, which rejects.
func (s step) answer() string {
	for _, line := range s.shown {
		if _, typed, asked := strings.Cut(line, question); asked {
			return typed
		}
	}
	return "\n"
}

// follow runs the page's commands in order, starting in dir.
func follow(t *testing.T, e *harness.Env, page, dir string) {
	t.Helper()
	for _, s := range steps(t, page) {
		var output string
		output, dir = onTerminal(t, e, s, dir)
		output = strings.NewReplacer("\r\n", "\n", e.Home, shownHome).Replace(output)
		if !s.pattern().MatchString(output) {
			t.Fatalf("%s: $ %s\nprinted:\n%s\nbut the page shows:\n%s", page, s.command, output, strings.Join(s.shown, ""))
		}
	}
}

// onTerminal runs one step in dir, and returns what the terminal showed and the folder that the shell ended in.
func onTerminal(t *testing.T, e *harness.Env, s step, dir string) (output, endedIn string) {
	t.Helper()
	dirFile := e.Dir + "/pwd"
	cmd := e.Program("bash", "-c", s.command+"\n"+`printf %s "$PWD" >"$0"`, dirFile)
	cmd.Dir = dir
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = false, true, true
	terminal, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	hung := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()

	// The read fails once the command has ended, and so closed the terminal's other side.
	for chunk := make([]byte, 4096); ; {
		n, err := terminal.Read(chunk)
		if err != nil {
			break
		}
		output += string(chunk[:n])
		if strings.HasSuffix(output, question) {
			if _, err := terminal.WriteString(s.answer()); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("$ %s\n%s\n%v", s.command, output, err)
	}
	return output, e.Read(dirFile)
}
