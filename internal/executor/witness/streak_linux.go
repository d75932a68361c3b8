package witness

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/sdk"
)

// streak is a folder, as a call named it, in which the last call made, removed or changed an entry and was allowed to.
//
// Unpacking or deleting a tree is long runs of such calls. Within one, a name that no rule mentions needs no
// second look at the folder, provided that mounts enforce every rule for a path that exists.
type streak struct {
	start, dir string
	// at is the time of its last call.
	at time.Time
}

// maxPause ends a streak. A command that has waited may have waited for another process to replace the folder.
const maxPause = time.Millisecond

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
	path, err := c.readString(n.path)
	if err != nil {
		return judge()
	}
	dir, base := filepath.Split(path)
	here := streak{dir: dir, at: time.Now()}
	if !filepath.IsAbs(path) {
		if here.start = c.folderOf(n.dirfd); here.start == "" {
			return judge()
		}
	}
	c.spelled = spelled{n, path, here.start}
	defer func() { c.spelled = spelled{} }()
	if strings.Trim(base, ".") == "" || strings.Contains(dir, "..") || c.rules.Mentions(base) {
		return judge()
	}
	if last := c.lastStreak; here.start == last.start && dir == last.dir && here.at.Sub(last.at) < maxPause && c.isOrdinary(op, here.start, path) {
		c.streak = here
		return proceed
	}

	c.judged = ""
	verdict := judge()
	// The folder must be just where its name says, and not behind a link that could change unseen.
	if plain := filepath.Join(here.start, dir); c.judged == filepath.Join(plain, base) && c.judge.Policy.Decide(plain).Access.Writable() {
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
