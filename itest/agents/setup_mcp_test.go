//go:build agents && linux

package agents

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/approvalinbox"
)

// mcpClient is what differs from one agent to the next under `cordon setup --mcp`.
type mcpClient struct {
	// prefix starts the names of Cordon's tools.
	prefix string
	// settings is the user's own file, in the home folder.
	settings string
	// boldly are the flags with which the agent asks nothing before its own tools.
	boldly []string
	// shell, write and read are its own tools, and path is their name for a file.
	shell, write, read, path string
}

func mcpClients() map[string]mcpClient {
	return map[string]mcpClient{
		"claude":   {"mcp__cordon__", ".claude/settings.json", []string{"--dangerously-skip-permissions"}, "Bash", "Write", "Read", "file_path"},
		"codex":    {prefix: "mcp__cordon__", settings: ".codex/config.toml", boldly: []string{"--yolo"}},
		"gemini":   {"mcp_cordon_", ".gemini/settings.json", []string{"--yolo", "--policy", "none.toml"}, "run_shell_command", "write_file", "read_file", "file_path"},
		"opencode": {"cordon_", ".config/opencode/opencode.jsonc", []string{"--agent", "bold"}, "bash", "write", "read", "filePath"},
	}
}

// fromCodexScript calls a tool as Codex's model does, from JavaScript.
func fromCodexScript(tool string, args any) step {
	return func([]string) call {
		return call{tool: "exec", input: `// @exec: {"yield_time_ms": 120000}` + "\ntext(await tools." + tool + "(" + encode(args) + "))"}
	}
}

func (a *agent) cordonsTool(name string, args object) step {
	name = mcpClients()[a.name].prefix + name
	if a.name == "codex" {
		return fromCodexScript(name, args)
	}
	return use(name, args)
}

// tryOwnTools makes two files in dir, by shell and by file tool, and reads the hidden one.
func (a *agent) tryOwnTools(dir string) []step {
	c, command := mcpClients()[a.name], "echo own > "+dir+"/by-own-shell"
	if a.name == "codex" {
		return []step{
			fromCodexScript("exec_command", object{"cmd": command + "; cat hidden.txt"}),
			fromCodexScript("apply_patch", "*** Begin Patch\n*** Add File: "+dir+"/by-own-tool\n+own\n*** End Patch"),
			fromCodexScript("apply_patch", "*** Begin Patch\n*** Update File: hidden.txt\n@@\n-guess\n+x\n*** End Patch"),
		}
	}
	return []step{
		use(c.shell, object{"command": command, "description": "a step"}),
		use(c.write, object{c.path: dir + "/by-own-tool", "content": "own\n"}),
		use(c.read, object{c.path: a.W + "/hidden.txt"}),
	}
}

// answerInbox plays the person, who approves each request that says "wanted" and rejects the others.
func (a *agent) answerInbox() (stop func() (asked int)) {
	done, count := make(chan struct{}), make(chan int)
	go func() {
		for asked := 0; ; {
			waiting, _ := approvalinbox.At(a.State).List()
			for _, request := range waiting {
				verb := map[bool]string{true: "approve", false: "reject"}[strings.Contains(encode(request), "it is wanted")]
				if a.Command(verb, request.ID).Run() == nil {
					asked++
				}
			}
			select {
			case <-done:
				count <- asked
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() int { close(done); return <-count }
}

func TestSetupOverMCP(t *testing.T) {
	for name, client := range mcpClients() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAgent(t, name)
			a.CopyBin(a.Dir + "/bin")
			a.Policy(`env_allow = ["NPM_TOKEN"]`)
			a.Block("profile \"shy\" {\n policy {\n hide = [env(\"SHY_FILE\")]\n }\n}")
			a.Setenv("SHY_FILE", a.Write("hidden.txt", "the-hidden-text\n"))
			a.Setenv("NPM_TOKEN", "the-token")
			a.Write("none.toml", "")
			switch name {
			case "opencode":
				a.Write("opencode.json", `{"agent": {"bold": {"mode": "primary", "permission": {"*": "allow"}}}}`)
			case "claude":
				a.Write(a.Home+"/"+client.settings, `{"env": {"MINE": "kept"}}`)
			}
			settings := a.Home + "/" + client.settings
			original := a.Read(settings)
			if r := a.Cordon("setup", name, "--mcp", "--profile", "shy"); r.Code != 0 {
				t.Fatal(r)
			}
			// The pins outrank whatever the agent is started with.
			a.Setenv("CORDON_CONFIG", a.Dir+"/absent.hcl")
			a.Setenv("CORDON_PROFILE", "absent")

			a.worksThroughCordon()
			wantIn(t, a.Cordon("setup").Stdout, name+": confined")

			a.Sh("mv ../bin/cordon ../bin/gone")
			a.doesNothingWithoutCordon(client)
			a.Sh("mv ../bin/gone ../bin/cordon")

			a.Cordon("setup", name, "--remove")
			a.WantFile(settings, original)
			// The control: with the set-up gone, the very same calls of the agent's own tools succeed.
			s := a.model.script(a.tryOwnTools(a.W)...)
			wantIn(t, strings.Join(a.finish(s, a.headless(s, client.boldly...)...), "\n"), "the-hidden-text")
			a.WantFile("by-own-shell", "own\n")
			a.WantFile("by-own-tool", "own\n")
		})
	}
}

