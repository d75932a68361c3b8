package attach

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// handshakeLimit is how long each side waits for the other to be ready.
const handshakeLimit = 10 * time.Second

// secret is what a challenge holds. It is zero on a system that has none.
type secret [16]byte

func (s secret) is(other secret) bool { return subtle.ConstantTimeCompare(s[:], other[:]) == 1 }

// greeting is a message of the handshake. Its size is fixed, since it comes from a stranger.
// The host sends one with its challenge, the caller one with its answer, its own challenge
// and the record, and the host a last one with its answer.
type greeting struct {
	Version uint32
	// Challenge is the sender's descriptor that holds its secret.
	Challenge int32
	Answer    secret
	Refused   bool
}

func (l *link) greet(g greeting, files ...*os.File) error {
	g.Version = protocolVersion
	data, err := binary.Append(nil, binary.BigEndian, g)
	if err != nil {
		return err
	}
	return writeWithFiles(l.conn, data, files)
}

// versionError is the version of a peer that speaks another protocol.
type versionError uint32

func (v versionError) Error() string {
	return fmt.Sprintf("it speaks version %d of the attach protocol, and this Cordon speaks %d", uint32(v), protocolVersion)
}

func (l *link) greeted() (g greeting, err error) {
	if err = binary.Read(l, binary.BigEndian, &g); err == nil && g.Version != protocolVersion {
		err = versionError(g.Version)
	}
	return g, err
}

// distrust is why one side of a handshake does not believe the other.
type distrust string

func (d distrust) Error() string { return string(d) }

// peer is the process at the other end, as the kernel saw it connect or listen.
type peer struct {
	// pid is zero for a process in a pid namespace that this one cannot see.
	pid, uid int
}

// admit is the host's side of the handshake. record is the host's own.
func (l *link) admit(record *os.File) error {
	caller, err := peerOf(l.conn)
	if err != nil {
		return err
	}
	err = l.examine(caller, record)
	if _, refused := errors.AsType[distrust](err); refused {
		_ = l.greet(greeting{Refused: true})
	}
	return err
}

func (l *link) examine(caller peer, record *os.File) error {
	if caller.uid != os.Geteuid() {
		return distrust("it belongs to another user")
	}
	own, err := newChallenge()
	if err != nil {
		return err
	}
	defer own.close()
	if err := l.greet(greeting{Challenge: own.descriptor}); err != nil {
		return err
	}
	theirs, err := l.greeted()
	if err != nil {
		return err
	}
	files, _ := l.take(1)
	defer closeAll(files)
	if l.dropped {
		// The caller is told nothing, and so tries again.
		return syscall.EMFILE
	}
	if len(files) != 1 || !openForWriting(files[0]) || !sameOpenFile(files[0], record) {
		return distrust("it cannot write to the host's record")
	}
	if !own.secret.is(theirs.Answer) {
		return distrust("it cannot inspect the host's process")
	}
	answer, err := solve(caller.pid, theirs.Challenge)
	if err != nil {
		return distrust("the host cannot inspect its process")
	}
	return l.greet(greeting{Answer: answer})
}

// errRefused does not say which proof failed, since the host does not tell.
const errRefused = distrust("the host refused this process")

// introduce is the caller's side of the handshake. The entry must be open for writing, and held by a running host.
func (l *link) introduce(e *entry) error {
	host, err := e.listener(l)
	if err != nil {
		return err
	}
	theirs, err := l.greeted()
	if err != nil {
		return err
	}
	if theirs.Refused {
		return errRefused
	}
	answer, err := solve(host.pid, theirs.Challenge)
	if err != nil && mayInspect(host.pid) == nil {
		// A host that is ending withdraws its challenge, so this failure does not mean that this process is confined.
		return errEnding
	}
	if err != nil {
		return distrust("this process cannot inspect the host's process, so it is confined or has other groups or privileges")
	}
	own, err := newChallenge()
	if err != nil {
		return err
	}
	defer own.close()
	if err := l.greet(greeting{Challenge: own.descriptor, Answer: answer}, e.file); err != nil {
		return err
	}
	switch theirs, err = l.greeted(); {
	case err != nil:
		return err
	case theirs.Refused:
		return errRefused
	case !own.secret.is(theirs.Answer):
		return distrust("what listens on its socket is confined")
	}
	return nil
}

// listener returns the process at the other end of l, if that is this user's and the one that the record names.
func (e *entry) listener(l *link) (peer, error) {
	host, err := peerOf(l.conn)
	switch {
	case err != nil:
		return peer{}, err
	case host.uid != os.Geteuid():
		return peer{}, distrust("it belongs to another user")
	case host.pid <= 0 || host.pid != e.PID:
		return peer{}, distrust("what listens on its socket is not the process in its record, or is in another pid namespace")
	}
	return host, nil
}

func sameOpenFile(a, b *os.File) bool {
	first, err := a.Stat()
	if err != nil {
		return false
	}
	second, err := b.Stat()
	return err == nil && os.SameFile(first, second)
}
