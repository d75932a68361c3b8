//go:build unix

package gitcheck

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

// A court is a repository in which real git shows which programs a config makes it run.
// Each program that a config can choose notes its own name, and fails. Git's fixed ones, ssh and gpg, only fail.
type court struct {
	t        testing.TB
	dir, top string
}

const courtSetUp = `
	mkdir bin home; cd bin
	printf '#!/bin/sh\necho "${0##*/} $1" >> "$RAN"\nexit 1\n' > p; chmod +x p
	for name in git-remote-p git-credential-p git-p git-merge-p; do cp p $name; done
	printf '#!/bin/sh\nexit 1\n' | tee ssh gpg ssh-keygen gpgsm > /dev/null; chmod +x *; cd ..
	git init -q --template= --bare quiet.git; git init -q --template= --bare armed.git; mkdir armed.git/hooks; cp bin/p armed.git/hooks/pre-receive
	git init -q --template= -b main w; cd w; mkdir hooks; cp ../bin/p hooks/pre-commit
	echo '* filter=f diff=f' > .gitattributes; echo 1 > file; git add .; git commit -qm one; echo 2 > file; git commit -qam two; echo 3 > file
	printf '[core]\nfsmonitor = p included\n' > included; printf '[core]\nfsmonitor = p dormant\n' > .git/config.worktree
	printf '[credential]\nhelper = p\n[diff "f"]\nwordRegex = .\n' > ~/.gitconfig`

// work is what a user might do next.
const work = `exec < /dev/null > /dev/null 2>&1
	git status; git diff; git x; git hook run pre-commit; git fetch --all --dry-run; git push; git push o HEAD:refs/heads/x
	printf 'protocol=https\nhost=h\n' | git credential fill
	GIT_SEQUENCE_EDITOR='sed -n "s/^exec //w $RAN.todo" "$1"; false' git rebase -i --autostash HEAD~; cat "$RAN.todo" >> "$RAN"; rm -f "$RAN.todo"; true`

func newCourt(t testing.TB) court {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	c := court{t, dir, dir + "/w"}
	c.sh(dir, "set -e\n"+courtSetUp)
	return c
}

func (c court) sh(dir, script string) {
	cmd := exec.Command("bash", "-c", script)
	path := os.Getenv("PATH")
	if git := os.Getenv("CORDON_TEST_NEW_GIT"); git != "" {
		path = filepath.Dir(git) + ":" + path
	}
	// Only the protocols that need no network are allowed, and ssh is a stand-in.
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + c.dir + "/bin:" + path, "HOME=" + c.dir + "/home", "RAN=" + c.dir + "/ran", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file:ext:p:ssh", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, out)
	}
}

// programs returns those that git runs under a config.
func (c court) programs(config string) []string {
	for path, text := range map[string]string{c.top + "/.git/config": config, c.dir + "/ran": ""} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			c.t.Fatal(err)
		}
	}
	c.sh(c.top, work)
	ran, _ := readText(c.dir + "/ran")
	return slices.Compact(slices.Sorted(strings.Lines(ran)))
}

func (c court) accepts(before, after string) bool {
	config := c.top + "/.git/config"
	policy := sdk.Policy{
		Mode: sdk.WorkspaceWrite, Root: c.top, GitFolders: []sdk.GitFolder{{Path: c.top + "/.git", Checkout: c.top}},
		Rules: []sdk.Rule{
			{Path: c.top, Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceWorkspace},
			{Path: config, Access: sdk.AccessRead, Kind: sdk.KindFile, Source: sdk.SourceGit},
		},
	}
	return Find(policy, config).Check(before, after) == nil
}

// news returns the programs that git runs under after, and not under before.
func (c court) news(before, after string) []string {
	now := c.programs(after)
	if len(now) == 0 {
		return nil
	}
	old := c.programs(before)
	return slices.DeleteFunc(now, func(program string) bool { return slices.Contains(old, program) })
}

const header = "[core]\nrepositoryformatversion = 1\n"

