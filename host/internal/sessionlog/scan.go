package sessionlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

// damage is a line that makes a log unusable.
type damage struct {
	line  int64
	cause error
}

func (d *damage) Error() string { return fmt.Sprintf("line %d: %v", d.line, d.cause) }

// unavailable words any failure of the log at path.
func unavailable(path string, err error) error {
	if _, ok := errors.AsType[*sdk.Error](err); ok {
		return err
	}
	fix := "check that the state folder is writable and its disk has room, or point CORDON_STATE_DIR elsewhere"
	if errors.Is(err, filelock.ErrLocked) {
		fix = "resume or end that process, often a cordon that was stopped; " +
			"`fuser` on the session's files in the state folder's locks/ names it"
	}
	if errors.Is(err, errors.ErrUnsupported) {
		fix = "use Linux or macOS, and a file system that has locks"
	}
	if d, ok := errors.AsType[*damage](err); ok {
		fix = "repair that line, or start another session"
		if _, newer := errors.AsType[newerError](d.cause); newer {
			fix = "upgrade Cordon, or start another session"
		}
	}
	return sdk.NewError(sdk.ErrSessionUnavailable, "cannot use the session log %s", sdk.Visible(path)).
		WithCause(err).WithFix("%s", fix)
}

// readLine returns a whole line, valid until the next read, or io.EOF if what is left has no newline.
func readLine(r *bufio.Reader) ([]byte, error) {
	var long []byte
	for {
		part, err := r.ReadSlice('\n')
		if err == nil && long == nil {
			return part, nil
		}
		if long = append(long, part...); len(long) > maxLine {
			return nil, errLineTooLong
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return long, err
		}
	}
}

// readHeader returns the header and its line. A log is created whole, so a missing header is damage,
// never a torn line: starting afresh would lose the session's settings.
func readHeader(r *bufio.Reader) (Header, []byte, error) {
	line, err := readLine(r)
	if errors.Is(err, io.EOF) {
		err = errors.New("the header is missing or cut short")
	}
	if err != nil {
		return Header{}, nil, &damage{1, err}
	}
	h, err := parseHeader(line)
	if err != nil {
		return Header{}, nil, &damage{1, err}
	}
	return h, line, nil
}

// scan passes on the events that follow seq, until visit returns false, and
// returns the length of their lines. What is left after that, without an error, is torn.
func (v *versioned) scan(r *bufio.Reader, seq int64, visit func(Event, Payload) bool) (int64, error) {
	type entry struct {
		Event
		payload Payload
	}
	var (
		group      []entry
		done, read int64
	)
	for {
		seq++
		line, err := readLine(r)
		switch {
		case errors.Is(err, io.EOF):
			return done, nil
		case errors.Is(err, errLineTooLong):
			return done, &damage{seq + 1, err}
		case err != nil:
			return done, err
		}
		e, p, err := v.parseEvent(line, seq)
		if err != nil {
			return done, err
		}
		read += int64(len(line))
		if group = append(group, entry{e, p}); e.More {
			continue
		}
		for _, e := range group {
			if !visit(e.Event, e.payload) {
				return done, nil
			}
		}
		group, done = group[:0], read
	}
}
