package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func TestRealClientsUseACredentialWithNoSetUp(t *testing.T) {
	get := harness.Build(t, "./itest/proxy/testdata/get")
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		withAPI(t, e)
		repository(t, e)
		e.Setenv("GET", get)
		// The session's bundle must be in view whatever is hidden.
		e.Policy(`hide = ["` + e.Mkdir(e.State) + `"]`)
		prints(t, e, strings.Repeat("hello\n", 8), `set -e
			`+curl+`"$API/hello"
			curl -sS --http1.1 -u "me:$DEMO" "$API/hello"
			curl -sS --socks5-hostname "${all_proxy#socks5h://}" -H "X-Api-Key: $DEMO" "$API/hello"
			curl -sS "$OTHER/open/hello"
			git clone -q "https://me:$DEMO@${API#https://}/repo.git"; cat repo/hello
			"$GET" "$API/hello"; "$GET" "$OTHER/open/hello"
			python3 -c 'import os, urllib.request as u
print(u.urlopen(u.Request(os.environ["API"] + "/hello", headers={"X-Api-Key": os.environ["DEMO"]})).read().decode(), end="")'`)
		if left, _ := filepath.Glob(e.State + "/proxy/*"); len(left) > 0 {
			t.Errorf("the session's files outlived it: %v", left)
		}
	})
}

func TestACredentialGoesOnlyToItsHostsOverVerifiedTLS(t *testing.T) {
	e := harness.New(t)
	s, plain, elsewhere := withAPI(t, e), newSite(t, e, siteAddress, false), newSite(t, e, siteAddress, true)
	e.Block(`credential "plain" {
		env   = "DEMO"
		hosts = ["api.test:` + plain.port + `"]
	}`)
	e.Policy(`allow_hosts = ["api.test", "other.test", "` + siteAddress + `"]`)
	status := curl + `-o /dev/null -w '%{http_code} ' `
	prints(t, e, "401 401 401 401 421 401 ", status+`"$OTHER/hello"
		`+status+`https://api.test:`+elsewhere.port+`/hello
		`+status+`http://api.test:`+plain.port+`/hello
		`+status+`--proxytunnel http://api.test:`+plain.port+`/hello
		`+status+`-H 'Host: other.test' "$API/hello"
		curl -sS -o /dev/null -w '%{http_code} ' -A "$DEMO" "$API/hello?$DEMO"`)
	if n := s.saw(secret) + plain.saw(secret) + elsewhere.saw(secret); n > 0 {
		t.Errorf("%d requests had the value", n)
	}

	prints(t, e, "401 ", status+`--location-trusted "$API/redirect?to=$OTHER/hello"`)
	if s.saw(secret) != 1 || s.saw("other.test:"+s.port+" /hello?token=") != 1 {
		t.Errorf("only the request before the redirect should have the value: %q", s.seen)
	}

	e.Unsetenv("SSL_CERT_FILE")
	if r := e.Run(curl + `-k "$API/hello"`); !strings.Contains(r.Stdout, "unknown authority") || s.saw(secret) != 1 {
		t.Errorf("a server that cannot be verified: %s", r)
	}
}

// Go's client never uses a proxy for loopback.
func TestACredentialForLoopbackNeedsNoTLS(t *testing.T) {
	get := harness.Build(t, "./itest/proxy/testdata/get")
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		plain, secure := newSite(t, e, "127.0.0.1", false), newSite(t, e, "127.0.0.1", true)
		trustSites(e)
		credentialFor(e, "127.0.0.1:"+plain.port, "localhost:"+secure.port)
		e.Setenv("GET", get)
		script := `for url in http://127.0.0.1:` + plain.port + ` https://localhost:` + secure.port + `; do "$GET" $url/hello; ` + curl + `$url/hello; done`
		prints(t, e, strings.Repeat("hello\n", 4), script)
		e.Policy(`allow_hosts = ["localhost", "127.0.0.1"]`)
		prints(t, e, strings.Repeat("hello\n", 4), script)
	})
}

