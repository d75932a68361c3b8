//go:build kubernetes

package kubernetes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// roleWithout returns a file like the example's Role, under another name, whose rule for a resource is for another.
func roleWithout(t *testing.T, resource string) string {
	t.Helper()
	role, err := os.ReadFile(exampleRole)
	if err != nil || !strings.Contains(string(role), "["+resource+"]") {
		t.Fatalf("the Role has no rule for %s: %v", resource, err)
	}
	changed := strings.NewReplacer("["+resource+"]", "[nothing]", "name: cordon", "name: "+unique("role")).Replace(string(role))
	file := t.TempDir() + "/role.yaml"
	if err := os.WriteFile(file, []byte(changed), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// No fault here may be found by waiting out start_timeout, which is longer than a test may take.
func TestAPodThatCannotStart(t *testing.T) {
	t.Parallel()
	admin := NewNamespace(t)
	account := admin.Account(exampleRole)
	tools := fmt.Sprintf("image = %q", ToolsImage)
	for _, c := range []struct {
		name   string
		config []string
		stage  func(*deployment)
		code   sdk.Code
		parts  []string
	}{
		{"image", []string{`image = "cordon.test/absent:1"`}, nil, sdk.ErrImageUnavailable, []string{"cordon.test/absent:1", "cannot be pulled"}},
		{"no bash", []string{tools, `bash = "/opt/bash"`}, nil, sdk.ErrImageUnavailable, []string{"has no bash", "/opt/bash"}},
		{"no room", []string{tools}, func(d *deployment) { d.Policy("limits { cpus = 500 }") }, sdk.ErrUnschedulable, []string{"Insufficient cpu", "policy.limits"}},
		{"Pod Security", []string{tools, "user = 0"}, nil, sdk.ErrForbidden, []string{"violates PodSecurity", "pod_template"}},
		{"no right to jobs", []string{tools}, func(d *deployment) { d.logIn(admin.Account(roleWithout(d.t, "jobs"))) },
			sdk.ErrForbidden, []string{"may not get jobs.batch", "role.yaml"}},
		{"no right to policies", []string{tools}, func(d *deployment) {
			d.logIn(admin.Account(roleWithout(d.t, "networkpolicies")))
			d.Policy(`network = "none"`)
		}, sdk.ErrForbidden, []string{"may not create networkpolicies"}},
		{"no cluster", []string{tools}, func(d *deployment) {
			relay := NewRelay(d.t)
			d.logIn(account.Through(relay))
			relay.Cut()
		}, sdk.ErrConnectionLost, []string{"cannot be reached"}},
		{"quota", []string{tools}, func(*deployment) {
			admin.Kubectl("create", "quota", "none", "--hard=pods=0")
			admin.Kubectl("wait", "--for=jsonpath={.status.hard.pods}=0", "quota/none", "--timeout=2m")
		}, sdk.ErrForbidden, []string{"exceeded quota", "cordon session rm"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := deploymentAs(t, admin, account)
			d.configure(c.config...)
			if c.stage != nil {
				c.stage(d)
			}
			wantFault(t, d.JSON("true", "--session", "s"), c.code, c.parts...)
			if left := admin.Kubectl("get", "jobs", "--output=name"); left != "" {
				t.Errorf("the failed start left %s", left)
			}
		})
	}
}

func TestFaultsThatThePodSurvives(t *testing.T) {
	t.Parallel()
	d, relay := newDeployment(t), NewRelay(t)
	d.logIn(d.account.Through(relay))
	d.configure(d.withPrograms())
	d.Policy(`limits { memory = "128MiB" }`)
	client := d.MCP("--session", "s")
	wantOutput(t, client.Bash("true").Facts, "")
	p := d.pod("s")

	t.Run("a command's own kill is its result", func(t *testing.T) {
		if f := client.Bash("kill -9 $$").Facts; f.Signal != "SIGKILL" || f.Error.Code != "" {
			t.Errorf("%+v", f)
		}
	})
	t.Run("a lost connection", func(t *testing.T) {
		result := meanwhile(t, client, "echo cut >>runs; sleep 7021")
		awaitOnNode(t, sleeping(7021))
		relay.Cut()
		relay.Mend()
		wantFault(t, result().Facts, sdk.ErrConnectionLost, "not repeated", "connects again")
		awaitOnNode(t, "! "+sleeping(7021))
		wantOutput(t, client.Bash("cat runs").Facts, "cut\n")
	})
	t.Run("a memory kill", func(t *testing.T) {
		f := client.Bash("echo killed >>runs; dd if=/dev/zero of=/dev/null bs=200M count=1").Facts
		wantFault(t, f, sdk.ErrOutOfMemory, "128 MiB", "files are kept", "not repeated")
		wantOutput(t, client.Bash("cat runs").Facts, "cut\nkilled\n")
		onNode(t, "cat "+p.workspace+"/runs", "cut\nkilled")
	})
}

func TestAWorkspaceOnAClaimOutlivesItsPod(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	volume := d.admin.Claim("work")
	d.configure(d.withPrograms(), `workspace_claim = "work"`, `idle = "20s"`)
	client := d.MCP("--session", "s")
	wantOutput(t, client.Bash("echo ran >>runs").Facts, "")
	result := meanwhile(t, client, "sleep 7031")
	awaitOnNode(t, sleeping(7031))
	p := d.pod("s")
	d.admin.Evict(p.name)
	wantFault(t, result().Facts, sdk.ErrEvicted)

	// The Job replaces the pod. Nobody enters that one, so it ends, and the Job with it.
	d.admin.Kubectl("wait", "--for=jsonpath={.status.succeeded}=1", "job/"+p.job, "--timeout=10m")
	wantFault(t, client.Bash("echo again >>runs").Facts, sdk.ErrFilesLost, p.name+" is gone (it was evicted", "outside the workspace")
	wantOutput(t, client.Bash("cat runs").Facts, "ran\n")
	onNode(t, "cd "+volume+"; echo */*", strings.TrimPrefix(p.job, "cordon-")+"/runs")
}

func TestAKernelThatCannotConfine(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	Guest(t, `mkdir -p /var/lib/kubelet/seccomp && echo '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
		{"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38},
		{"names": ["mount", "fsopen", "open_tree", "pivot_root"], "action": "SCMP_ACT_ERRNO"}]}' >/var/lib/kubelet/seccomp/no-landlock.json`)
	template := d.withPrograms("securityContext: {seccompProfile: {type: Localhost, localhostProfile: no-landlock.json}}")
	outside := fmt.Sprintf("outside = %q", fromPod(listen(t)))
	run := func(script string) harness.Facts { return d.JSON(script, "--session", "s") }

	d.configure(template, outside)
	wantFault(t, run("touch refused"), sdk.ErrSandboxUnavailable, "cannot confine", "pod_is_boundary")

	d.configure(template, outside, "pod_is_boundary = true")
	if f := run("touch ran"); f.ExitCode != 0 || f.Sandbox.Enforcement != "partial" || !slices.Contains(f.Sandbox.Gaps, "unconfined") {
		t.Errorf("%+v", f)
	}

	// This cluster stores a NetworkPolicy and does not enforce it, which shows from inside the pod.
	d.Policy(`network = "none"`)
	wantFault(t, run("touch leaky"), sdk.ErrSandboxUnavailable, "network is not closed")

	p, table := d.pod("s"), strings.ReplaceAll(d.admin.Name, "-", "_")
	Guest(t, fmt.Sprintf(`nft add table ip %[1]s && nft add chain ip %[1]s c '{type filter hook forward priority 0;}' && nft add rule ip %[1]s c ip saddr %s drop`,
		table, d.admin.Kubectl("get", "pod", p.name, "--output=jsonpath={.status.podIP}")))
	defer Guest(t, "nft delete table ip "+table)
	wantOutput(t, run("touch closed"), "")
	onNode(t, "ls "+p.workspace, "closed\nran")
}