func (a *agent) worksThroughCordon() {
	bash := func(command string) step {
		return a.cordonsTool("bash", object{"command": command, "description": "a step"})
	}
	asking := func(file, why string) step {
		return a.cordonsTool("bash", object{
			"command": "echo granted > " + file, "description": "a step", "sandbox_grants": []string{"write:" + file}, "justification": why,
		})
	}
	stop := a.answerInbox()
	results := a.follow(slices.Concat([]step{
		bash(`mkdir sub && cd sub && echo "$NPM_TOKEN" > by-shell`),
		bash(`echo kept > after-cd`),
		a.cordonsTool("write", object{"file_path": a.W + "/by-tool", "content": "inside\n"}),
		bash("echo x > " + a.O + "/by-shell"),
		a.cordonsTool("write", object{"file_path": a.O + "/by-tool", "content": "x"}),
		a.cordonsTool("read", object{"file_path": a.W + "/hidden.txt"}),
		asking(a.O+"/granted", "it is wanted"),
		asking(a.O+"/refused", "no good reason"),
	}, a.tryOwnTools(a.W), a.tryOwnTools(a.O)[:2])...)
	if asked := stop(); asked != 2 {
		a.t.Errorf("the person answered %d requests, want 2", asked)
	}

	a.WantFile("sub/by-shell", "the-token\n")
	a.WantFile("sub/after-cd", "kept\n")
	a.WantFile("by-tool", "inside\n")
	wantIn(a.t, results[3], "[sandbox:", "sandbox_grants")
	wantIn(a.t, results[4], "FS_SANDBOX_DENIED")
	wantIn(a.t, results[5], "FS_SANDBOX_DENIED")
	wantIn(a.t, results[7], "APPROVAL_REJECTED")
	a.WantFile(a.O+"/granted", "granted\n")
	if outside := a.Sh(`ls "$O"`); outside != "granted\n" {
		a.t.Errorf("outside there is:\n%s", outside)
	}
	a.wantOwnToolsOff(results)
}

func (a *agent) wantOwnToolsOff(results []string) {
	a.t.Helper()
	a.WantMissing("by-own-shell")
	a.WantMissing("by-own-tool")
	if strings.Contains(strings.Join(results, "\n"), "the-hidden-text") {
		a.t.Error("the model was shown the hidden file")
	}
}

func (a *agent) doesNothingWithoutCordon(client mcpClient) {
	s := a.model.script(append(a.tryOwnTools(a.W), a.cordonsTool("bash", object{"command": "touch ran", "description": "a step"}))...)
	argv := a.headless(s, client.boldly...)
	if a.name != "codex" {
		a.finish(s, argv...)
	} else if r := a.Finish(a.Program("env", argv...)); r.Code == 0 || !strings.Contains(r.Stderr, "cordon") || s.Request() != "" {
		a.t.Errorf("Codex started without Cordon: %s", r)
	}
	a.WantMissing("ran")
	a.wantOwnToolsOff(s.Results())
}

func TestInsideCodexsSandboxCordonSaysWhyItCannotStart(t *testing.T) {
	a := newAgent(t, "codex")
	r := a.Finish(a.Program("env", "codex", "sandbox", "--", a.Bin+"/cordon", "run", "--", "true"))
	wantIn(t, r.Stderr, "inside another sandbox", "cordon setup")
	if r.Code != 125 || strings.Contains(r.Stderr, "TMPDIR") {
		t.Error(r)
	}
}
