//go:build unix

package sessionlog

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func create(t testing.TB, first ...Payload) (Dir, *Log) {
	d := Dir(t.TempDir())
	l := must(d.Create(Header{ID: "s", Root: "/w"}, first...))
	t.Cleanup(func() { _ = l.Close() })
	return d, l
}

func reopen(t testing.TB, d Dir) *Log {
	l := must(d.Open("s"))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func store(t testing.TB, d Dir, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(d.logs(), 0o700), os.WriteFile(d.Path("s"), []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func content(d Dir) string { return string(must(os.ReadFile(d.Path("s")))) }

func mode(m sdk.Mode) *ModeSet { return &ModeSet{Mode: m, Source: SourceUser} }

func TestSwitchReachesAnotherHandle(t *testing.T) {
	d, a := create(t)
	b := reopen(t, d)
	must(a.Append(mode(sdk.ReadOnly)))
	if got := must(b.State()); got.Mode != sdk.ReadOnly || got.ModeOrigin.Seq != 1 {
		t.Errorf("state = %+v", got)
	}
}

// flock belongs to the open file, so handles contend as processes do.
func TestConcurrentAppendsKeepOneSequence(t *testing.T) {
	d, _ := create(t)
	var wg sync.WaitGroup
	for range 8 {
		l := reopen(t, d)
		wg.Go(func() {
			for range 200 {
				must(l.Append(&ToolCall{Tool: "bash"}))
			}
		})
	}
	wg.Wait()
	if got := must(reopen(t, d).State()).Seq; got != 1600 {
		t.Errorf("seq = %d, want 1600", got)
	}
}

func TestEveryTornEndIsCutOffWhole(t *testing.T) {
	d, l := create(t, mode(sdk.ReadOnly))
	before := content(d)
	must(l.Append(&PresetSelected{Name: "wide"}, mode(sdk.DangerFullAccess), &ApprovalSet{Policy: sdk.ApprovalNever}))
	after := content(d)
	for cut := len(before); cut < len(after); cut++ {
		store(t, d, after[:cut])
		torn := must(d.Open("s"))
		state := must(torn.State())
		_ = torn.Close()
		if state.Seq != 1 || state.Mode != sdk.ReadOnly || content(d) != before {
			t.Fatalf("cut at %d: state %+v, file %q", cut, state, content(d))
		}
	}
}

func TestTornEndUnderALiveHandle(t *testing.T) {
	d, l := create(t, mode(sdk.ReadOnly))
	store(t, d, content(d)+`{"seq":2,"ti`)
	must(l.Append(&ToolCall{Tool: "bash"}))
	if got := must(reopen(t, d).State()).Seq; got != 2 {
		t.Errorf("seq = %d", got)
	}
}

const header = `{"format":"cordon-session","version":1,"id":"s","root":"/w","created":"2026-01-02T03:04:05Z"}` + "\n"

func event(seq int, eventType, data string) string {
	return fmt.Sprintf(`{"seq":%d,"time":"2026-01-02T03:04:05Z","type":%q,"data":%s}`+"\n", seq, eventType, data)
}

func TestDamageRefusesAndNamesTheLine(t *testing.T) {
	good := event(1, "sandbox/mode", `{"mode":"read-only"}`)
	for name, c := range map[string]struct{ log, want string }{
		"empty":          {"", "line 1: the header is missing"},
		"torn header":    {header[:20], "line 1"},
		"no header":      {good, "line 1"},
		"newer":          {`{"version":9,"root":[]}` + "\n", "upgrade Cordon"},
		"relative root":  {strings.Replace(header, "/w", "w", 1), "line 1"},
		"junk":           {header + "junk\n" + good, "line 2"},
		"junk at end":    {header + good + "junk\n", "line 3"},
		"blank line":     {header + good + "\n", "line 3"},
		"gap":            {header + good + event(3, "tool/call", "{}"), "line 3: its seq is 3"},
		"repeat":         {header + good + good, "line 3"},
		"unknown type":   {header + event(1, "sandbox/narrow", "{}"), "line 2: its type"},
		"type too new":   {header + event(1, "sandbox/finding", "{}"), "line 2: its type \"sandbox/finding\" is not in format version 1"},
		"unknown mode":   {header + event(1, "sandbox/mode", `{"mode":"root"}`), "line 2: unknown mode"},
		"unknown policy": {header + event(1, "approval/policy", `{"policy":"yes"}`), "line 2"},
		"null data":      {header + event(1, "tool/call", "null"), "line 2"},
		"not UTF-8":      {header + event(1, "tool/call", "{\"tool\":\"\xff\"}"), "line 2"},
	} {
		t.Run(name, func(t *testing.T) {
			d := Dir(t.TempDir())
			store(t, d, c.log)
			_, err := d.Open("s")
			if !errors.Is(err, sdk.ErrSessionUnavailable) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("error = %v, want %q", err, c.want)
			}
			if content(d) != c.log {
				t.Error("a damaged log was changed")
			}
		})
	}
}

func TestLogChangedUnderALiveHandle(t *testing.T) {
	for name, change := range map[string]func(d Dir) error{
		"removed":   func(d Dir) error { return os.Remove(d.Path("s")) },
		"shortened": func(d Dir) error { return os.Truncate(d.Path("s"), 10) },
		"damaged":   func(d Dir) error { return os.WriteFile(d.Path("s"), []byte(content(d)+"junk\n"), 0o600) },
		"replaced": func(d Dir) error {
			return errors.Join(os.WriteFile(d.Path("t"), []byte(content(d)), 0o600), os.Rename(d.Path("t"), d.Path("s")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, l := create(t, mode(sdk.ReadOnly))
			if err := change(d); err != nil {
				t.Fatal(err)
			}
			_, read := l.State()
			_, write := l.Append(&ToolCall{})
			if !errors.Is(read, sdk.ErrSessionUnavailable) || !errors.Is(write, sdk.ErrSessionUnavailable) {
				t.Errorf("read: %v; write: %v", read, write)
			}
		})
	}
}

// A file size limit makes the kernel cut a write short, as a full disk does.
func TestShortWriteIsTakenBack(t *testing.T) {
	// The limit is the whole process's, and would also cut short the log that `go test` keeps for its cache.
	if flag.Lookup("test.testlogfile").Value.String() != "" {
		if out, err := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	d, l := create(t, mode(sdk.ReadOnly))
	before := content(d)
	var limit unix.Rlimit
	must(0, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(before) + 150), Max: limit.Max}))
	_, err := l.Append(mode(sdk.DangerFullAccess), &ApprovalSet{Policy: sdk.ApprovalNever})
	must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))

	if !errors.Is(err, sdk.ErrSessionUnavailable) || content(d) != before || must(l.State()).Mode != sdk.ReadOnly {
		t.Fatalf("error %v, file %q", err, content(d))
	}
	must(l.Append(mode(sdk.WorkspaceWrite)))
	if got := must(reopen(t, d).State()); got.Seq != 2 || got.Mode != sdk.WorkspaceWrite {
		t.Errorf("once there was room: %+v", got)
	}
}

