package served

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestBothListsShowListenersComeAndGo(t *testing.T) {
	if _, err := queryListeners(); err != nil {
		t.Log("this kernel has only the table:", err)
	}
	prefix := "@cordon-test-" + rand.Text()
	want := func(names []string) {
		t.Helper()
		var asked []string
		Abstract(func(name string) bool { asked = append(asked, name); return false })
		read, err := readListeners(socketTable)
		for _, got := range [][]string{asked, read} {
			got = slices.DeleteFunc(got, func(name string) bool { return !strings.HasPrefix(name, prefix) })
			if slices.Sort(got); err != nil || !slices.Equal(got, names) {
				t.Errorf("got %q, %v; want %q", got, err, names)
			}
		}
	}
	want(nil)
	// So many names need several parts of an answer.
	var names []string
	var listeners []net.Listener
	for i := range 300 {
		name := fmt.Sprintf("%s %03d\x00%s", prefix, i, strings.Repeat("x", i%7))
		l, err := net.Listen("unix", name)
		if err != nil {
			t.Fatal(err)
		}
		names, listeners = append(names, strings.ReplaceAll(name, "\x00", "@")), append(listeners, l)
	}
	bound, err := net.ListenPacket("unixgram", prefix+"-does-not-listen")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = bound.Close() }()
	want(names)
	for _, l := range listeners {
		_ = l.Close()
	}
	want(nil)
}

func breakNextQuery(t *testing.T) {
	t.Helper()
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = unix.Close(diag.socket)
	diag.socket = null
}

func TestListsThatCannotBeReadMayHoldAnything(t *testing.T) {
	none := func(string) bool { return false }
	if Abstract(none) {
		t.Fatal("in doubt with a list that can be read")
	}
	usual := socketTable
	socketTable = t.TempDir()
	breakNextQuery(t)
	if !Abstract(none) {
		t.Error("no doubt after both lists failed")
	}
	socketTable = usual
	if Abstract(none) {
		t.Error("the doubt outlasted the failure")
	}
}

func TestAKernelThatRefusesIsAskedOnce(t *testing.T) {
	if _, err := queryListeners(); err != nil {
		t.Log("this kernel has only the table:", err)
	}
	// The kernel refuses a family that has no handler, as it does AF_UNIX without unix_diag.
	family := &listeningRequest()[unix.SizeofNlMsghdr]
	*family = unix.AF_MAX
	_, first := queryListeners()
	*family = unix.AF_UNIX
	if _, second := queryListeners(); first == nil || second == nil {
		t.Errorf("the answers were %v and %v", first, second)
	}
	diag.refusal = nil
}

func TestAFailedQueryMissesNoListener(t *testing.T) {
	name := "@cordon-test-" + rand.Text()
	l, err := net.Listen("unix", name)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	breakNextQuery(t)
	if !Abstract(func(found string) bool { return found == name }) || diag.socket >= 0 {
		t.Error("the listener was missed, or the broken socket was kept")
	}
	if _, err := readListeners(t.TempDir()); err == nil {
		t.Error("a table that cannot be read passed for an empty one")
	}
}
