package lookout

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestLookoutsOnOneFolderKeepTheirOwnEvents(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write := func(name string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	watch := func(name string) *Lookout {
		l := New()
		t.Cleanup(l.Close)
		l.Name(filepath.Join(dir, name))
		return l
	}
	write("old")
	a, b, flooded, old, whole := watch("a"), watch("b"), watch("c"), watch("old"), New()
	defer whole.Close()
	if whole.Contents(dir); !a.Quiet() {
		t.Skip("nothing can be watched")
	}

	if write("old"); !old.Quiet() || whole.Quiet() {
		t.Error("a write to a file must reach only the lookout that watches contents")
	}
	if write("a"); !b.Quiet() || !watch("a").Quiet() || a.Quiet() {
		t.Error("a new name must reach the lookout that watched it, whichever is asked first, and no later one")
	}
	if write("b"); b.Quiet() {
		t.Error("a watch must outlast the other lookouts that shared it")
	}
	for i := range maxQueued / 2 {
		name := "flood" + strconv.Itoa(i%2)
		write(name)
		if err := os.Remove(filepath.Join(dir, name)); err != nil || i%100 == 0 && !old.Quiet() {
			t.Fatalf("a lookout that is asked often must stay quiet: %v", err)
		}
	}
	if write("c"); flooded.Quiet() {
		t.Error("a lookout whose queue has overflowed must not be quiet")
	}
}
