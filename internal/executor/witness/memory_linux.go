package witness

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	// smallestPage bounds a read, since the next page may not be mapped.
	smallestPage = 4096
	// typicalPath is the first read of a string, which is nearly always the last.
	typicalPath = 256
	// addressMask drops the tag that arm64 allows in a pointer's top byte.
	addressMask = 1<<56 - 1
)

// read fills p from the caller's memory.
func (c call) read(address uint64, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}}
	remote := []unix.RemoteIovec{{Base: uintptr(address & addressMask), Len: len(p)}}
	n, err := unix.ProcessVMReadv(c.pid, local, remote, 0)
	if err == nil && n < len(p) {
		return unix.EFAULT
	}
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return c.readThroughProc(address, p)
	}
	return err
}

// readThroughProc is slower, and works where a container's filter refuses process_vm_readv. It needs the same rights over the caller.
func (c call) readThroughProc(address uint64, p []byte) error {
	fd, err := unix.Open("/proc/"+c.procPath("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unix.EPERM
	}
	defer closeAll(fd)
	if n, err := unix.Pread(fd, p, int64(address&addressMask)); err != nil || n < len(p) {
		return unix.EFAULT
	}
	return nil
}

// readString reads a C string no longer than a path may be.
func (c call) readString(address uint64) (string, error) {
	for have := 0; have < len(c.buf); {
		at := address + uint64(have)
		size := min(smallestPage-int(at%smallestPage), len(c.buf)-have, have+typicalPath)
		chunk := c.buf[have : have+size]
		if err := c.read(at, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(c.buf[:have+end]), nil
		}
		have += size
	}
	return "", unix.ENAMETOOLONG
}