// everything uses the credential, and then prints all that a command can read of what Cordon's processes hold or have written.
const everything = `exec 2>&1; ` + curl + `-v "$API/echo"; curl -sS -i -u "me:$DEMO" "$API/echo"; ` + curl + `-i "$API/redirect"
	env; cat /proc/[0-9]*/{environ,cmdline} /proc/[0-9]*/task/*/environ | tr '\0' '\n'
	find "$W/.." -type f -size -2048k ! -name 'dump*' -exec cat {} +
	find /tmp /dev/shm /run -maxdepth 2 -type f -size -256k -newer "$O/site.pem" -exec cat {} +; true`

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	for _, spelling := range []string{secret, base64.StdEncoding.EncodeToString([]byte("me:" + secret)), "outer-password"} {
		if i := strings.Index(text, spelling); i >= 0 {
			t.Errorf("%s has a secret: %q", where, text[max(0, i-100):i+len(spelling)])
		}
	}
}

func TestNothingThatACommandCanReadHoldsTheValue(t *testing.T) {
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		withAPI(t, e)
		e.Setenv("COPY", "Bearer "+secret)
		e.Setenv("GOPROXY", "https://me:"+secret+"@api.test")
		e.Setenv("NODE_OPTIONS", "--title="+secret)
		e.Setenv("http_proxy", "http://me:outer-password@127.0.0.1:9")
		e.Setenv("GRADLE_OPTS", "-Dhttp.proxyPassword=outer-password")
		e.Policy(`env_allow = ["DEMO"]`)
		e.Configure(sdk.SeamSnapshot)
		e.Write(e.O+"/everything", everything)
		e.Block(`hook "pre_tool" {
			command = "grep -q hooked && bash $O/everything >dump-hook; true"
		}`)
		check := func(where, dump string) {
			t.Helper()
			wantNoSecret(t, where, dump)
			if !strings.Contains(dump, "echo "+strings.Repeat("*", len(secret))) || !strings.Contains(dump, "COPY=Bearer cordon-placeholder-") {
				t.Errorf("%s did not use the credential, or did not search: %.2000s", where, dump)
			}
		}
		const search = `bash "$O/everything"`

		r := e.Run(search, "--log-level", "trace", "--session", "s")
		check("run", r.Stdout+r.Stderr)
		r = e.Cordon("exec", "--log-level", "trace", "--", "bash", e.O+"/everything")
		check("exec", r.Stdout+r.Stderr)

		c := e.MCP("--log-level", "trace", "--session", "m")
		c.Bash(search + ` >dump-call # hooked`)
		check("a tool call", e.Read("dump-call"))
		check("a hook", e.Read("dump-hook"))
		c.Call("bash", harness.Args{"command": search + ` >dump-job; touch done`, "run_in_background": true})
		e.Eventually("the job ends", func() bool { return e.Exists("done") })
		check("a job", e.Read("dump-job"))
		for _, pid := range []string{"self", strconv.Itoa(c.Cmd.Process.Pid)} {
			wantNoSecret(t, "the read tool", c.Call("read", harness.Args{"file_path": "/proc/" + pid + "/environ"}).Text)
		}
		wantNoSecret(t, "the server's log", c.Stderr())

		if r := e.Cordon("session", "start", "--log-level", "trace", "a"); r.Code != 0 {
			t.Fatal(r)
		}
		defer e.Cordon("session", "stop", "a")
		e.Setenv("DEMO", "the-callers-own-value")
		e.Setenv("SECOND", "the-callers-own-value")
		r = e.Run(search, "--session", "a")
		check("an attached run", r.Stdout+r.Stderr)
		if strings.Contains(r.Stdout, "the-callers-own-value") || !strings.Contains(r.Stderr, "the caller's DEMO is ignored") {
			t.Errorf("the caller's own value was shown, or dropped in silence: %s", r.Stderr)
		}

		kept := e.Sh(`find "$CORDON_STATE_DIR" -type f -readable -exec cat {} +`)
		wantNoSecret(t, "the state folder", kept)
		if !strings.Contains(kept, "BEGIN CERTIFICATE") || strings.Contains(kept, "PRIVATE KEY") {
			t.Error("the state folder should hold certificates, and no key")
		}
	})
}

