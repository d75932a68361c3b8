package witness

import (
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/regular"
)

// The functions in this file change files on a command's behalf. They act outside its sandbox, so they
// follow no symbolic link.

// inFolder opens the folder that holds a canonical path, and calls use with it.
func inFolder(path string, use func(dir int, name string) error) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	dir, err := unix.Openat2(unix.AT_FDCWD, filepath.Dir(path), &how)
	if err != nil {
		return err
	}
	defer closeAll(dir)
	return use(dir, filepath.Base(path))
}

func remove(path string, flags int) error {
	return inFolder(path, func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
}

func move(asked denial.Call) error {
	var flags uint
	if asked.NoReplace {
		flags = unix.RENAME_NOREPLACE
	}
	return inFolder(asked.Source.Path, func(fromDir int, from string) error {
		return inFolder(asked.Target.Path, func(toDir int, to string) error { return unix.Renameat2(fromDir, from, toDir, to, flags) })
	})
}

// openRegular opens a regular file. One that has other names too opens only for reading.
func openRegular(path string, flags int) (file *os.File, err error) {
	err = inFolder(path, func(dir int, name string) error {
		const always = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
		fd, err := regular.Patiently(func() (int, error) { return unix.Openat(dir, name, flags&^unix.O_TRUNC|always, 0o666) })
		if err != nil {
			return err
		}
		var st unix.Stat_t
		switch err = unix.Fstat(fd, &st); {
		case err != nil:
		case st.Mode&unix.S_IFMT != unix.S_IFREG, st.Nlink > 1 && flags != unix.O_RDONLY:
			err = unix.EPERM
		case flags&unix.O_TRUNC != 0:
			err = unix.Ftruncate(fd, 0)
		}
		if err != nil {
			closeAll(fd)
			return err
		}
		file = os.NewFile(uintptr(fd), path)
		return nil
	})
	return file, err
}

// onFile returns a function that applies a change to a regular file, provided that the file has no other hard link.
func onFile(path string, change func(fd int) error) func() error {
	return func() error {
		file, err := openRegular(path, unix.O_WRONLY)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		return change(int(file.Fd()))
	}
}

// hand answers a call that returns a descriptor with a copy of one of the witness's. flags are the call's own.
func (c call) hand(fd, flags int) answer {
	add := struct { // struct seccomp_notif_addfd
		id                           uint64
		flags, from, to, targetFlags uint32
	}{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, from: uint32(fd), targetFlags: uint32(flags & unix.O_CLOEXEC)}
	if c.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add)) != nil {
		return answer{errno: unix.EACCES}
	}
	return answer{sent: true}
}
