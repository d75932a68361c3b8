//go:build everyday

package everyday

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"time"
)

// A registry serves a few tiny packages on loopback, by path, in the formats of several package managers.
// Each has the libraries alpha and beta, whose value is their name, and most have the programs hello and howdy, which print theirs.
type registry struct {
	*httptest.Server
	files map[string]string
}

// token opens /private, where the registry serves the same paths again.
const token = "s3cr3t"

var libraries, programs = []string{"alpha", "beta"}, []string{"hello", "howdy"}

func serveRegistry() *registry {
	r := &registry{files: map[string]string{}}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		file, private := strings.CutPrefix(req.URL.Path, "/private")
		if _, password, _ := req.BasicAuth(); private && password != token && !strings.HasSuffix(req.Header.Get("Authorization"), token) {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		content, ok := r.files[file]
		if !ok {
			http.NotFound(w, req)
			return
		}
		if strings.HasPrefix(content, "{") {
			w.Header().Set("Content-Type", "application/json")
		}
		http.ServeContent(w, req, "", time.Unix(1e9, 0), strings.NewReader(content))
	}))
	for _, name := range slices.Concat(libraries, programs) {
		r.addNode(name, "1.0.0", name)
		r.addWheel(name)
		r.addModule("example.com/"+name, name)
		r.addCrate(name)
		r.addArtifact(name)
		r.addComposer(name)
	}
	r.addNode("pnpm", "9.0.0", "pinned")
	r.Start()
	return r
}

func (r *registry) url(path string) string { return "http://" + r.Listener.Addr().String() + path }

func (r *registry) addNode(name, version, value string) {
	manifest := fmt.Sprintf(`"name": %q, "version": %q, "main": "index.js", "bin": {%[1]q: "bin/%[1]s.cjs"}`, name, version)
	file := fmt.Sprintf("/npm/%s/-/%[1]s-%s.tgz", name, version)
	r.files[file] = tarball("package/", map[string]string{
		"package.json":         "{" + manifest + "}",
		"index.js":             fmt.Sprintf("module.exports = %q\n", value),
		"bin/" + name + ".cjs": "#!/usr/bin/env node\nconsole.log(require('..'))\n",
	})
	sum := sha512.Sum512([]byte(r.files[file]))
	release := fmt.Sprintf(`{%s, "dist": {"tarball": %q, "integrity": "sha512-%s"}}`, manifest, r.url(file), base64.StdEncoding.EncodeToString(sum[:]))
	r.files["/npm/"+name+"/"+version] = release
	r.files["/npm/"+name] = fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": %q}, "time": {%[2]q: "2020-01-01T00:00:00Z"}, "versions": {%[2]q: %s}}`,
		name, version, release)
}

func (r *registry) addWheel(name string) {
	info, file := name+"-1.0.dist-info/", "/pypi/"+name+"-1.0-py3-none-any.whl"
	files := map[string]string{
		name + ".py":              fmt.Sprintf("def main(): print(%q)\n", name),
		info + "METADATA":         "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": fmt.Sprintf("[console_scripts]\n%s = %[1]s:main\n", name),
		info + "RECORD":           "",
	}
	files[info+"RECORD"] = strings.Join(slices.Sorted(maps.Keys(files)), ",,\n") + ",,\n"
	r.files[file] = zipped("", files)
	r.files["/pypi/"+name+"/"] = fmt.Sprintf(`<!DOCTYPE html><a href="%s#sha256=%x">%s</a>`, file, sha256.Sum256([]byte(r.files[file])), path.Base(file))
}

func (r *registry) addModule(module, name string) {
	source := fmt.Sprintf("package %s\n\nconst Name = %[1]q\n", name)
	if slices.Contains(programs, name) {
		source = fmt.Sprintf("package main\n\nfunc main() { println(%q) }\n", name)
	}
	versions, mod := "/go/"+module+"/@v/", "module "+module+"\n\ngo 1.21\n"
	r.files[versions+"list"], r.files[versions+"v1.0.0.info"], r.files[versions+"v1.0.0.mod"] = "v1.0.0\n", `{"Version": "v1.0.0"}`, mod
	r.files[versions+"v1.0.0.zip"] = zipped(module+"@v1.0.0/", map[string]string{"go.mod": mod, name + ".go": source})
}

func (r *registry) addCrate(name string) {
	files := map[string]string{"Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n", name)}
	if slices.Contains(programs, name) {
		files["src/main.rs"] = fmt.Sprintf("fn main() { println!(%q); }\n", name)
	} else {
		files["src/lib.rs"] = fmt.Sprintf("pub const NAME: &str = %q;\n", name)
	}
	crate := tarball(name+"-1.0.0/", files)
	r.files["/cargo/config.json"] = fmt.Sprintf(`{"dl": %q}`, r.url("/cargo/crates"))
	r.files["/cargo/crates/"+name+"/1.0.0/download"] = crate
	r.files[path.Join("/cargo", name[:2], name[2:4], name)] = fmt.Sprintf(
		`{"name": %q, "vers": "1.0.0", "deps": [], "cksum": "%x", "features": {}, "yanked": false}`+"\n", name, sha256.Sum256([]byte(crate)))
}

// addArtifact adds a jar that holds NAME.txt, and a parent POM named NAME-parent.
func (r *registry) addArtifact(name string) {
	const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId><artifactId>%s</artifactId>` +
		`<version>1</version><packaging>%s</packaging></project>`
	for file, content := range map[string]string{
		"%s/1/%[1]s-1.pom":               fmt.Sprintf(pom, name, "jar"),
		"%s/1/%[1]s-1.jar":               zipped("", map[string]string{name + ".txt": name}),
		"%s-parent/1/%[1]s-parent-1.pom": fmt.Sprintf(pom, name+"-parent", "pom"),
	} {
		file = "/maven/demo/" + fmt.Sprintf(file, name)
		r.files[file], r.files[file+".sha1"] = content, fmt.Sprintf("%x", sha1.Sum([]byte(content)))
	}
}

func (r *registry) addComposer(name string) {
	file := "/composer/" + name + ".zip"
	r.files[file] = zipped(name+"/", map[string]string{"main.php": fmt.Sprintf("<?php const %s = %[1]q;\n", name)})
	r.files["/composer/packages.json"] = `{"metadata-url": "/composer/%package%.json"}`
	r.files["/composer/demo/"+name+".json"] = fmt.Sprintf(`{"packages": {"demo/%s": [{"name": "demo/%[1]s", "version": "1.0.0", `+
		`"autoload": {"files": ["main.php"]}, "dist": {"type": "zip", "url": %q}}]}}`, name, r.url(file))
}

func tarball(prefix string, files map[string]string) string {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(archive.WriteHeader(&tar.Header{Name: prefix + name, Mode: 0o755, Size: int64(len(files[name])), ModTime: time.Unix(1e9, 0)}))
		_, err := archive.Write([]byte(files[name]))
		must(err)
	}
	must(errors.Join(archive.Close(), compressor.Close()))
	return out.String()
}

func zipped(prefix string, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: prefix + name, Method: zip.Deflate, Modified: time.Unix(1e9, 0)})
		must(err)
		_, err = w.Write([]byte(files[name]))
		must(err)
	}
	must(archive.Close())
	return out.String()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