func TestTheSearchFindsAValueThatIsNoCredential(t *testing.T) {
	e := harness.New(t)
	trustSites(e)
	e.Setenv("UNGUARDED", secret)
	if r := e.Run(everything); strings.Count(r.Stdout, "UNGUARDED="+secret) < 2 {
		t.Errorf("want it from env and from /proc: %.2000s", r)
	}
}

// The file tools run outside the sandbox's processes. A long first variable keeps the first NUL far from the start.
func TestTheReadToolShowsNoProcesssEnvironment(t *testing.T) {
	e := harness.New(t)
	withAPI(t, e)
	e.Setenv("A", strings.Repeat("line\n", 20000))
	c := e.MCP()
	pid := strconv.Itoa(c.Cmd.Process.Pid)
	for _, path := range []string{pid + "/environ", pid + "/task/" + pid + "/environ"} {
		r := c.Call("read", harness.Args{"file_path": "/proc/" + path, "offset": 20000})
		if wantNoSecret(t, path, r.Text); !r.IsError {
			t.Errorf("%s: %.200s", path, r.Text)
		}
	}
	if r := c.Call("read", harness.Args{"file_path": "/proc/" + pid + "/status"}); r.IsError {
		t.Errorf("the control: %s", r.Text)
	}
}

func TestACallWithNoProxyGetsNeitherValueNorPlaceholder(t *testing.T) {
	e := harness.New(t)
	withAPI(t, e)
	e.Setenv("COPY", secret)
	e.Block("profile \"open\" {\n policy {\n network = \"allow\"\n }\n}")
	const script = `echo "${DEMO-unset} ${COPY:0:18}"`
	prints(t, e, "unset cordon-placeholder\n", script, "--profile", "open")

	c := e.MCPWith(harness.MCPOptions{Client: mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		if !strings.Contains(r.Params.Message, "can read the real value of DEMO") {
			t.Errorf("the prompt does not say what the call can read: %s", r.Params.Message)
		}
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "allow-once"}}, nil
	}}})
	r := c.Call("bash", harness.Args{"command": script, "sandbox_permissions": "danger-full-access", "justification": "a test"})
	if r.Facts.Sandbox.Mode != "danger-full-access" || r.Facts.Stdout.Text != "unset cordon-placeholder\n" {
		t.Errorf("an approved call: %+v", r)
	}

	children, _ := filepath.Glob("/proc/" + strconv.Itoa(c.Cmd.Process.Pid) + "/task/*/children")
	plugins := 0
	for _, list := range children {
		for _, pid := range strings.Fields(string(must(os.ReadFile(list)))) {
			environ, _ := os.ReadFile("/proc/" + pid + "/environ")
			plugins += strings.Count(string(environ), "COPY=")
			wantNoSecret(t, "a plugin's environment", string(environ))
		}
	}
	if plugins == 0 {
		t.Error("no plugin's environment was read")
	}
}

// Landlock has no /proc of its own, so every process that holds the value is in view.
func TestLandlockKeepsACommandFromCordonsEnvironment(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		credentialFor(e, "api.test")
		e.Block("profile \"open\" {\n policy {\n network = \"allow\"\n }\n}")
		// It goes through the command's own process and each one above it, up to the test's.
		search := `for ((p = $$; p > 1 && p != ` + strconv.Itoa(os.Getpid()) + `; p = $(sed -n 's/^PPid:\s//p' /proc/$p/status))); do
			cat /proc/$p/environ /proc/$p/task/*/environ; done | tr '\0' '\n' | grep -e ^DEMO= -e ^W=`
		r := e.Run(search, "--profile", "open")
		if wantNoSecret(t, "/proc", r.Stdout); !strings.Contains(r.Stdout, "W="+e.W) {
			t.Errorf("nothing was searched: %s", r)
		}
		if r := e.Run(search, "--profile", "open", "--mode", "danger-full-access"); !strings.Contains(r.Stdout, secret) {
			t.Errorf("the control: %s", r.Stderr)
		}
	})
}

