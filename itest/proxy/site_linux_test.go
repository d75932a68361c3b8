package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// secret is the real value. It is made afresh, so that no file of the tests holds it.
var secret = "real-" + rand.Text()

// certificate is the sites' own, signed by itself. No name of far.test resolves.
var certificate = sync.OnceValue(func() tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "site"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{"api.test", "other.test", "*.far.test", "localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	return tls.Certificate{Certificate: [][]byte{must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}, PrivateKey: key}
})

// site serves $O/www to whoever has the secret, and notes what each request carried.
type site struct {
	port string
	// proceed lets /stream send its second line.
	proceed chan struct{}
	files   http.Handler

	mu   sync.Mutex
	seen []string
}

func newSite(t *testing.T, e *harness.Env, address string, secure bool) *site {
	t.Helper()
	s := &site{proceed: make(chan struct{}), files: http.FileServer(http.Dir(e.O + "/www"))}
	e.Write(e.O+"/www/hello", "hello\n")
	server := &httptest.Server{
		Listener: must(net.Listen("tcp", address+":0")), Config: &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)},
		TLS: &tls.Config{Certificates: []tls.Certificate{certificate()}, NextProtos: []string{"h2", "http/1.1"}}, EnableHTTP2: true,
	}
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	_, s.port, _ = net.SplitHostPort(server.Listener.Addr().String())
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, password, basic := r.BasicAuth(); basic {
		token = password
	}
	s.mu.Lock()
	s.seen = append(s.seen, fmt.Sprint(r.Host, " ", r.RequestURI, " ", token, " ", r.Header))
	s.mu.Unlock()
	switch path, open := strings.CutPrefix(r.URL.Path, "/open"); {
	case open:
		r.URL.Path = path
		s.files.ServeHTTP(w, r)
	case token != secret:
		w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
		http.Error(w, "who is "+token+"?", http.StatusUnauthorized)
	case path == "/echo":
		w.Header().Set("X-Token", token)
		_, _ = fmt.Fprintln(w, "echo", token, r.Header)
	case path == "/redirect":
		http.Redirect(w, r, r.URL.Query().Get("to")+"?token="+token, http.StatusFound)
	case path == "/stream":
		_, _ = io.WriteString(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-s.proceed:
			_, _ = io.WriteString(w, "data: second\n\n")
		case <-r.Context().Done():
		}
	default:
		s.files.ServeHTTP(w, r)
	}
}

// saw counts the requests that held text.
func (s *site) saw(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.seen), func(line string) bool { return !strings.Contains(line, text) }))
}

// trustSites makes Cordon trust the sites' certificate, as it would a company's.
func trustSites(e *harness.Env) {
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate().Certificate[0]})
	e.Setenv("SSL_CERT_FILE", e.Write(e.O+"/site.pem", string(text)))
}

// credentialFor puts the secret in DEMO, a name that does not look like a credential's.
func credentialFor(e *harness.Env, hosts ...string) {
	e.Setenv("DEMO", secret)
	e.Policy(`network = "proxy"`)
	e.Block(fmt.Sprintf("credential \"demo\" {\n  env = \"DEMO\"\n  hosts = [\"%s\"]\n}", strings.Join(hosts, `", "`)))
}

// withAPI starts a site that is $API with the credential, and $OTHER without it.
func withAPI(t *testing.T, e *harness.Env) *site {
	t.Helper()
	harness.Need(t, "curl")
	s := newSite(t, e, siteAddress, true)
	trustSites(e)
	credentialFor(e, "api.test:"+s.port)
	e.Policy(`allow_hosts = ["other.test", "` + siteAddress + `"]`)
	e.Setenv("API", "https://api.test:"+s.port)
	e.Setenv("OTHER", "https://other.test:"+s.port)
	return s
}

// repository makes one that git can clone from $O/www/repo.git.
func repository(t *testing.T, e *harness.Env) {
	harness.Need(t, "git")
	e.Sh(`cd "$O"; git init -q source; echo hello >source/hello; git -C source add .; git -C source commit -qm first
		git clone -q --bare source www/repo.git; git -C www/repo.git update-server-info`)
}

// prints runs a script, which must succeed with that output and no remark of the sandbox.
func prints(t *testing.T, e *harness.Env, want, script string, flags ...string) {
	t.Helper()
	if r := e.Run(script, flags...); r.Code != 0 || r.Stdout != want || strings.Contains(r.Stderr, "[sandbox:") {
		t.Errorf("%s\nwant %q, got %s", script, want, r)
	}
}

const curl = `curl -sS -H "Authorization: Bearer $DEMO" `
