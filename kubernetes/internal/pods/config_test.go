package pods

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/sdk"
)

// site is a folder with all that the plugins need to load. Nothing listens at its cluster's address.
type site struct {
	t         *testing.T
	dir       string
	protected []string
}

const kubeconfig = `
current-context: main
contexts:
  - {name: main, context: {cluster: c, user: u, namespace: agents}}
  - {name: other, context: {cluster: c, user: u}}
clusters: [{name: c, cluster: {server: "https://name:secret@cluster.invalid:6443/"}}]
users: [{name: u, user: {USER}}]
`

func newSite(t *testing.T) *site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &site{t: t, dir: dir}
	s.write("programs/linux-amd64/cordon-inside.gz", "")
	t.Setenv("KUBECONFIG", s.kubeconfig("kubeconfig", "token: x"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return s
}

func (s *site) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *site) kubeconfig(name, user string) string {
	return s.write(name, strings.Replace(kubeconfig, "USER", user, 1))
}

func (s *site) credentialProgram(name, command string) string {
	return s.kubeconfig(name, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, "+command+"}")
}

func (s *site) load(change func(*config)) (*keeper, error) {
	cfg := defaults()
	cfg.Image, cfg.Programs = "image", filepath.Join(s.dir, "programs")
	change(&cfg)
	encoded, err := json.Marshal(cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	return newMaker(sdk.Setup{
		Config: encoded, Untrusted: []string{filepath.Join(s.dir, "workspace")},
		Protect: func(path string) { s.protected = append(s.protected, path) },
	})
}

func TestTheWorldIsTheServerAndTheNamespace(t *testing.T) {
	s := newSite(t)
	for namespace, change := range map[string]func(*config){
		"agents":  func(*config) {},
		"default": func(c *config) { c.Context = "other" },
		"chosen":  func(c *config) { c.Namespace = "chosen" },
	} {
		k, err := s.load(change)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := k.api.world(), "kubernetes:https://cluster.invalid:6443/"+namespace; got != want {
			t.Errorf("the world is %s, want %s", got, want)
		}
	}
}

func TestWhatDecidesWhatRunsIsProtected(t *testing.T) {
	s := newSite(t)
	login, script, template := s.write("bin/login", ""), s.write("login.py", ""), s.write("pod.yaml", "spec: {}")
	s.write("workspace/login", "")
	t.Setenv("PATH", filepath.Join(s.dir, "workspace")+string(os.PathListSeparator)+filepath.Dir(login))
	file := s.credentialProgram("with-program", "command: login, args: ["+script+"]")
	k, err := s.load(func(c *config) { c.Kubeconfig, c.PodTemplate = file, template })
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{file, login, script, template, filepath.Join(s.dir, "programs")} {
		if !slices.Contains(s.protected, path) {
			t.Errorf("%s is not among %q", path, s.protected)
		}
	}
	if got := k.api.account.ExecProvider.Command; got != login {
		t.Errorf("the credential program is %s, want %s", got, login)
	}
}

func TestMistakesInTheConfig(t *testing.T) {
	s := newSite(t)
	template := func(text string) func(*config) {
		return func(c *config) { c.PodTemplate = s.write("pod.yaml", text) }
	}
	planted := s.write("workspace/login", "")
	for _, c := range []struct {
		attribute, says string
		change          func(*config)
	}{
		{"image", "no image", func(c *config) { c.Image = "" }},
		{"image", "image's name", func(c *config) { c.Image = "debian 12" }},
		{"image", "remove one", template("spec: {containers: [{image: other}]}")},
		{"namespace", "namespace's name", func(c *config) { c.Namespace = "a/b" }},
		{"idle", "at least 5s", func(c *config) { c.Idle = time.Second }},
		{"bash", "absolute", func(c *config) { c.Bash = "bash" }},
		{"user", "from 0", func(c *config) { c.User = new(int64(-1)) }},
		{"workspace_size", "10Gi", func(c *config) { c.WorkspaceSize = "10" }},
		{"workspace_size", "its own", func(c *config) { c.WorkspaceSize, c.WorkspaceClaim = "1GiB", "work" }},
		{"outside", "HOST:PORT", func(c *config) { c.Outside = "example.invalid" }},
		{"programs", "make install-kubernetes", func(c *config) { c.Programs = s.dir }},
		{"context", "get-contexts", func(c *config) { c.Context = "absent" }},
		{"kubeconfig", "cannot read", func(c *config) { c.Kubeconfig = filepath.Join(s.dir, "absent") }},
		{"kubeconfig", "no kubeconfig names a cluster", func(c *config) { c.Kubeconfig = s.write("empty", "") }},
		{"kubeconfig", "outside every workspace", func(c *config) { c.Kubeconfig = s.kubeconfig("workspace/kubeconfig", "token: x") }},
		{"kubeconfig", "outside every workspace", func(c *config) { c.Kubeconfig = s.credentialProgram("k", "command: "+planted) }},
		{"kubeconfig", "outside every workspace", func(c *config) { c.Kubeconfig = s.credentialProgram("k", "command: ./workspace/login") }},
		{"kubeconfig", "outside every workspace", func(c *config) {
			c.Kubeconfig = s.credentialProgram("k", "command: "+s.write("python", "")+", args: ["+planted+"]")
		}},
		{"pod_template", "cannot read", func(c *config) { c.PodTemplate = s.dir }},
		{"pod_template", `unknown field "spec.nodeselector"`, template("spec: {nodeselector: {a: b}}")},
		{"pod_template", "already set", template("spec: {}\nspec: {}")},
		{"pod_template", "2 documents", template("spec: {}\n---\nspec: {}")},
		{"pod_template", "0 documents", template("# nothing")},
		{"pod_template", "its kind is Deployment", template("kind: Deployment\nspec: {replicas: 1}")},
		{"pod_template", "initContainers", template("spec: {containers: [{name: a}, {name: b}]}")},
		{"pod_template", "remove command", template("spec: {containers: [{command: [sleep]}]}")},
		{"pod_template", "never end", template("spec: {restartPolicy: Always}")},
		{"pod_template", `"elsewhere"`, template("metadata: {namespace: elsewhere}")},
		{"pod_template", "cordon/key", template("metadata: {labels: {cordon/key: x}}")},
		{"pod_template", "Cordon's own", template("spec: {containers: [{volumeMounts: [{name: v, mountPath: /.cordon/state}]}]}")},
	} {
		_, err := s.load(c.change)
		mistake, ok := errors.AsType[*sdk.ConfigError](err)
		if !ok || mistake.Path[0] != c.attribute || !strings.Contains(mistake.Message, c.says) {
			t.Errorf("got %v, want %s: ...%s...", err, c.attribute, c.says)
		}
	}
}
