//go:build kubernetes

package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// example is one session under the example deployment. Its steps share a pod, since a pod takes long to start.
type example struct {
	*deployment
	client *harness.Client
	p      pod
	asked  chan string
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	e := &example{deployment: newDeployment(t), asked: make(chan string, 8)}
	e.Setenv("CORDON_NAMESPACE", e.admin.Name)
	e.Setenv("CORDON_IMAGE", ToolsImage)
	e.Config(strings.NewReplacer(
		`"bash-kubernetes" {`, fmt.Sprintf("\"bash-kubernetes\" {\npath = %q", plugins(t)+"/bash-kubernetes"),
		`"fs-kubernetes" {`, fmt.Sprintf("\"fs-kubernetes\" {\npath = %q", plugins(t)+"/fs-kubernetes"),
	).Replace(e.Read(harness.Repo(t) + "/examples/kubernetes/deploy.hcl")))

	e.projectIn(t)
	e.p = e.pod("s")
	e.client = e.MCPWith(harness.MCPOptions{Flags: []string{"--session", "s"}, Client: mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			e.asked <- req.Params.Message
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "allow-once"}}, nil
		},
	}})
	t.Run("safe defaults", e.safeDefaults)
	t.Run("a denial, a grant and a retry", e.denialGrantRetry)
	t.Run("protected paths and modes", e.protectedPathsAndModes)
	t.Run("file tools and long output", e.fileTools)
	t.Run("jobs, timeouts and cancelling", e.stopping)
	t.Run("limits", e.limits)
	t.Run("changes out", e.changesOut)
	t.Run("a resumed session's network", e.reopenedNetwork)
	t.Run("session rm", e.removal)
}

func (e *example) projectIn(t *testing.T) {
	e.Sh(`git init -q . && echo one >notes.txt && printf '\0\377' >data.bin && git add . && git commit -qm first`)
	if out := e.Sh(fmt.Sprintf(`set -o pipefail; git bundle create -q - --all | %q run --session s -- 'cat >/tmp/bundle && git clone -q /tmp/bundle .'`, e.Bin+"/cordon")); out != "" {
		t.Fatal(out)
	}
}

func (e *example) safeDefaults(t *testing.T) {
	// git also shows that the workspace belongs to the pod's user.
	r := e.client.Bash(`id -u; pwd; git log --format=%s; git status --short; test -e /var/run/secrets || echo no token`)
	wantOutput(t, r.Facts, "1000\n/workspace\nfirst\nno token\n")
	if r.Facts.Sandbox.Backend != "landlock" || r.Facts.Sandbox.Mode != "workspace-write" {
		t.Errorf("%+v", r.Facts.Sandbox)
	}
	onNode(t, "ls "+e.p.workspace+"/../../..", "kubernetes.io~empty-dir")

	key := strings.TrimPrefix(e.p.job, "cordon-")
	policy := e.admin.Kubectl("get", "networkpolicies", "--output=jsonpath={.items[*].spec} {.items[*].metadata.ownerReferences[*].name}")
	if want := `{"podSelector":{"matchLabels":{"cordon/key":"` + key + `"}},"policyTypes":["Ingress","Egress"]} ` + e.p.job; policy != want {
		t.Errorf("the NetworkPolicy is %s, want %s", policy, want)
	}
	// The cluster's store numbers its changes in one sequence, and the policy has not changed since it was made.
	var made, started int
	numbers := e.admin.Kubectl("get", "networkpolicies", "--output=jsonpath={.items[0].metadata.resourceVersion}") + " " +
		e.admin.Kubectl("get", "events", "--field-selector=reason=Scheduled", "--output=jsonpath={.items[0].metadata.resourceVersion}")
	if _, err := fmt.Sscan(numbers, &made, &started); err != nil || made >= started {
		t.Errorf("the policy did not come before the pod: %s, %v", numbers, err)
	}
}

func (e *example) denialGrantRetry(t *testing.T) {
	const script = `mkdir -p ~/.tool && echo x >~/.tool/cache`
	r := e.client.Bash(script)
	if !r.Facts.DeniedPath("/home/cordon/.tool") || !slices.Equal(r.Facts.Sandbox.SuggestedGrants, []string{"write:/home/cordon/.tool"}) {
		t.Fatalf("%+v", r)
	}
	onNode(t, "ls -A "+e.p.home, "")
	r = e.client.Call("bash", harness.Args{"command": script, "sandbox_grants": r.Facts.Sandbox.SuggestedGrants, "justification": "its cache"})
	wantOutput(t, r.Facts, "")
	wantParts(t, <-e.asked, "its cache", ".tool")
	if r := e.client.Bash(`echo y >~/.tool/cache`); !r.Facts.Sandbox.Denied {
		t.Errorf("the grant lasted: %+v", r)
	}
	onNode(t, "cat "+e.p.home+"/.tool/cache", "x")
}

