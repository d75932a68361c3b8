package witness

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// Each handler in this file says how to make its change on a handle, which may be O_PATH. [call.change]
// uses that under [Profile.Guard].

func ownPath(handle int) string { return "/proc/self/fd/" + strconv.Itoa(handle) }

func (c call) chmod(n name, mode int) answer {
	return c.change(n, denial.Call{Op: sdk.OpChmod, Mode: uint32(mode)}, func(handle int) error {
		if err := unix.Fchmod(handle, uint32(mode&0o7777)); !errors.Is(err, unix.EBADF) {
			return err
		}
		return unix.Fchmodat(c.ownFDs, strconv.Itoa(handle), uint32(mode&0o7777), 0)
	})
}

func (c call) chown(n name, uid, gid int) answer {
	return c.change(n, denial.Call{Op: sdk.OpChown, UID: uid, GID: gid}, func(handle int) error {
		return unix.Fchownat(handle, "", uid, gid, unix.AT_EMPTY_PATH)
	})
}

// resolution is the unit of a call's two times, in nanoseconds.
type resolution int64

const (
	nanoseconds  resolution = 1
	microseconds resolution = 1e3
	seconds      resolution = 1e9
)

func (c call) utimes(n name, address uint64, unit resolution) answer {
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if address != 0 {
		stride := 16
		if unit == seconds {
			stride = 8
		}
		var raw [32]byte
		if err := c.read(address, raw[:2*stride]); err != nil {
			return c.unchanged(err)
		}
		for i := range times {
			times[i] = unix.Timespec{Sec: int64(binary.NativeEndian.Uint64(raw[i*stride:]))}
			if unit != seconds {
				times[i].Nsec = int64(binary.NativeEndian.Uint64(raw[i*stride+8:])) * int64(unit)
			}
		}
	}
	if times[0].Nsec == unix.UTIME_OMIT && times[1].Nsec == unix.UTIME_OMIT {
		return answer{}
	}
	now := times[0].Nsec == unix.UTIME_NOW && times[1].Nsec == unix.UTIME_NOW
	return c.change(n, denial.Call{Op: sdk.OpUtimes, Now: now}, func(handle int) error {
		return unix.UtimesNanoAt(handle, "", times, unix.AT_EMPTY_PATH)
	})
}

const maxAttributeSize = 64 << 10

// setXattr is for the three calls that take (file, name, value, size, flags).
func (c call) setXattr(n name) answer {
	return c.writeXattr(n, c.args[1], c.args[2], c.args[3], c.int(4))
}

func (c call) setXattrAt() answer {
	var args [16]byte // struct xattr_args
	if err := c.read(c.args[4], args[:]); err != nil {
		return c.unchanged(err)
	}
	value, size, flags := binary.NativeEndian.Uint64(args[:]), binary.NativeEndian.Uint32(args[8:]), binary.NativeEndian.Uint32(args[12:])
	return c.writeXattr(c.atOrFD(0, 1).with(c.int(2)), c.args[3], value, uint64(size), int(flags))
}

func (c call) writeXattr(n name, nameAt, valueAt, size uint64, flags int) answer {
	attribute, err := c.readString(nameAt)
	if err != nil {
		return c.unchanged(err)
	}
	if size > maxAttributeSize {
		return answer{errno: unix.E2BIG}
	}
	asked := denial.Call{Op: sdk.OpXattr, Attribute: attribute, Remove: flags&unix.XATTR_REPLACE != 0}
	return c.change(n, asked, func(handle int) error {
		value := make([]byte, size)
		if err := c.read(valueAt, value); err != nil {
			return err
		}
		return unix.Setxattr(ownPath(handle), attribute, value, flags)
	})
}

func (c call) removeXattr(n name, nameAt uint64) answer {
	attribute, err := c.readString(nameAt)
	if err != nil {
		return c.unchanged(err)
	}
	return c.change(n, denial.Call{Op: sdk.OpXattr, Attribute: attribute, Remove: true}, func(handle int) error {
		return unix.Removexattr(ownPath(handle), attribute)
	})
}

// ioctl is chattr's two requests.
func (c call) ioctl() answer {
	return c.change(c.fd(0), denial.Call{Op: sdk.OpChattr}, func(handle int) error {
		request := uint32(c.args[1])
		var arg [28]byte // struct fsxattr, or an int of flags
		size := len(arg)
		if request == ioctlSetFlags {
			size = 4
		}
		if err := c.read(c.args[2], arg[:size]); err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Fstat(handle, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG && st.Mode&unix.S_IFMT != unix.S_IFDIR {
			return unix.ENOTTY
		}
		fd, err := unix.Open(ownPath(handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer closeAll(fd)
		return ioctl(fd, uintptr(request), unsafe.Pointer(&arg))
	})
}

func (c call) fileSetattr() answer {
	return c.change(c.atOrFD(0, 1).with(c.int(4)), denial.Call{Op: sdk.OpChattr}, func(handle int) error {
		var attr [24]byte // struct file_attr
		if c.args[3] != uint64(len(attr)) {
			return unix.EINVAL
		}
		if err := c.read(c.args[2], attr[:]); err != nil {
			return err
		}
		path := append([]byte(strconv.Itoa(handle)), 0)
		_, _, errno := unix.Syscall6(unix.SYS_FILE_SETATTR, uintptr(c.ownFDs), uintptr(unsafe.Pointer(&path[0])),
			uintptr(unsafe.Pointer(&attr)), uintptr(len(attr)), 0, 0)
		if errno != 0 {
			return errno
		}
		return nil
	})
}
