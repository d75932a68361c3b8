package gitconfig

import (
	"strings"
	"testing"
)

// around answers every question alike.
type around bool

func (a around) QuietRemote(string) bool    { return bool(a) }
func (a around) MayCheckOutAt(string) bool  { return bool(a) }
func (a around) QuietWorktreeConfigs() bool { return bool(a) }

func TestCheckChange(t *testing.T) {
	for _, c := range []struct {
		before, after string
		// key is the one that the refusal must name, or "" for a change that is accepted.
		key string
	}{
		{"", "[user]name=é", ""},
		{"[core]pager=x", "[user]name=a|[CORE]\r|Pager = \"x\" # same", ""},
		{`[branch "a"]remote=.|x=1`, `[branch "b"]remote=.|x=1`, ""},
		{`[branch "a"]x=1|[user]name=a`, "[user]name=a", ""},
		{`[remote "o"]url=h:a|proxy=x`, `[remote "p"]url=h:a|proxy=x`, ""},
		{`[remote "o"]url=h:a`, `[remote "o"]url=h:a|[branch "x"]remote=o`, ""},
		{"[core]fsmonitor=true", "[core]fsmonitor=false", ""},
		{"[core]repositoryformatversion=0", "[core]repositoryformatversion=1", ""},
		{"[alias]st=status", "", ""},
		{"", `[remote "https://example.com/a"]promisor=true|[core]compression=-1|[tag]sort=-version:refname`, ""},

		{"", "[core]pager=x", "core.pager"},
		{"", "[user]name=a|[broken", "not a valid setting"},
		{"", "[pager]status=true", "pager.status"},
		{"", `[remote "o"]url=./x`, "remote.o.url"},
		{"", `[branch "a"]pushRemote=./x`, "branch.a.pushremote"},
		{"", "[extensions]worktreeConfig=true", "extensions.worktreeconfig"},
		{"", "[core]worktree=x", "core.worktree"},
		{"", `[remote "--upload-pack=x"]promisor=true`, "upload-pack"},
		{`[remote "o"]url=h:a`, `[remote "p::x"]url=h:a`, "p::x"},
		{"", `[remote "../x"]url=h:a`, "../x"},
		{`[remote "o"]url=h:a|prune=true`, `[remote "o"]prune=true`, "remote.o.prune"},
		{`[remote "o"]url=h:a|[branch "a"]remote=o`, `[branch "a"]remote=o`, "branch.a.remote"},
		{"", "[user]signingKey=--x", "user.signingkey"},
		{"", "[commit]template=~/x", "commit.template"},
		{"[core]pager=x", "", "core.pager"},
		{"[core]pager=x", "[core]pager=x|pager=x", "core.pager"},
		{"[core]fsmonitor=false", "", "core.fsmonitor"},
		{"[core]fsmonitor=x|fsmonitor=false", "[core]fsmonitor=false|fsmonitor=x", "core.fsmonitor"},
		{"[core]fsmonitor=x|fsmonitor=false", "[core]fsmonitor=true|fsmonitor=x", "core.fsmonitor"},
		{"[include]path=x|[core]fsmonitor=false", "[core]fsmonitor=true|[include]path=x", "core.fsmonitor"},
		{"[alias]st=!x|st=status", "[alias]st=!x", "alias.st"},
		{"[core]bare=false", "[core]bare=true", "core.bare"},
		{`[remote "o"]url=h:a|url=ext::x`, `[remote "o"]url=ext::x`, "remote.o.url"},
		{`[remote "o"]url=h:a|uploadpack=x`, `[remote "o"]url=h:b|uploadpack=x`, "remote.o.url"},
		{`[branch "a"]mergeOptions=-sx`, `[branch "a"]mergeOptions=-sx|[branch "b"]mergeOptions=-sx`, "branch.b.mergeoptions"},
	} {
		lines := strings.NewReplacer("|", "\n")
		err := CheckChange(lines.Replace(c.before), lines.Replace(c.after), around(false))
		if (err == nil) != (c.key == "") || err != nil && !strings.Contains(err.Error(), c.key) {
			t.Errorf("from %q to %q: %v, want a refusal for %q", c.before, c.after, err, c.key)
		}
	}
}

func TestAChangeAsksFewQuestionsOfTheDisk(t *testing.T) {
	for text, want := range map[string]bool{
		strings.Repeat("url=x\n", maxQuestions):   true,
		strings.Repeat("url=x\n", maxQuestions+1): false,
		"url=" + strings.Repeat("a/", maxAddress): false,
	} {
		if err := CheckChange("", `[remote "o"]`+text, around(true)); (err == nil) != want {
			t.Errorf("%d bytes: %v", len(text), err)
		}
	}
}
