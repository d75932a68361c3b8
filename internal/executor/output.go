package executor

import (
	"bytes"
	"io"
	"strings"

	"github.com/cordon/cordon/sdk"
)

const tailSize = 64_000

// errorOutput passes a command's stderr on, keeps its tail, and drops a runner's notice from its start,
// because the report already names what the notice is about.
type errorOutput struct {
	out  io.Writer
	tail []byte
	// notices are the runner's notices that could still match what head holds so far.
	notices []string
	head    []byte
}

func newErrorOutput(out io.Writer, rules []sdk.FailureRule) *errorOutput {
	e := &errorOutput{out: discard(out)}
	for _, rule := range rules {
		for _, line := range rule.Informational {
			e.notices = append(e.notices, line+"\n")
		}
	}
	return e
}

func (e *errorOutput) Write(p []byte) (int, error) {
	if e.tail = append(e.tail, p[max(0, len(p)-tailSize):]...); len(e.tail) > 2*tailSize {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-tailSize:]...)
	}
	if len(e.notices) == 0 {
		return e.out.Write(p)
	}

	e.head = append(e.head, p...)
	for _, notice := range e.notices {
		if rest, found := bytes.CutPrefix(e.head, []byte(notice)); found {
			e.head = rest
			break
		}
		if len(e.head) < len(notice) && strings.HasPrefix(notice, string(e.head)) {
			return len(p), nil
		}
	}
	return len(p), e.flush()
}

func (e *errorOutput) flush() (err error) {
	if len(e.head) > 0 {
		_, err = e.out.Write(e.head)
	}
	e.head, e.notices = nil, nil
	return err
}

// finish delivers what was held back, and returns the tail.
func (e *errorOutput) finish() string {
	_ = e.flush()
	return string(e.tail[max(0, len(e.tail)-tailSize):])
}

// statusReader looks for a marker in what a runner writes to its status descriptor.
type statusReader struct {
	marker string
	seen   []byte
	// firstLine, if set, is called once a whole line has come.
	firstLine func()
}

func (s *statusReader) Write(p []byte) (int, error) {
	if len(s.seen) < tailSize {
		s.seen = append(s.seen, p...)
	}
	if s.firstLine != nil && bytes.ContainsRune(p, '\n') {
		s.firstLine()
	}
	return len(p), nil
}

func (s *statusReader) verdict() runnerStatus {
	switch {
	case s.marker == "":
		return statusUnknown
	case bytes.Contains(s.seen, []byte(s.marker)):
		return statusRan
	}
	return statusNotRun
}