func TestAReplyStreamsToAWholeProgram(t *testing.T) {
	e := harness.New(t)
	s := withAPI(t, e)
	cmd := e.Command("exec", "--", "bash", "-c", curl+`-N "$API/stream"`)
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	first, _ := out.ReadString('\n')
	close(s.proceed)
	if rest := must(io.ReadAll(out)); cmd.Wait() != nil || first+string(rest) != "data: first\n\ndata: second\n\n" {
		t.Errorf("got %q and %q", first, rest)
	}
}

func TestEachSessionHasItsOwnAuthorityThatNoCommandChanges(t *testing.T) {
	e := harness.New(t)
	withAPI(t, e)
	const digest = `cksum <"$SSL_CERT_FILE"`
	c := e.MCP()
	first := c.Bash(digest).Text
	if r := c.Bash(`echo >>"$SSL_CERT_FILE"`); !r.Facts.Sandbox.Denied {
		t.Errorf("the bundle is writable: %+v", r)
	}
	if again, other := c.Bash(digest).Text, e.MCP().Bash(digest).Text; again != first || other == first {
		t.Errorf("the session had %q and %q, and another %q", first, again, other)
	}
	e.Sh(`rm -r "$CORDON_STATE_DIR/proxy"`)
	if r := c.Bash(curl + `"$API/hello"`); r.Facts.Stdout.Text != "hello\n" {
		t.Errorf("after its files were removed: %+v", r)
	}
}

func TestACredentialThatIsNotSetIsAnnounced(t *testing.T) {
	e := harness.New(t)
	withAPI(t, e)
	e.Setenv("DEMO", secret+"\r\n")
	prints(t, e, "hello\n", curl+`"$API/hello"`)
	e.Unsetenv("DEMO")
	if r := e.Run(`echo "${DEMO-unset}"`); r.Stdout != "unset\n" || !strings.Contains(r.Stderr, "DEMO is not set in Cordon's own environment") {
		t.Error(r)
	}
}

func TestAGoProgramGivesOneProgramACredential(t *testing.T) {
	e := harness.New(t)
	s := newSite(t, e, "127.0.0.1", false)
	t.Setenv("AGENT_API_KEY", secret)
	exec := func() (*host.Outcome, error) {
		rt := must(host.Open(t.Context(), host.Options{Config: e.ConfigFile, StateDir: e.State, PluginDir: e.Bin, Workspace: e.W}))
		defer func() { _ = rt.Close() }()
		null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
		defer func() { _ = null.Close() }()
		return must(rt.Session(t.Context(), host.SessionOptions{Ephemeral: true})).Exec(t.Context(), host.Program{
			Argv:        []string{"bash", "-c", `curl -sS -H "X-Api-Key: $AGENT_API_KEY" localhost:` + s.port + `/hello >got; cat /proc/*/environ >environ`},
			Credentials: []host.Credential{{Env: "AGENT_API_KEY", Hosts: []string{"localhost:" + s.port}}},
			Stdin:       null, Stdout: null, Stderr: null,
		})
	}
	if _, err := exec(); sdk.CodeOf(err) != sdk.ErrInvalidArgs {
		t.Errorf("with no proxy: %v", err)
	}
	e.Policy(`network = "proxy"`)
	if outcome, err := exec(); err != nil || slices.Contains(outcome.Withheld, "AGENT_API_KEY") {
		t.Fatalf("%+v, %v", outcome, err)
	}
	e.WantFile("got", "hello\n")
	wantNoSecret(t, "the program's environment", e.Read("environ"))
	e.Policy(`publish_ports = [` + s.port + `]`)
	if _, err := exec(); err == nil || !strings.Contains(err.Error(), "a command's own server") {
		t.Errorf("with its port published: %v", err)
	}
}
