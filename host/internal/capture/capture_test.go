package capture

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func spills(dir string) *Spills {
	return NewSpills(dir, "s", func(session string) bool { return session == "live" })
}

func TestTailAndSpillForAnyChunking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, TailSize - 1, TailSize, TailSize + 1, TailSize + 2, 2*TailSize + 1, 5 * TailSize} {
		for _, chunk := range []int{7, 5000, 3 * TailSize} {
			whole := strings.Repeat("€", size/3) + strings.Repeat("x", size%3)
			s := spills(t.TempDir()).Stream("stdout")
			for rest := whole; rest != ""; {
				n := min(len(rest), 1+random.IntN(chunk))
				_, _ = s.Write([]byte(rest[:n]))
				rest = rest[n:]
			}
			s.Close()
			out := s.Take()
			if !strings.HasSuffix(whole, out.Text) || !utf8.ValidString(out.Text) || len(out.Text) > TailSize || len(out.Text) < min(size, TailSize-2) {
				t.Fatalf("size %d, chunk %d: a tail of %d bytes", size, chunk, len(out.Text))
			}
			spilled, _ := os.ReadFile(out.SpillPath)
			if out.Truncated != (size > TailSize) || out.Truncated != (out.SpillPath != "") || out.Truncated && string(spilled) != whole {
				t.Fatalf("size %d, chunk %d: truncated %t, %d bytes spilled", size, chunk, out.Truncated, len(spilled))
			}
			if again := s.Take(); again != (Output{}) {
				t.Fatalf("a second look gave %+v", again)
			}
		}
	}
}

func TestTakeHoldsBackHalfACharacter(t *testing.T) {
	s := Tail()
	for _, step := range []struct{ write, want string }{{"a\xe2\x82", "a"}, {"", ""}, {"\xac\xff", "€\xff"}, {"b\xe2", "b"}} {
		_, _ = s.Write([]byte(step.write))
		if got := s.Take().Text; got != step.want {
			t.Errorf("after %q: %q, want %q", step.write, got, step.want)
		}
	}
	s.Close()
	if got := s.Take().Text; got != "\xe2" {
		t.Errorf("at the end: %q", got)
	}
}

func TestSpillIsPrivateCappedAndCleared(t *testing.T) {
	all := spills(t.TempDir())
	s := all.Stream("stdout")
	chunk := make([]byte, 1<<20+1)
	for range 65 {
		_, _ = s.Write(chunk)
	}
	s.Close()
	out := s.Take()
	if info, err := os.Stat(out.SpillPath); err != nil || info.Size() != SpillSize || info.Mode().Perm() != 0o600 || !out.SpillCut {
		t.Fatalf("spill: %v, %v, cut %t", info, err, out.SpillCut)
	}
	all.Clear()
	if _, err := os.Stat(out.SpillPath); err == nil {
		t.Error("the spill is still there")
	}
}

func TestNoRoomForASpillKeepsTheTail(t *testing.T) {
	s := spills(filepath.Join(os.DevNull, "spills")).Stream("stdout")
	if n, err := s.Write(make([]byte, 2*TailSize)); n != 2*TailSize || err != nil {
		t.Fatalf("write: %d, %v", n, err)
	}
	if out := s.Take(); len(out.Text) != TailSize || !out.Truncated || out.SpillPath != "" || out.SpillErr == nil {
		t.Errorf("%d bytes, path %q, error %v", len(out.Text), out.SpillPath, out.SpillErr)
	}
}

func TestSweepRemovesOnlyAbandonedSpills(t *testing.T) {
	dir := t.TempDir()
	stays := map[string]bool{"gone+1.stdout.spill": false, "live+1.stdout.spill": true, "notes.txt": true}
	for name := range stays {
		path, old := filepath.Join(dir, name), time.Now().Add(-2*maxAge)
		if os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(path, old, old) != nil {
			t.Fatal("cannot make", name)
		}
	}
	s := spills(dir).Stream("stdout")
	_, _ = s.Write(make([]byte, TailSize+1))
	s.Close()
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
