package netproxy

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"time"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// intercept answers a client in place of the hosts of some routes, so that it can add credentials to
// its requests. early holds the bytes that the client has already sent.
func (p *Proxy) intercept(conn net.Conn, early []byte, routes ...route) {
	if len(early) == 0 {
		_ = conn.SetReadDeadline(time.Time{})
		early = make([]byte, 1)
		if _, err := conn.Read(early); err != nil {
			return
		}
	}
	client := newHTTPClient(conn, early)
	served, scheme := net.Conn(client), "http"
	if early[0] == tlsHandshake {
		served, scheme = tls.Server(client, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return issue(p.injection, routes) },
			NextProtos:     []string{"h2", "http/1.1"},
		}), "https"
	}
	transport := p.newTransport()
	defer transport.CloseIdleConnections()
	p.serveRequests(served, client.closed, func(w http.ResponseWriter, r *http.Request) {
		// A server that fronts many sites goes by the Host header, and would hand the credential to whichever it names.
		i := slices.IndexFunc(routes, func(to route) bool { return to.isNamedBy(r.Host) })
		if i < 0 || r.Method == http.MethodConnect {
			http.Error(w, "cordon: this connection takes only requests whose Host is "+routes[0].String(), http.StatusMisdirectedRequest)
			return
		}
		r.URL.Scheme, r.URL.Host = scheme, routes[i].String()
		p.forward(w, r, routes[i], transport)
	})
}

// isNamedBy reports whether a Host header, which may lack the port, means t.
func (t target) isNamedBy(host string) bool {
	name, port, err := splitEntry(host)
	if err != nil {
		return false
	}
	named, err := parseHost(name)
	return err == nil && named.name == t.name && named.addr == t.addr && (port == 0 || port == t.port)
}
