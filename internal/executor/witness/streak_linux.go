package witness

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// streak is a sequence of allowed calls, none of which can have changed where a path leads.
//
// Unpacking or deleting a tree makes long sequences of such calls. Within a streak, a name that no rule mentions
// needs no second look at its folder. Only a process that replaces the folder at the same time can make that wrong,
// and a rule that such a race would defeat is a gap already.
type streak struct {
	// start and dir are the last call's folder, as the call named it.
	start, dir string
	// folders is a chain of folders that ends with the last call's. Each holds the next, so none of
	// them can have been replaced with a link on its own.
	folders []openFolder
	// at is the time of its last call.
	at time.Duration
	// file is the open file that the last call was allowed to change under guard, if any.
	file openFile
}

// openFolder is a canonical path that was found to be writable, and when.
type openFolder struct {
	path string
	at   time.Duration
}

// openFile is the same, for a regular file with one name.
type openFile struct {
	id fileID
	at time.Duration
}

// fileID tells a file from every other, also from an earlier one with its inode. Its zero value is none.
type fileID struct {
	mount, inode uint64
	major, minor uint32
	born         unix.StatxTimestamp
}

const (
	// maxPause ends a streak. A command that has waited may have waited for another process to replace the folder.
	maxPause = time.Millisecond
	// maxTrust is how long a streak relies on one look at a folder.
	maxTrust = 20 * time.Millisecond
)

var epoch = time.Now()

// clock reads only the monotonic clock, which is half the work of [time.Now].
func clock() time.Duration { return time.Since(epoch) }

// above returns those of the streak's folders that are or hold path.
func (s streak) above(path string) []openFolder {
	n := len(s.folders)
	for n > 0 && !sdk.Within(path, s.folders[n-1].path) {
		n--
	}
	return s.folders[:n]
}

// vouchesFor reports whether the last of the folders is path, and can still be relied on.
func vouchesFor(folders []openFolder, path string, now time.Duration) bool {
	return len(folders) > 0 && folders[len(folders)-1].path == path && now-folders[len(folders)-1].at < maxTrust
}

// moveTo makes a folder the last of a streak, and reports whether that vouches for it.
func (c call) moveTo(s *streak, start, dir string) bool {
	if n := len(s.folders); n > 0 && start == s.start && dir == s.dir {
		return s.at-s.folders[n-1].at < maxTrust
	}
	path := filepath.Join(start, dir)
	s.start, s.dir, s.folders = start, dir, s.above(path)
	if vouchesFor(s.folders, path, s.at) {
		return true
	}
	if !vouchesFor(s.folders, filepath.Dir(path), s.at) || !c.isUnruled(path) || !c.isFolder(path) {
		return false
	}
	s.folders = append(slices.Clip(s.folders), openFolder{path, s.folders[len(s.folders)-1].at})
	return true
}

// isUnruled reports whether a path has the rule of its folder, because no other bears on its name or its file.
func (c call) isUnruled(path string) bool {
	return !c.rules.Mentions(filepath.Base(path)) && !c.rules.Knows(path)
}

// isFolder is false for a link.
func (c call) isFolder(path string) bool {
	var st unix.Stat_t
	return unix.Fstatat(c.view, relative(path), &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// isInStreaksFolder reports whether a file that has been resolved is an ordinary entry of a folder that the streak vouches for.
func (c call) isInStreaksFolder(f file) bool {
	return c.hasOrdinaryName(f) && !c.rules.Knows(f.Path)
}

// hasOrdinaryName is [call.isInStreaksFolder] without the look at the file itself.
func (c call) hasOrdinaryName(f file) bool {
	dir, base := filepath.Split(f.Path)
	dir, now := strings.TrimSuffix(dir, "/"), clock()
	return f.Through == "" && now-c.lastStreak.at < maxPause && vouchesFor(c.lastStreak.above(dir), dir, now) && !c.rules.Mentions(base)
}

// spelled is what [call.inStreak] has read of a call's name, which judging it need not read again.
type spelled struct {
	name name
	// start is the folder of a relative path, or empty.
	path, start string
}

// inStreak answers a call that does op to the entry n, and follows no link there. It calls judge unless the call continues a streak.
func (c call) inStreak(op sdk.Op, n name, judge func() answer) answer {
	if c.chrooted {
		return judge()
	}
	here, now := c.lastStreak, clock()
	if now-here.at >= maxPause {
		here = streak{}
	}
	here.at = now
	path, err := c.readString(n.path)
	if err != nil {
		return judge()
	}
	dir, base := filepath.Split(path)
	start := ""
	if !filepath.IsAbs(path) {
		if start = c.folderOf(n.dirfd); start == "" {
			return judge()
		}
	}
	plainName := strings.Trim(base, ".") != "" && !strings.Contains(dir, "..") && !c.rules.Mentions(base)
	if plainName && c.moveTo(&here, start, dir) && c.isOrdinary(op, start, path) {
		c.streak = here
		return proceed
	}

	c.spelled, c.judged = spelled{n, path, start}, ""
	verdict := judge()
	c.spelled = spelled{}
	// The folder must be just where its name says, and not behind a link that could change unseen.
	plain := filepath.Join(start, dir)
	if !plainName || c.judged != filepath.Join(plain, base) || !c.judge.Policy.Decide(plain).Access.Writable() {
		return verdict
	}
	// The judge assumes that a descriptor is for a folder, but O_PATH can open a link itself.
	if start == "" || n.dirfd == unix.AT_FDCWD || c.isFolder(start) {
		// Copy the slice, because it shares its array with the last streak, which stays in use if this call is refused.
		here.folders = append(slices.Clip(here.above(filepath.Dir(plain))), openFolder{plain, now})
		c.streak = here
	}
	return verdict
}

// isOrdinary reports whether the rule for a folder is all that bears on doing op to an entry that no restriction mentions.
func (c call) isOrdinary(op sdk.Op, start, path string) bool {
	switch op {
	case sdk.OpCreate, sdk.OpUnlink:
		return true
	case sdk.OpMkdir:
		// The host may have made a granted folder already.
		path = filepath.Join(start, path)
		return !slices.ContainsFunc(c.judge.Policy.Rules, func(r sdk.Rule) bool { return r.Path == path })
	}
	return !c.rules.Knows(filepath.Join(start, path))
}

// soleID is zero unless a file is regular and has one name, and the kernel tells all that identifies it.
func soleID(st unix.Statx_t) fileID {
	if st.Mask&identifying != identifying || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink != 1 {
		return fileID{}
	}
	return fileID{st.Mnt_id, st.Ino, st.Dev_major, st.Dev_minor, st.Btime}
}

// is reports whether id is the file, and it was judged a moment ago. Programs set a file's times, owner and mode in a row.
func (f openFile) is(id fileID) bool { return id != fileID{} && id == f.id && clock()-f.at < maxPause }
