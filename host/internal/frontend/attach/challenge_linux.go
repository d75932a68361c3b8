package attach

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const challengePrefix = "cordon-attach-"

// challenge keeps a secret in the name of a memory file. The name shows only
// in /proc/PID/fd, which the kernel guards as it does the process's memory.
type challenge struct {
	descriptor int32
	secret     secret
}

func newChallenge() (c challenge, err error) {
	_, _ = rand.Read(c.secret[:]) // It never fails.
	fd, err := unix.MemfdCreate(challengePrefix+hex.EncodeToString(c.secret[:]), unix.MFD_CLOEXEC)
	c.descriptor = int32(fd)
	return c, os.NewSyscallError("memfd_create", err)
}

func (c challenge) close() { _ = unix.Close(int(c.descriptor)) }

// solve reads the secret of another process's challenge.
func solve(pid int, descriptor int32) (s secret, err error) {
	target, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor))
	if err != nil {
		return s, err
	}
	text, named := strings.CutPrefix(strings.TrimSuffix(target, " (deleted)"), "/memfd:"+challengePrefix)
	if !named || len(text) != hex.EncodedLen(len(s)) {
		return s, errors.New("the descriptor is not a handshake challenge")
	}
	_, err = hex.Decode(s[:], []byte(text))
	return s, err
}

// mayInspect fails wherever [solve] would, without the other process's help.
func mayInspect(pid int) error {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", pid))
	return err
}
