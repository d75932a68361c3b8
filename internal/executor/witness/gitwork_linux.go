package witness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// gitWork is what the witness knows of a command's use of git.
type gitWork struct {
	// folders are the policy's, with each checkout where it now is.
	folders []sdk.GitFolder
	drafts  map[string]*draft
	// locks are handles on the lent lock files that the command made.
	locks map[string]*os.File
	// subcommand is that of the process pid, or "" if it is not git.
	pid        int
	subcommand string
	// updating holds the process that was denied each path while it updated a checkout, until that writes its index.
	updating map[string]int
}

func newGitWork(p sdk.Policy) gitWork {
	return gitWork{folders: p.GitFolders, drafts: map[string]*draft{}, locks: map[string]*os.File{}, updating: map[string]int{}}
}

var (
	// onlyLook are the subcommands that refresh the index if they can, and lose nothing if they cannot.
	onlyLook = []string{"status", "diff", "describe"}
	// updateCheckouts are those that change many files of a checkout, and then the index.
	updateCheckouts = []string{"am", "bisect", "checkout", "cherry-pick", "merge", "read-tree", "rebase", "reset", "revert", "stash", "switch"}
	// takeValues are git's own options whose value is the next argument.
	takeValues = []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
)

// gitSubcommand returns what git was asked to do, or "" if the caller is another program.
func (c call) gitSubcommand() string {
	if c.git.pid == c.pid {
		return c.git.subcommand
	}
	c.git.pid, c.git.subcommand = c.pid, ""
	if filepath.Base(c.program()) != "git" {
		return ""
	}
	args := c.invocation().Args
	for i := 0; i < len(args) && c.git.subcommand == ""; i++ {
		if slices.Contains(takeValues, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			c.git.subcommand = args[i]
		}
	}
	return c.git.subcommand
}

// asGits adds to a denial what it means for git's work. It returns false if the denial does not matter to git.
func (c call) asGits(d sdk.Denial) (_ sdk.Denial, matters bool) {
	switch {
	case d.Op == sdk.OpRead:
		return d, !c.cleansOnlyUnignored()
	case d.Op == sdk.OpCreate && filepath.Base(d.Path) == "index.lock":
		return d, !slices.Contains(onlyLook, c.gitSubcommand())
	case !slices.Contains([]sdk.Op{sdk.OpUnlink, sdk.OpCreate, sdk.OpMkdir, sdk.OpSymlink}, d.Op), c.inGitFolder(d.Path):
	case slices.Contains(updateCheckouts, c.gitSubcommand()) && len(c.git.updating) <= sdk.MaxDenials:
		d.HalfDone, c.git.updating[d.Path] = sdk.HalfDoneStopped, c.pid
	}
	return d, true
}

func (c call) inGitFolder(path string) bool {
	return strings.Contains(path, ".git/") || strings.HasSuffix(path, ".lock") && c.rules.Decide(path).Source == sdk.SourceDefault ||
		slices.ContainsFunc(c.git.folders, func(g sdk.GitFolder) bool { return sdk.Within(path, g.Path) })
}

// renaming notes that a process puts a file in place. If that is git's index, git has gone on without what it was denied.
func (g *gitWork) renaming(pid int, to string) {
	if len(g.updating) == 0 || filepath.Base(to) != "index" {
		return
	}
	for path, denied := range g.updating {
		if denied == pid {
			g.updating[path] = 0
		}
	}
}

// outcomes updates the denials after which git went on.
func (g *gitWork) outcomes(denials []sdk.Denial) []sdk.Denial {
	for i, d := range denials {
		if d.HalfDone != "" && g.updating[d.Path] == 0 {
			denials[i].HalfDone = sdk.HalfDoneSkipped
		}
	}
	return denials
}
