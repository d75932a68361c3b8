//go:build unix

package grants

import (
	"archive/zip"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// wheel makes a Python package that has a program.
func wheel(t *testing.T, e *harness.Env) {
	f, err := os.Create(e.Path("demo-1-py3-none-any.whl"))
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(f)
	for name, content := range map[string]string{
		"demo.py":                           "def main(): print('demo')\n",
		"demo-1.dist-info/METADATA":         "Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
		"demo-1.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"demo-1.dist-info/entry_points.txt": "[console_scripts]\ndemo = demo:main\n",
		"demo-1.dist-info/RECORD":           "",
	} {
		w, _ := archive.Create(name)
		_, _ = w.Write([]byte(content))
	}
	if err := archive.Close(); err != nil || f.Close() != nil {
		t.Fatal(err)
	}
}

func TestTheFirstSuggestionIsEnough(t *testing.T) {
	harness.Slow(t)
	const (
		npmPackage = `mkdir package; echo '{"name":"demo","version":"1.0.0","bin":{"demo":"demo.js"}}' >package/package.json
			echo '#!/usr/bin/env node' >package/demo.js; tar czf demo.tgz package; printf 'update-notifier=false\noffline=true\n' >~/.npmrc
			`
		npm = "npm install -g --no-audit --no-fund ./demo.tgz"
		pip = "PATH=/usr/bin:/bin PIP_BREAK_SYSTEM_PACKAGES=1 /usr/bin/python3 -m pip install -q --user --no-index --disable-pip-version-check demo-1-py3-none-any.whl"
		gpg = `git init -q .; mkdir -m 700 ~/.gnupg; gpg -q --batch --passphrase '' --quick-gen-key 'test <test@example.com>' ed25519 sign 2>&1
			gpgconf --kill gpg-agent; while [ -e ~/.gnupg/S.gpg-agent ]; do sleep 0.01; done`
	)
	for i, c := range []struct{ name, tool, setUp, command, suggested, proof string }{
		{"npm", "npm", npmPackage + `echo "prefix=$HOME/.npm-global" >>~/.npmrc`, npm, "~/.npm-global", `test -x ~/.npm-global/bin/demo`},
		{"npm, in a prefix", "npm", npmPackage + `echo "prefix=$O" >>~/.npmrc; mkdir -p "$O"/{bin,lib/node_modules}`, npm, "$O/lib/node_modules $O/bin", `test -x "$O/bin/demo"`},
		{"pip", "/usr/bin/pip3", "", pip, "~/.local", `~/.local/bin/demo`},
		{"pip, beside other tools", "/usr/bin/pip3", "mkdir -p ~/.local/state", pip, "~/.local/lib ~/.local/bin", `~/.local/bin/demo`},
		{"go", "go", "", "go env -w GOFLAGS=-v", "~/.config/go", `grep GOFLAGS ~/.config/go/env`},
		{"pre-commit", "pre-commit", "git init -q .; echo 'repos: []' >.pre-commit-config.yaml", "pre-commit install", "$W/.git/hooks", `test -x .git/hooks/pre-commit`},
		{"a signed commit", "gpg-agent", gpg, "git commit -qS --allow-empty -m signed", "~/.gnupg", `git cat-file commit HEAD | grep gpgsig`},
	} {
		// The tools are slow to start, so the runners take turns unless every pair is asked for.
		for j, backend := range harness.Backends() {
			if os.Getenv("CORDON_TEST_ALL") == "" && j != i%len(harness.Backends()) {
				continue
			}
			t.Run(c.name+"/"+backend, func(t *testing.T) {
				harness.Need(t, c.tool)
				e := harness.NewOn(t, backend, os.Getuid())
				wheel(t, e)
				e.Sh(c.setUp)
				var want []string
				for path := range strings.FieldsSeq(strings.NewReplacer("~", e.Home, "$O", e.O, "$W", e.W).Replace(c.suggested)) {
					want = append(want, "write:"+path)
				}
				p := connect(t, e, "allow-once")
				r := denied(t, p.Bash(c.command), want...)
				if r = works(t, p.bash(c.command, r.Facts.Sandbox.SuggestedGrants...)); len(r.Facts.Findings) > 0 {
					t.Error(r.Text)
				}
				e.Sh(c.proof)
			})
		}
	}
}

// site is a web server on loopback that counts its visits.
type site struct {
	address string
	visits  atomic.Int32
}

func serve(t *testing.T, network, address string) *site {
	l, err := net.Listen(network, address)
	if err != nil {
		harness.Unavailable(t, "cannot listen on %s: %v", address, err)
	}
	s := &site{address: l.Addr().String()}
	server := &httptest.Server{Listener: l, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.visits.Add(1) })}}
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func (s *site) fetch() string {
	if strings.HasPrefix(s.address, "/") {
		return fmt.Sprintf("curl -fsS -m 20 --unix-socket %s --noproxy '*' http://localhost/", s.address)
	}
	return fmt.Sprintf("curl -fsS -m 20 http://%s/", s.address)
}

func TestABlockedHostIsOpenedAlone(t *testing.T) {
	harness.Need(t, "curl")
	for _, network := range []string{"none", "proxy"} {
		t.Run(network, func(t *testing.T) {
			harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
				if !e.HasMounts() && network == "proxy" {
					t.Skip("this runner has no proxy")
				}
				// 127.0.0.2 stands for a remote host, since clients send it through the proxy.
				sites := []*site{serve(t, "tcp", "127.0.0.2:0"), serve(t, "tcp", "127.0.0.1:0"), serve(t, "unix", e.O+"/socket")}
				listed := serve(t, "tcp", "127.0.0.2:0")
				e.Policy(`network = "proxy"`, fmt.Sprintf("allow_hosts = [%q]", listed.address))
				e.Block(fmt.Sprintf("profile \"p\" {\n  policy { network = %q }\n}", network))
				p := connect(t, e, "allow-once", "--profile", "p")
				for i, s := range sites {
					grant := "connect:" + s.address
					if !e.HasMounts() && i < 2 {
						says(t, denied(t, p.Bash(s.fetch())).Text, "with sandbox_permissions")
						fails(t, p.bash(s.fetch(), grant), "SANDBOX_UNAVAILABLE")
						p.asked(0)
						continue
					}
					denied(t, p.Bash(s.fetch()), grant)
					var all []string
					for _, other := range append(slices.Clone(sites), listed) {
						all = append(all, other.fetch())
					}
					r := p.bash(strings.Join(all, "; "), grant)
					for _, other := range sites {
						if got := other.visits.Swap(0); (got == 1) != (other == s) {
							t.Errorf("with %s, %s had %d visits: %s", grant, other.address, got, r.Text)
						}
					}
					if got := listed.visits.Swap(0); (got == 1) != (network == "proxy") {
						t.Errorf("with %s, the listed host had %d visits", grant, got)
					}
				}
			})
		})
	}
}