func TestPathsThatAreNotUTF8Survive(t *testing.T) {
	const odd = "/w/caf\xe9 \n<x>"
	d := Dir(t.TempDir())
	denials := []sdk.Denial{{Op: sdk.OpCreate, Path: odd}}
	_ = must(d.Create(Header{ID: "s", Root: odd}, &ToolResult{Denied: true, Denials: Denials(denials), Observed: &Observation{Path: odd, Version: "\xff1"}})).Close()
	l := reopen(t, d)
	if l.Header().Root != odd || l.Observed(odd) != "\xff1" || !cmp.Equal(must(l.State()).Denials, denials) {
		t.Errorf("log: %s", content(d))
	}
}

func TestOnlyOneCreatorWins(t *testing.T) {
	d, _ := create(t, mode(sdk.ReadOnly))
	if _, err := d.Create(Header{ID: "s", Root: "/other"}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("error = %v", err)
	}
	if files := must(os.ReadDir(d.logs())); len(files) != 1 || reopen(t, d).Header().Root != "/w" {
		t.Errorf("files = %v", files)
	}
}

func TestIDsStayFileNames(t *testing.T) {
	for _, id := range []string{"", "..", "../x", "a/b", "a/../b", ".hidden", "-flag", "a b", "a\x00b", "é", "a+b", strings.Repeat("x", 129)} {
		if !errors.Is(CheckID(id), sdk.ErrInvalidArgs) {
			t.Errorf("%q was accepted", id)
		}
	}
	if err := errors.Join(CheckID(NewID()), CheckID("A-b_c.1")); err != nil {
		t.Error(err)
	}
}

func TestOnlyUnreadableFilesAreLocked(t *testing.T) {
	d, l := create(t)
	reader := must(os.Open(d.Path("s")))
	defer func() { _ = reader.Close() }()
	must(0, filelock.Flock(reader, filelock.Exclusive))
	must(l.Append(mode(sdk.ReadOnly)))
	for _, path := range []string{d.turnPath("s"), d.livePath("s")} {
		if perm := must(os.Stat(path)).Mode().Perm(); perm != 0o200 {
			t.Errorf("%s has the mode %o", path, perm)
		}
	}
	if text := unavailable("s", filelock.ErrLocked).Error(); !strings.Contains(text, "end that process") || strings.Contains(text, "disk") {
		t.Error(text)
	}
}

