package mount

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/nolink"
)

// Build gives the calling thread a mount namespace of its own, with the plan's view in it. The thread must be
// locked, have CAP_SYS_ADMIN, and then change its working folder, which is still in the old view. It needs Linux 5.12.
//
// The view is made in place, by covering a copy of the host's. Mounts that the host makes later do not
// appear in it, since they would be writable. No step follows a symbolic link.
func (p Plan) Build() error {
	// Unshare the descriptor table too, because a table that threads share takes milliseconds each time that it grows.
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FILES); err != nil {
		return failure("make a mount namespace at", "/", err)
	}
	if err := setAttributes("/", unix.AT_RECURSIVE, unix.MountAttr{Propagation: unix.MS_PRIVATE, Attr_set: unix.MOUNT_ATTR_NOSUID}); err != nil {
		return err
	}
	// The sources are taken first, while every path still leads to the host's own file.
	steps, err := withSources(slices.Concat(devSteps(), p.Steps))
	if err != nil {
		return err
	}
	if err := p.lockHost(); err != nil {
		return err
	}
	// /proc is mounted read-only, because root needs no capability to write to /proc/sys.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return failure("mount", "/proc", err)
	}
	var view nolink.Folders
	for i, step := range steps {
		if err := step.place(&view, steps[:i]); err != nil {
			return failure("mount", step.Path, err)
		}
	}
	if err := furnishDev(); err != nil {
		return failure("fill", "/dev", err)
	}
	for _, step := range steps {
		if err := step.seal(); err != nil {
			return failure("seal", step.Path, err)
		}
	}
	return nil
}

func (p Plan) lockHost() error {
	locked := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV}
	if !p.WritableRoot {
		return setAttributes("/", unix.AT_RECURSIVE, locked)
	}
	// A writable /proc, even a covered one, would let a nested namespace mount another.
	return errors.Join(
		setAttributes("/", unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV}),
		setAttributes("/proc", unix.AT_RECURSIVE, locked))
}

func setAttributes(at string, flags uint, attr unix.MountAttr) error {
	return failure("restrict", at, unix.MountSetattr(unix.AT_FDCWD, at, flags, &attr))
}

// ready is a step with the mount that it will attach. The descriptors close when the process runs its command.
type ready struct {
	Step
	mount    int
	fileType uint32
	// inPlace says that the step has no mount yet, because the view will show its source, in a writable folder.
	// A repository can have hundreds of such steps, which then need only one walk along their path.
	inPlace bool
	// inner counts the later steps that are mounted right on it.
	inner int
}

// maxInPlace bounds the copies that are taken from one mount of the view, since for each the kernel looks at all the earlier ones.
const maxInPlace = 128

func (k Kind) isNewFolder() bool { return k == Scratch || k == Empty || k == Closed }

func withSources(steps []Step) ([]ready, error) {
	all := make([]ready, 0, len(steps))
	var host nolink.Folders
	order := make(map[string]int, len(steps))
	for _, step := range steps {
		r := ready{Step: step}
		if (r.Kind == Writable || r.Kind == ReadOnly) && r.From == "" {
			if n := lastOver(order, r.Path); n > 0 {
				outer := &all[n-1]
				outer.inner++
				r.inPlace = outer.Kind == Writable && outer.From == "" && outer.inner <= maxInPlace
			}
		}
		var err error
		if !r.inPlace {
			err = r.open(&host)
		}
		if errors.Is(err, unix.ENOENT) && (step.Kind == Device || step.Kind == Socket) {
			continue
		}
		if err != nil {
			return nil, failure("mount", step.Path, err)
		}
		all = append(all, r)
		order[path.Clean(r.Path)] = len(all)
	}
	return all, nil
}

// lastOver returns the highest number in order of a path that is or holds target, or zero.
func lastOver(order map[string]int, target string) (last int) {
	for at := path.Clean(target); strings.HasPrefix(at, "/"); at = at[:strings.LastIndexByte(at, '/')] {
		last = max(last, order[at])
	}
	return last
}

