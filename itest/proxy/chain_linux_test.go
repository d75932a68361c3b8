package proxy

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// behindCompanyProxy puts Cordon behind a proxy that wants a login, and that alone knows the names under far.test.
func behindCompanyProxy(t *testing.T, e *harness.Env) {
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:outer-password@1"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := net.SplitHostPort(r.Host)
		switch {
		case r.Header.Get("Proxy-Authorization") != login:
			http.Error(w, "who are you?", http.StatusProxyAuthRequired)
		case strings.HasPrefix(r.Host, "banned."), strings.Contains(r.Host, ".near.test"):
			http.Error(w, fmt.Sprint("banned for outer-password@1 ", r.Header), http.StatusForbidden)
		case r.Method == http.MethodConnect:
			far := must(net.Dial("tcp", siteAddress+":"+port))
			near, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			_, _ = io.Copy(near, far)
			_ = near.Close()
		default:
			(&httputil.ReverseProxy{Rewrite: func(pr *httputil.ProxyRequest) { pr.Out.URL.Host = siteAddress + ":" + port }}).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for _, name := range []string{"http_proxy", "HTTPS_PROXY", "npm_config_proxy"} {
		e.Setenv(name, "http://me:outer-password%401@"+server.Listener.Addr().String())
	}
}

func TestTheProxyChainsToTheCompanys(t *testing.T) {
	harness.Need(t, "curl")
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		secure, plain := newSite(t, e, siteAddress, true), newSite(t, e, siteAddress, false)
		trustSites(e)
		credentialFor(e, "api.far.test:"+secure.port)
		e.Policy(`allow_hosts = ["*.far.test", "other.test"]`)
		behindCompanyProxy(t, e)
		e.Setenv("no_proxy", "example.test, .direct.far.test")
		e.Setenv("S", secure.port)
		e.Setenv("P", plain.port)
		prints(t, e, "hello\nhello\nhello\nunset\n", curl+`https://api.far.test:$S/hello
			curl -sS https://www.far.test:$S/open/hello http://www.far.test:$P/open/hello; echo "${npm_config_proxy-unset}"`)

		facts := e.JSON(`curl -sS http://banned.far.test:$P/ http://a.direct.far.test:$P/ http://other.test:$P/ http://unlisted.test:$P/; env`)
		for _, want := range []string{"banned for ***", "lookup a.direct.far.test", "not a public address", "unlisted.test:" + plain.port + " denied"} {
			if !strings.Contains(facts.Stdout.Text, want) {
				t.Errorf("%q is missing from %s", want, facts.Stdout.Text)
			}
		}
		wantNoSecret(t, "the output", facts.Stdout.Text)
		if strings.Contains(facts.Stdout.Text, base64.StdEncoding.EncodeToString([]byte("me:outer-password@1"))) || plain.saw("Proxy-Auth") > 0 {
			t.Errorf("the login got out: %s", facts.Stdout.Text)
		}
	})
}

func TestANameThatIsLeftToTheCompanysProxyIsAGap(t *testing.T) {
	harness.Need(t, "curl")
	e := harness.NewOn(t, "namespace", os.Getuid())
	s := newSite(t, e, siteAddress, false)
	e.Policy(`network = "proxy"`, `allow_hosts = ["*.far.test", "www.near.test", "`+nearAddress+`"]`)
	behindCompanyProxy(t, e)
	far, near := "curl -sS http://www.far.test:"+s.port+"/open/hello; ", "curl -sS http://www.near.test:"+s.port+"/open/hello; "
	if facts := e.JSON(far); facts.Stdout.Text != "hello\n" || !slices.Contains(facts.Sandbox.Gaps, "outer-proxy") {
		t.Errorf("%+v", facts)
	}
	e.Setenv("no_proxy", "far.test,near.test")
	if facts := e.JSON("true"); len(facts.Sandbox.Gaps) > 0 {
		t.Errorf("with every name exempt: %+v", facts)
	}
	e.Unsetenv("no_proxy")

	// The company's proxy bans the name under near.test, so only a request for its address gets through.
	if r := e.Run(near); !strings.Contains(r.Stdout, "banned") {
		t.Errorf("the control: %s", r)
	}
	e.Policy("require_full_enforcement = true")
	facts := e.JSON(near + far)
	if out := facts.Stdout.Text; !strings.HasPrefix(out, "hello\ncordon: ") || !strings.Contains(out, "does not pass host names") || len(facts.Sandbox.Gaps) > 0 {
		t.Errorf("under full enforcement: %+v", facts)
	}
}

func TestAnUnusableCompanyProxyIsNamedAndNotBypassed(t *testing.T) {
	e := harness.New(t)
	s := newSite(t, e, siteAddress, false)
	e.Policy(`network = "proxy"`, `allow_hosts = ["*.far.test"]`)
	behindCompanyProxy(t, e)
	_, address, _ := strings.Cut(e.Sh(`printf %s "$http_proxy"`), "@")
	for value, want := range map[string]string{
		"me:outer-password@" + address:          "answered 407",
		"http://me:outer-password/x@" + address: "http_proxy in Cordon's own environment is not the URL",
		"gopher://me:outer-password@" + address: "http_proxy in Cordon's own environment is not the URL",
		"http://me:outer-password@127.0.0.1:9/": "connection refused",
	} {
		e.Setenv("http_proxy", value)
		r := e.Run(`curl -sS http://www.far.test:` + s.port + `/open/hello; env`)
		if wantNoSecret(t, value, r.Stdout+r.Stderr); !strings.Contains(r.Stdout, want) {
			t.Errorf("%s: want %q: %s", value, want, r)
		}
	}
}
