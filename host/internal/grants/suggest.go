package grants

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/internal/gitcheck"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// Case is a call that was denied. The command controls what it was denied, so grants that follow from
// the denials are only ever suggestions.
type Case struct {
	Policy  sdk.Policy
	Denials []sdk.Denial
	// Command is empty for a file tool, which changes the one file that it names.
	Command string
	// Home is canonical.
	Home string
	// Lookup resolves a name that the proxy has already looked up. It may be nil.
	Lookup netproxy.Resolver
}

// Suggest returns the fewest grants that should let the call finish. It does not check that they can be granted.
func Suggest(ctx context.Context, c Case) []sdk.Grant {
	var all []sdk.Grant
	for _, d := range c.Denials {
		c.Policy = identity.WithMatches(c.Policy, d.Path, d.Op == sdk.OpMkdir)
		if d.Op == sdk.OpConnect {
			all = append(all, c.connections(ctx, d.Path)...)
		} else {
			all = append(all, c.paths(d)...)
		}
	}
	var kept []sdk.Grant
	for _, g := range all {
		// Only a grant that can be written down is suggested. JSON cannot carry bytes that are not
		// UTF-8, and a grant cannot hold a glob's characters.
		speakable := utf8.ValidString(string(g)) && policy.CheckPath(g.Target()) == nil
		if speakable && !slices.Contains(kept, g) && !policy.Holds(c.Policy, g) && !c.implied(g, all) {
			kept = append(kept, g)
		}
	}
	return kept[:min(len(kept), MaxAsked)]
}

// implied reports whether another of the grants opens the same path. It does not if a rule lies between the two.
func (c Case) implied(g sdk.Grant, all []sdk.Grant) bool {
	rule := c.Policy.Decide(g.Path())
	return g.Kind() != sdk.GrantConnect && slices.ContainsFunc(all, func(other sdk.Grant) bool {
		wider := other.Kind() == sdk.GrantWrite || other.Kind() == g.Kind()
		return other != g && wider && sdk.Within(g.Path(), other.Path()) && rule.Covers(other.Path())
	})
}

func write(paths ...string) (grants []sdk.Grant) {
	for _, path := range paths {
		grants = append(grants, sdk.NewGrant(sdk.GrantWrite, path))
	}
	return grants
}

func (c Case) paths(d sdk.Denial) []sdk.Grant {
	if !filepath.IsAbs(d.Path) {
		return nil
	}
	path, rule := d.Path, c.Policy.Decide(d.Path)
	switch {
	case d.Op == sdk.OpRead && rule.Access == sdk.AccessHidden:
		if c.Command != "" && !c.names(path) && rule.Kind == sdk.KindDir && !c.shared(rule.Path) {
			// A tool that looks in its own folder goes on to the next file there.
			path = rule.Path
		}
		return []sdk.Grant{sdk.NewGrant(sdk.GrantRead, path)}
	case rule.Source == sdk.SourceGrant && rule.Path == path && rule.Kind == sdk.KindFile && rule.Access.Writable() && !c.shared(filepath.Dir(path)):
		// The file is granted, so what was denied is replacing or removing it.
		return write(filepath.Dir(path))
	case d.Op == sdk.OpRead, d.Op == sdk.OpMount, rule.Access.Writable(), rule.Kind == sdk.KindSymlink:
		return nil
	case c.Command != "" && filepath.Base(path) == gitcheck.UserConfig+".lock" && rule.Source == sdk.SourceDefault:
		return write(strings.TrimSuffix(path, ".lock"))
	case c.Command == "", d.Detail != "" && rule.Source == sdk.SourceDefault:
		return write(path)
	case rule.Kind == sdk.KindPattern:
		return write(topBelow(filepath.Dir(rule.Path), path))
	case rule.Source != sdk.SourceDefault && rule.Source != sdk.SourceGrant && !c.shared(rule.Path):
		return write(rule.Path)
	}
	return write(c.places(d)...)
}

// installed matches a path under the library folder of an installation prefix, whose programs go in PREFIX/bin.
var installed = lazyre.New(`^(.+)/(lib(?:64)?)(?:(/node_modules|/python3[.\d]*)(?:/.*)?)?$`)

// places returns what to open for a path that no rule covers.
func (c Case) places(d sdk.Denial) []string {
	path, dir := d.Path, filepath.Dir(d.Path)
	inPlace := slices.Contains([]sdk.Op{sdk.OpWrite, sdk.OpTruncate, sdk.OpChmod, sdk.OpChown, sdk.OpUtimes, sdk.OpXattr}, d.Op)
	alone := !slices.ContainsFunc(c.Denials, func(other sdk.Denial) bool { return other.Path != path && filepath.Dir(other.Path) == dir })
	own := c.toolFolder(path)
	repository := gitFolder(dir)
	switch m := installed().FindStringSubmatch(path); {
	case inPlace && alone && (own == "" || c.names(path)):
		return []string{path}
	case m != nil && m[1] != own && (m[3] != "" || d.Op == sdk.OpMkdir && !sdk.Within(m[1], own)):
		return []string{m[1] + "/" + m[2] + m[3], m[1] + "/bin"}
	case own != "":
		return append([]string{own}, companions(own)...)
	case repository != "":
		return []string{repository}
	case d.Op == sdk.OpMkdir:
		return []string{path}
	case !c.shared(dir):
		return []string{dir}
	case inPlace || d.Op == sdk.OpCreate && !c.isDraft(path):
		return []string{path}
	}
	// Removing or replacing a name needs write access to its folder, and this folder is too broad to suggest.
	return nil
}

