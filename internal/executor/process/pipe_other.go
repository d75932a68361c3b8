//go:build !linux

package process

import "os"

func pipe(_, _ bool) (r, w *os.File, err error) { return os.Pipe() }
