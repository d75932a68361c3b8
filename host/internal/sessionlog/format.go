// Package sessionlog stores a session as one append-only file of JSON lines, and works out from it the
// settings that are in force.
//
// Any number of processes may append to one log. Each keeps the state so far and its offset in the file, and
// reads only what was added since, so a call costs the same in a long session as in a new one.
package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unicode/utf8"
)

const formatName = "cordon-session"

// maxLine leaves room for the largest arguments that a tool takes.
const maxLine = 160 << 20

// Header is a log's first line.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Root    Text      `json:"root"`
	Created time.Time `json:"created"`
	// Parent is the session that delegated to this one.
	Parent string `json:"parent,omitempty"`
}

// Event is every other line.
type Event struct {
	Seq  int64           `json:"seq"`
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
	// More says that the next event was written with this one, and that neither counts without the other.
	More bool `json:"more,omitempty"`
}

// Text is a string that may hold any bytes, as a path may. A JSON string cannot,
// so one that is not UTF-8 is stored as {"base64": "…"}.
type Text string

type rawText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return encodeLine(string(t))
	}
	return json.Marshal(rawText{Base64: []byte(t)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw rawText
	err := json.Unmarshal(data, &raw)
	*t = Text(raw.Base64)
	return err
}

// encodeLine leaves <, > and & alone: people grep logs for shell commands.
func encodeLine(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return b.Bytes(), nil
}

var errLineTooLong = fmt.Errorf("the line is longer than %d MiB", maxLine>>20)

func parseHeader(line []byte) (Header, error) {
	// A newer header may give its other fields other shapes.
	var probe struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(line, &probe) == nil && probe.Version > Version {
		return Header{}, newerError(probe.Version)
	}
	var h Header
	if err := json.Unmarshal(line, &h); err != nil {
		return Header{}, fmt.Errorf("the header is not valid: %w", err)
	}
	if h.Format != formatName || h.Version < 1 {
		return Header{}, errors.New("it is not the header of a session log")
	}
	if !filepath.IsAbs(string(h.Root)) {
		return Header{}, errors.New("the header has no absolute root")
	}
	return h, nil
}

// parseEvent checks one line in full. An event of unknown type counts as damage and is never skipped,
// because it might have restricted the session.
func parseEvent(line []byte, seq int64) (Event, Payload, error) {
	var e Event
	if !utf8.Valid(line) {
		return e, nil, errors.New("it is not UTF-8")
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return e, nil, fmt.Errorf("it is not an event: %w", err)
	}
	if e.Seq != seq {
		return e, nil, fmt.Errorf("its seq is %d, and should be %d", e.Seq, seq)
	}
	if e.Time.IsZero() {
		return e, nil, errors.New("it has no time")
	}
	p, err := Decode(e.Type, e.Data)
	return e, p, err
}

// encodeEvents returns the lines of events that follow seq, and count together or not at all.
func encodeEvents(seq int64, now time.Time, payloads []Payload) ([]byte, error) {
	var lines []byte
	for i, p := range payloads {
		data, err := encodeLine(p)
		if err != nil {
			return nil, err
		}
		// The envelope is written directly: an encoder would scan the data, which may be a whole file, once more.
		start := len(lines)
		lines = fmt.Appendf(lines, `{"seq":%d,"time":%q,"type":%q,"data":`,
			seq+int64(i)+1, now.Format(time.RFC3339Nano), p.eventType().name)
		lines = append(lines, bytes.TrimSpace(data)...)
		if i < len(payloads)-1 {
			lines = append(lines, `,"more":true`...)
		}
		if lines = append(lines, "}\n"...); len(lines)-start > maxLine {
			return nil, errLineTooLong
		}
	}
	return lines, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
