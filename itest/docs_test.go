package itest

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := fs.ReadFile(tree, path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	tests := map[string]bool{}
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	err := fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(path, ".") {
			for _, match := range declaration.FindAllStringSubmatch(read(t, path), -1) {
				tests[match[1]] = true
			}
		}
		return err
	})
	pages, _ := fs.Glob(tree, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	mention := regexp.MustCompile("`(Test[A-Z]\\w+)`")
	for _, page := range pages {
		for _, match := range mention.FindAllStringSubmatch(read(t, page), -1) {
			if !tests[match[1]] {
				t.Errorf("%s names %s, which does not exist", page, match[1])
			}
		}
	}
}

func TestTheSecurityPageListsEveryGap(t *testing.T) {
	page := read(t, "docs/security.md")
	gaps := regexp.MustCompile(`Gap = "([a-z-]+)"`).FindAllStringSubmatch(read(t, "sdk/sandbox.go")+read(t, "sdk/place.go"), -1)
	if len(gaps) == 0 {
		t.Fatal("no gap was found")
	}
	for _, gap := range gaps {
		if !strings.Contains(page, "\n| `"+gap[1]+"` |") {
			t.Errorf("the gap %s has no row", gap[1])
		}
	}
}

func TestTheErrorsPageListsEveryCode(t *testing.T) {
	page := read(t, "docs/errors.md")
	codes := regexp.MustCompile(`Code = "([A-Z_]+)"`).FindAllStringSubmatch(read(t, "sdk/errors.go")+read(t, "sdk/place.go"), -1)
	if len(codes) == 0 {
		t.Fatal("no code was found")
	}
	for _, code := range codes {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + code[1] + "`").MatchString(page) {
			t.Errorf("the code %s has no row", code[1])
		}
	}
}

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(read(t, page), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// links returns a page's relative links, each as a path from the root of the tree with any "#anchor".
func links(t *testing.T, page string) []string {
	t.Helper()
	var targets []string
	for _, match := range linkTarget.FindAllStringSubmatch(prose(t, page), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	pages, err := fs.Glob(tree, pattern)
	if err != nil || len(pages) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return pages
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	for _, page := range slices.Concat(glob(t, "*.md"), glob(t, "docs/*.md"), glob(t, "examples/*/*.md")) {
		for _, link := range links(t, page) {
			file, anchor, _ := strings.Cut(link, "#")
			if _, err := fs.Stat(tree, file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, link)
			}
		}
	}
}
