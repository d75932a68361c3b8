package netproxy

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
)

// askPlainly makes a request whose reply can be searched: one with no compression, and no other protocol than WebSocket.
func askPlainly(header http.Header) {
	header.Set("Accept-Encoding", "identity")
	header.Del("Sec-Websocket-Extensions")
	header.Del("Grpc-Accept-Encoding")
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
		header.Del("Connection")
	}
}

// reply masks a reply's header and body, or refuses one that cannot be searched.
func (m mask) reply(res *http.Response) error {
	if res.StatusCode == http.StatusSwitchingProtocols {
		conn, ok := res.Body.(io.ReadWriteCloser)
		if !ok || !strings.EqualFold(res.Header.Get("Upgrade"), "websocket") || res.Header.Get("Sec-Websocket-Extensions") != "" {
			return &ownError{errors.New("the server switched to a protocol that cannot be searched for a secret")}
		}
		res.Status, res.Body = "", struct {
			io.ReadCloser
			io.Writer
		}{m.reader(conn), conn}
	} else if res.ContentLength != 0 && res.Request.Method != http.MethodHead {
		if err := decompress(res); err != nil {
			return err
		}
		res.Body = m.reader(res.Body)
	}
	m.header(res.Header)
	return nil
}

// decompress is for a server that compresses although it was asked not to.
func decompress(res *http.Response) error {
	switch strings.ToLower(strings.Join(res.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return nil
	case "gzip":
		plain, err := gzip.NewReader(res.Body)
		if err != nil {
			return err
		}
		res.Header.Del("Content-Encoding")
		res.Header.Del("Content-Length")
		res.ContentLength, res.Body = -1, struct {
			io.Reader
			io.Closer
		}{plain, res.Body}
		return nil
	}
	return &ownError{errors.New("the server's reply has a Content-Encoding that cannot be searched for a secret")}
}

// maskedWriter masks what a reverse proxy writes without asking: interim replies, and the names of trailers.
type maskedWriter struct {
	http.ResponseWriter
	mask mask
}

func (w maskedWriter) WriteHeader(status int) {
	w.mask.header(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func (w maskedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
