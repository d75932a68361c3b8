package identity

import "golang.org/x/sys/unix"

// look does not follow a last link.
func look(path string) status {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return status{}
	}
	// On macOS any program can set a file's birth time, so that does not identify a file.
	id := fileID{device: uint64(st.Dev), inode: st.Ino}
	return status{id: id, dir: st.Mode&unix.S_IFMT == unix.S_IFDIR, links: uint64(st.Nlink)}
}
