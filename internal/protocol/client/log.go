package client

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/sdk"
)

const (
	maxLogLine = 64 << 10
	// An error quotes this many lines of this length.
	tailLines    = 8
	tailLineSize = 300
)

// pluginLog passes what a plugin prints to the host's log, and keeps its last lines.
type pluginLog struct {
	logger hclog.Logger

	mu   sync.Mutex
	tail []string
	// crashed is set by the start of a Go crash report, whose first lines say more than its last.
	crashed bool
}

func (l *pluginLog) line(line []byte) {
	level, message, fields := parseLogLine(line)
	if message == "" {
		return
	}
	if level == hclog.NoLevel || level >= hclog.Warn {
		l.remember(message)
	}
	if level == hclog.NoLevel {
		level = hclog.Debug
	}
	l.logger.Log(level, message, fields...)
}

func (l *pluginLog) remember(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.crashed && (strings.HasPrefix(message, "panic: ") || strings.HasPrefix(message, "fatal error: ")) {
		l.tail, l.crashed = nil, true
	}
	if len(l.tail) == tailLines {
		if l.crashed {
			return
		}
		l.tail = slices.Delete(l.tail, 0, 1)
	}
	if len(message) > tailLineSize {
		message = strings.ToValidUTF8(message[:tailLineSize], "") + "..."
	}
	l.tail = append(l.tail, message)
}

// lastWords returns lines to end an error with, or "".
func (l *pluginLog) lastWords() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tail) == 0 {
		return ""
	}
	return "\nIts stderr:\n  " + strings.Join(l.tail, "\n  ")
}

// parseLogLine reads hclog's JSON. Anything else is a message with no level. What it returns is safe to show.
func parseLogLine(line []byte) (level hclog.Level, message string, fields []any) {
	var entry map[string]json.RawMessage
	if json.Unmarshal(line, &entry) != nil || entry["@message"] == nil {
		return hclog.NoLevel, sdk.Visible(strings.TrimRight(strings.ReplaceAll(string(line), "\t", "  "), " \r")), nil
	}
	text := func(key string) string {
		var s string
		if json.Unmarshal(entry[key], &s) != nil {
			s = string(entry[key])
		}
		return sdk.Visible(s)
	}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if !strings.HasPrefix(key, "@") {
			fields = append(fields, sdk.Visible(key), text(key))
		}
	}
	return hclog.LevelFromString(text("@level")), text("@message"), fields
}

// logWriter cuts one stream into lines.
type logWriter struct {
	log     *pluginLog
	pending []byte
}

func (w *logWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		text, complete := bytes.CutSuffix(part, []byte("\n"))
		if w.pending = append(w.pending, text...); complete || len(w.pending) >= maxLogLine {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *logWriter) flush() {
	w.log.line(w.pending)
	w.pending = w.pending[:0]
}
