//go:build kubernetes

package kubernetes

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

const exampleRole = "../../examples/kubernetes/role.yaml"

// deployment is a user of Cordon whose account has the example's Role in a namespace, and no other right.
type deployment struct {
	*harness.Env
	t              *testing.T
	admin, account *Namespace
}

func newDeployment(t *testing.T) *deployment {
	t.Helper()
	admin := NewNamespace(t)
	return deploymentAs(t, admin, admin.Account(exampleRole))
}

func deploymentAs(t *testing.T, admin, account *Namespace) *deployment {
	t.Helper()
	d := &deployment{Env: harness.New(t), t: t, admin: admin}
	// A server lives as long as its test, and the tests wait for each other on the one node.
	d.HangLimit = 20 * time.Minute
	d.logIn(account)
	d.Plugin(sdk.SeamSandbox, "")
	d.Policy(`workspace_root = "/workspace"`)
	return d
}

func (d *deployment) logIn(account *Namespace) {
	d.t.Helper()
	d.account = account
	d.Write(d.Home+"/.kube/config", d.Read(account.Kubeconfig))
}

// configure gives bash-kubernetes these lines as its config, and a start_timeout that is longer than a test may take.
func (d *deployment) configure(lines ...string) {
	d.t.Helper()
	block := "plugin %q %q {\npath = %q\nconfig {\n%s\n}\n}"
	d.Plugin(sdk.SeamFS, fmt.Sprintf(block, "fs", "fs-kubernetes", plugins(d.t)+"/fs-kubernetes", ""))
	d.Plugin(sdk.SeamShell, fmt.Sprintf(block, "shell", "bash-kubernetes", plugins(d.t)+"/bash-kubernetes", strings.Join(lines, "\n")+`
start_timeout = "1h"`))
}

var (
	building sync.Once
	buildErr error
)

// plugins returns the folder of the Kubernetes plugins as they are shipped, but for the node's architecture alone.
func plugins(t *testing.T) string {
	t.Helper()
	dir := harness.Bin(t)
	if _, err := os.Stat(dir + "/cordon-kubernetes"); err == nil {
		return dir
	}
	dir += "-kubernetes"
	building.Do(func() {
		cmd := exec.Command("bash", "scripts/build-kubernetes.sh", dir, "-buildvcs=false")
		cmd.Dir, cmd.Env = harness.Repo(t), append(os.Environ(), "POD_ARCHS=amd64")
		_, buildErr = output(cmd)
	})
	if buildErr != nil {
		t.Fatal(buildErr)
	}
	return dir
}

var (
	unpacking sync.Once
	unpacked  string
)

// withPrograms returns the config line for a template whose pods already have Cordon's programs, since sending them to an
// emulated node takes longer than starting the pod. The lines are added to the pod's spec.
func (d *deployment) withPrograms(spec ...string) string {
	d.t.Helper()
	unpacking.Do(func() { unpacked = unpackOnNode(d.t) })
	Guest(d.t, fmt.Sprintf("cp -al %s/* %s", unpacked, d.admin.Claim("programs")))
	return d.template(`
  containers:
    - image: ` + ToolsImage + `
      resources: {requests: {cpu: 1m, memory: 1Mi}}
      volumeMounts: [{name: programs, mountPath: /usr/libexec/cordon-pod, readOnly: true}]
  volumes: [{name: programs, persistentVolumeClaim: {claimName: programs}}]
  ` + strings.Join(spec, "\n  "))
}

func (d *deployment) template(spec string) string {
	return fmt.Sprintf("pod_template = %q", d.Write(d.O+"/"+unique("pod")+".yaml", "apiVersion: v1\nkind: Pod\nspec:"+spec+"\n"))
}