func (e *example) protectedPathsAndModes(t *testing.T) {
	r := e.client.Bash(`echo '#planted' >>.git/config; echo x >/.cordon/planted; echo x >/tmp/free && echo x >.git/free`)
	if r.Facts.ExitCode != 0 || !r.Facts.DeniedPath("/.cordon/planted") || !r.Facts.DeniedPath("/workspace/.git/config") {
		t.Errorf("%+v", r)
	}
	onNode(t, "cat "+e.p.workspace+"/.git/config | grep -c planted; true", "0")
	if r := e.client.Call("write", harness.Args{"file_path": ".git/hooks/post-commit", "content": "x"}); r.Facts.Error.Code != "FS_SANDBOX_DENIED" {
		t.Errorf("%+v", r)
	}
	if f := e.JSON("echo x >refused", "--session", "s", "--mode", "read-only"); !f.DeniedPath("/workspace/refused") {
		t.Errorf("%+v", f)
	}
	wantOutput(t, e.JSON("echo x >~/allowed", "--session", "s", "--mode", "danger-full-access"), "")
	onNode(t, "cat "+e.p.home+"/allowed", "x")
	wantOutput(t, e.JSON("true", "--session", "s", "--mode", "workspace-write"), "")
	onNode(t, "cd "+e.p.workspace+"; ls .git/free; ls refused .git/hooks/post-commit "+e.p.home+"/../cordon/planted 2>/dev/null; true", ".git/free")
}

func (e *example) fileTools(t *testing.T) {
	wantParts(t, e.client.Call("read", harness.Args{"file_path": "notes.txt"}).Text, "one")
	e.client.Call("edit", harness.Args{"file_path": "notes.txt", "old_string": "one", "new_string": "two"})
	e.client.Call("write", harness.Args{"file_path": "new é/$(x).txt", "content": "three\n"})
	onNode(t, "cd "+e.p.workspace+"; cat notes.txt 'new é/$(x).txt'", "two\nthree")

	spill := e.client.Bash("seq 30000").Facts.Stdout.SpillPath
	wantParts(t, e.client.Call("read", harness.Args{"file_path": spill, "offset": 777, "limit": 1}).Text, "777")
}

func (e *example) stopping(t *testing.T) {
	job := e.client.Call("bash", harness.Args{"command": "echo up; sleep 7001", "run_in_background": true}).Facts.JobID
	awaitOnNode(t, sleeping(7001))
	e.Eventually("the job's output", func() bool {
		return strings.Contains(e.client.Call("job_output", harness.Args{"job_id": job}).Text, "up")
	})
	wantParts(t, e.client.Call("job_kill", harness.Args{"job_id": job}).Text, "killed")
	awaitOnNode(t, "! "+sleeping(7001))

	if r := e.client.Call("bash", harness.Args{"command": "sleep 7002", "timeout_ms": 500}); !r.Facts.TimedOut {
		t.Errorf("%+v", r)
	}
	awaitOnNode(t, "! "+sleeping(7002))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = e.client.CallTool(ctx, &mcp.CallToolParams{Name: "bash", Arguments: harness.Args{"command": "sleep 7003", "timeout_ms": 600_000}})
	}()
	awaitOnNode(t, sleeping(7003))
	cancel()
	awaitOnNode(t, "! "+sleeping(7003))
}

func (e *example) limits(t *testing.T) {
	r := e.client.Bash("cat /sys/fs/cgroup/{memory,cpu}.max")
	wantOutput(t, r.Facts, "1073741824\n100000 100000\n")
	if slices.Contains(r.Facts.Sandbox.Gaps, "limits") {
		t.Errorf("limits that hold are reported as a gap: %+v", r.Facts.Sandbox)
	}
	if f := e.JSON("true", "--session", "s", "--memory", "64MiB"); f.ExitCode != 0 || !slices.Contains(f.Sandbox.Gaps, "limits") {
		t.Errorf("a limit that the pod does not have is no gap: %+v", f)
	}
}

func (e *example) changesOut(t *testing.T) {
	e.Sh(fmt.Sprintf(`set -o pipefail; %q run --session s -- 'printf "\377\0" >data.bin; git add -A && git diff --cached --binary' | git apply`, e.Bin+"/cordon"))
	e.WantFile(e.W+"/notes.txt", "two\n")
	e.WantFile(e.W+"/new é/$(x).txt", "three\n")
	e.WantFile(e.W+"/data.bin", "\xff\x00")
}

