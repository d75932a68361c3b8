package sessionlog

import (
	"errors"
	"math/rand/v2"
	"os"
	"time"
)

type lockKind bool

const (
	shared    lockKind = false
	exclusive lockKind = true
)

// lockPatience bounds the wait for a holder that was stopped. A live one needs
// at most the time to verify a long log.
const lockPatience = 20 * time.Second

var errLocked = errors.New("another process holds its lock")

// lock polls, because a blocking flock cannot be given up. It counts time slept
// rather than watch the clock, so that being stopped itself does not use up its patience.
func lock(f *os.File, kind lockKind, patience time.Duration) error {
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		err := tryLock(f, kind)
		if !errors.Is(err, errLocked) || patience <= 0 {
			return err
		}
		nap := pause + rand.N(pause)
		time.Sleep(nap)
		patience -= nap
	}
}
