package process

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// pump copies a pipe until it ends or out fails. A read deadline means that the
// command is over: what is in the pipe by then is still delivered.
func pump(out io.Writer, pipe *os.File) error {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	// The wrappers hide ReadFrom and WriteTo, which would allocate buffers of their own.
	writer := struct{ io.Writer }{out}

	err := errors.ErrUnsupported
	if file, ok := out.(*os.File); ok {
		err = splice(file, pipe)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = io.CopyBuffer(writer, struct{ io.Reader }{pipe}, chunk[:])
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && pipe.SetReadDeadline(time.Time{}) == nil {
		_, err = io.CopyBuffer(writer, io.LimitReader(pipe, pending(pipe)), chunk[:])
	}
	return err
}
