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
		read, err := readListeners("/proc/self/net/unix")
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

func TestAFailedQueryMissesNoListener(t *testing.T) {
	name := "@cordon-test-" + rand.Text()
	l, err := net.Listen("unix", name)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	_, _ = queryListeners()
	_ = unix.Close(diag.socket)
	if diag.socket, err = unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		t.Fatal(err)
	}
	if !Abstract(func(found string) bool { return found == name }) || diag.socket >= 0 {
		t.Error("the listener was missed, or the broken socket was kept")
	}
	if _, err := readListeners(t.TempDir()); err == nil {
		t.Error("a table that cannot be read passed for an empty one")
	}
}
