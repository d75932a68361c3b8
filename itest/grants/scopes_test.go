//go:build unix

package grants

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestAGrantLastsAsLongAsItWasAllowed(t *testing.T) {
	e := harness.New(t)
	const touch = `mktemp "$O/x.XXXXXX"`
	grant := "write:" + e.O
	p, other := connect(t, e, "reject", "--session", "s"), connect(t, e, "reject")
	tools, _ := p.ListTools(t.Context(), nil)

	says(t, denied(t, p.Bash(touch), grant).Text, "[sandbox: why: no rule makes it writable", `sandbox_grants: ["`+grant+`"]`)
	fails(t, p.bash(touch, grant), "APPROVAL_REJECTED")
	if entries, _ := os.ReadDir(e.O); len(entries) > 0 {
		t.Errorf("a rejected call made %v", entries)
	}
	form := p.asked(1)
	if lines := strings.Split(form.text, "\n"); lines[1] != "Grant:         "+grant || form.choices != everyScope {
		t.Errorf("%+v", form)
	}

	p.will("allow-once", nil)
	works(t, p.bash(touch, grant))
	denied(t, p.Bash(touch), grant)

	p.will("allow-session", nil)
	says(t, works(t, p.bash(touch, grant)).Context, grant+" (for the session)")
	p.asked(2)
	works(t, p.Bash(touch))
	works(t, p.bash(touch, grant+"/x"))
	works(t, p.Call("write", args{"file_path": e.O + "/y", "content": ""}))
	p.asked(0)
	denied(t, other.Bash(touch), grant)
	says(t, cordon(t, e, "explain", "--session", "s", e.O+"/x"), "write:  allowed", "is opened by the grant "+grant+", held for the session")
	cordon(t, e, "revoke", grant, "--session", "s")
	denied(t, p.Bash(touch), grant)

	p.will("allow-workspace", nil)
	works(t, p.bash(touch, grant))
	works(t, other.Bash(touch))
	if got := e.JSON(touch, "--workspace", e.Mkdir(e.Dir+"/elsewhere")); !got.Sandbox.Denied {
		t.Errorf("another workspace has the grant: %+v", got)
	}
	// The grant is on the disk before the call runs, so it outlives a server that is killed.
	_ = p.Cmd.Process.Kill()
	var listed []struct {
		Grant, Scope, By, Via, Reason string
		Time                          time.Time
	}
	if err := json.Unmarshal([]byte(cordon(t, e, "grants", "--json")), &listed); err != nil || len(listed) != 1 {
		t.Fatal(listed, err)
	}
	if g := listed[0]; g.Grant != grant || g.Scope != "workspace" || g.By == "" || g.Via != "client" || g.Reason != "the task needs it" || g.Time.IsZero() {
		t.Errorf("%+v", g)
	}
	if entries, _ := os.ReadDir(e.W); len(entries) > 0 {
		t.Errorf("the workspace holds %v", entries)
	}
	says(t, cordon(t, e, "session", "log", "s"), "grant/added", "grant/revoked", "allowed-workspace")

	later, _ := other.ListTools(t.Context(), nil)
	before, _ := json.Marshal(tools.Tools)
	if after, _ := json.Marshal(later.Tools); string(before) != string(after) {
		t.Error("a grant changed the tool list")
	}
}

func TestWhatIsNoRequest(t *testing.T) {
	e := harness.New(t)
	p := connect(t, e, "reject")
	for _, grants := range []any{nil, []string{}, "", []string{"write:sub", "read:/etc", "connect:host.invalid"}, "write:."} {
		works(t, p.Call("bash", args{"command": "true", "sandbox_grants": grants}))
		works(t, p.Call("bash", args{"command": "true", "sandbox_grants": grants, "justification": "why"}))
	}
	for _, bad := range []string{"/srv", "exec:/bin/sh", "write:", "write: /srv", "write:$HOME/x", "write:/srv/*", "connect:https://host.invalid/", "connect:host:0"} {
		fails(t, p.bash("true", bad), "INVALID_ARGS")
	}
	fails(t, p.Call("bash", args{"command": "true", "sandbox_grants": []string{"write:" + e.O}}), "INVALID_ARGS", "without a justification")
	fails(t, p.Call("bash", args{"command": "true", "sandbox_grants": 1}), "INVALID_ARGS", "list of strings")
	cordon(t, e, "session", "set", "--approval", "never")
	fails(t, p.bash("true", "write:"+e.O), "APPROVAL_DISABLED", "omit sandbox_grants")
	p.asked(0)
}

