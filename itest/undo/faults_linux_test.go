package undo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

const files = 100

func populate(e *harness.Env) {
	e.Sh(fmt.Sprintf(`mkdir -p keep/sub; echo x >keep/sub/f; mkdir d{001..%[1]d}; for i in {001..%[1]d}; do echo $i >d$i/f; done; chmod 555 d*0`, files))
}

const wreck = "chmod -R u+w .; rm -r d*; mv keep/sub keep/moved; echo y >keep/sub; mkdir new"

// killPlugin kills the snapshot plugin of a host that this test started, if it is running.
func killPlugin(host int) {
	if pid := procs.Plugin(host, "snapshot-local"); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func TestAKilledUndoCanBeRunAgain(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	eachUser(t, func(t *testing.T, e *harness.Env) {
		r := rand.New(rand.NewPCG(*seed, uint64(e.UID)))
		populate(e)
		before := tree(t, e.W)
		for round := range 6 {
			wrecking := fmt.Sprint(e.JSON(wreck, "--session", "s").Changes.Call)
			wrecked := tree(t, e.W)
			undo := e.Command("undo")
			if err := undo.Start(); err != nil {
				t.Fatal(err)
			}
			plugin := 0
			e.Eventually("the plugin has started", func() bool {
				plugin = procs.Plugin(undo.Process.Pid, "snapshot-local")
				return plugin != 0 || e.Exists("d001")
			})
			// Most kills come once a random file is back, and the rest at a random time before that.
			if mark := fmt.Sprintf("%s/d%03d", e.W, 1+r.IntN(files)); round%3 != 0 {
				for limit := time.Now().Add(time.Minute); time.Now().Before(limit) && !e.Exists(mark); {
					time.Sleep(50 * time.Microsecond)
				}
			} else {
				time.Sleep(time.Duration(r.IntN(30_000)) * time.Microsecond)
			}
			procs.Stop(t, undo.Process.Pid)
			killPlugin(undo.Process.Pid)
			_ = undo.Process.Kill()
			_ = undo.Wait()
			again := []string{"undo"}
			// An undo that got to its end is the last changing call, and would be reversed.
			if now := tree(t, e.W); fmt.Sprint(now) == fmt.Sprint(before) {
				again = append(again, "--call", wrecking)
			} else {
				t.Logf("killed with %d paths, between %d and %d", len(now), len(wrecked), len(before))
			}
			succeeds(t, e.Cordon(again...))
			wantTree(t, e, before)
		}
	})
}

func TestKillsDuringCallsLoseNoSnapshot(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	r := rand.New(rand.NewPCG(*seed, 0))
	populate(e)
	e.Write("first", "precious")
	earliest := e.JSON("rm first", "--session", "s").Changes.Call
	before := tree(t, e.W)
	for round := range 6 {
		c := e.MCP("--session", "s")
		works(t, c.Bash("true"))
		done := make(chan *mcp.CallToolResult)
		go func() {
			result, _ := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "bash", Arguments: args{"command": "export MARK=$W; exec bash -c '" + wreck + "'"}})
			done <- result
		}()
		e.Eventually("the command runs", func() bool { return !e.Exists("d001") })
		time.Sleep(time.Duration(r.IntN(60_000)) * time.Microsecond)
		if round%2 == 0 {
			killPlugin(c.Cmd.Process.Pid)
			// The restarted plugin finishes the record.
			if got := harness.Decode(t, <-done); got.Facts.Changes.Deleted < 2*files {
				t.Fatalf("%+v", got)
			}
			works(t, c.Call("undo", args{}))
			_ = c.Close()
		} else {
			procs.Stop(t, c.Cmd.Process.Pid)
			killPlugin(c.Cmd.Process.Pid)
			_ = c.Cmd.Process.Kill()
			<-done
			procs.WantNone(t, "MARK="+e.W)
			succeeds(t, e.Cordon("undo", "--force"))
		}
		wantTree(t, e, before)
	}
	succeeds(t, e.Cordon("undo", "--call", fmt.Sprint(earliest)))
	e.WantFile("first", "precious")
}

func TestAnUndoOutlivesAPluginThatDiesBeforeItWrites(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Write("f", "precious")
	c := e.MCP()
	works(t, c.Bash("rm f"))
	// A stopped plugin holds the undo's first question until the kill.
	procs.Stop(t, procs.Plugin(c.Cmd.Process.Pid, "snapshot-local"))
	defer time.AfterFunc(200*time.Millisecond, func() { killPlugin(c.Cmd.Process.Pid) }).Stop()
	works(t, c.Call("undo", args{}))
	e.WantFile("f", "precious")
}

func TestAFullDiskIsReportedAndLosesNothing(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Write("f", "precious")
	e.Mkdir(e.State + "/snapshots")
	// The small disk exists only in a mount namespace of this script's own.
	flags := "-m"
	if os.Getuid() != 0 {
		flags = "-rm"
	}
	out := succeeds(t, e.Finish(e.Program(harness.Need(t, "unshare"), flags, "bash", "-c", `
		mount -t tmpfs -o size=1m tmpfs "$CORDON_STATE_DIR/snapshots" || exit
		cordon() { "$0" "$@" 2>&1; }
		cordon run --session s -- 'rm f'
		cordon run --session s -- 'head -c 2000000 /dev/urandom >large; echo first ran'
		cordon run --session s -- 'rm large; echo second ran'
		cordon undo --call 1`, e.Bin+"/cordon")))
	wantText(t, out, "first ran\n[undo: this call was not recorded", "no space", "earlier snapshots are intact", "second ran", "Undid call 1")
	e.WantFile("f", "precious")
}

func TestADamagedCopyIsNeverRestored(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	e.Sh(`echo precious >f; echo fine >g; echo precious >twin`)
	c := e.MCP()
	first := works(t, c.Bash("echo new | tee f g"))
	e.Sh(`pack=$(echo "$CORDON_STATE_DIR"/snapshots/*/packs/1); printf X | dd of="$pack" bs=1 conv=notrunc status=none seek="$(grep -abo precious "$pack" | cut -d: -f1)"`)
	if r := c.Call("undo", args{}); r.Facts.Error.Code != "UNDO_INCOMPLETE" || !strings.Contains(r.Text, "damaged") {
		t.Errorf("%+v", r)
	}
	e.WantFile("f", "new\n")
	e.WantFile("g", "fine\n")
	// The same content is still in the workspace, so the store mends itself.
	works(t, c.Call("undo", args{"call": first.Facts.Changes.Call}))
	e.WantFile("f", "precious\n")
}

func TestMemoryDoesNotGrowWithFileSize(t *testing.T) {
	t.Parallel()
	e := recording(harness.New(t))
	c := e.MCP()
	works(t, c.Bash("echo small >f"))
	plugin := procs.Plugin(c.Cmd.Process.Pid, "snapshot-local")
	highest := func() (kib int) {
		_, line, _ := strings.Cut(e.Read(fmt.Sprintf("/proc/%d/status", plugin)), "VmHWM:")
		_, _ = fmt.Sscan(line, &kib)
		return kib
	}
	peak := highest()
	works(t, c.Bash("truncate -s 48M f"))
	works(t, c.Bash("rm f"))
	works(t, c.Call("undo", args{}))
	if info, err := os.Stat(e.W + "/f"); err != nil || info.Size() != 48<<20 {
		t.Fatal(info, err)
	}
	if grown := highest() - peak; peak == 0 || grown > 24<<10 {
		t.Errorf("the plugin's peak grew by %d KiB, from %d", grown, peak)
	}
}