// open takes the step's mount from among some folders.
func (r *ready) open(from *nolink.Folders) (err error) {
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV}
	switch {
	case r.Path == "/":
		// Mounting on "/" would have no effect, because a process's root does not move to what is mounted on it.
		return unix.EINVAL
	case r.Kind == Link:
		return nil
	case r.Kind.isNewFolder():
		r.mount, err = newFolder()
		r.fileType = unix.S_IFDIR
		return err
	case r.Kind == Writable:
		attr.Attr_set = unix.MOUNT_ATTR_NODEV
	case r.Kind == Covered:
		// Cover the file with /dev/null on a nodev mount, where it cannot be opened.
		r.From = "/dev/null"
	case r.Kind == Device:
		// On a read-only mount a device can still be written to, but its mode cannot be changed.
		attr.Attr_set = unix.MOUNT_ATTR_RDONLY
	}
	dir, name, err := from.Holding(cmp.Or(r.From, r.Path))
	if err != nil {
		return err
	}
	if r.mount, err = unix.OpenTree(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_RECURSIVE|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC); err != nil {
		return err
	}
	if r.fileType = nolink.FileType(r.mount); r.fileType == unix.S_IFLNK {
		return unix.ELOOP
	}
	if r.inPlace && r.Kind == Writable {
		// A copy has the attributes of the mount that it was taken from.
		return nil
	}
	return unix.MountSetattr(r.mount, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr)
}

func newFolder() (int, error) {
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeFD(fs)
	if err := errors.Join(unix.FsconfigSetString(fs, "mode", "755"), unix.FsconfigCreate(fs)); err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}

func (r ready) place(view *nolink.Folders, earlier []ready) error {
	if r.Kind == Link {
		return r.makeMountPoint(earlier)
	}
	if r.inPlace {
		return r.remount(view)
	}
	err := r.attach(view)
	if errors.Is(err, unix.ENOENT) && r.makeMountPoint(earlier) == nil {
		err = r.attach(view)
	}
	return err
}

func (r ready) remount(view *nolink.Folders) error {
	if err := r.open(view); err != nil {
		return err
	}
	if err := r.attach(view); err != nil {
		return err
	}
	if r.Kind == Writable && r.fileType == unix.S_IFDIR {
		view.Enter(r.Path, r.mount)
	}
	return nil
}

func (r ready) attach(view *nolink.Folders) error {
	dir, name, err := view.Holding(r.Path)
	if err != nil {
		return err
	}
	// If a link has replaced a hidden file, covering the link would leave the file itself in view.
	var st unix.Stat_t
	if r.Kind == Covered && unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.MoveMount(r.mount, "", dir, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// makeMountPoint creates a mount point or a link. It does so only in a folder that an earlier step
// made, and so never on the host's disk.
func (r ready) makeMountPoint(earlier []ready) error {
	for _, outer := range slices.Backward(earlier) {
		rest, inside := strings.CutPrefix(r.Path, outer.Path+"/")
		if !inside {
			continue
		}
		if !outer.Kind.isNewFolder() {
			break
		}
		dir := "."
		for name := range strings.SplitSeq(path.Dir(rest), "/") {
			dir = path.Join(dir, name)
			_ = unix.Mkdirat(outer.mount, dir, 0o755) // It may exist, and the last step fails if it cannot.
		}
		if r.Kind == Link {
			return unix.Symlinkat(r.From, outer.mount, rest)
		}
		if r.fileType == unix.S_IFDIR {
			return unix.Mkdirat(outer.mount, rest, 0o755)
		}
		return unix.Mknodat(outer.mount, rest, unix.S_IFREG|0o444, 0)
	}
	return unix.ENOENT
}

// seal makes a new folder read-only, once the mount points in it have been made.
func (r ready) seal() error {
	if r.Kind != Empty && r.Kind != Closed {
		return nil
	}
	if r.Kind == Closed {
		if err := unix.Fchmodat(r.mount, ".", 0o111, 0); err != nil {
			return err
		}
	}
	return unix.MountSetattr(r.mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func closeFD(fd int) { _ = unix.Close(fd) }

func failure(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	text := "cannot " + verb + " " + strconv.Quote(name) + ": " + err.Error()
	if errors.Is(err, unix.EMFILE) {
		text += ", and each mount needs one, so raise the hard limit (`ulimit -Hn`)"
	}
	return errors.New(text)
}
