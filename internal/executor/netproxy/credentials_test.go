package netproxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cordon/cordon/sdk"
)

const (
	// core is the part of the value that no encoding but base64 and hex changes.
	core        = "realvalue0123456789"
	value       = core + "/+&x"
	placeholder = "the-placeholder"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// injecting starts a proxy with a credential for a TLS server, and returns a way to open connections to that through it.
func injecting(t *testing.T, headers []string, handle http.HandlerFunc) (connect func() net.Conn) {
	server := httptest.NewTLSServer(handle)
	t.Cleanup(server.Close)
	host := fmt.Sprint("example.com:", portOf(server.Listener))
	authority, key, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	roots, sessions := x509.NewCertPool(), x509.NewCertPool()
	roots.AddCert(server.Certificate())
	sessions.AddCert(must(x509.ParseCertificate(authority)))
	p, l := must(New([]string{host, "127.0.0.1"}, Options{Resolver: &rig{}, Roots: roots, Injection: &sdk.Injection{
		Authority: authority, AuthorityKey: key,
		Credentials: []sdk.Credential{{Name: "demo", Placeholder: placeholder, Value: value, Hosts: []string{host}, Headers: headers}},
	}})), listen(t)
	t.Cleanup(func() { _ = p.Close() })
	p.Serve(l)
	return func() net.Conn {
		through := &upstream{url: &url.URL{Scheme: "http", Host: l.Addr().String()}}
		conn := must(through.tunnel(t.Context(), must(parseTarget(host))))
		t.Cleanup(func() { _ = conn.Close() })
		return tls.Client(conn, &tls.Config{RootCAs: sessions, ServerName: "example.com"})
	}
}

// exchange returns every byte of the answer to one request.
func exchange(conn net.Conn, headers string) string {
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n"+headers+"\r\n")
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestNoEchoShowsTheValue(t *testing.T) {
	raw := func(format string) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, got string) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, strings.NewReplacer("VALUE", got, "CORE", core).Replace(format))
			_ = conn.Close()
		}
	}
	stars := strings.Repeat("*", len(value))
	for name, c := range map[string]struct {
		echo func(w http.ResponseWriter, got string)
		want string
	}{
		"a header":     {func(w http.ResponseWriter, got string) { w.Header().Set("X-Got", strings.ToUpper(got)) }, "X-Got: " + stars},
		"a redirect":   {func(w http.ResponseWriter, got string) { w.Header().Set("Location", "/?"+url.QueryEscape(got)) }, "/?" + stars},
		"JSON":         {func(w http.ResponseWriter, got string) { _ = json.NewEncoder(w).Encode(got) }, `"` + stars},
		"a status":     {raw("HTTP/1.1 400 VALUE\r\n\r\n"), "400 Bad Request"},
		"early hints":  {raw("HTTP/1.1 103 Early\r\nLink: VALUE\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"), "Link: " + stars},
		"a trailer":    {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: T\r\n\r\n0\r\nT: VALUE\r\n\r\n"), "T: " + stars},
		"two chunks":   {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n13\r\nCORE\r\n4\r\n/+&x\r\n0\r\n\r\n"), "****"},
		"a cut reply":  {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nline\nCORE"), "line"},
		"garbage":      {raw("VALUE\r\n\r\n"), "502 Bad Gateway"},
		"a bad header": {raw("HTTP/1.1 200 OK\r\nVALUE\r\n\r\n"), "502 Bad Gateway"},
		"brotli":       {raw("HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\nVALUE"), "cannot be searched"},
		"gzip": {func(w http.ResponseWriter, got string) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = io.WriteString(z, got+"\n")
			_ = z.Close()
		}, stars},
	} {
		t.Run(name, func(t *testing.T) {
			connect := injecting(t, nil, func(w http.ResponseWriter, r *http.Request) {
				if got := r.Header.Get("X-Key"); got != value || r.Header.Get("Accept-Encoding") != "identity" {
					t.Errorf("the server got %v", r.Header)
				}
				c.echo(w, value)
			})
			answer := exchange(connect(), "X-Key: "+placeholder+"\r\nAccept-Encoding: br\r\n")
			if strings.Contains(strings.ToLower(answer), core) || !strings.Contains(answer, c.want) {
				t.Errorf("want %q and not the value:\n%s", c.want, answer)
			}
		})
	}
}

func TestWhichHeadersGetTheValue(t *testing.T) {
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(placeholder+":")) + "\r\n"
	for want, headers := range map[string][]string{"true true false": nil, "true false false": {"authorization"}, "false false true": {"User-Agent"}} {
		connect := injecting(t, headers, func(w http.ResponseWriter, r *http.Request) {
			user, _, _ := r.BasicAuth()
			_, _ = fmt.Fprintln(w, user == value, r.Header.Get("Cookie") == "a="+value, r.UserAgent() == value)
		})
		if answer := exchange(connect(), basic+"Cookie: a="+placeholder+"\r\nUser-Agent: "+placeholder+"\r\n"); !strings.Contains(answer, want) {
			t.Errorf("with headers = %q, want %q:\n%s", headers, want, answer)
		}
	}
}

