package witness

import (
	"errors"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/linux/launch"
)

// fileCaps are all the capabilities that a confined command can have.
const fileCaps = launch.KeptCapabilities

// renameRetries bounds how often a file that is being renamed is looked for again.
const renameRetries = 4

// change rules on a call that changes a file's metadata. Under [Profile.Guard] the kernel never makes
// such a call, because another thread could change its path or descriptor after the check. Instead,
// apply makes the change, on a handle to the very file that was checked.
func (c call) change(n name, asked denial.Call, apply func(handle int) error) answer {
	judge := func() answer { return c.ruleChange(n, asked, apply) }
	// No such call changes where a path leads.
	c.streak = c.lastStreak
	switch {
	case c.guard && n.bare && n.dirfd >= 0:
		return c.changeOpen(n.dirfd, asked, apply)
	case !c.guard && n.noFollow && !n.bare:
		return c.inStreak(asked.Op, n, judge)
	}
	return judge()
}

// changeOpen is [call.change] under guard, for one of the caller's descriptors.
func (c call) changeOpen(fd int, asked denial.Call, apply func(handle int) error) answer {
	handle, err := c.borrow(fd)
	if err != nil {
		return c.unchanged(err)
	}
	defer closeAll(handle)
	held, err := statHandle(handle)
	if err != nil {
		return c.unchanged(err)
	}
	if id := soleID(held); !c.streak.file.is(id) {
		began := clock()
		f, err := c.identify(handle, held)
		if err != nil {
			return c.unchanged(err)
		}
		c.judged = ""
		if c.hasOrdinaryName(f) && !c.rules.KnowsOpen(&held) {
			c.judged = f.Path
		} else if verdict := c.ruleGuarded(f, asked); !verdict.proceed {
			return verdict
		}
		if c.judged == f.Path {
			c.streak.file = openFile{id, began}
		}
	}
	return result(c.asCaller(func() error { return apply(handle) }))
}

// ruleGuarded allows a change to a file that has no name left, since such a change cannot outlast the command.
func (c call) ruleGuarded(f file, asked denial.Call) answer {
	if f.nameless() || c.isInStreaksFolder(f) {
		return proceed
	}
	asked.Target = f.Target
	return c.rule(asked)
}

func (c call) ruleChange(n name, asked denial.Call, apply func(handle int) error) answer {
	f, handle, err := c.locate(n)
	defer closeAll(handle)
	if err != nil {
		return c.unchanged(err)
	}
	if !c.guard {
		if f.nameless() || f.Reopened && c.isInStreaksFolder(f) {
			return proceed
		}
		asked.Target = f.Target
		return c.rule(asked)
	}

	if verdict := c.ruleGuarded(f, asked); !verdict.proceed {
		return verdict
	}
	return result(c.asCaller(func() error {
		if handle >= 0 {
			return apply(handle)
		}
		flags := uint64(unix.O_NOFOLLOW)
		if f.Slash || f.Dot {
			flags |= unix.O_DIRECTORY
		}
		named, err := c.openExactly(f.Path, flags)
		if err != nil {
			return err
		}
		defer closeAll(named)
		return apply(named)
	}))
}

// unchanged answers a metadata call that could not be read or resolved.
func (c call) unchanged(err error) answer {
	if c.guard {
		return result(exactly(err))
	}
	return c.unresolved(err)
}

// locate resolves a name. Under guard, a file that the caller has open also gets a handle, or else that is -1.
func (c call) locate(n name) (f file, handle int, err error) {
	if f, err = c.resolve(n, follow); err != nil || !c.guard || f.magic.path == "" {
		return f, -1, err
	}
	if handle, err = openPath(f.magic.dir, f.magic.path); err != nil {
		return f, -1, err
	}
	held, err := statHandle(handle)
	if err == nil {
		f, err = c.identify(handle, held)
	}
	return f, handle, err
}

// identify finds out what the very file behind a handle is called. held is from [statHandle].
func (c call) identify(handle int, held unix.Statx_t) (file, error) {
	link := place{c.ownFDs, strconv.Itoa(handle)}
	for range renameRetries {
		text, err := c.readlink(link.dir, link.path)
		if err != nil {
			return file{}, err
		}
		f := c.opened(link, text)
		if !filepath.IsAbs(f.Path) {
			return f, nil
		}
		if f.Unlinked {
			// It may have been removed since.
			if held, err = statHandle(handle); err != nil {
				return file{}, err
			}
		}
		// A removed name may not have been the file's only one, so then its old place decides.
		if f.Unlinked = held.Nlink == 0; f.Unlinked || c.isInView(held, f.Path) {
			return f, nil
		}
	}
	return file{}, unix.EACCES
}

// isInView reports whether an open file's path can be believed. One on a mount that has
// been cut loose is printed as if that mount were the root.
func (c call) isInView(held unix.Statx_t, path string) bool {
	if c.ownMounts[held.Mnt_id] {
		return true
	}
	for _, place := range []string{path, filepath.Dir(path)} {
		fd, err := c.openExactly(place, unix.O_NOFOLLOW)
		if err != nil {
			continue
		}
		found, err := statHandle(fd)
		closeAll(fd)
		if err != nil {
			continue
		}
		if found.Mask&unix.STATX_MNT_ID != 0 {
			c.ownMounts[found.Mnt_id] = true
		}
		if c.ownMounts[held.Mnt_id] || found.Ino == held.Ino && found.Dev_major == held.Dev_major && found.Dev_minor == held.Dev_minor && place == path {
			return true
		}
	}
	return false
}

// identifying is what [soleID] needs to know of a file.
const identifying = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_NLINK | unix.STATX_MNT_ID | unix.STATX_BTIME

func statHandle(handle int) (st unix.Statx_t, err error) {
	err = unix.Statx(handle, "", unix.AT_EMPTY_PATH, identifying, &st)
	return st, err
}

// asCaller runs f with no capability that the caller lacks. Their user and groups cannot differ.
func (c call) asCaller(f func() error) error {
	theirs := c.caps
	if c.caps != 0 {
		var caps [2]unix.CapUserData
		if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(c.pid)}, &caps[0]); err != nil {
			return err
		}
		theirs &= caps[0].Effective
	}
	// A pid can be reused. What was learnt through it is about the caller only if the caller is still waiting.
	if err := c.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		return err
	}
	if theirs == c.caps {
		return f()
	}
	if _, err := limitThread(theirs); err != nil {
		return err
	}
	err := f()
	_, restoreErr := limitThread(fileCaps)
	return errors.Join(err, restoreErr)
}

// limitThread leaves the calling thread the file capabilities in keep that it may have, and returns them. It also keeps
// the capabilities that are needed to inspect a runner and to lease git's config, which give no access to files.
func limitThread(keep uint32) (uint32, error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	if err := unix.Capget(&header, &caps[0]); err != nil {
		return 0, err
	}
	caps[0].Effective, caps[1].Effective = caps[0].Permitted&(keep|1<<unix.CAP_SYS_PTRACE|1<<unix.CAP_LEASE), 0
	return caps[0].Effective & fileCaps, unix.Capset(&header, &caps[0])
}
