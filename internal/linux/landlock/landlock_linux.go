package landlock

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/nolink"
)

// ReadRights is what a read-only grant allows.
const ReadRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR

// fileRights are the rights that mean something on a file rather than a folder.
const fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
	unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
	unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX

// Detect returns the kernel's Landlock version, or why it has none. It asks the kernel once.
func Detect() (ABI, error) { return detected() }

var detected = sync.OnceValues(detect)

func detect() (ABI, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch errno {
	case 0:
		return ABI(abi), nil
	case unix.ENOSYS:
		return 0, errors.New("this kernel has no Landlock (that needs Linux 5.13 or later)")
	case unix.EOPNOTSUPP:
		return 0, errors.New("this kernel has Landlock switched off (add it to the lsm= boot parameter)")
	}
	return 0, errors.New("cannot use Landlock: " + errno.Error())
}

// Rights returns every file right that the ABI has, but for reaching Unix sockets.
func (a ABI) Rights() uint64 {
	return unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1 | a.Bit(Refer) | a.Bit(Truncate) | a.Bit(Ioctl)
}

// Bit returns the right or the scope that stands for c in a ruleset, or zero if the ABI lacks c.
func (a ABI) Bit(c Control) uint64 {
	if !a.Has(c) {
		return 0
	}
	return bits[c]
}

var bits = [...]uint64{
	Refer:           unix.LANDLOCK_ACCESS_FS_REFER,
	Truncate:        unix.LANDLOCK_ACCESS_FS_TRUNCATE,
	Ioctl:           unix.LANDLOCK_ACCESS_FS_IOCTL_DEV,
	Signals:         unix.LANDLOCK_SCOPE_SIGNAL,
	AbstractSockets: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	PathSockets:     unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
}

// Ruleset is a layer that is being built.
type Ruleset struct {
	fd      uintptr
	folders *nolink.Folders
}

// NewRuleset starts a layer that denies the handled rights and the scopes.
func NewRuleset(handled, scopes uint64) (Ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handled, Scoped: scopes}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return Ruleset{}, errno
	}
	return Ruleset{fd, new(nolink.Folders)}, nil
}

// Grant allows rights under a path. With exact, a symbolic link anywhere in the path is an error.
func (r Ruleset) Grant(path string, rights uint64, exact bool) error {
	open := r.folders.Open
	if !exact {
		open = func(path string) (int, error) { return unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0) }
	}
	fd, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return r.GrantOpen(fd, rights)
}

// GrantOpen allows rights under an open file or folder. A file keeps only file rights, and a link is refused.
func (r Ruleset) GrantOpen(fd int, rights uint64) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		return unix.ELOOP
	case unix.S_IFDIR:
	default:
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// Enforce sets no_new_privs and restricts the calling thread, which must be locked.
func (r Ruleset) Enforce() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return errno
	}
	return unix.Close(int(r.fd))
}
