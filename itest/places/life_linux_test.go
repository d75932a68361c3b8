package places

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestAPlaceGoesWithItsSession(t *testing.T) {
	c := once(t)
	if r := c.Run("echo ephemeral"); r.Stdout != "ephemeral\n" || len(c.places()) != 0 {
		t.Fatalf("%s left %q", r, c.places())
	}
	for _, id := range []string{"a", "b", "c"} {
		c.Run("touch "+id, "--session", id)
	}
	if r := c.Run("ls", "--session", "b"); r.Stdout != "b\n" {
		t.Errorf("a resumed session sees %s", r)
	}
	kept, orphan := c.place("a"), c.place("b")
	if r := c.Cordon("session", "rm", "c"); r.Code != 0 || len(c.places()) != 2 {
		t.Errorf("%s left %q", r, c.places())
	}

	if err := os.Remove(c.State + "/sessions/b.jsonl"); err != nil {
		t.Fatal(err)
	}
	running := c.Command("run", "--", "touch up; sleep 60")
	if err := running.Start(); err != nil {
		t.Fatal(err)
	}
	var live string
	c.Eventually("the ephemeral session's place", func() bool {
		for _, live = range c.places() {
			if c.Exists(live + "/files/work/up") {
				return true
			}
		}
		return false
	})
	if r := c.Cordon("gc", "--dry-run"); !strings.Contains(r.Stdout, orphan) || len(c.places()) != 3 {
		t.Errorf("%s left %q", r, c.places())
	}
	if r := c.Cordon("gc"); !slices.Equal(c.places(), slices.Sorted(slices.Values([]string{kept, live}))) {
		t.Errorf("%s left %q", r, c.places())
	}
	_, _ = running.Process.Kill(), running.Wait()
	if r := c.Cordon("gc"); !slices.Equal(c.places(), []string{kept}) {
		t.Errorf("after the host was killed, %s left %q", r, c.places())
	}
}

func TestALostConnectionRepeatsNothing(t *testing.T) {
	c := once(t)
	client := c.MCP("--session", "s")
	client.Bash("true")
	runs := c.outside("s", c.root+"/runs")
	done := make(chan harness.ToolResult)
	go func() { done <- client.Bash("echo ran >>runs; sleep 60") }()
	c.Eventually("the command", func() bool { return c.Exists(runs) && c.Read(runs) != "" })
	c.cut(c.place("s"))
	if r := <-done; r.Facts.Error.Code != "CONNECTION_LOST" || r.Facts.ExitCode != -1 {
		t.Errorf("%+v", r)
	}
	if started, _ := filepath.Glob(c.place("s") + "/pid-*"); len(started) != 1 {
		t.Errorf("the fault was reported only after another connection had been made: %q", started)
	}
	if r := client.Bash("cat runs"); r.Facts.Stdout.Text != "ran\n" {
		t.Errorf("%+v", r)
	}
}

func TestTheModelIsToldOfLostFiles(t *testing.T) {
	c := once(t)
	c.Run("touch work", "--session", "s")
	if err := os.RemoveAll(c.place("s")); err != nil {
		t.Fatal(err)
	}
	if f := c.JSON("touch early", "--session", "s"); f.Error.Code != "FILES_LOST" {
		t.Errorf("%+v", f)
	}
	c.Run("touch restored", "--session", "s")
	client := c.MCP("--session", "s")
	if r := client.Bash("touch early"); r.Facts.Error.Code != "FILES_LOST" {
		t.Errorf("%+v", r)
	}
	if r := client.Bash("ls"); r.Facts.Stdout.Text != "restored\n" {
		t.Errorf("%+v", r)
	}
}