func (e *example) reopenedNetwork(t *testing.T) {
	_ = e.client.Close()
	connect := "echo >/dev/tcp/" + strings.Replace(fromPod(listen(t)), ":", "/", 1)
	if f := e.JSON(connect, "--session", "s"); f.ExitCode <= 0 || !f.Sandbox.Denied {
		t.Errorf("the network is open: %+v", f)
	}
	closed := e.Read(e.ConfigFile)
	e.Config(strings.Replace(closed, `"none"`, `"allow"`, 1))
	wantOutput(t, e.JSON(connect, "--session", "s"), "")
	if left := e.admin.Kubectl("get", "networkpolicies", "--output=name"); left != "" {
		t.Errorf("an open network has %s", left)
	}

	// The account that may not enter a pod needs one that runs.
	e.Config(closed)
	allowed := e.account
	e.logIn(e.admin.Account(roleWithout(t, "pods/exec")))
	wantFault(t, e.JSON("true", "--session", "s"), sdk.ErrForbidden, "may not create pods/exec", "role.yaml")
	e.logIn(allowed)
}

func (e *example) removal(t *testing.T) {
	policy := e.admin.Kubectl("get", "networkpolicies", "--output=name")
	if r := e.Cordon("session", "rm", "s"); r.Code != 0 || policy == "" {
		t.Fatal(r, policy)
	}
	e.awaitGone("job/"+e.p.job, "pod/"+e.p.name, policy)
}

func TestAnImageWithNothingButBash(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	d.configure(fmt.Sprintf("image = %q", BashImage), `idle = "20s"`)
	client := d.MCP("--session", "s")
	r := client.Bash(`echo /bin/* /usr/bin/*; echo x >kept; echo x >~/refused; true`)
	if wantOutput(t, r.Facts, "/bin/bash /usr/bin/*\n"); !r.Facts.DeniedPath("/home/cordon/refused") {
		t.Errorf("%+v", r)
	}

	// A call that runs for longer than the idle time keeps the pod. Once the host is killed, nothing does.
	job := client.Call("bash", harness.Args{"command": "read -t 25 <> <(:); echo x >late; read <> <(:)", "run_in_background": true}).Facts.JobID
	p := d.pod("s")
	awaitOnNode(t, "test -e "+p.workspace+"/late")
	onNode(t, "cat "+p.workspace+"/kept; ls "+p.home, "x")
	wantParts(t, client.Call("job_output", harness.Args{"job_id": job}).Text, "running")
	if err := client.Cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	d.awaitGone("job/"+p.job, "pod/"+p.name)
}

func TestThreeSessionsAtOnce(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	d.configure(d.withPrograms())
	names := []string{"a", "b", "c"}
	clients, results := map[string]*harness.Client{}, map[string]func() harness.ToolResult{}
	for _, name := range names {
		clients[name] = d.MCP("--session", name)
		results[name] = meanwhile(t, clients[name], "touch mine-"+name+" /tmp/mine-"+name)
	}
	// A second host races for the first session's pod.
	wantOutput(t, d.JSON("true", "--session", "a"), "")
	for _, name := range names {
		wantOutput(t, results[name]().Facts, "")
	}
	pods := map[string]pod{}
	for _, name := range names {
		wantOutput(t, clients[name].Bash("echo mine-* /tmp/mine-*").Facts, fmt.Sprintf("mine-%s /tmp/mine-%[1]s\n", name))
		pods[name] = d.pod(name)
		onNode(t, "ls "+pods[name].workspace, "mine-"+name)
	}
	if all := d.admin.Kubectl("get", "pods", "--output=name"); strings.Count(all, "pod/") != len(names) {
		t.Errorf("the pods are:\n%s", all)
	}

	t.Run("gc", func(t *testing.T) {
		_ = clients["c"].Close()
		d.Sh(`rm "$CORDON_STATE_DIR/sessions/c.jsonl"`)
		wantParts(t, d.Cordon("gc").Stdout, pods["c"].name)
		if left := d.admin.Kubectl("get", "jobs", "--output=name"); strings.Contains(left, pods["c"].job) || strings.Count(left, "job") != 2 {
			t.Errorf("gc left:\n%s", left)
		}
	})
	t.Run("deletion", func(t *testing.T) {
		result := meanwhile(t, clients["b"], "sleep 7011")
		awaitOnNode(t, sleeping(7011))
		d.admin.Kubectl("delete", "job", pods["b"].job, "--wait=false")
		wantFault(t, result().Facts, sdk.ErrPlaceUnavailable, "was deleted", "not repeated")
	})
	t.Run("eviction", func(t *testing.T) {
		result := meanwhile(t, clients["a"], "sleep 7012")
		awaitOnNode(t, sleeping(7012))
		d.admin.Evict(pods["a"].name)
		wantFault(t, result().Facts, sdk.ErrEvicted, pods["a"].name, "was evicted", "not repeated")
		wantFault(t, clients["a"].Bash("touch early").Facts, sdk.ErrFilesLost, "it was evicted")
		wantOutput(t, clients["a"].Bash("ls").Facts, "")
	})
}
