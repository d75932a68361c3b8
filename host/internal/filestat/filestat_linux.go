package filestat

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func systemStamp(info fs.FileInfo) Stamp {
	st := info.Sys().(*syscall.Stat_t)
	return Stamp{Device: uint64(st.Dev), Inode: st.Ino, Changed: st.Ctim.Nano()}
}

// Identify returns the ID of what is at path, without following a last link. It is zero if there is nothing.
func Identify(path string) ID {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &st) != nil {
		return ID{}
	}
	id := ID{Device: unix.Mkdev(st.Dev_major, st.Dev_minor), Inode: st.Ino}
	// An overlay file system recreates a folder at the first write below it, and keeps only its inode
	// number. So such a folder's birth time is not used.
	if st.Mask&unix.STATX_BTIME != 0 && (st.Mode&unix.S_IFMT != unix.S_IFDIR || !onOverlay(path)) {
		id.Born = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	}
	return id
}

func onOverlay(path string) bool {
	var st unix.Statfs_t
	return unix.Statfs(path, &st) == nil && st.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// Owned reports whether the file belongs to this process's user.
func Owned(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// InMemory reports whether a file is on a file system where no write through a memory mapping need move its change time.
func InMemory(path string) bool {
	var st unix.Statfs_t
	return unix.Statfs(path, &st) == nil && (st.Type == unix.TMPFS_MAGIC || uint32(st.Type) == unix.RAMFS_MAGIC)
}