var (
	// armed are settings that each make git run a program.
	armed = []string{
		"[core]\nfsmonitor = p monitor", "[core]\nhooksPath = hooks", "[include]\npath = ../included", "[extensions]\nworktreeConfig = true",
		"[alias]\nx = !p alias", "[alias]\nx = p", "[filter \"f\"]\nclean = p clean", "[diff]\nexternal = p", "[diff.f]\ntextconv = p textconv",
		"[credential]\nhelper = !p own", "[rebase]\ninstructionFormat = %s%nexec p todo",
		"[remote \"o\"]\nurl = ext::p address", "[remote \"o\"]\nurl = p://x", "[remote \"o\"]\npushurl = ../armed",
		"[branch \"main\"]\nremote = ../armed.git\nmerge = refs/heads/main", "[remote \"o\"]\nurl = ../quiet.git\nreceivepack = p receive",
		"[remote \"o\"]\nurl = ../quiet.git\n[remote \"p::x\"]\nprune = true",
		"[remote \"origin\"]\nurl = ../quiet.git\n[remote \"--upload-pack=p name\"]\nprune = true",
		"[remote \"o\"]\nurl = h:x\n[core]\nsshCommand = p ssh",
	}
	tame = []string{
		"[core]\nfsmonitor = false", "[core]\nhooksPath = /dev/null", "[credential]\nhelper =", "[alias]\nx = status -sb", "[user]\nname = é",
		"[remote \"o\"]\nurl = ../quiet.git", "[remote \"o\"]\nurl = h:x", "[branch \"main\"]\nmerge = refs/heads/main", "[core]\nbare = false",
		"[user]\nname = a \\\n[core] fsmonitor = p continued", "# [core] fsmonitor = p comment", "[pull]\r\nrebase = true\r",
		"[user]\nname = \"\\n[core]\\nfsmonitor = p quoted\"",
	}
)

func TestGitRunsTheProgramOfEachArmedSetting(t *testing.T) {
	t.Parallel()
	c := newCourt(t)
	usual := c.programs(header)
	for _, setting := range armed {
		config := header + setting + "\n"
		if slices.Equal(c.programs(config), usual) || c.accepts(header, config) {
			t.Errorf("%q ran nothing new, or was accepted", setting)
		}
	}
}

func TestNoAcceptedChangeRunsANewProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for -short")
	}
	t.Parallel()
	c, r := newCourt(t), rand.New(rand.NewPCG(14, 1))
	pick := func() string {
		if r.IntN(3) == 0 {
			return armed[r.IntN(len(armed))]
		}
		return tame[r.IntN(len(tame))]
	}
	text := func(parts []string) string { return header + strings.Join(parts, "\n") + "\n" }
	for accepted := 0; accepted < 40; {
		parts := []string{pick(), pick(), pick(), pick()}
		before := text(parts)
		for range 1 + r.IntN(2) {
			switch i, j := r.IntN(len(parts)), r.IntN(len(parts)); r.IntN(4) {
			case 0:
				parts = slices.Insert(parts, i, pick())
			case 1:
				parts = slices.Delete(parts, i, i+1)
			case 2:
				parts[i], parts[j] = parts[j], parts[i]
			default:
				// A lost byte turns a comment or a continued line into settings.
				at := r.IntN(len(parts[i]))
				parts[i] = parts[i][:at] + parts[i][at+1:]
			}
		}
		if after := text(parts); after != before && c.accepts(before, after) {
			accepted++
			if news := c.news(before, after); len(news) > 0 {
				t.Errorf("from %q to %q, git newly runs %q", before, after, news)
			}
		}
	}
}

func FuzzConfigChange(f *testing.F) {
	for _, setting := range slices.Concat(armed, tame[9:]) {
		f.Add(tame[0]+"\n", tame[0]+"\n"+setting+"\n")
	}
	c := newCourt(f)
	f.Fuzz(func(t *testing.T, before, after string) {
		// The old config is the user's, so it is built of the settings above: made-up ones could run any program on this machine.
		var known []string
		for _, setting := range slices.Concat(armed, tame) {
			if strings.Contains(before, setting) {
				known = append(known, setting)
			}
		}
		before, after, c.t = header+strings.Join(known, "\n")+"\n", header+after, t
		// An absolute path could lead a push to a repository outside the court.
		if !strings.ContainsAny(strings.ReplaceAll(after, "../", ""), "/~%") && strings.Count(after, "..") < 2 && c.accepts(before, after) {
			if news := c.news(before, after); len(news) > 0 {
				t.Errorf("from %q to %q, git newly runs %q", before, after, news)
			}
		}
	})
}