// unpackOnNode lays the programs out as the manual says, and returns that folder of the node.
func unpackOnNode(t *testing.T) string {
	t.Helper()
	e := harness.New(t)
	digest := strings.TrimSpace(e.Sh(fmt.Sprintf(`cp %q/cordon-pod/linux-amd64/*.gz . && cat *.gz | sha256sum | cut -c1-32 && gunzip *.gz`, plugins(t))))
	listener := listen(t)
	go func() { _ = http.Serve(listener, http.FileServer(http.Dir(e.W))) }()
	dir := "/var/volumes/programs-" + digest
	Guest(t, fmt.Sprintf(`mkdir -p %[1]s/%[2]s && cd %[1]s/%[2]s && for name in landlock-run ns-run net-run cordon-inside; do
		[[ -x $name ]] || { wget -qO $name http://%[3]s/$name && chmod 755 $name; } || exit; done`, dir, digest, fromPod(listener)))
	return dir
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func fromPod(listener net.Listener) string {
	return fmt.Sprintf("%s:%d", HostFromPod, listener.Addr().(*net.TCPAddr).Port)
}

// pod is a session's pod, and its folders as the node sees them.
type pod struct {
	name, job       string
	workspace, home string
}

// pod returns the pod that `session show` names.
func (d *deployment) pod(session string) pod {
	d.t.Helper()
	r := d.Cordon("session", "show", session)
	_, rest, found := strings.Cut(r.Stdout, "pod "+d.admin.Name+"/")
	if !found {
		d.t.Fatalf("session show names no pod: %s", r)
	}
	p := pod{name: strings.Trim(strings.Fields(rest)[0], ",;")}
	p.job = p.name[:strings.LastIndexByte(p.name, '-')]
	volumes := filepath.Dir(d.admin.EmptyDir(p.name, "any"))
	p.workspace, p.home = volumes+"/cordon-workspace/"+strings.TrimPrefix(p.job, "cordon-"), volumes+"/cordon-scratch/home"
	return p
}

// onNode runs a script on the node, and fails the test unless it prints that.
func onNode(t *testing.T, script, want string) {
	t.Helper()
	if got, err := TryGuest(t, script); got != want || err != nil {
		t.Errorf("on the node, %s printed %q, want %q: %v", script, got, want, err)
	}
}

// awaitOnNode waits until a condition holds on the node.
func awaitOnNode(t *testing.T, condition string) {
	t.Helper()
	Guest(t, fmt.Sprintf("until %s; do ((SECONDS < 600)) || exit 1; sleep 1; done", condition))
}

// sleeping is the node's condition that the pods' user runs `sleep N` itself, and not yet only the bash that will.
// Each test has a number of its own.
func sleeping(n int) string { return fmt.Sprintf(`ps | grep -q ' 1000 *sleep %d$'`, n) }

// meanwhile starts a call, and returns a function that waits for its result.
func meanwhile(t *testing.T, client *harness.Client, command string) func() harness.ToolResult {
	done := make(chan harness.ToolResult, 1)
	go func() {
		defer close(done)
		done <- client.Call("bash", harness.Args{"command": command, "timeout_ms": 600_000})
	}()
	return func() harness.ToolResult {
		t.Helper()
		select {
		case r := <-done:
			return r
		case <-time.After(15 * time.Minute):
			t.Fatal("the call never ended")
			return harness.ToolResult{}
		}
	}
}

func wantOutput(t *testing.T, facts harness.Facts, want string) {
	t.Helper()
	if facts.ExitCode != 0 || facts.Stdout.Text != want {
		t.Fatalf("want the output %q: %+v", want, facts)
	}
}

// wantFault also checks that the fault does not pass for an exit code.
func wantFault(t *testing.T, facts harness.Facts, code sdk.Code, parts ...string) {
	t.Helper()
	t.Log(facts.Error)
	if facts.Error.Code != string(code) || facts.ExitCode != -1 {
		t.Errorf("want %s and no exit code: %+v", code, facts)
	}
	wantParts(t, facts.Error.Message, parts...)
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (d *deployment) awaitGone(objects ...string) {
	d.t.Helper()
	d.admin.Kubectl(append([]string{"wait", "--for=delete", "--timeout=10m"}, objects...)...)
}
