package process

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/writeerr"
)

// Pipes connect a command's stdio to readers and writers. They are real pipes,
// so that the command can reopen them as /dev/stderr, and reaches no file or terminal behind them.
type Pipes struct {
	child   []*os.File
	input   *os.File
	outputs []*os.File
	pumps   sync.WaitGroup
	// lost holds why an output could not be written.
	lost atomic.Pointer[string]
}

// NewPipes starts copying. A nil stdin is empty, and a nil output is discarded.
func NewPipes(stdin io.Reader, outputs ...io.Writer) (*Pipes, error) {
	p := &Pipes{}
	r, w, err := pipe(false, stdin != nil)
	if err != nil {
		return nil, err
	}
	p.child, p.input = append(p.child, r), w
	if stdin == nil {
		_ = w.Close()
	} else {
		go func() {
			// A command that stops reading is not an error.
			_, _ = io.Copy(w, stdin)
			_ = w.Close()
		}()
	}
	for _, out := range outputs {
		if _, err := p.Output(out); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Output adds a pipe that is copied to out, and returns the command's end.
func (p *Pipes) Output(out io.Writer) (*os.File, error) {
	r, w, err := pipe(true, false)
	if err != nil {
		return nil, err
	}
	if out == nil {
		out = io.Discard
	}
	p.child, p.outputs = append(p.child, w), append(p.outputs, r)
	p.pumps.Go(func() {
		if reason := writeerr.Reason(pump(out, r)); reason != "" {
			p.lost.Store(&reason)
		}
		_ = r.Close()
	})
	return w, nil
}

// LastOutput returns the end that is read of the pipe that was added last.
func (p *Pipes) LastOutput() *os.File { return p.outputs[len(p.outputs)-1] }

// Stdio returns the command's ends of the pipes that [NewPipes] made, and of any added since.
func (p *Pipes) Stdio() []*os.File { return p.child }

// Started lets go of the command's ends.
func (p *Pipes) Started() {
	for _, f := range p.child {
		_ = f.Close()
	}
	p.child = nil
}

// Close delivers what the command wrote, and does not wait for a stray process that still holds a pipe.
func (p *Pipes) Close() {
	p.Started()
	if p.input != nil {
		_ = p.input.Close()
	}
	for _, r := range p.outputs {
		_ = r.SetReadDeadline(time.Unix(1, 0))
	}
	p.pumps.Wait()
}

// OutputError says, after [Pipes.Close], why some output could not be written, or is empty.
func (p *Pipes) OutputError() string {
	if reason := p.lost.Load(); reason != nil {
		return *reason
	}
	return ""
}
