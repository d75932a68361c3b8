//go:build kubernetes

package kubernetes

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Namespace is a test's own part of the cluster, as one user sees it.
type Namespace struct {
	Name string
	// Kubeconfig is the path of the user's kubeconfig.
	Kubeconfig string

	t testing.TB
}

func unique(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}

// NewNamespace makes a namespace that enforces the restricted Pod Security level, as the administrator sees it.
// The namespace is deleted when the test ends.
func NewNamespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{Name: unique("test"), Kubeconfig: AdminKubeconfig(t), t: t}
	n.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}`, n.Name))
	t.Cleanup(func() { n.Kubectl("delete", "namespace", n.Name, "--wait=false", "--ignore-not-found") })
	// No pod is admitted before the default account exists, and its controller may be a moment late.
	n.Kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=2m")
	return n
}

// Command returns a kubectl command for the namespace.
func (n *Namespace) Command(args ...string) *exec.Cmd {
	n.t.Helper()
	return exec.Command(KubectlPath(n.t), append([]string{"--kubeconfig", n.Kubeconfig, "--namespace", n.Name}, args...)...)
}

// Try runs kubectl and returns its output, without the last newline. An error includes kubectl's own.
func (n *Namespace) Try(args ...string) (string, error) {
	n.t.Helper()
	return output(n.Command(args...))
}

// Kubectl is Try for a command that must succeed.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return n.feed("", args...)
}

func (n *Namespace) feed(input string, args ...string) string {
	n.t.Helper()
	cmd := n.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := output(cmd)
	if err != nil {
		n.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

// Apply creates or updates the objects of a YAML or JSON manifest.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	n.feed(manifest, "apply", "--server-side", "--validate=false", "--filename=-")
}

// Account applies a file, and returns the namespace as a new service account sees it that is bound to the file's Roles and
// to nothing else. The file's objects must name no namespace. The account's kubeconfig has this namespace as its default.
func (n *Namespace) Account(roleFile string) *Namespace {
	n.t.Helper()
	name := unique("account")
	n.Kubectl("create", "serviceaccount", name)
	bound := false
	for object := range strings.FieldsSeq(n.Kubectl("apply", "--filename", roleFile, "--output=name")) {
		if role, ok := strings.CutPrefix(object, "role.rbac.authorization.k8s.io/"); ok {
			n.Kubectl("create", "rolebinding", name+"-"+role, "--role", role, "--serviceaccount", n.Name+":"+name)
			bound = true
		}
	}
	if !bound {
		n.t.Fatalf("%s has no Role", roleFile)
	}
	account := n.withOwnKubeconfig()
	account.Kubectl("config", "set-credentials", "test", "--token", n.Kubectl("create", "token", name, "--duration=24h"))
	account.Kubectl("config", "set-context", "test", "--namespace", n.Name)
	return account
}

// Through returns the namespace as the same user sees it through a relay.
func (n *Namespace) Through(relay *Relay) *Namespace {
	n.t.Helper()
	relayed := n.withOwnKubeconfig()
	relayed.Kubectl("config", "set-cluster", "test", "--server", "https://"+relay.Address())
	return relayed
}

func (n *Namespace) withOwnKubeconfig() *Namespace {
	n.t.Helper()
	config, err := os.ReadFile(n.Kubeconfig)
	if err != nil {
		n.t.Fatal(err)
	}
	copied := *n
	copied.Kubeconfig = filepath.Join(n.t.TempDir(), "kubeconfig")
	if err := os.WriteFile(copied.Kubeconfig, config, 0o600); err != nil {
		n.t.Fatal(err)
	}
	return &copied
}

// Claim makes a PersistentVolumeClaim, bound to a new folder of the node that every user may write, and returns that folder.
func (n *Namespace) Claim(name string) string {
	n.t.Helper()
	volume := unique(n.Name)
	folder := "/var/volumes/" + volume
	Guest(n.t, "mkdir -p -m 777 "+folder)
	n.Apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: %[2]s}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[3]s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: %[1]s}`, volume, folder, name))
	n.t.Cleanup(func() { n.Kubectl("delete", "persistentvolume", volume, "--wait=false") })
	n.Kubectl("wait", "--for=jsonpath={.status.phase}=Bound", "persistentvolumeclaim/"+name, "--timeout=2m")
	return folder
}

// EmptyDir returns the folder of the node that holds one of a pod's emptyDir volumes. Guest can look at it.
func (n *Namespace) EmptyDir(pod, volume string) string {
	n.t.Helper()
	uid := n.Kubectl("get", "pod", pod, "--output=jsonpath={.metadata.uid}")
	return "/var/lib/kubelet/pods/" + uid + "/volumes/kubernetes.io~empty-dir/" + volume
}

// Evict asks the eviction API to remove a pod, as draining a node does.
func (n *Namespace) Evict(pod string) {
	n.t.Helper()
	n.feed(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod),
		"create", "--raw", "/api/v1/namespaces/"+n.Name+"/pods/"+pod+"/eviction", "--filename=-")
}