func TestAWebSocketIsAuthenticatedAndMasked(t *testing.T) {
	conn := injecting(t, nil, func(w http.ResponseWriter, r *http.Request) {
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		got := r.Header.Get("X-Key") + r.Header.Get("Sec-WebSocket-Extensions")
		_, _ = io.WriteString(conn, "HTTP/1.1 101 "+got+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Got: "+got+"\r\n\r\n{"+got+"}")
		_, _ = io.Copy(conn, in)
	})()
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Extensions: permessage-deflate\r\nX-Key: "+placeholder+"\r\n\r\n")
	in := bufio.NewReader(conn)
	// Neither message ends with a newline, and each must come before the server sends more.
	first := must(in.ReadString('}'))
	_, _ = io.WriteString(conn, "{ping}")
	if second := must(in.ReadString('}')); strings.Contains(first, core) || !strings.HasSuffix(first, "{"+strings.Repeat("*", len(value))+"}") || second != "{ping}" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestAMaskedStreamChangesOnlyTheSecretHoweverItIsCut(t *testing.T) {
	random, m := rand.New(rand.NewPCG(1, 2)), mask{}.with(value)
	for range 200 {
		var text, want []byte
		for range random.IntN(8) {
			piece := []string{value, value[:random.IntN(len(value))] + "#", "\n", strings.Repeat("z", random.IntN(200))}[random.IntN(4)]
			text, want = append(text, piece...), append(want, strings.Replace(piece, value, strings.Repeat("*", len(value)), 1)...)
		}
		cut := random.IntN(len(text) + 1)
		src := io.MultiReader(bytes.NewReader(text[:cut]), iotest.OneByteReader(bytes.NewReader(text[cut:])))
		if got := must(io.ReadAll(m.reader(io.NopCloser(src)))); !bytes.Equal(got, want) {
			t.Fatalf("%q became %q", text, got)
		}
	}
	for _, user := range []string{"", "a", "ab", "abc"} {
		encoded := []byte(base64.StdEncoding.EncodeToString([]byte(user + ":" + value + "tail")))
		if m.cover(encoded, encoded); bytes.Count(encoded, []byte("*")) < len(value)*8/6-1 {
			t.Errorf("after the user %q, base64 is left as %s", user, encoded)
		}
	}
}

func TestASecretPrintsAsNothing(t *testing.T) {
	cmd := sdk.Injection{Credentials: []sdk.Credential{{Name: "demo", Value: value}}, AuthorityKey: value}
	if shown := fmt.Sprintf("%v %+v %#v %s", cmd, cmd, cmd, must(json.Marshal(cmd))); strings.Contains(shown, core) || !strings.Contains(shown, "demo") {
		t.Error(shown)
	}
}

// The outer proxies alone can resolve missing.test, and the server speaks first, as ssh's does.
func TestChainingThroughEachKindOfProxy(t *testing.T) {
	server := listen(t)
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			_, _ = io.WriteString(conn, "greeting")
			_ = conn.Close()
		}
	}()
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			http.Error(w, string(must(httputil.DumpRequest(r, false))), http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\ngreeting")
		_ = conn.Close()
	}))
	defer secure.Close()
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	socks := listen(t)
	go func() {
		for conn, err := socks.Accept(); err == nil; conn, err = socks.Accept() {
			_, _ = readN(conn, 3)
			_, _ = conn.Write([]byte{socksVersion, socksNoAuth})
			_, asked, _ := readSOCKSRequest(conn)
			replySOCKS(conn, socksOK)
			_, _ = io.WriteString(conn, "greeting for "+asked)
			_ = conn.Close()
		}
	}()
	here := fmt.Sprint("here.test:", portOf(server))
	for _, c := range []struct{ variable, url, host, want string }{
		{"HTTPS_PROXY", "https://me:pw@" + secure.Listener.Addr().String(), "missing.test:22", "greeting"},
		{"https_proxy", "https://me:no@" + secure.Listener.Addr().String(), "missing.test:22", "answered 407"},
		{"all_proxy", "socks5h://" + socks.Addr().String(), "missing.test:22", "greeting for missing.test:22"},
		{"http_proxy", "socks5h://" + socks.Addr().String(), "missing.test:22", "no such host"},
		{"https_proxy", "https://me:no@" + secure.Listener.Addr().String(), here, "greeting"},
	} {
		p := must(New([]string{"*.test", "127.0.0.1"}, Options{Resolver: &rig{}, Roots: roots, Getenv: func(name string) string {
			return map[string]string{c.variable: c.url}[name]
		}}))
		_, conn, err := p.connect(t.Context(), c.host)
		got := fmt.Sprint(err)
		if err == nil {
			got = string(must(io.ReadAll(conn)))
			_ = conn.Close()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
