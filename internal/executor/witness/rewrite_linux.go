package witness

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/regular"
)

// refusal is why a change was not made, in words for a person.
type refusal struct{ error }

var (
	errTooLarge = errors.New("it is over 1 MiB, which is too large to check")
	errKeptOpen = errors.New("a program kept the file open, and could have read a mixture of the old and the new; try again once that has ended")
)

func unsafeHere(cause error) error {
	return refusal{fmt.Errorf("this file cannot be changed safely: that needs a file that you own, with no other hard link, on a local file system (%w)", cause)}
}

// rewrite gives one of git's files new content, if that passes the check. The error is a [refusal] if not.
//
// The file is changed in place, because replacing it would drop the mount that protects it in every running sandbox.
// A lease keeps readers out meanwhile: a mixture of two harmless configs need not be harmless.
func rewrite(f gitcheck.File, text string) error {
	old, err := checked(f, text)
	switch {
	case errors.Is(err, unix.ENOENT):
		return create(f, text)
	case err != nil || old == text:
		return err
	}

	file, err := openRegular(f.Path, unix.O_RDWR)
	if err != nil {
		return unsafeHere(err)
	}
	defer func() { _ = file.Close() }()
	if err := lease(file); err != nil {
		return err
	}
	// Only a program that ignores git's lock could have changed it since.
	if now, err := regular.Content(file, gitcheck.MaxSize); err != nil || string(now) != old {
		return errors.Join(unix.EBUSY, err)
	}
	// Pad the new text to the old length, so that the file is valid even if the truncation that follows never happens.
	if err := overwrite(file, text+strings.Repeat("\n", max(len(old)-len(text), 0)), len(text)); err != nil {
		return errors.Join(err, overwrite(file, old, len(old)))
	}
	return nil
}

// checked returns the content of a file if it may change to text.
func checked(f gitcheck.File, text string) (string, error) {
	file, err := openRegular(f.Path, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	old, err := regular.Content(file, gitcheck.MaxSize)
	if errors.Is(err, regular.ErrUnfit) {
		return "", refusal{errTooLarge}
	} else if err != nil {
		return "", err
	}
	if err := f.Check(string(old), text); err != nil {
		return "", refusal{err}
	}
	return string(old), nil
}

func overwrite(file *os.File, text string, size int) error {
	if _, err := file.WriteAt([]byte(text), 0); err != nil {
		return err
	}
	return file.Truncate(int64(size))
}

// readerLimit is how long a change waits for a file's readers to close it.
const readerLimit = 2 * time.Second

// lease waits until nobody else has a file open. The kernel then holds back whoever opens it, until it is closed.
func lease(file *os.File) error {
	// The kernel signals a lease's holder whenever another process waits for the file. Go's runtime
	// uses this signal itself, and ignores extra ones.
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETSIG, int(unix.SIGURG))
	for began := time.Now(); err == nil; time.Sleep(time.Millisecond) {
		switch _, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); {
		case err == nil:
			return nil
		case errors.Is(err, unix.EAGAIN) && time.Since(began) > readerLimit:
			return refusal{errKeptOpen}
		case errors.Is(err, unix.EAGAIN):
			err = nil
		}
	}
	return unsafeHere(err)
}

// create is [rewrite] for a missing file. The new file gets its name only once it is complete, so no
// command can change it before then.
func create(f gitcheck.File, text string) error {
	if err := f.Check("", text); err != nil {
		return refusal{err}
	}
	return inFolder(f.Path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
		if err != nil {
			return unsafeHere(err)
		}
		file := os.NewFile(uintptr(fd), f.Path)
		defer func() { _ = file.Close() }()
		if _, err := file.WriteString(text); err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, ownPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
	})
}
