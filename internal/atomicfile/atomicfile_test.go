package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestReplace(t *testing.T) {
	dir := t.TempDir()
	path, draft := filepath.Join(dir, "file"), filepath.Join(dir, "draft")
	want := func(text string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); string(got) != text || len(entries) != 1 {
			t.Errorf("the file holds %q, and the folder %v", got, entries)
		}
	}
	if err := os.WriteFile(draft, []byte("what a killed writer left"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Replace(path, draft, Synced([]byte("first"))); err != nil {
		t.Fatal(err)
	}
	want("first")
	full := errors.New("the disk is full")
	if err := Replace(path, draft, func(f *os.File) error { return errors.Join(Bytes([]byte("half"))(f), full) }); !errors.Is(err, full) {
		t.Errorf("a failed write gave %v", err)
	}
	want("first")
}
