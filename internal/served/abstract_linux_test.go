package served

import (
	"crypto/rand"
	"net"
	"testing"
)

func TestTheOpenTableShowsSocketsComeAndGo(t *testing.T) {
	name := "@cordon-test-" + rand.Text()
	listens := func() bool { return Abstract(func(found string) bool { return found == name }) }
	for range 2 {
		if listens() {
			t.Fatal("found a socket that nothing listens on")
		}
		l, err := net.Listen("unix", name)
		if err != nil {
			t.Fatal(err)
		}
		if !listens() {
			t.Error("missed a new socket")
		}
		_ = l.Close()
	}
}

func TestATableThatCannotBeReadMayListAnything(t *testing.T) {
	none := func(string) bool { return false }
	if Abstract(none) {
		t.Fatal("in doubt with a table that can be read")
	}
	_ = table.file.Close()
	if !Abstract(none) {
		t.Error("no doubt after a failed read")
	}
	if Abstract(none) {
		t.Error("the table was not opened again")
	}
}
