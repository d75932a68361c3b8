package globsearch

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

func makeFolders(tb testing.TB, dir string, n int) {
	for i := range n {
		if err := os.MkdirAll(fmt.Sprintf("%s/f%d/g%d", dir, i/100, i), 0o700); err != nil {
			tb.Fatal(err)
		}
	}
}

// The witness asks the matcher about one path at a time, and must come to the same answer as the search.
func TestTheSearchAgreesWithTheMatcherAfterAnyChange(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	makeFolders(t, dir, watchFromSize)
	patterns := []sdk.Pattern{
		{Dir: dir, Glob: "**/*.pem", Except: []string{"**/b"}}, {Dir: dir, Glob: "*/a*"},
		{Dir: dir, Glob: "**/.env", FilesOnly: true}, {Dir: dir, Glob: "{a/b,b}/*.pem"}, {Dir: dir, Glob: "{a/b,x.pem}"},
	}
	index, total := New(patterns), 0
	pick := func() string {
		path := dir
		for range 1 + random.IntN(3) {
			path += "/" + []string{"a", "b", "x.pem", ".env"}[random.IntN(4)]
		}
		return path
	}
	for step := range 200 {
		// Many of these fail, which changes nothing.
		switch random.IntN(5) {
		case 0:
			_ = os.MkdirAll(pick(), 0o700)
		case 1, 2:
			_ = os.WriteFile(pick(), nil, 0o600)
		case 3:
			_ = os.Rename(pick(), pick())
		default:
			_ = os.RemoveAll(pick())
		}
		var want []Match
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			for i, pattern := range patterns {
				if (identity.Matcher{Pattern: pattern}).Outermost(path, entry.IsDir()) == path {
					want = append(want, Match{path, i})
				}
			}
			return nil
		})
		got := index.Search().Matches
		if total += len(got); len(got) != len(want) || slices.ContainsFunc(want, func(m Match) bool { return !slices.Contains(got, m) }) {
			t.Fatalf("step %d: found %v, want %v", step, got, want)
		}
	}
	if total < 200 {
		t.Errorf("only %d matches were compared", total)
	}
}

func BenchmarkSearch(b *testing.B) {
	dir := b.TempDir()
	makeFolders(b, dir, 2000)
	for i := range 20_000 {
		if err := os.WriteFile(fmt.Sprintf("%s/f%d/g%d/file%d.go", dir, i/1000, i/10, i), nil, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	patterns := []sdk.Pattern{{Dir: dir, Glob: "**/*.pem"}}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			New(patterns).Search()
		}
	})
	index := New(patterns)
	for range watchAfterSearches + 1 {
		index.Search()
	}
	b.Run("changed", func(b *testing.B) {
		for b.Loop() {
			index.walk()
		}
	})
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			index.Search()
		}
	})
}
