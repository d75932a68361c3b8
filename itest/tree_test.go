package itest

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/cordon/cordon/"

var tree = os.DirFS("..")

// mayImport lists, for each part of the tree, the parts that its code may import besides itself.
// A package belongs to the longest name here that is or holds it.
var mayImport = map[string][]string{
	"sdk":                    {},
	"sdk/safepath":           {"sdk"},
	"sdk/plugin":             {"sdk", "internal", "internal/protocol"},
	"sdk/conformance":        {"sdk", "sdk/safepath", "internal/protocol", "internal/executor"},
	"internal":               {"sdk", "internal/timerslack"},
	"internal/timerslack":    {},
	"internal/linux":         {"internal/timerslack"},
	"internal/gitcheck":      {"sdk", "sdk/safepath", "internal"},
	"internal/executor":      {"sdk", "sdk/safepath", "internal", "internal/gitcheck", "internal/linux", "internal/timerslack"},
	"internal/protocol":      {"sdk", "sdk/safepath", "internal", "internal/timerslack"},
	"internal/approvalinbox": {"sdk", "internal"},
	"host": {
		"sdk", "sdk/safepath", "sdk/conformance", "examples", "internal/timerslack",
		"internal", "internal/linux", "internal/executor", "internal/protocol", "internal/approvalinbox", "internal/gitcheck",
	},
	// The shipped program, and the one that runs in a session's place, are the only packages that have both sides in them.
	"host/bundle":            {"host", "plugins", "internal", "internal/protocol", "internal/timerslack"},
	"host/cmd/cordon-inside": {"host", "plugins/inside", "sdk", "sdk/conformance", "internal"},
	"plugins": {
		"sdk", "sdk/safepath", "sdk/plugin", "internal", "internal/linux", "internal/executor", "internal/approvalinbox", "internal/gitcheck",
		"internal/timerslack", "plugins/internal/remote",
	},
	// These two speak the protocol to each other.
	"plugins/internal/remote": {"sdk", "plugins", "internal/protocol"},
	"plugins/inside":          {"sdk", "plugins", "internal", "internal/executor", "internal/protocol"},
	"kubernetes":              {"sdk", "sdk/safepath", "sdk/plugin", "internal", "plugins/places"},
	"plugins/places":          {"sdk", "plugins/internal/remote"},
	"native":                  {"internal/linux"},
	"examples":                {"sdk", "sdk/safepath", "sdk/plugin"},
	"bench":                   {},
}

// partOf returns the name in mayImport that a package belongs to, or "".
func partOf(pkg string) string {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if _, listed := mayImport[pkg]; listed {
			return pkg
		}
	}
	return ""
}

type source struct {
	path, pkg string
	imports   []string
}

// sources parses every Go file but the tests, whatever platform it is for.
func sources(t *testing.T) []source {
	t.Helper()
	var found []source
	err := fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (name == "itest" || slices.Contains([]string{"testdata", "node_modules", ".git", ".cache"}, d.Name())):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		s := source{path: name, pkg: file.Name.Name}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			s.imports = append(s.imports, imported)
		}
		found = append(found, s)
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d sources: %v", len(found), err)
	}
	return found
}

func top(name string) string {
	first, _, _ := strings.Cut(name, "/")
	return first
}

func TestImportsPointOneWay(t *testing.T) {
	for _, s := range sources(t) {
		from := partOf(path.Dir(s.path))
		allowed, known := mayImport[from]
		if !known {
			t.Errorf("%s: add its folder to mayImport", s.path)
		}
		for _, imported := range s.imports {
			if inner, ours := strings.CutPrefix(imported, module); ours && partOf(inner) != from && !slices.Contains(allowed, partOf(inner)) {
				t.Errorf("%s imports %s: %s may import only %v", s.path, inner, from, allowed)
			}
		}
	}
}

// Every confined command pays for what a launcher links, and trusts it.
func TestLaunchersUseOnlyXSys(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"native/...")
	list.Env = append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	if want := []string{path.Clean(module), "golang.org/x/sys"}; !slices.Equal(got, want) {
		t.Errorf("the launchers link %v, want %v", got, want)
	}
}

// What `make build` and the documented `go install` build needs no Kubernetes module.
func TestOnlyTheKubernetesPluginsLinkKubernetes(t *testing.T) {
	links := func(patterns ...string) bool {
		list := exec.Command("go", append([]string{"list", "-deps"}, patterns...)...)
		list.Dir, list.Env = "..", append(os.Environ(), "GOOS=linux")
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(string(out), "k8s.io/")
	}
	if links("./host/...", "./plugins/...", "./native/...", "./sdk/...") {
		t.Error("the standard programs import a package of k8s.io")
	}
	if !links("./kubernetes/...") {
		t.Error("control: the Kubernetes plugins seem to import no package of k8s.io")
	}
}

func TestTheReleaseHasEveryProgram(t *testing.T) {
	release, err := fs.ReadFile(tree, ".goreleaser.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sources(t) {
		shipped := s.pkg == "main" && slices.Contains([]string{"host", "plugins", "native", "kubernetes"}, top(s.path))
		dir := path.Dir(s.path)
		want := "main: ./" + dir
		switch {
		case dir == "host/cmd/cordon":
			want = "main: ./host/bundle"
		case dir == "host/cmd/cordon-inside", dir == "kubernetes/cordon-unpack":
			want = "scripts/build-kubernetes.sh"
		case dir == "kubernetes/bash-kubernetes", dir == "kubernetes/fs-kubernetes":
			want = "src: cordon-kubernetes, dst: /usr/libexec/cordon/" + path.Base(dir)
		case top(dir) == "plugins":
			want = "src: cordon-plugins, dst: /usr/libexec/cordon/" + path.Base(dir)
		}
		if shipped && !strings.Contains(string(release), want) {
			t.Errorf(".goreleaser.yaml does not ship %s: it lacks %q", dir, want)
		}
	}
}

// A reaper takes over its binary when its package is initialised, and these would put that after most others.
func TestAReaperStartsEarly(t *testing.T) {
	list := exec.Command("go", "list", "-deps", module+"internal/executor/reaper")
	list.Env = append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, late := range []string{"net", "path/filepath", "regexp", "runtime/debug"} {
		if slices.Contains(strings.Fields(string(out)), late) {
			t.Errorf("package reaper imports %s, perhaps indirectly", late)
		}
	}
}