// companions returns where a tool goes on to write once its own folder is open. gpg starts
// its agent with the sockets in the user's runtime folder, if that has a place for them.
func companions(toolFolder string) []string {
	sockets := "/run/user/" + strconv.Itoa(os.Getuid()) + "/gnupg"
	if _, err := os.Stat(sockets); err == nil && filepath.Base(toolFolder) == ".gnupg" {
		return []string{sockets}
	}
	return nil
}

// gitFolder returns the outermost git folder that is or holds dir, or "".
func gitFolder(dir string) (found string) {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		_, noHead := os.Lstat(dir + "/HEAD")
		_, noObjects := os.Lstat(dir + "/objects")
		if filepath.Base(dir) == ".git" || noHead == nil && noObjects == nil {
			found = dir
		}
	}
	return found
}

// sharedInHome are the folders of the home folder in which many tools each have a folder.
var sharedInHome = []string{
	".", ".config", ".cache", ".local", ".local/share", ".local/state",
	"Library", "Library/Caches", "Library/Application Support", "Library/Preferences", "Library/Logs",
}

// shared reports whether a folder holds too much to suggest: the home folder, a folder of many tools, or one at the top.
func (c Case) shared(dir string) bool {
	if rel, err := filepath.Rel(c.Home, dir); err == nil && slices.Contains(sharedInHome, rel) {
		return true
	}
	return sdk.Within(c.Home, dir) || filepath.Dir(dir) == "/" || dir == "/usr/local"
}

// toolFolder returns the folder of a tool's own that holds path, such as ~/.gnupg or ~/.config/go, or "".
func (c Case) toolFolder(path string) string {
	if c.Home == "" || sdk.Within(path, c.Policy.Root) {
		return ""
	}
	for dir := c.Home; sdk.Within(path, dir) && dir != path; {
		next := topBelow(dir, path)
		if c.shared(next) {
			dir = next
			continue
		}
		if next != path && (dir != c.Home || strings.HasPrefix(filepath.Base(next), ".")) {
			return next
		}
		break
	}
	return ""
}

// topBelow returns the entry of dir that is or holds path.
func topBelow(dir, path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path[len(dir):], "/"), "/")
	return filepath.Join(dir, name)
}

// names reports whether the command spells out the file's name.
func (c Case) names(path string) bool { return strings.Contains(c.Command, "/"+filepath.Base(path)) }

var draftName = lazyre.New(`(?i)(\.(lock|new|tmp|temp|sw.|bak|part|\d+)|~)$|\.tmp[.-]|^\.?(#|tmp)`)

// isDraft reports whether a new file is likely one that the program means to rename, which a grant for the file would not allow.
func (c Case) isDraft(path string) bool {
	name := filepath.Base(path)
	return !c.names(path) && (draftName().MatchString(name) || !strings.HasPrefix(name, "."))
}

// Spell adds the slash that marks a missing folder, where the name alone would be taken for a file's.
func (c Case) Spell(g sdk.Grant) sdk.Grant {
	_, err := os.Lstat(g.Path())
	if g.Kind() == sdk.GrantWrite && err != nil && policy.NamedLikeAFile(g.Path()) && c.Command != "" && (Clues{Denials: c.Denials}).folder(g.Path()) {
		return g + "/"
	}
	return g
}

const (
	dnsPort     = 53
	lookupLimit = 2 * time.Second
)

// IsLookup reports whether a denial is that of a name server, which does not say what host the command wanted.
func IsLookup(d sdk.Denial) bool {
	to, err := netip.ParseAddrPort(d.Path)
	return d.Op == sdk.OpConnect && (err == nil && to.Port() == dnsPort || sdk.Within(d.Path, "/run/systemd/resolve"))
}

func connect(target string) sdk.Grant { return sdk.NewGrant(sdk.GrantConnect, target) }

func (c Case) connections(ctx context.Context, target string) []sdk.Grant {
	if IsLookup(sdk.Denial{Op: sdk.OpConnect, Path: target}) {
		return hostsIn(c.Command)
	}
	if filepath.IsAbs(target) {
		return []sdk.Grant{sdk.NewGrant(sdk.GrantRead, target), connect(target)}
	}
	host, err := netproxy.ParsePattern(target)
	if err != nil {
		return nil
	}
	if g := connect(host.String()); !policy.Holds(c.Policy, g) || host.Name() == "" || c.Lookup == nil {
		return []sdk.Grant{g}
	}
	// The proxy refuses an allowed name only if its address is not public, and then that must be granted too.
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	addrs, _ := c.Lookup.LookupNetIP(ctx, "ip", host.Name())
	if len(addrs) == 0 {
		return nil
	}
	return []sdk.Grant{connect(netip.AddrPortFrom(addrs[0].Unmap(), host.Port()).String())}
}

var webAddress = lazyre.New("https?://[^\\s'\"`;|&<>()]+")

// hostsIn returns a grant for each web address in a command.
func hostsIn(command string) (grants []sdk.Grant) {
	for _, text := range webAddress().FindAllString(command, MaxAsked) {
		u, err := url.Parse(text)
		if err != nil {
			continue
		}
		port := u.Port()
		if port == "" {
			port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
		}
		if host, err := netproxy.ParsePattern(net.JoinHostPort(u.Hostname(), port)); err == nil {
			grants = append(grants, connect(host.String()))
		}
	}
	return grants
}
