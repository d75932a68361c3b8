package policy

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"

	"github.com/cordon/cordon/sdk"
)

// goProxyEnv lets Go take public modules from the user's own module cache.
func (c toolCache) goProxyEnv() []string {
	dir := under(c.goModCache(), "cache/download")
	if !c.reusable(dir) {
		return nil
	}
	// Where Go's own default cannot be found, it is left to Go.
	list := c.goSetting("GOPROXY")
	if list == "" && c.policy.Network.Mode != sdk.NetworkNone {
		return nil
	}
	return []string{"GOPROXY=" + goProxy(cmp.Or(list, "off"), dir, c.policy.Network.Restricted())}
}

// privateModules returns a mirror for each tree of private modules in the user's own module cache.
// Go asks no proxy for those, and making it ask would send their names to the public one.
func (c toolCache) privateModules() (mirrors []mirror) {
	downloads := under(c.goModCache(), "cache/download")
	for pattern := range strings.SplitSeq(cmp.Or(c.goSetting("GONOPROXY"), c.goSetting("GOPRIVATE")), ",") {
		if pattern = strings.TrimSuffix(pattern, "/"); pattern == "" || !c.reusable(downloads) {
			continue
		}
		trees, _ := fs.Glob(os.DirFS(downloads), escapeModulePath(pattern))
		for _, tree := range trees {
			mirrors = append(mirrors, mirror{
				from: under(downloads, tree), to: "go/pkg/mod/cache/download/" + tree,
				depth: maxModuleDepth, only: []string{"*.info", "*.mod", "*.zip", "*.ziphash"},
			})
		}
	}
	return mirrors
}

// maxModuleDepth is more folders than a module's path has.
const maxModuleDepth = 16

// escapeModulePath spells a path as the module cache does, with !a for A.
func escapeModulePath(path string) string {
	var escaped strings.Builder
	for _, r := range path {
		if unicode.IsUpper(r) {
			escaped.WriteByte('!')
		}
		escaped.WriteRune(unicode.ToLower(r))
	}
	return escaped.String()
}

// goProxy adds the user's module cache, which is laid out like a proxy, to a GOPROXY list.
//
// The cache goes first in the list only when the network cannot be used. Go also asks the first proxy which versions
// exist, so with the cache first, `go get -u` would never see a version that is newer than those in the cache.
func goProxy(list, downloads string, offline bool) string {
	// Go splits the list at commas and bars before it parses each URL.
	local := strings.ReplaceAll((&url.URL{Scheme: "file", Path: filepath.ToSlash(downloads)}).String(), ",", "%2C")
	if offline || list == "off" {
		return local + "," + list
	}
	if list == "direct" {
		return list
	}
	for _, end := range [...]string{",direct", "|direct", ",off", "|off"} {
		if proxies, ok := strings.CutSuffix(list, end); ok {
			return proxies + "|" + local + end
		}
	}
	return list + "|" + local
}

func (s *survey) goSetting(name string) string { return cmp.Or(s.env[name], s.goEnv()[name]) }

func (s *survey) goModCache() string {
	if dir := s.goSetting("GOMODCACHE"); filepath.IsAbs(dir) {
		return dir
	}
	return under(s.goPath(), "pkg/mod")
}

// goPath returns the first folder of the user's GOPATH, which is the only one that Go writes to.
func (s *survey) goPath() string {
	if first, _, _ := strings.Cut(s.goSetting("GOPATH"), string(os.PathListSeparator)); filepath.IsAbs(first) {
		return first
	}
	return s.env.home("go")
}

// readGoEnv returns the defaults of the Go on PATH, under what `go env -w` has stored.
func readGoEnv(env environ) environ {
	config := env.dirOr("XDG_CONFIG_HOME", ".config")
	if runtime.GOOS == "darwin" {
		config = env.home("Library/Application Support")
	}
	var lines []string
	for _, file := range []string{under(goRoot(env), "go.env"), cmp.Or(env["GOENV"], under(config, "go/env"))} {
		if filepath.IsAbs(file) {
			lines = append(lines, strings.FieldsFunc(disk{}.read(file), func(r rune) bool { return r == '\n' || r == '\r' })...)
		}
	}
	return parseEnviron(lines)
}

func goRoot(env environ) string {
	if root := env.dir("GOROOT"); root != "" {
		return root
	}
	return installedIn(env, "go")
}
