package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// A meter stands before an API server, and counts its clients' requests, bytes (with TLS) and connections.
type meter struct {
	net.Listener
	server                *httptest.Server
	requests, bytes, open atomic.Int64
}

// startMeter also returns a kubeconfig that leads through the meter.
func (l *lab) startMeter() (*meter, string, error) {
	var flat bytes.Buffer
	if err := l.run(&flat, l.kubectl("config", "view", "--raw", "--minify", "--flatten", "--output=json")...); err != nil {
		return nil, "", err
	}
	var config struct {
		Clusters []struct {
			Name    string
			Cluster struct {
				Server    string
				Authority []byte `json:"certificate-authority-data"`
			}
		}
		Users []struct {
			User struct {
				Certificate []byte `json:"client-certificate-data"`
				Key         []byte `json:"client-key-data"`
			}
		}
	}
	if err := json.Unmarshal(flat.Bytes(), &config); err != nil || len(config.Clusters) != 1 || len(config.Users) != 1 {
		return nil, "", errors.Join(err, errors.New("the kubeconfig's context must name a cluster and a user"))
	}
	cluster, user := config.Clusters[0], config.Users[0].User
	upstream, err := url.Parse(cluster.Cluster.Server)
	if err != nil {
		return nil, "", err
	}
	trust := &tls.Config{}
	if pool := x509.NewCertPool(); pool.AppendCertsFromPEM(cluster.Cluster.Authority) {
		trust.RootCAs = pool
	}
	if pair, err := tls.X509KeyPair(user.Certificate, user.Key); err == nil {
		trust.Certificates = []tls.Certificate{pair}
	}
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, proxy.ErrorLog = &http.Transport{TLSClientConfig: trust}, log.New(io.Discard, "", 0)

	m := &meter{}
	m.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	m.Listener, m.server.Listener = m.server.Listener, m
	m.server.EnableHTTP2, m.server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	m.server.StartTLS()

	metered, authority := filepath.Join(l.dir, "kubeconfig"), filepath.Join(l.dir, "meter.crt")
	err = errors.Join(
		os.WriteFile(metered, flat.Bytes(), 0o600),
		os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.server.Certificate().Raw}), 0o600),
		l.run(nil, "kubectl", "--kubeconfig", metered, "config", "set-cluster", cluster.Name,
			"--server", m.server.URL, "--certificate-authority", authority, "--tls-server-name="),
	)
	return m, metered, err
}

func (m *meter) Accept() (net.Conn, error) {
	conn, err := m.Listener.Accept()
	if err != nil {
		return nil, err
	}
	m.open.Add(1)
	return &meteredConn{Conn: conn, meter: m}, nil
}

type meteredConn struct {
	net.Conn
	meter  *meter
	closed sync.Once
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}

func (c *meteredConn) Close() error {
	c.closed.Do(func() { c.meter.open.Add(-1) })
	return c.Conn.Close()
}
