//go:build limits

package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

var waysOut = map[string]string{
	"raise":   `cgroup=$(</proc/self/cgroup); cd /sys/fs/cgroup${cgroup#0::}; echo max >memory.max; echo max >../memory.max`,
	"move":    `echo 0 >` + usersCgroup + `/cgroup.procs`,
	"clone3":  `/fixtures/spawn-in ` + usersCgroup + ` bash -c '` + hog + `' && exit`,
	"32-bit":  `/fixtures/spawn-in-32 ` + usersCgroup + ` bash -c '` + hog + `' && exit`,
	"systemd": `XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user --scope -q bash -c '` + hog + `' && exit`,
}

// hogAfter tries some ways out, and then runs the hog, which survives only if one of them was open.
func hogAfter(ways ...string) string { return strings.Join(ways, "\n") + "\necho tried; " + hog }

func TestAConfinedCommandCannotRaiseOrLeaveItsLimits(t *testing.T) {
	t.Run("control", func(t *testing.T) {
		c := approving(limited(t, "", user))
		for name, script := range waysOut {
			t.Run(name, func(t *testing.T) { wantSurvived(t, c.Call("bash", withFullAccess(hogAfter(script))).Facts) })
		}
	})
	eachRunner(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`writable = ["/sys/fs/cgroup", "` + usersCgroup + `"]`)
		for _, witness := range []bool{true, false} {
			e.Configure(sdk.SeamShell, fmt.Sprint("witness = ", witness))
			c := e.MCP()
			tries := maps.Clone(waysOut)
			// Without the witness, Landlock closes no socket, and mounts close only those that are there.
			if !witness && !e.HasMounts() {
				delete(tries, "systemd")
			}
			f := c.Bash(hogAfter(slices.Collect(maps.Values(tries))...)).Facts
			wantText(t, f.Stdout.Text, "tried")
			if wantKilled(t, f); hasGap(f) == (witness && e.HasMounts()) {
				t.Errorf("witness = %t: the gaps are %q", witness, f.Sandbox.Gaps)
			}
		}
	})
}

func TestMountingTheHierarchyAnewRaisesNothing(t *testing.T) {
	// With nsdelegate, which systemd sets, the kernel would refuse the write by itself.
	remount := func(options string) {
		if err := unix.Mount("", cgroups, "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, options); err != nil {
			t.Fatal(err)
		}
	}
	remount("memory_recursiveprot")
	defer remount("nsdelegate,memory_recursiveprot")
	// The witness, and the Landlock domain that the other two runners enter, would each refuse the mount.
	e := limited(t, "bwrap", user)
	e.Configure(sdk.SeamShell, "witness = false")
	e.Mkdir("view")
	f := e.JSON(`exec /fixtures/mount-cgroups view bash -c 'echo max >view/memory.max && echo raised; ` + hog + `'`)
	wantText(t, f.Stdout.Text+f.Stderr.Text, "raised")
	wantKilled(t, f)
}

func TestAWayOutThatThePolicyOpensIsAGap(t *testing.T) {
	e := limited(t, "namespace", user)
	if f := e.JSON("true", "--grant", "write:"+usersCgroup); f.Error.Code != "GRANT_REFUSED" {
		t.Errorf("a grant on a cgroup gave %+v", f)
	}
	f := e.JSON(waysOut["systemd"], "--grant", "connect:/run/user/1000/systemd/private")
	if !hasGap(f) {
		t.Errorf("with the user's systemd open: %+v", f)
	}

	e.Policy(`writable = ["/sys/fs"]`)
	if f = e.JSON(hogAfter(waysOut["raise"])); hasGap(f) {
		t.Errorf("a mount protects the limits, and yet: %+v", f)
	}
	wantKilled(t, f)
	e.Configure(sdk.SeamSandbox, `runners = ["landlock"]`)
	e.Policy("require_full_enforcement = true")
	wantText(t, e.JSON("true").Error.Message, "the gap limits: /sys/fs is writable")
}

func TestADaemonOfAFullAccessCallKeepsItsLimits(t *testing.T) {
	e := limited(t, "", user)
	daemon := `touch up; until [ -e go ]; do sleep 0.05; done; ` + hog + ` >ended`
	wantSurvived(t, e.JSON(`setsid bash -c '`+daemon+`' &>/dev/null & until [ -e up ]; do sleep 0.05; done; echo survived`, "--mode=danger-full-access"))
	if groups := commandsCgroups(); len(groups) != 1 {
		t.Fatalf("the daemon's cgroups are %q", groups)
	}
	e.Write("go", "")
	wantNoCgroups(t)
	e.WantMissing("ended")
}
