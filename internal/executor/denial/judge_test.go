package denial

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/sdk"
)

// tree is a disk on which the user may do anything.
type tree map[string]NodeType

func (t tree) Lstat(path string) (Node, syscall.Errno) {
	var ino uint64
	for _, c := range []byte(path) {
		ino = ino*257 + uint64(c)
	}
	return Node{Type: t[path], Ino: ino}, when(t[path] == 0, syscall.ENOENT)
}

func (t tree) Access(path string, _ Permission) syscall.Errno {
	return when(t[path] == 0, syscall.ENOENT)
}

func (t tree) Names(dir string, _ int) (names []string) {
	for path := range t {
		if filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func (tree) Matches(_, pattern, name string) bool {
	matched, _ := filepath.Match(pattern, name)
	return matched
}

func (tree) HasAttribute(_, _ string) bool { return false }

func TestProtectedNamesCannotBeReachedByMovingFolders(t *testing.T) {
	j := Judge{
		Disk: tree{"/": Dir, "/w": Dir, "/w/a": Dir, "/w/a/p": File, "/w/plain": Dir, "/w/link": Symlink,
			"/w/laden": Dir, "/w/laden/s1.json": File, "/o": Dir, "/o/f": File},
		Policy: sdk.Policy{Mode: sdk.WorkspaceWrite, Rules: []sdk.Rule{
			{Path: "/w", Access: sdk.AccessWrite, Kind: sdk.KindDir},
			{Path: "/w/.c/s*.json", Access: sdk.AccessRead, Kind: sdk.KindPattern},
			{Path: "/w/a/p", Access: sdk.AccessRead, Kind: sdk.KindFile},
		}},
	}
	for _, tc := range []struct {
		op       sdk.Op
		from, to string
		action   Action
		denied   string
	}{
		{sdk.OpMkdir, "", "/w/.c", Permit, ""},
		{sdk.OpRename, "/w/plain", "/w/.c", Permit, ""},
		{sdk.OpRename, "/w/laden", "/w/.c", Refuse, "/w/.c"},
		{sdk.OpRename, "/w/link", "/w/.c", Refuse, "/w/.c"},
		{sdk.OpLink, "/w/link", "/w/.c", Refuse, "/w/.c"},
		{sdk.OpSymlink, "", "/w/.c", Refuse, "/w/.c"},
		{sdk.OpRename, "/w/a", "/w/b", Refuse, "/w/a"},
		{sdk.OpLink, "/w/a/p", "/w/alias", Refuse, "/w/a/p"},
		{sdk.OpRmdir, "", "/w/a", Refuse, ""},
		{sdk.OpRename, "/o/f", "/w/f", Refuse, "/o/f"},
		{sdk.OpMkdir, "", "/o", Leave, ""},
		{sdk.OpChmod, "", "/o/f", Refuse, "/o/f"},
	} {
		got := j.Rule(Call{Op: tc.op, Source: Target{Path: tc.from}, Target: Target{Path: tc.to}})
		if got.Action != tc.action || got.Denial.Path != tc.denied {
			t.Errorf("%s %s %s: %+v", tc.op, tc.from, tc.to, got)
		}
	}
}

func TestWritesInPassingAreLeftOut(t *testing.T) {
	for _, tc := range []struct {
		denial  sdk.Denial
		program string
		kept    bool
	}{
		{sdk.Denial{Op: sdk.OpCreate, Path: "/lib/__pycache__/m.pyc.1"}, "/bin/python3", false},
		{sdk.Denial{Op: sdk.OpUnlink, Path: "/lib/__pycache__/m.pyc"}, "/bin/rm", true},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/h/.gradle/caches/modules-2/metadata-2.107/module-metadata.bin"}, "/jdk/bin/java", false},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/h/.gradle/caches/modules-2/metadata-2.107/module-metadata.bin"}, "/bin/tee", true},
		{sdk.Denial{Op: sdk.OpMkdir, Path: "/h/.config"}, "/go/bin/go", false},
		{sdk.Denial{Op: sdk.OpMkdir, Path: "/h/.config"}, "/bin/mkdir", true},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/h/.config/go/telemetry/local/c"}, "/go/bin/go", false},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/h/.config/go/env"}, "/go/bin/go", true},
		{sdk.Denial{Op: sdk.OpLink, Path: "/r/.git/objects/ab/c"}, "/bin/git", false},
		{sdk.Denial{Op: sdk.OpLink, Path: "/r/.git/objects/ab/c"}, "/bin/ln", true},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/self/oom_score_adj"}, "/bin/java", false},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/self/oom_score_adj"}, "/bin/bash", true},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/self/coredump_filter"}, "/bin/bash", false},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/self/mem"}, "/bin/gdb -batch", false},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/self/mem"}, "/bin/python3", true},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/lib/__pycache__/m.pyc.1"}, "/bin/python3 -m compileall /lib", true},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/lib/__pycache__/m.pyc"}, "/bin/cp", true},
		{sdk.Denial{Op: sdk.OpMkdir, Path: "/h/.config"}, "/go/bin/go telemetry off", true},
		{sdk.Denial{Op: sdk.OpMkdir, Path: "/h/.config"}, "/go/pkg/tool/compile -p telemetry", false},
		{sdk.Denial{Op: sdk.OpUnlink, Path: "/h/.config/go/telemetry/local/c"}, "/bin/rm", true},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/r/.git/opencode"}, "/bin/opencode run", false},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/r/.git/opencode"}, "/bin/touch", true},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/run/user/1/dconf/user"}, "/bin/gsettings get a b", false},
		{sdk.Denial{Op: sdk.OpCreate, Path: "/run/user/1/dconf/user"}, "/bin/gsettings set a b c", true},
		{sdk.Denial{Op: sdk.OpConnect, Path: "/dev/log"}, "/bin/bash", false},
		{sdk.Denial{Op: sdk.OpConnect, Path: "/dev/log"}, "/bin/logger hello", true},
		{sdk.Denial{Op: sdk.OpMount, Path: "/"}, "/bin/unshare -m make", true},
		{sdk.Denial{Op: sdk.OpMount, Path: "/"}, "/bin/bwrap --bind / / /bin/true", false},
		{sdk.Denial{Op: sdk.OpMount, Path: "/"}, "/opt/browser", false},
		{sdk.Denial{Op: sdk.OpWrite, Path: "/proc/sys/vm/swappiness"}, "/bin/sysctl", true},
	} {
		l := Ledger{ConfigHome: "/h/.config"}
		words := strings.Fields(tc.program)
		l.Add(tc.denial, func() Program { return Program{words[0], words[1:]} })
		// Only a probe for a namespace counts for more when the command fails.
		if (len(l.Denials(tc.denial.Op == sdk.OpMount)) == 1) != tc.kept {
			t.Errorf("%v by %s: kept must be %v", tc.denial, tc.program, tc.kept)
		}
	}
}

func TestALedgerDoesNotGrow(t *testing.T) {
	var l Ledger
	for i := range 10_000 {
		l.Add(sdk.Denial{Op: sdk.OpMount, Path: fmt.Sprint("/m/", i)}, func() Program { return Program{} })
		l.Add(sdk.Denial{Op: sdk.OpCreate, Path: fmt.Sprint("/o/", i/2)}, nil)
	}
	if got := l.Denials(true); len(l.entries) > 2*sdk.MaxDenials || len(got) != sdk.MaxDenials || got[1].Path != "/o/1" {
		t.Errorf("%d kept: %v", len(l.entries), got)
	}
}