func TestLongLogIsVerifiedOutsideTheLock(t *testing.T) {
	d, l := create(t, &PolicyContext{Text: strings.Repeat("x", readBuffer)}, mode(sdk.ReadOnly))
	whole := content(d)
	more := strings.Replace(event(3, "sandbox/mode", `{"mode":"danger-full-access"}`), "}}", `},"more":true}`, 1)
	for end, stable := range map[string]int{"": len(whole), `{"seq":3`: 0, more: 0} {
		store(t, d, whole+end)
		if got := must(l.stableSize()); got != int64(stable) {
			t.Errorf("ending in %q, %d bytes count as stable", end, got)
		}
		if state := must(reopen(t, d).State()); state.Seq != 2 || state.Mode != sdk.ReadOnly || content(d) != whole {
			t.Errorf("ending in %q: seq %d, mode %s", end, state.Seq, state.Mode)
		}
	}
	store(t, d, whole+event(9, "tool/call", "{}"))
	if _, err := d.Open("s"); !strings.Contains(fmt.Sprint(err), "line 4") {
		t.Errorf("error = %v", err)
	}
}

func TestOpenSessionCannotBeRemoved(t *testing.T) {
	d, l := create(t)
	if err := d.Remove("s"); !errors.Is(err, ErrLive) || !d.Live("s") {
		t.Fatalf("error = %v", err)
	}
	_ = l.Close()
	if err := d.Remove("s"); err != nil || len(must(d.List())) != 0 {
		t.Errorf("error = %v", err)
	}
}

// The fixture was written by the first release. Never change it: every later one must open it.
func TestVersion1Fixture(t *testing.T) {
	d := Dir(t.TempDir())
	store(t, d, string(must(os.ReadFile("testdata/v1.jsonl"))))
	l := reopen(t, d)
	state := must(l.State())
	if l.Header().Root != "/var/tmp/demo/project" || state.Mode != sdk.ReadOnly || state.Approval != sdk.ApprovalAsk || state.Preset.Name != "read-only" ||
		!strings.Contains(state.Context, "read-only") || len(state.Denials) != 1 || l.Observed("/var/tmp/demo/project/notes.txt") == "" {
		t.Errorf("header %+v, state %+v", l.Header(), state)
	}
	types := map[string]bool{}
	for e, err := range d.Events("s") {
		types[e.Type] = Summary(must(Decode(must(e, err).Type, e.Data))) != ""
	}
	for _, want := range strings.Fields("sandbox/mode approval/policy permission/preset approval/asked approval/decided policy/context tool/call tool/result hook/result network/decision") {
		if !types[want] {
			t.Errorf("the fixture has no readable %s", want)
		}
	}
}

// Whatever the file holds, it is refused and left alone, or it opens, loses at most its end, and takes appends.
func FuzzOpen(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/v1.jsonl"))))
	f.Add(string(must(os.ReadFile("testdata/v2.jsonl"))))
	f.Add(header + event(1, "sandbox/mode", `{"mode":"read-only"}`) + `{"seq":2`)
	f.Add(header + event(1, "tool/result", `{"denied":true,"denials":[{"op":"x","path":{"base64":"/w=="}}]}`))
	f.Fuzz(func(t *testing.T, data string) {
		d := Dir(t.TempDir())
		store(t, d, data)
		l, err := d.Open("s")
		if err != nil {
			if !errors.Is(err, sdk.ErrSessionUnavailable) || content(d) != data {
				t.Fatalf("error = %v", err)
			}
			return
		}
		defer func() { _ = l.Close() }()
		if !strings.HasPrefix(data, content(d)) {
			t.Fatalf("opening left %q", content(d))
		}
		state := must(l.Append(&ToolCall{Tool: "bash"}))
		if diff := cmp.Diff(state, must(reopen(t, d).State())); diff != "" || state.Mode != "" && !state.Mode.Valid() {
			t.Fatalf("state %+v: %s", state, diff)
		}
	})
}

func long(b *testing.B, events int) (Dir, *Log) {
	d, l := create(b)
	for range events / 2 {
		logCall(l)
	}
	return d, l
}

func logCall(l *Log) {
	state := must(l.Append(&ToolCall{Tool: "bash", Arguments: []byte(`{"command":"true"}`)}))
	must(l.Append(&ToolResult{Call: state.Seq, Text: "(no output)"}))
}

func BenchmarkCall(b *testing.B) {
	for _, events := range []int{0, 100_000} {
		b.Run(fmt.Sprint("events=", events), func(b *testing.B) {
			_, l := long(b, events)
			for b.Loop() {
				logCall(l)
			}
		})
	}
}

func BenchmarkOpen100000Events(b *testing.B) {
	d, _ := long(b, 100_000)
	for b.Loop() {
		_ = must(d.Open("s")).Close()
	}
}
