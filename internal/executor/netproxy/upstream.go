package netproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// upstream is a proxy that stands between this machine and the network.
type upstream struct {
	url *url.URL
	// variable is the environment variable that named the proxy. Messages give that name, and never the
	// URL, which may hold a password.
	variable string
	roots    *x509.CertPool
}

// Delegates reports whether some name in allowHosts is reached through the proxy that the environment names. Unless
// [Options.ByAddress] is set, that proxy looks the name up for itself, and may find an address that this one would refuse.
func Delegates(allowHosts []string, getenv func(string) string) bool {
	p := &Proxy{getenv: getenv}
	through := func(t target, plain bool) bool {
		via, _ := p.upstreamFor(t, plain) // An unusable one reaches nothing.
		return via != nil
	}
	return slices.ContainsFunc(allowHosts, func(text string) bool {
		e, err := parseEntry(text)
		if e.subdomains {
			e.name = "*." + e.name
		}
		return err == nil && e.name != "" && (through(e.target, false) || through(e.target, true))
	})
}

// upstreamFor returns the proxy that the environment names for a target, or nil. Loopback never has one.
func (p *Proxy) upstreamFor(t target, plain bool) (*upstream, error) {
	lookUp := func(names ...string) (name, value string) {
		for _, lower := range names {
			for _, name := range [...]string{lower, strings.ToUpper(lower)} {
				if value := strings.TrimSpace(p.getenv(name)); value != "" {
					return name, value
				}
			}
		}
		return "", ""
	}
	first := "https_proxy"
	if plain {
		first = "http_proxy"
	}
	variable, value := lookUp(first, "all_proxy")
	if value == "" {
		return nil, nil
	}
	// The library is used only to evaluate no_proxy. If it were given a proxy URL that it cannot parse,
	// it would connect directly.
	_, exempt := lookUp("no_proxy")
	judge := (&httpproxy.Config{HTTPProxy: "http://upstream", NoProxy: exempt}).ProxyFunc()
	if through, _ := judge(&url.URL{Scheme: "http", Host: t.String()}); through == nil {
		return nil, nil
	}
	u, ok := parseUpstream(value)
	if !ok {
		return nil, fmt.Errorf("%s in Cordon's own environment is not the URL of an http, https or socks5 proxy; "+
			"write http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded", variable)
	}
	return &upstream{url: u, variable: variable, roots: p.roots}, nil
}

// parseUpstream returns a URL that has a scheme and a port.
func parseUpstream(value string) (*url.URL, bool) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	// An "@" after the host means that a password with a "/", "?" or "#" in it was taken apart.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, false
	}
	port, known := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return u, known
}

func (u *upstream) password() string {
	password, _ := u.url.User.Password()
	return password
}

// login is what Basic authentication encodes.
func (u *upstream) login() string { return u.url.User.Username() + ":" + u.password() }

// loginMask is for the replies to plain requests, which carry the login, and which a proxy's error page may repeat.
func (u *upstream) loginMask(plain bool) mask {
	if u == nil || !plain || u.url.User == nil {
		return nil
	}
	return mask{}.with(base64.RawStdEncoding.EncodeToString([]byte(u.login())))
}

// passwordMask is used only for error pages, because a password may be a word that also occurs in an ordinary file.
func (u *upstream) passwordMask(plain bool) mask {
	if u.loginMask(plain) == nil || u.password() == "" {
		return nil
	}
	return mask{}.with(u.password())
}

func (u *upstream) refused(status int) error {
	err := fmt.Errorf("the proxy that %s names in Cordon's own environment answered %d %s", u.variable, status, http.StatusText(status))
	if status == http.StatusProxyAuthRequired {
		err = fmt.Errorf("%w; put a user and a password for Basic authentication in that URL", err)
	}
	return &ownError{err}
}

// tunnel returns a connection to t through the proxy.
func (u *upstream) tunnel(ctx context.Context, t target) (conn net.Conn, err error) {
	switch u.url.Scheme {
	case "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", u.url.Host)
	case "https":
		conn, err = (&tls.Dialer{Config: &tls.Config{RootCAs: u.roots}}).DialContext(ctx, "tcp", u.url.Host)
	default:
		return u.tunnelSOCKS(ctx, t)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the proxy that %s names in Cordon's own environment: %w", u.variable, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = u.ask(conn, t); !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (u *upstream) tunnelSOCKS(ctx context.Context, t target) (net.Conn, error) {
	dialer, err := proxy.FromURL(u.url, nil)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", t.String())
}

func (u *upstream) ask(conn net.Conn, t target) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	if u.url.User != nil {
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.login())))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// The body is the tunnel, which must be neither read nor closed here.
	res, err := http.ReadResponse(bufio.NewReader(&byteReader{conn, maxHeaderBytes}), req) //nolint:bodyclose
	switch {
	case err != nil:
		return fmt.Errorf("the proxy that %s names in Cordon's own environment did not answer in HTTP", u.variable)
	case res.StatusCode/100 != 2:
		return u.refused(res.StatusCode)
	}
	return nil
}

// byteReader yields one byte at a time, so that no buffer takes the greeting of a server that speaks first.
type byteReader struct {
	conn net.Conn
	left int
}

func (r *byteReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, http.ErrLineTooLong
	}
	r.left--
	return r.conn.Read(p[:1])
}
