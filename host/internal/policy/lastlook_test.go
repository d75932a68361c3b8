//go:build unix

package policy

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func TestAKeptDiskAnswersAsANewOneWould(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	paths := []string{"a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/b/a", "a/../b/a"}
	pick := func() string { return child(root, paths[random.IntN(len(paths))]) }
	var last lastLook
	vouched := 0
	for round := range 240 {
		// Most changes fail, as when the name is taken, and that is one more case.
		switch path := pick(); random.IntN(8) {
		case 0, 1:
			_ = os.MkdirAll(path, 0o700)
		case 2:
			_ = os.WriteFile(path, nil, 0o600)
		case 3:
			_ = os.Symlink(pick(), path)
		case 4:
			_ = os.Rename(pick(), path)
		case 5:
			_ = os.Chmod(path, os.FileMode(0o700|random.IntN(0o100)))
		default:
			_ = os.RemoveAll(path)
		}
		if round%8 == 0 {
			// Only a stamp of some age vouches for a folder.
			time.Sleep(60 * time.Millisecond)
		}
		for range 3 {
			kept := last.take(root)
			for _, path := range paths {
				if got, want := kept.trace(child(root, path)), (disk{}).trace(child(root, path)); !reflect.DeepEqual(got, want) {
					t.Fatalf("round %d: %s leads to %+v, want %+v", round, path, got, want)
				}
			}
			if real, _ := filepath.EvalSymlinks(root); kept.lstat(real).quiet {
				vouched++
			}
			last.keep(root, kept, maxKeptNames)
		}
	}
	if vouched == 0 {
		t.Skip("no stamp vouches for a folder on this file system")
	}
}
