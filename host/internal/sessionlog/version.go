package sessionlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/cordon/cordon/internal/filelock"
)

// Version is the newest format that this build reads and writes. The formats differ
// only in the event types that they admit, and a log has the oldest that admits its events.
//
// To add an event type in a later release, raise Version and give the type that version in events.go.
const Version = 3

// A migration overwrites one digit, so this line stops compiling at version 10.
const _ = uint(9 - Version)

// newerError is a log that is sound, but not for this build to read.
type newerError int

func (v newerError) Error() string {
	return fmt.Sprintf("it is in format version %d, and this Cordon reads up to version %d", int(v), Version)
}

// versionFor returns the oldest format that admits the payloads.
func versionFor(payloads ...Payload) int {
	version := 1
	for _, p := range payloads {
		version = max(version, p.eventType().since)
	}
	return version
}

// versioned is a log's file, with the version that its header had when it was last read.
// Another process can raise that version at any time.
type versioned struct {
	file    *os.File
	version atomic.Int64
}

func (v *versioned) admits(p Payload) bool { return versionFor(p) <= int(v.version.Load()) }

// readHeader reads the header afresh, and notes its version.
func (v *versioned) readHeader() (Header, []byte, error) {
	h, line, err := readHeader(bufio.NewReader(io.NewSectionReader(v.file, 0, maxLine+1)))
	if err == nil {
		v.version.Store(int64(h.Version))
	}
	return h, line, err
}

// parseEvent also checks the event against the log's version. A migration is on the disk before
// the event that needed it, so the header explains any event that is too new or is not understood.
func (v *versioned) parseEvent(line []byte, seq int64) (Event, Payload, error) {
	e, p, err := parseEvent(line, seq)
	if err == nil && v.admits(p) {
		return e, p, nil
	}
	h, _, headerErr := v.readHeader()
	switch {
	case headerErr != nil:
		return e, nil, headerErr
	case err != nil:
		return e, nil, &damage{seq + 1, err}
	case !v.admits(p):
		return e, nil, &damage{seq + 1, fmt.Errorf("its type %q is not in format version %d", e.Type, h.Version)}
	}
	return e, p, nil
}

// migrate raises the log's version, unless it is that high already. The caller has the turn.
//
// It overwrites the version's one digit in place. A write of one byte cannot be torn, so a kill leaves
// a whole log of either version. The file and every offset in it stay the same for whoever has it open.
func (l *Log) migrate(to int) error {
	if to <= int(l.version.Load()) {
		return nil
	}
	h, line, err := l.readHeader()
	if err != nil {
		return err
	}
	if h.Version >= to {
		// The process that migrated the log may have died before it synced.
		return l.file.Sync()
	}
	at, err := versionOffset(line, h.Version, to)
	if err != nil {
		return &damage{1, err}
	}
	// The log's own descriptor can only append.
	f, err := os.OpenFile(l.path, os.O_WRONLY|filelock.OpenFlags, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !os.SameFile(info, l.identity) {
		return l.replaced()
	}
	if _, err := f.WriteAt([]byte{digit(to)}, int64(at)); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	l.version.Store(int64(to))
	return nil
}

func digit(version int) byte { return '0' + byte(version) }

// versionOffset finds the version's digit in a header however that is spelled: with spaces, escapes, or
// repeated and unknown members. It tries each digit that follows a colon, and lets the parser judge.
func versionOffset(header []byte, from, to int) (int, error) {
	trial := bytes.Clone(header)
	for at, b := range header {
		if b != digit(from) || !bytes.HasSuffix(bytes.TrimSpace(header[:at]), []byte(":")) {
			continue
		}
		trial[at] = digit(to)
		if h, err := parseHeader(trial); err == nil && h.Version == to {
			return at, nil
		}
		trial[at] = b
	}
	return 0, errors.New("the header's version is not one digit")
}
