package executor

import (
	"os"
	"syscall"

	"github.com/cordon/cordon/internal/executor/process"
)

// foreground is the controlling terminal, if this process was in its foreground when a program started.
type foreground struct{ tty *os.File }

// forward passes signals on until ended closes, and closes its result when it has stopped.
func (f foreground) forward(signals <-chan os.Signal, tree process.Tree, ended <-chan struct{}) <-chan struct{} {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-ended:
				return
			case received, open := <-signals:
				if !open {
					return
				}
				// The program shares this process group, so it has already received any signal from the keyboard.
				if sig, ok := received.(syscall.Signal); ok && (f.tty == nil || sig != syscall.SIGINT && sig != syscall.SIGQUIT) {
					tree.Forward(sig)
				}
			}
		}
	}()
	return stopped
}
