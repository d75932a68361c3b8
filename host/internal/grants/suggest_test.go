//go:build unix

package grants

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

type privateNetwork struct{}

func (privateNetwork) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.0.0.5")}, nil
}

func TestSuggest(t *testing.T) {
	p := sdk.Policy{Mode: sdk.WorkspaceWrite, Root: "/u/me/w", Rules: []sdk.Rule{
		{Path: "/srv/app/granted", Access: sdk.AccessWrite, Kind: sdk.KindFile, Source: sdk.SourceGrant},
		{Path: "/u/me/.aws", Access: sdk.AccessHidden, Kind: sdk.KindDir, Source: sdk.SourceHide},
		{Path: "/u/me/w", Access: sdk.AccessWrite, Kind: sdk.KindDir, Source: sdk.SourceWorkspace},
		{Path: "/u/me/w/.claude/settings*.json", Access: sdk.AccessRead, Kind: sdk.KindPattern, Source: sdk.SourceAgent},
		{Path: "/u/me/w/.git/config", Access: sdk.AccessRead, Kind: sdk.KindFile, Source: sdk.SourceGit},
	}, Network: sdk.Network{Mode: sdk.NetworkProxy, AllowHosts: []string{"*.corp.example"}}}
	for _, c := range []struct{ command, denials, want string }{
		{"tool", "create ~/.tool/a/1, create ~/.tool/b/2, write ~/.tool/c", "write:~/.tool"},
		{"tool", "mkdir ~/.cache/tool/a, create ~/.local/share/tool/db", "write:~/.cache/tool write:~/.local/share/tool"},
		{"tool", "create ~/src/other/out/a, create ~/src/other/out/b/c", "write:~/src/other/out"},
		{"git commit", "create /srv/repo/.git/refs/heads/x.lock", "write:/srv/repo/.git"},
		{"pip", "mkdir /opt/py/lib/python3.12/site-packages/x", "write:/opt/py/lib/python3.12 write:/opt/py/bin"},
		{"npm i -g", "mkdir ~/.nvm/versions/v22/lib/node_modules/x", "write:~/.nvm/versions/v22/lib/node_modules write:~/.nvm/versions/v22/bin"},
		{"tool", "mkdir ~/.tool/plugin/lib", "write:~/.tool"},
		{"editor", "rename /srv/app/granted", "write:/srv/app"},
		{"echo >>~/.ssh/config", "write ~/.ssh/config", "write:~/.ssh/config"},
		{"npm config set", "create ~/.npmrc", "write:~/.npmrc"},
		{"touch ~/notes /srv/x", "create ~/notes, create /srv/x", "write:~/notes write:/srv/x"},
		{"git config --global", "create ~/.gitconfig.lock", "write:~/.gitconfig"},
		{"tool", "create ~/.toolrc.lock", ""},
		{"rm ~/notes", "unlink ~/notes", ""},
		{"tool", "create /srv/\xff/x", ""},
		{"git config", "rename ~/w/.git/config", "write:~/w/.git/config"},
		{"tool", "create ~/w/.claude/settings.local.json", "write:~/w/.claude/settings.local.json"},
		{"mv .git x", "rename ~/w/.git", ""},
		{"cat ~/.aws/config", "read ~/.aws/config", "read:~/.aws/config"},
		{"aws s3 ls", "read ~/.aws/config", "read:~/.aws"},
		{"", "create ~/.tool/a/1", "write:~/.tool/a/1"},
		{"tool", "connect Example.ORG.:443, connect [2001:db8::7]:80, connect @abstract", "connect:example.org:443 connect:[2001:db8::7]:80"},
		{"tool", "connect npm.corp.example:443", "connect:10.0.0.5:443"},
		{"curl 'https://example.org/a?b' http://example.net:81", "connect 192.0.2.53:53", "connect:example.org:443 connect:example.net:81"},
		{"npm install", "connect 192.0.2.53:53", ""},
	} {
		var denials []sdk.Denial
		for text := range strings.SplitSeq(strings.ReplaceAll(c.denials, "~", "/u/me"), ", ") {
			op, path, _ := strings.Cut(text, " ")
			denials = append(denials, sdk.Denial{Op: sdk.Op(op), Path: path})
		}
		got := Suggest(t.Context(), Case{Policy: p, Denials: denials, Command: c.command, Home: "/u/me", Lookup: privateNetwork{}})
		if text := strings.ReplaceAll(fmt.Sprint(got), "/u/me", "~"); text != "["+c.want+"]" {
			t.Errorf("%q: got %s, want [%s]", c.denials, text, c.want)
		}
	}
}

