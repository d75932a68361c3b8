// Package capture keeps the end of a command's output in memory, and all of a
// long one in a file.
package capture

import (
	"errors"
	"os"
	"sync"
	"unicode/utf8"
)

const (
	// TailSize is how much of a stream is kept in memory.
	TailSize = 64_000
	// SpillSize is how much of a stream is kept in a file.
	SpillSize = 64 << 20
)

// Output is a piece of a stream.
type Output struct {
	Text string
	// Truncated says that something came before Text and is not in it.
	Truncated bool
	// SpillPath holds the stream from its start, when Truncated, unless SpillErr says why not.
	SpillPath string
	SpillErr  error
	// SpillCut says that the stream went on past [SpillSize].
	SpillCut bool
}

// Stream collects one output stream. Its writes never fail: a full disk loses the spill file, but must
// not break the command's pipe.
type Stream struct {
	spills *Spills
	name   string

	mu sync.Mutex
	// tail is the end of the stream: TailSize bytes or more, once there are that many.
	tail  []byte
	total int64
	// taken is how much Take has handed out or skipped.
	taken    int64
	closed   bool
	spill    *os.File
	spillErr error
}

// Tail returns a stream that keeps no spill.
func Tail() *Stream { return &Stream{spillErr: errors.ErrUnsupported} }

func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total+int64(len(p)) > TailSize {
		s.save(p)
	}
	s.total += int64(len(p))
	switch {
	case len(p) >= TailSize:
		s.tail = append(s.tail[:0], p[len(p)-TailSize:]...)
	case len(s.tail)+len(p) > 2*TailSize:
		s.tail = append(append(s.tail[:0], s.tail[len(s.tail)-TailSize:]...), p...)
	default:
		s.tail = append(s.tail, p...)
	}
	return len(p), nil
}

func (s *Stream) save(p []byte) {
	if s.spill == nil && s.spillErr == nil {
		if s.spill, s.spillErr = s.spills.create(s.name); s.spillErr == nil {
			s.writeSpill(s.tail)
		}
	}
	if room := SpillSize - s.total; s.spill != nil && room > 0 {
		s.writeSpill(p[:min(int64(len(p)), room)])
	}
}

// writeSpill removes a file that it cannot complete, because half a file would be mistaken for the full output.
func (s *Stream) writeSpill(p []byte) {
	if _, s.spillErr = s.spill.Write(p); s.spillErr != nil {
		_ = s.spill.Close()
		_ = os.Remove(s.spill.Name())
		s.spill = nil
	}
}

// Close marks the end of the stream.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.spill != nil {
		_ = s.spill.Close()
		s.spills.finished(s.spill.Name(), min(s.total, SpillSize))
	}
	s.closed = true
}

// Take returns what is new since the last Take: at most [TailSize] bytes, cut
// between characters. Until Close it holds back a character that has only begun to arrive.
func (s *Stream) Take() Output { return s.spills.show(s.take()) }

func (s *Stream) take() Output {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh := s.total - s.taken
	text := s.tail[len(s.tail)-int(min(fresh, TailSize)):]
	out := Output{Truncated: fresh > TailSize}
	if out.Truncated {
		for i := 1; i < utf8.UTFMax && !utf8.RuneStart(text[0]); i++ {
			text = text[1:]
		}
		if out.SpillErr = s.spillErr; s.spill != nil {
			out.SpillPath, out.SpillCut = s.spill.Name(), s.total > SpillSize
		}
	}
	held := 0
	if !s.closed {
		held = unfinished(text)
	}
	out.Text, s.taken = string(text[:len(text)-held]), s.total-int64(held)
	if s.closed {
		s.tail = nil
	}
	return out
}

// unfinished is the length of the incomplete character that text ends with.
func unfinished(text []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if end := text[len(text)-n:]; utf8.RuneStart(end[0]) {
			if utf8.FullRune(end) {
				return 0
			}
			return n
		}
	}
	return 0
}
