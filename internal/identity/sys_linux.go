package identity

import (
	"errors"

	"golang.org/x/sys/unix"
)

// casefoldFlag is FS_CASEFOLD_FL, which `chattr +F` sets.
const casefoldFlag = 0x40000000

// look does not follow a last link, set off an automount, or wait for a server to confirm what is cached.
func look(path string) status {
	const (
		flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_DONT_SYNC
		want  = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_NLINK | unix.STATX_BTIME | unix.STATX_MNT_ID
	)
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, flags, want, &st)
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(unix.AT_FDCWD, path, flags, want, &st)
	}
	if err != nil {
		return status{}
	}
	return statusOf(&st)
}

// KnowsOpen is [Rules.Knows] for a file whose inode and time of birth the caller has asked for already.
func (r *Rules) KnowsOpen(st *unix.Statx_t) bool { return r.origins[statusOf(st).id] != nil }

func statusOf(st *unix.Statx_t) status {
	id := fileID{device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino}
	if st.Mask&unix.STATX_BTIME != 0 {
		id.born = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	}
	return status{id: id, mount: st.Mnt_id, dir: st.Mode&unix.S_IFMT == unix.S_IFDIR, links: uint64(st.Nlink)}
}

func fileSystem(dir string) uint32 {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return 0
	}
	return uint32(fs.Type)
}

// declaredCase reports whether a folder ignores case, where the kernel knows.
func declaredCase(dir string) (ignores, known bool) {
	switch fileSystem(dir) {
	case unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC:
		return true, true
	case unix.BTRFS_SUPER_MAGIC, unix.RAMFS_MAGIC, unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return false, true
	case unix.EXT4_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.BCACHEFS_SUPER_MAGIC:
		fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			// A command can take the read permission off a folder, and still make names in it.
			return true, true
		}
		defer func() { _ = unix.Close(fd) }()
		flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		return err == nil && flags&casefoldFlag != 0, true
	}
	return false, false
}

// ServerIgnoresCase reports whether it is a server that ignores case in a folder, as under WSL's /mnt/c.
// The kernel may then take each spelling for a file of its own, so that a mount covers only one.
func ServerIgnoresCase(dir string) bool {
	switch fileSystem(dir) {
	case unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC, unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return probeCase(dir)
	}
	return false
}
