package attach

import (
	"encoding/gob"
	"errors"
	"net"
	"os"
	"sync"
)

// maxFiles is the most descriptors that one message carries: a command's stdio.
const maxFiles = 3

// link is one end of a connection: a stream of bytes, with descriptors alongside.
// One goroutine may receive, and any may send.
type link struct {
	conn *net.UnixConn
	// arrived are the descriptors that have been read, and not yet taken.
	arrived []*os.File
	// dropped says that some descriptor did not arrive, as when this process has too many open.
	dropped bool
	decoder *gob.Decoder

	sending sync.Mutex
	encoder *gob.Encoder
	pending []byte
}

func newLink(conn *net.UnixConn) *link {
	l := &link{conn: conn}
	l.decoder, l.encoder = gob.NewDecoder(l), gob.NewEncoder(writerFunc(func(p []byte) (int, error) {
		l.pending = append(l.pending, p...)
		return len(p), nil
	}))
	return l
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Read keeps the descriptors that come with the bytes, for [link.take].
func (l *link) Read(p []byte) (int, error) {
	n, files, dropped, err := readWithFiles(l.conn, p)
	l.dropped = l.dropped || dropped
	if l.arrived = append(l.arrived, files...); len(l.arrived) > maxFiles {
		return 0, errors.New("too many descriptors arrived")
	}
	return n, err
}

// take returns the descriptors of the last message, which must be n. The caller closes them.
func (l *link) take(n int) ([]*os.File, error) {
	files := l.arrived
	l.arrived = nil
	if len(files) != n {
		closeAll(files)
		return nil, errors.New("the descriptors did not all arrive")
	}
	return files, nil
}

// send writes a message in one piece, since gob would write each type definition separately, and wake
// the other side each time.
func (l *link) send(message any, files ...*os.File) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.pending = l.pending[:0]
	if err := l.encoder.Encode(message); err != nil {
		return err
	}
	return writeWithFiles(l.conn, l.pending, files)
}

func (l *link) receive(message any) error { return l.decoder.Decode(message) }

// close is for the goroutine that receives. Any other closes conn.
func (l *link) close() {
	_ = l.conn.Close()
	closeAll(l.arrived)
	l.arrived = nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
