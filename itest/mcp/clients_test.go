package mcp

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// approveAsTold makes an escalated call, and approves it with the command that its progress names.
func approveAsTold(t *testing.T, e *harness.Env, opts harness.MCPOptions, command string) harness.ToolResult {
	t.Helper()
	told := regexp.MustCompile("`cordon approvals --watch`.*`cordon approve (\\w+)`")
	opts.Client.ProgressNotificationHandler = func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
		if id := told.FindStringSubmatch(req.Params.Message); id != nil && strings.Contains(e.Cordon("approvals").Stdout, writeOutside) {
			e.Cordon("approve", id[1])
		}
	}
	params := &mcp.CallToolParams{Name: "bash", Arguments: escalated(command)}
	params.SetProgressToken("token")
	res, err := e.MCPWith(opts).CallTool(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	return harness.Decode(t, res)
}

func TestARequestThatTheClientCannotShowWaitsInTheInboxAndSaysSo(t *testing.T) {
	tall := strings.Repeat("# a line\n", 30) + writeOutside
	for name, c := range map[string]struct {
		client, revision, command string
		// answer is nil if no form may come.
		answer *mcp.ElicitResult
	}{
		"dismissed at once":              {"itest", oldRevision, writeOutside, &mcp.ElicitResult{Action: "cancel"}},
		"dismissed at once, round trip":  {"itest", newRevision, writeOutside, &mcp.ElicitResult{Action: "cancel"}},
		"declined unseen":                {"codex-mcp-client", oldRevision, writeOutside, &mcp.ElicitResult{Action: "decline"}},
		"taller than the terminal":       {"codex-mcp-client", newRevision, tall, decide("send-to-inbox")},
		"more than the form's four rows": {"claude-code", newRevision, writeOutside, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			opts := answering(c.revision, func(p *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				if c.answer == nil || c.command == tall && strings.Contains(fmt.Sprint(p.RequestedSchema), "allow-") {
					t.Errorf("the client was given a form that it would cut: %+v", p)
				}
				return c.answer, nil
			})
			opts.Name = c.client
			if r := approveAsTold(t, e, opts, c.command); r.IsError {
				t.Error(r.Text)
			}
			e.WantFile(e.O+"/x", "ran\n")
		})
	}
}

func TestAWaitIsAnnouncedWhenTheClientIsNoAnswerer(t *testing.T) {
	e := harness.New(t)
	e.Configure(sdk.SeamApproval, `answerers = ["inbox"]`)
	approveAsTold(t, e, harness.MCPOptions{}, writeOutside)
	e.WantFile(e.O+"/x", "ran\n")
}

func TestAFormCanAllowOnlyWhatItShowed(t *testing.T) {
	e := harness.New(t)
	opts := answering(newRevision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) { return nil, nil })
	opts.Name, opts.Client.MultiRoundTrip = "codex-mcp-client", &mcp.MultiRoundTripOptions{Disabled: true}
	c := e.MCPWith(opts)
	allow := func(command string) (shown string, _ harness.ToolResult) {
		params := &mcp.CallToolParams{Name: "bash", Arguments: escalated(command)}
		res, err := c.CallTool(t.Context(), params)
		if err == nil {
			shown = res.InputRequests["approval"].(*mcp.ElicitParams).Message
			params.RequestState, params.InputResponses = res.RequestState, mcp.InputResponseMap{"approval": decide("allow-once")}
			res, err = c.CallTool(t.Context(), params)
		}
		if err != nil {
			t.Fatal(err)
		}
		return shown, harness.Decode(t, res)
	}
	for _, padding := range []string{strings.Repeat(" ", 2000), strings.Repeat("語", 600), strings.Repeat(strings.Repeat("x", 39)+" ", 18)} {
		_, r := allow(": " + padding + ";" + writeOutside)
		wantError(t, r, "APPROVAL_UNAVAILABLE")
	}
	e.WantMissing(e.O + "/x")
	if shown, _ := allow(writeOutside); !strings.Contains(shown, writeOutside) || !strings.HasSuffix(shown, "\n[end of request]") {
		t.Errorf("the short request:\n%s", shown)
	}
	e.WantFile(e.O+"/x", "ran\n")
}