func TestRevokingNamesTheJobsThatStillHoldTheGrant(t *testing.T) {
	e := harness.New(t)
	grant := "write:" + e.O
	p := connect(t, e, "reject", "--session", "s")
	background := func() string {
		return p.Call("bash", args{"command": `until [ -e go ]; do sleep 0.01; done; touch "$O/late$RANDOM$RANDOM"`, "run_in_background": true}).Facts.JobID
	}
	without := background()
	cordon(t, e, "grant", "write:../o", "--reason", "a test")
	holding := background()
	out := cordon(t, e, "revoke", grant)
	if says(t, out, holding+" of the session s still holds it"); strings.Contains(out, without+" ") {
		t.Error(out)
	}
	denied(t, p.Bash(`touch "$O/x"`), grant)
	e.Write("go", "")
	works(t, p.Call("job_output", args{"job_id": holding, "wait": true}))
	denied(t, p.Call("job_output", args{"job_id": without, "wait": true}), grant)
	cordon(t, e, "grant", grant)
	if out := cordon(t, e, "revoke", grant); strings.Contains(out, "still holds") {
		t.Error(out)
	}
	says(t, e.Cordon("revoke", grant).Stderr, "does not hold the grant")
}

func TestTheDeploymentLimitsGrants(t *testing.T) {
	e := harness.New(t)
	cordon(t, e, "grant", "write:"+e.O)
	e.Block(`escalation { grant_scopes = ["once", "session"] }`)
	e.Configure(sdk.SeamApproval, `reject "hosts" { grant = "^connect:" }`, `reject "keys" { path = "/keys$" }`, `reject "mode" { mode = "workspace-write" }`)
	e.Policy(`network = "none"`)
	p := connect(t, e, "allow-once")
	denied(t, p.Bash(`touch "$O/x"`), "write:"+e.O)
	says(t, cordon(t, e, "grants"), "Not in force")
	says(t, e.Cordon("grant", "write:"+e.O).Stderr, "GRANT_REFUSED", "grant_scopes")
	fails(t, p.bash("true", "write:"+e.O, "write:~/keys"), "APPROVAL_REJECTED", `"keys"`)
	fails(t, p.bash("true", "connect:"+e.O+"/socket"), "APPROVAL_REJECTED", `"hosts"`)
	e.WantMissing(e.Home + "/keys")
	works(t, p.bash(`touch "$O/x"`, "write:"+e.O))
	if got := p.asked(1).choices; got != onceOnly+" allow-session" {
		t.Error(got)
	}

	e.Config(`escalation { grant_scopes = ["session"] }`)
	says(t, e.Cordon("check").Stderr, `Add "once"`)

	e = harness.New(t)
	e.Block(`escalation { grant_scopes = [] }`)
	p = connect(t, e, "allow-once")
	says(t, denied(t, p.Bash(`touch "$O/x"`)).Text, "with sandbox_permissions")
	fails(t, p.bash("true", "write:"+e.O), "GRANT_REFUSED")
	tools, _ := p.ListTools(t.Context(), nil)
	if list, _ := json.Marshal(tools.Tools); strings.Contains(string(list), "sandbox_grants") {
		t.Error("the tools offer grants")
	}
	says(t, e.Run("true", "--grant", "write:"+e.O).Stderr, "GRANT_REFUSED")
}

func TestADamagedStoreOpensNothingAndIsKept(t *testing.T) {
	e := harness.New(t)
	cordon(t, e, "grant", "write:"+e.O)
	files, _ := filepath.Glob(e.State + "/grants/*.json")
	whole := e.Read(files[0])
	for content, why := range map[string]string{whole[:len(whole)/2]: "repair the file", strings.Replace(whole, `"version": 1`, `"version": 2`, 1): "upgrade Cordon"} {
		e.Write(files[0], content)
		says(t, e.Run(`touch "$O/x"`).Stderr, "none of them applies", why, "[sandbox: denied create")
		says(t, e.Cordon("grant", "write:~/.tool").Stderr, why)
		e.WantFile(files[0], content)
	}
}

func TestStatusAndAChangedDeployment(t *testing.T) {
	e := harness.New(t)
	says(t, cordon(t, e, "status"), e.W, "No session has run here", "No grant is held here")
	e.Run("true", "--session", "elsewhere", "--workspace", e.O)
	p := connect(t, e, "allow-session", "--session", "s", "--mode", "read-only")
	p.Bash(`touch "$O/x"`)
	if r := works(t, p.bash("true", "write:"+e.O)); strings.Contains(r.Context, "restart") {
		t.Error(r.Context)
	}
	out := cordon(t, e, "status")
	if says(t, out, "live", "read-only", "write:"+e.O, "session s", "create "+e.O+"/x"); strings.Contains(out, "elsewhere") || strings.Contains(out, "restart") {
		t.Error(out)
	}

	e.Policy(`hide = ["~/.ssh"]`)
	says(t, p.Bash("true").Context, e.ConfigFile+" has changed", "a restart is needed")
	e.Eventually("the server says so too", func() bool { return strings.Contains(p.Stderr(), "a restart is needed") })
	says(t, cordon(t, e, "status"), "a restart is needed")
	says(t, cordon(t, e, "status", "--json"), `"needs_restart":true`, `"op":"create"`)
	says(t, cordon(t, e, "session", "show"), "using s,", "write:"+e.O+", for the session")
}
