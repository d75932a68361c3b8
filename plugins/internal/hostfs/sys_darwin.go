package hostfs

import "golang.org/x/sys/unix"

// searchOnly opens a folder as a handle.
const searchOnly = unix.O_RDONLY

// macOS has no files without a name, so drafts always have one.
func openUnnamed(int, uint32) (int, error) { return -1, unix.ENOTSUP }

func nameUnnamed(int, int, string) error { return unix.ENOTSUP }