func TestResultsFitTheClientWithCordonsLinesIntact(t *testing.T) {
	for _, c := range []struct {
		client       string
		flags        []string
		bytes, lines int
	}{
		{"claude-code", nil, 25_000, 25_000},
		{"codex-mcp-client", nil, 40_000, 40_000},
		{"gemini-cli-mcp-client", nil, 40_000, 40_000},
		{"opencode", nil, 51_200, 2_000},
		{"itest", []string{"--max-result", "4000"}, 4_000, 4_000},
	} {
		t.Run(c.client, func(t *testing.T) {
			e := harness.New(t)
			client := e.MCPWith(harness.MCPOptions{Name: c.client, Flags: c.flags})
			contexts := 0
			call := func(tool string, args harness.Args, parts ...string) harness.ToolResult {
				t.Helper()
				r := client.Call(tool, args)
				contexts += strings.Count(r.Context, "[Cordon policy.")
				if all := r.Text + r.Context; len(all) > c.bytes || strings.Count(all, "\n") >= c.lines || !utf8.ValidString(all) {
					t.Errorf("%v: %d bytes in %d lines", args, len(all), strings.Count(all, "\n"))
				}
				for _, part := range parts {
					if !strings.Contains(r.Text, part) {
						t.Errorf("%v: %q is missing from the text that ends\n%s", args, part, r.Text[max(0, len(r.Text)-1500):])
					}
				}
				return r
			}
			const noisy = `seq 12000; yes $'é\xff' | head -c 100000 >&2; touch "$O/x"; exit 3`
			whole := []string{"\n12000\n[stderr]\n", "[sandbox: denied create " + e.O + "/x]", "escalation available", "\n[exit code: 3]"}
			r := call("bash", harness.Args{"command": noisy}, whole...)
			spill := regexp.MustCompile(`full output: (.*)\]`).FindStringSubmatch(r.Text)
			if want := e.Sh("seq 12000"); spill == nil || e.Read(spill[1]) != want || r.Facts.Stdout.Text != want {
				t.Errorf("the spill %v or the facts lack some of stdout", spill)
			}
			job := call("bash", harness.Args{"command": noisy, "run_in_background": true}).Facts.JobID
			call("job_output", harness.Args{"job_id": job, "wait": true}, append(whole, "[status: completed]")...)

			// Denials alone can be too long.
			deep := e.Mkdir(e.O + strings.Repeat("/"+strings.Repeat("d", 250), 10))
			call("bash", harness.Args{"command": "cd " + deep + "; touch {1..32} 2>/dev/null; exit 4"}, "[sandbox: file access denied", "full output", "[exit code: 4]")

			e.Sh(`seq -f '%060g' 3000 > long`)
			r = call("read", harness.Args{"file_path": "long"}, "     1\t")
			shown := strings.Count(r.Text, "\n")
			if !strings.HasSuffix(r.Text, fmt.Sprintf("%060d\n[lines 1-%[1]d shown; the file goes on: read again with offset=%d]", shown, shown+1)) {
				t.Errorf("a read ends with %q", r.Text[len(r.Text)-200:])
			}
			if contexts != 1 {
				t.Errorf("the policy context came %d times", contexts)
			}
		})
	}
}

func TestAnUnknownClientGetsAllThatIsKept(t *testing.T) {
	e := harness.New(t)
	if r := e.MCP().Bash("seq 12000"); r.Text != e.Sh("seq 12000") {
		t.Errorf("%d bytes came", len(r.Text))
	}
	if r := e.Cordon("mcp", "--max-result", "10"); r.Code != 2 || !strings.Contains(r.Stderr, "at least 4000") {
		t.Error(r)
	}
}

func TestToolsDescribeThemselves(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		e := harness.New(t)
		for client, advised := range map[string]bool{"itest": false, "claude-code": true} {
			opts := answering(revision, func(*mcp.ElicitParams) (*mcp.ElicitResult, error) { return nil, nil })
			opts.Name = client
			c := e.MCPWith(opts)
			if got := c.InitializeResult().Instructions; !strings.Contains(got, "[sandbox: ...]") {
				t.Errorf("the instructions are %q", got)
			}
			if first := toolList(t, c); toolList(t, c) != first {
				t.Error("the list changed")
			}
			for tool, err := range c.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
				a, reads := tool.Annotations, strings.Contains("read job_output job_list", tool.Name)
				if a.ReadOnlyHint != reads || *a.DestructiveHint == reads || *a.OpenWorldHint != (tool.Name == "bash") || tool.Meta["anthropic/alwaysLoad"] != true {
					t.Errorf("%s has %+v and %v", tool.Name, a, tool.Meta)
				}
				if want := advised && !strings.HasPrefix(tool.Name, "job"); strings.Contains(tool.Description, "cordon approvals") != want {
					t.Errorf("%s, for %s: %s", tool.Name, client, tool.Description)
				}
			}
		}
	})
}

func TestAServerStartedAtHomeTakesTheClientsRoot(t *testing.T) {
	uri := func(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
	eachRevision(t, func(t *testing.T, revision string) {
		e := harness.New(t)
		project := e.Mkdir(e.Dir + "/my projéct")
		// writes starts a server in dir, and returns where it works and whether it can write there.
		writes := func(dir, root string, flags ...string) (string, bool) {
			t.Helper()
			e.W = dir
			c := e.MCPWith(harness.MCPOptions{Protocol: revision, Roots: []string{"https://example.com/", root}, Flags: flags})
			defer func() { _ = c.Close() }()
			e.Sh(`rm -f "$HOME/made" "$W/made" "` + project + `/made"`)
			r := c.Bash(`echo -n "$PWD"; touch made`)
			return r.Facts.Stdout.Text, e.Exists(r.Facts.Stdout.Text + "/made")
		}
		workspace := e.W
		for _, c := range []struct {
			dir, root string
			flags     []string
			want      string
			writable  bool
		}{
			{e.Home, uri(project), []string{"--session", "s"}, project, true},
			{e.Home, uri(workspace), []string{"--session", "s"}, project, true},
			{"/", uri(project), []string{"--mode", "read-only"}, project, false},
			{e.Home, uri(e.Home), nil, e.Home, false},
			{e.Home, uri(project + "/missing"), nil, e.Home, false},
			{e.Home, uri(project), []string{"--workspace", workspace}, workspace, true},
			{workspace, uri(project), nil, workspace, true},
		} {
			if got, writable := writes(c.dir, c.root, c.flags...); got != c.want || writable != c.writable {
				t.Errorf("%+v: works in %q, and can write: %v", c, got, writable)
			}
		}
	})
}
