package netproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// ownError is a failure whose text holds nothing that a server sent after it was given a secret.
type ownError struct{ error }

func (e *ownError) Unwrap() error { return e.error }

type routeKey struct{}

func routeOf(ctx context.Context) route {
	to, _ := ctx.Value(routeKey{}).(route)
	return to
}

// newTransport returns one for a single client, whose connections upstream go with it.
func (p *Proxy) newTransport() *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).passedTo(), nil },
		// The address argument is ignored. The connection follows the route that was checked against the policy.
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			if to := routeOf(ctx); to.passedTo() != nil {
				conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
			} else {
				conn, err = to.dial(ctx)
			}
			if err != nil {
				return nil, &ownError{err}
			}
			return conn, nil
		},
		TLSClientConfig: &tls.Config{RootCAs: p.roots}, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true,
		DisableCompression: true, MaxIdleConns: 2,
	}
}

// forward sends one request along its route, over verified TLS if its URL says https.
// It follows no redirect: the client does, with its placeholder, and is judged again.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, to route, transport http.RoundTripper) {
	var sent credentials
	hidden := to.via.loginMask(to.plain)
	own := p.credentials.at(to.target)
	if len(own) > 0 || !to.plain {
		hidden = append(hidden, p.mask()...)
	}
	if r.URL.Scheme == "https" || to.loopback() {
		sent = own
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			// ReverseProxy drops the parts of a query that Go would not parse.
			pr.Out.URL.RawQuery = pr.In.URL.RawQuery
			sent.inject(pr.Out.Header)
			if len(hidden) > 0 {
				askPlainly(pr.Out.Header)
			}
		},
		ModifyResponse: func(res *http.Response) error {
			switch {
			case to.passedTo() != nil && res.StatusCode == http.StatusProxyAuthRequired:
				return to.via.refused(res.StatusCode)
			case len(hidden) == 0:
				return nil
			case res.StatusCode >= http.StatusBadRequest:
				return append(to.via.passwordMask(to.plain), hidden...).reply(res)
			}
			return hidden.reply(res)
		},
		Transport:     transport,
		FlushInterval: -1,
		BufferPool:    &copyBuffers,
		ErrorHandler:  fail,
		ErrorLog:      log.New(io.Discard, "", 0),
	}
	w.Header()["Content-Type"] = nil // Or net/http would guess one that the server did not send.
	_ = http.NewResponseController(w).EnableFullDuplex()
	if len(hidden) > 0 {
		proxy.ErrorHandler = failDiscreetly
		w = maskedWriter{w, hidden}
		// Trailers are sent when the handler returns.
		defer hidden.header(w.Header())
	}
	proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, to)))
}

// failDiscreetly reports a failure without the errors of net/http, which quote pieces of a reply that
// may hold a secret.
func failDiscreetly(w http.ResponseWriter, r *http.Request, err error) {
	_, own := errors.AsType[*ownError](err)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		err = errors.Join(err, errors.New("the request was not sent; if you trust this server's authority, name it in Cordon's own SSL_CERT_FILE"))
	} else if !own {
		err = errors.New("the server closed the connection, or answered in another protocol than that of the request")
	}
	fail(w, r, err)
}
