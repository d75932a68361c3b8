package bashcontainer

import (
	"bytes"
	"io"
	"strings"
)

const (
	// maxReport bounds what is held back after a marker that a command has forged.
	maxReport = 256
	// maxPreamble bounds what is kept of the engine's own complaints.
	maxPreamble = 8 << 10
)

// The kinds of report that supervise.bash makes.
const (
	reportStarted = "started"
	reportWorkdir = "workdir"
	reportExit    = "exit"
	reportSignal  = "signal"
)

// reportFilter takes the supervisor's reports out of a command's stderr. The reports are needed because
// an engine's own exit status cannot be told from the command's.
type reportFilter struct {
	marker []byte
	out    io.Writer
	// started and finished are called on the first report and on the last.
	started, finished func()

	held []byte
	// running is set once the command has started. What comes before is the engine's, and kept in preamble.
	running  bool
	preamble []byte
	// kind and value are the last report.
	kind, value string
}

func newReportFilter(id string, out io.Writer, started, finished func()) *reportFilter {
	return &reportFilter{marker: []byte("\x00" + id + " "), out: out, started: started, finished: finished}
}

func (f *reportFilter) Write(p []byte) (int, error) {
	data := append(f.held, p...)
	for {
		at := bytes.Index(data, f.marker)
		if at < 0 {
			at = f.partialMarker(data)
		}
		f.emit(data[:at])
		data = data[at:]
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		switch {
		case whole && len(line) <= maxReport:
			f.take(string(line[len(f.marker):]))
			data = rest
		case len(data) > maxReport:
			f.emit(data[:1])
			data = data[1:]
		default:
			f.held = append(f.held[:0], data...)
			return len(p), nil
		}
	}
}

// partialMarker returns where the end of data could be the start of a marker, or its length.
func (f *reportFilter) partialMarker(data []byte) int {
	if at := bytes.LastIndexByte(data, f.marker[0]); at >= 0 && bytes.HasPrefix(f.marker, data[at:]) {
		return at
	}
	return len(data)
}

func (f *reportFilter) take(report string) {
	f.kind, f.value, _ = strings.Cut(report, " ")
	if f.kind != reportStarted {
		f.finished()
	} else if !f.running {
		f.running = true
		f.started()
	}
}

func (f *reportFilter) emit(p []byte) {
	switch {
	case len(p) == 0:
	case f.running:
		_, _ = f.out.Write(p) // A sink never fails.
	case len(f.preamble) < maxPreamble:
		f.preamble = append(f.preamble, p...)
	}
}

// flush passes on what only looked like the start of a report.
func (f *reportFilter) flush() {
	f.emit(f.held)
	f.held = nil
}

// sink is a caller's stream. Once a write fails it says so, and drops the rest,
// so that the engine's client lives to deliver the last report.
type sink struct {
	w      io.Writer
	broken chan<- struct{}
}

func (s *sink) Write(p []byte) (int, error) {
	if s.w != nil {
		if _, err := s.w.Write(p); err != nil {
			s.w = nil
			s.broken <- struct{}{}
		}
	}
	return len(p), nil
}
