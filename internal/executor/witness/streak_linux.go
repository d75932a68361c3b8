package witness

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

// streak is a run of allowed calls, none of which can have changed where a path leads.
//
// Unpacking or deleting a tree is long runs of such calls. Within one, a name that no rule mentions needs no
// second look at its folder, provided that mounts enforce every rule for a path that exists.
type streak struct {
	// start and dir are the last call's folder, as the call named it.
	start, dir string
	// folders end with that one. Each of the others holds the next, so no link can have replaced it alone.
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

// moveTo makes a folder the streak's last, and reports whether the streak vouches for it.
func (s *streak) moveTo(start, dir string) bool {
	if start != s.start || dir != s.dir {
		path := filepath.Join(start, dir)
		s.start, s.dir, s.folders = start, dir, s.above(path)
		if len(s.folders) > 0 && s.folders[len(s.folders)-1].path != path {
			return false
		}
	}
	return len(s.folders) > 0 && s.at-s.folders[len(s.folders)-1].at < maxTrust
}

// spelled is what [call.inStreak] has read of a call's name, which judging it need not read again.
type spelled struct {
	name name
	// start is the folder of a relative path, or empty.
	path, start string
}

// inStreak answers a call that does op to the entry n, and follows no link there. It calls judge unless the call continues a streak.
func (c call) inStreak(op sdk.Op, n name, judge func() answer) answer {
	if !c.mountsEnforce || c.chrooted {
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
	if plainName && here.moveTo(start, dir) && c.isOrdinary(op, start, path) {
		c.streak = here
		return proceed
	}

	c.spelled, c.judged = spelled{n, path, start}, ""
	verdict := judge()
	c.spelled = spelled{}
	// The folder must be just where its name says, and not behind a link that could change unseen.
	if plain := filepath.Join(start, dir); plainName && c.judged == filepath.Join(plain, base) && c.judge.Policy.Decide(plain).Access.Writable() {
		// The last streak, which a call that is refused leaves in place, shares the array.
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
