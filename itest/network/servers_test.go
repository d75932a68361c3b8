//go:build linux

// Package network tests policy.network, against servers that it starts on loopback.
package network

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// server counts who reaches it.
type server struct {
	// address is as a denial names it, and arg as reach.py takes it.
	address, arg string
	hits         atomic.Int32
}

func serve(t *testing.T, network, address string) *server {
	t.Helper()
	s := &server{}
	var addr net.Addr
	if network == "udp" || network == "unixgram" {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		addr = conn.LocalAddr()
		go func() {
			for {
				if _, _, err := conn.ReadFrom(make([]byte, 8)); err != nil {
					return
				}
				s.hits.Add(1)
			}
		}()
	} else {
		l, err := net.Listen(network, address)
		if err != nil && network == "tcp6" {
			t.Skipf("this machine has no IPv6 loopback: %v", err)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		addr = l.Addr()
		go func() {
			for {
				conn, err := l.Accept()
				if err != nil {
					return
				}
				s.hits.Add(1)
				_ = conn.Close()
			}
		}()
	}
	s.address, s.arg = addr.String(), addr.String()
	if _, port, err := net.SplitHostPort(s.address); err == nil {
		s.arg = port
	} else if address[0] == '/' {
		if err := os.Chmod(address, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// site is a web server that counts its requests.
type site struct {
	port string
	hits atomic.Int32
}

func serveSite(t *testing.T, handler http.Handler) *site {
	s := &site{}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s.port = fmt.Sprint(web.Listener.Addr().(*net.TCPAddr).Port)
	return s
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	fmt.Fprintln(w, "hello")
})

// reach returns a command that tries a server, and prints kind if it gets through.
func reach(t *testing.T, e *harness.Env, kind string, s *server) string {
	t.Helper()
	harness.Need(t, "python3")
	script, err := os.ReadFile("testdata/reach.py")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("python3 %s %s=%s;", e.Write("reach.py", string(script)), kind, s.arg)
}

func wantConnectDenial(t *testing.T, facts harness.Facts, target string) {
	t.Helper()
	if !facts.Sandbox.Denied || !slices.Contains(facts.Sandbox.Denials, harness.Denial{Op: "connect", Path: target}) {
		t.Errorf("no denial of connect %s: %+v", target, facts)
	}
}
