package witness

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// maxDrafts bounds the drafts that wait at one time.
const maxDrafts = 64

// draft stands in for a file that git or Husky writes with no lock file, so that the content can be checked
// first. The witness does not see writes, so it looks at each draft whenever the command makes a watched call.
type draft struct {
	file gitcheck.File
	// content is in memory. It is nil for a file that the command believes it has removed.
	content *os.File
	// denied is what to report if the draft is never accepted.
	denied sdk.Denial
}

// takesDrafts reports whether the caller is one of the programs that need drafts. Any other program is
// better served by an error than by a write that may later be dropped.
func (c call) takesDrafts(f gitcheck.File) bool {
	programs := []string{"git"}
	if f.Role == gitcheck.Generated {
		programs = []string{"node", "nodejs", "bun", "deno"}
	}
	return len(c.git.drafts) < maxDrafts && slices.Contains(programs, filepath.Base(c.program()))
}

// draft answers an open that replaces a file's content.
func (c call) draft(f gitcheck.File, asked denial.Call, denied sdk.Denial) (_ answer, answered bool) {
	if asked.Read || !asked.Create || asked.Flags&unix.O_APPEND != 0 || f.Role == gitcheck.Generated && denied.Op != sdk.OpWrite || !c.takesDrafts(f) {
		return answer{}, false
	}
	fd, err := unix.MemfdCreate("draft", unix.MFD_CLOEXEC)
	if err != nil {
		return result(err), true
	}
	if f.Role == gitcheck.CommonPointer && denied.Op == sdk.OpCreate {
		// Git reads this file back before its next watched call, so write it now. Its content is always
		// the same, and the draft is still checked.
		_ = rewrite(f, "../..\n")
	}
	c.git.keep(&draft{f, os.NewFile(uintptr(fd), f.Path), denied})
	return c.hand(fd, asked.Flags), true
}

// draftRemoval answers Husky's removal of the one file that it then writes again.
func (c call) draftRemoval(f gitcheck.File, denied sdk.Denial) (_ answer, answered bool) {
	if filepath.Base(f.Path) != "husky.sh" || !c.takesDrafts(f) {
		return answer{}, false
	}
	c.git.keep(&draft{file: f, denied: denied})
	return answer{}, true
}

func (g *gitWork) keep(d *draft) {
	g.drop(d.file.Path)
	g.drafts[d.file.Path] = d
}

func (g *gitWork) drop(path string) {
	if d := g.drafts[path]; d != nil && d.content != nil {
		_ = d.content.Close()
	}
	delete(g.drafts, path)
}

// settle writes each of git's drafts that is whole, and checks it no more.
func (g *gitWork) settle() {
	// This runs for every call, and starting to range over a map is not free.
	if len(g.drafts) == 0 {
		return
	}
	for path, d := range g.drafts {
		if d.file.Role == gitcheck.Generated || d.denied.Detail != "" {
			continue
		}
		if text, _ := regular.Content(d.content, gitcheck.MaxSize); !strings.HasSuffix(string(text), "\n") {
			continue
		}
		// A refusal may have taken a wait, and the command is held up meanwhile.
		if !d.write() {
			return
		}
		g.drop(path)
	}
}

// write reports whether the file now holds what the draft does.
func (d *draft) write() bool {
	if d.content == nil {
		return false
	}
	text, err := regular.Content(d.content, gitcheck.MaxSize)
	if err == nil {
		err = rewrite(d.file, string(text))
	}
	if err != nil {
		d.denied.Detail = "the write seemed to succeed, and was dropped: " + err.Error()
	}
	return err == nil
}

// finish returns a denial for each draft that cannot be written, once the command has ended.
func (g *gitWork) finish() (denials []sdk.Denial) {
	for _, path := range slices.Sorted(maps.Keys(g.drafts)) {
		if d := g.drafts[path]; d.denied.Detail != "" || !d.write() {
			denials = append(denials, d.denied)
		}
		g.drop(path)
	}
	return denials
}
