package cgroupfs

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Handle names the cgroups of one command, also in another process. The methods of an empty one do nothing.
type Handle string

// Outer returns the folder of the cgroup that holds the inner one.
func (h Handle) Outer() string { return string(h) }

// Inner returns the folder of the cgroup that holds the processes.
func (h Handle) Inner() string { return string(h) + "/command" }

// Add moves a process in, with all its threads. Children that it already has stay where they are.
func (h Handle) Add(pid int) error {
	if h == "" {
		return nil
	}
	return Write(h.Inner(), "cgroup.procs", strconv.Itoa(pid))
}

// Kill ends every process in one step, which no fork can outrun. It does nothing before Linux 5.14.
func (h Handle) Kill() {
	if h != "" {
		_ = Write(h.Outer(), "cgroup.kill", "1")
	}
}

// These bound how long Remove waits for processes that are exiting.
const (
	removeTries = 50
	removePause = 2 * time.Millisecond
)

// Remove removes the group, unless a process lives on in it.
func (h Handle) Remove() {
	for try := 0; h != "" && try < removeTries && errors.Is(h.RemoveNow(), unix.EBUSY); try++ {
		time.Sleep(removePause)
	}
}

// RemoveNow does not wait for processes that are exiting.
func (h Handle) RemoveNow() error { return errors.Join(unix.Rmdir(h.Inner()), unix.Rmdir(h.Outer())) }

// Write never creates a file, so that one which the kernel lacks is [os.ErrNotExist].
func Write(dir, name, value string) error {
	f, err := os.OpenFile(dir+"/"+name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}
