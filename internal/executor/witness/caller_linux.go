package witness

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pidfdThread lets a pidfd stand for one thread (Linux 6.9).
const pidfdThread = unix.O_EXCL

// caller keeps handles on the thread that called last, since one thread usually makes many calls in a
// row. If its id has been reused by another thread, the handles lead nowhere and the call fails.
type caller struct {
	pid int
	// fds is its fd folder in /proc, and pidfd a pidfd. Each is -1 until needed.
	fds, pidfd int
	// links are handles on the links in /proc for some of its descriptors. Each shows whatever its descriptor is at the time.
	links []linkHandle
	// folder is what one of them showed last.
	folder string
	// process and thread are its ids in the command's /proc, or empty until needed.
	process, thread string
}

type linkHandle struct{ fd, handle int }

func (c *caller) become(pid int) {
	if c.pid != pid {
		c.close()
		*c = caller{pid: pid, fds: -1, pidfd: -1, links: c.links}
	}
}

func (c *caller) close() {
	closeAll(c.fds, c.pidfd)
	c.closeLinks()
}

func (c *caller) closeLinks() {
	for _, link := range c.links {
		closeAll(link.handle)
	}
	c.links = c.links[:0]
}

// maxLinkHandles is enough for a program that walks a tree, and holds a descriptor for each level.
const maxLinkHandles = 16

// descriptorLink returns the link in /proc for one of the caller's descriptors, or for its working folder.
func (c call) descriptorLink(fd int) place {
	if fd == unix.AT_FDCWD {
		return place{c.proc, c.procPath("cwd")}
	}
	if c.last.become(c.pid); c.last.fds < 0 {
		c.last.fds, _ = openPath(c.proc, c.procPath("fd"))
	}
	if c.last.fds < 0 {
		return place{c.proc, c.procPath("fd/" + strconv.Itoa(fd))}
	}
	return place{c.last.fds, strconv.Itoa(fd)}
}

// folderOf is a quicker [call.descriptor], for a descriptor that is asked about again and again. It returns "" if in doubt.
func (c call) folderOf(fd int) string {
	c.last.become(c.pid)
	i := slices.IndexFunc(c.last.links, func(link linkHandle) bool { return link.fd == fd })
	if i < 0 {
		link := c.descriptorLink(fd)
		handle, err := unix.Openat(link.dir, link.path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return ""
		}
		if len(c.last.links) == maxLinkHandles {
			c.last.closeLinks()
		}
		i, c.last.links = len(c.last.links), append(c.last.links, linkHandle{fd, handle})
	}
	// Package unix would allocate the empty path each time.
	var noPath byte
	n, _, errno := unix.Syscall6(unix.SYS_READLINKAT, uintptr(c.last.links[i].handle), uintptr(unsafe.Pointer(&noPath)),
		uintptr(unsafe.Pointer(&c.buf)), uintptr(len(c.buf)), 0, 0)
	if errno != 0 || n < 2 || c.buf[0] != '/' || bytes.HasSuffix(c.buf[:n], []byte(deletedSuffix)) {
		return ""
	}
	if string(c.buf[:n]) != c.last.folder {
		c.last.folder = string(c.buf[:n])
	}
	return c.last.folder
}

// borrow returns a descriptor for one of the caller's open files.
func (c call) borrow(fd int) (int, error) {
	if c.last.become(c.pid); c.last.pidfd < 0 {
		c.last.pidfd, _ = unix.PidfdOpen(c.pid, pidfdThread)
	}
	if handle, err := unix.PidfdGetfd(c.last.pidfd, fd, 0); err == nil {
		return handle, nil
	}
	if _, err := c.descriptor(fd); err != nil {
		return -1, err
	}
	link := c.descriptorLink(fd)
	return openPath(link.dir, link.path)
}

// borrowSocket returns the very socket that the caller has open, which [call.borrow] does only from Linux 6.9.
func (c call) borrowSocket(fd int) (*os.File, error) {
	process, err := unix.PidfdOpen(c.statusNumber(c.pid, "Tgid:"), 0)
	if err != nil {
		return nil, err
	}
	defer closeAll(process)
	socket, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(socket), "socket"), nil
}

// statusNumber returns a field of a thread's status file, or zero.
func (c call) statusNumber(pid int, field string) (number int) {
	for line := range c.procLines(strconv.Itoa(pid) + "/status") {
		if value, ok := strings.CutPrefix(line, field); ok {
			number, _ = strconv.Atoi(strings.TrimSpace(value))
			break
		}
	}
	return number
}
