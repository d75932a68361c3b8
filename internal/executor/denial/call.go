// Package denial decides whether a policy refuses a system call, and whether
// that is worth reporting. It makes no system call itself: it is told what was
// asked, and looks at files through a [Disk].
package denial

import (
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// Target is a path as the kernel would resolve it.
type Target struct {
	// Path is canonical, except that a link in the last place stays if the call does not follow it.
	Path string
	// Slash and Dot say that the path was written with a trailing slash, or ended in "." or "..".
	Slash, Dot bool
	// Reopened says that the path came from a descriptor, by way of /proc/self/fd.
	Reopened bool
	// Unlinked says that the file is open and no longer has that name.
	Unlinked bool
	// Through is a hidden path that lies on the way, and that the runner has taken out of view.
	Through string
}

// Call is a system call on files.
type Call struct {
	// Op is [sdk.OpRead] for every kind of open.
	Op sdk.Op
	// Target is what is opened, made, changed or removed.
	Target Target
	// Source is the old name in a rename or a link.
	Source Target

	// Read, Write, Create, Exclusive, Truncate, Directory and Temporary are an open's flags.
	Read, Write, Create, Exclusive, Truncate, Directory, Temporary bool
	// Flags are all of them, as the system has them, and Mode is chmod's.
	Flags int
	Mode  uint32
	// NoReplace and Exchange are a rename's flags.
	NoReplace, Exchange bool
	// Device says that mknod is asked for a device node.
	Device bool
	// UID and GID are chown's, with -1 for no change.
	UID, GID int
	// Now says that utimes sets the present time, which needs only write permission.
	Now bool
	// Attribute is the name of an extended attribute, and Remove says that it must exist.
	Attribute string
	Remove    bool
}

// NodeType is what a path names.
type NodeType int

// The types of node. Zero is a path that could not be looked at.
const (
	File NodeType = iota + 1
	Dir
	Symlink
	Device
	FIFO
	Socket
)

// Node is the part of a file's status that decides whether a call would work.
type Node struct {
	Type     NodeType
	Dev, Ino uint64
	UID, GID int
	Sticky   bool
	// Placeholder says that the host made it, and nothing has used it since.
	Placeholder bool
}

// Permission is a set of access(2) bits.
type Permission uint32

// The permissions.
const (
	MaySearch Permission = 1 << iota
	MayWrite
	MayRead
)

// Disk is the file system as the user sees it outside any sandbox. An errno of zero is success.
type Disk interface {
	Lstat(path string) (Node, syscall.Errno)
	Access(path string, want Permission) syscall.Errno
	// Names lists a folder, up to limit entries if that is positive.
	Names(dir string, limit int) []string
	// Matches reports whether an entry of dir matches a pattern, as that folder compares names.
	Matches(dir, pattern, name string) bool
	HasAttribute(path, name string) bool
}

// User is who runs the command.
type User struct {
	UID    int
	Groups []int
}

// Action is what the witness does with a call.
type Action int

// The actions.
const (
	// Permit means that the policy allows the call.
	Permit Action = iota + 1
	// Leave means that the policy refuses the call, and that it would fail in any case.
	Leave
	// Refuse means that the policy refuses the call, and that the witness answers it.
	Refuse
)

// Ruling is the verdict on one call.
type Ruling struct {
	Action Action
	// Denial has an Op if the call is refused and would have done something outside the sandbox.
	Denial sdk.Denial
	// Anyway is the errno with which a refused call that is not a denial would have failed outside the
	// sandbox. It is zero if the call would have succeeded without doing anything.
	Anyway syscall.Errno
	// Errno is what a denial fails with, where that is not the runner's usual errno.
	Errno syscall.Errno
}