func TestAMissingPathIsAFileOrAFolder(t *testing.T) {
	root := policy.Locate("", t.TempDir()).Path
	for _, c := range []struct {
		name   string
		clues  Clues
		folder bool
	}{
		{".npm-global", Clues{}, true},
		{"conf.d", Clues{}, true},
		{"python3.12", Clues{}, true},
		{"notes.txt", Clues{}, false},
		{".toolrc", Clues{}, false},
		{".env.development", Clues{}, false},
		{".env-prod", Clues{}, false},
		{"example.org/", Clues{}, true},
		{"example.org", Clues{Command: "mkdir -p ~/example.org && ls"}, true},
		{"x", Clues{Command: `echo >"$O/x"`}, false},
		{"x", Clues{Command: `echo >"$O/x/y"; echo >box`}, true},
		{"x", Clues{File: root + "/x"}, false},
		{"x", Clues{Denials: []sdk.Denial{{Op: sdk.OpCreate, Path: root + "/x"}}}, false},
		{"x.txt", Clues{Denials: []sdk.Denial{{Op: sdk.OpMkdir, Path: root + "/x.txt"}}}, true},
	} {
		if got, err := Parse(sdk.NewGrant(sdk.GrantWrite, c.name), root, c.clues); err != nil || got.Folder != c.folder {
			t.Errorf("%+v: folder %t, %v", c, got.Folder, err)
		}
	}
}

func TestWarningFollowsLinks(t *testing.T) {
	home := policy.Locate("", t.TempDir()).Path
	if err := os.Symlink("dotfiles/bashrc", home+"/.bashrc"); err != nil {
		t.Fatal(err)
	}
	for _, repository := range []string{"src/org/lib", "work/own"} {
		if err := os.MkdirAll(home+"/"+repository+"/.git", 0o700); err != nil {
			t.Fatal(err)
		}
	}
	in := Surroundings{Root: home + "/work/own", Home: home, Path: home + "/tools/bin:relative", Network: sdk.Network{ClosedSockets: []string{"/run/engine.sock"}}}
	for grant, want := range map[string]string{
		"write:~/dotfiles": "programs load ~/.bashrc", "write:~/tools": "~/tools/bin is on PATH", "write:~/tools/bin/ls": "is on PATH",
		"connect:/run/engine.sock": "runs commands", "write:~/data": "",
		"write:~/src": "hooks and config of ~/src/org/lib", "write:~/src/org/lib": "", "write:~/work": "", "read:~/.ssh": "", "connect:example.org": "",
	} {
		got := strings.ReplaceAll(Warning(sdk.Grant(strings.ReplaceAll(grant, "~", home)), policy.Standing{}, in), home, "~")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: %q", grant, got)
		}
	}
}

func TestALentFileStaysUntilItsLastUserEnds(t *testing.T) {
	state, path := t.TempDir(), policy.Locate("", t.TempDir()).Path+"/f"
	var ends []func()
	for range 2 {
		end, err := Lend(state, path, false)
		if err != nil {
			t.Fatal(err)
		}
		ends = append(ends, end)
	}
	for i, end := range ends {
		end()
		if _, err := os.Lstat(path); (err == nil) != (i == 0) {
			t.Errorf("after %d of 2 users: %v", i+1, err)
		}
	}
}

func TestNothingIsMadeThroughALink(t *testing.T) {
	dir, elsewhere := policy.Locate("", t.TempDir()).Path, t.TempDir()
	if err := os.Symlink(elsewhere, dir+"/link"); err != nil {
		t.Fatal(err)
	}
	_, fileErr := Lend(t.TempDir(), dir+"/link/f", false)
	if entries, _ := os.ReadDir(elsewhere); MakeFolder(dir+"/link/d") == nil || fileErr == nil || len(entries) > 0 {
		t.Errorf("made %v", entries)
	}
}
