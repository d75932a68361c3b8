//go:build limits

package limits

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// delegate makes a cgroup with some controllers and gives it to the loner, as an administrator without systemd would.
// It returns what has a command start there.
func delegate(t *testing.T, controllers string) (dir string, inside func(*exec.Cmd) *exec.Cmd) {
	t.Helper()
	dir = cgroups + "/lent/cgroup"
	must(t, os.Mkdir(filepath.Dir(dir), 0o755), os.WriteFile(filepath.Dir(dir)+"/cgroup.subtree_control", []byte(controllers), 0), os.Mkdir(dir, 0o755))
	for _, name := range []string{".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"} {
		must(t, os.Chown(filepath.Join(dir, name), loner, loner))
	}
	t.Cleanup(func() {
		e := harness.NewOn(t, "", 0)
		e.Eventually("the delegated cgroup is empty", func() bool { return strings.Contains(e.Read(dir+"/cgroup.events"), "populated 0") })
		_ = os.Remove(dir + "/cordon-self")
		must(t, os.Remove(dir), os.Remove(filepath.Dir(dir)))
	})
	return dir, func(cmd *exec.Cmd) *exec.Cmd {
		target := dir
		if _, err := os.Stat(dir + "/cordon-self"); err == nil {
			target += "/cordon-self"
		}
		f, err := os.Open(target)
		must(t, err)
		t.Cleanup(func() { _ = f.Close() })
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(f.Fd())
		return cmd
	}
}

func factsOf(t *testing.T, r harness.Result) (f harness.Facts) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &f); err != nil {
		t.Fatalf("%v: %s", err, r)
	}
	return f
}

func TestAUnitThatDelegatesItsCgroupNeedsNoSystemdOfTheUsers(t *testing.T) {
	e := limited(t, "", user)
	unit := exec.Command("systemd-run", "--quiet", "--wait", "--pipe", "--uid=1000", "--property=Delegate=yes", "--unit=agent", "--working-directory="+e.W)
	for _, variable := range e.Environ() {
		unit.Args = append(unit.Args, "--setenv="+variable)
	}
	unit.Args = append(unit.Args, e.Bin+"/cordon", "run", "--json", "--", "cat /proc/self/cgroup; "+hog)
	f := factsOf(t, e.Finish(unit))
	wantKilled(t, f)
	wantText(t, f.Stdout.Text, "/agent.service/cordon-")
}

func TestAMissingControllerIsAGapAndTheOthersHold(t *testing.T) {
	e := limited(t, "", loner)
	dir, inside := delegate(t, "+memory +pids")
	e.Setenv("CORDON_CGROUP", dir)
	wantText(t, e.Cordon("doctor").Stdout, "start Cordon inside the cgroup")

	f := factsOf(t, e.Finish(inside(e.Command("run", "--json", "--cpus=1", "--", hog))))
	if wantKilled(t, f); !hasGap(f) {
		t.Errorf("no gap: %+v", f)
	}
	relimit(e, "limits { cpus = 1 }")
	wantText(t, e.Finish(inside(e.Command("doctor"))).Stdout, "lacks the controllers: cpu", "Delegate=cpu memory pids")
}

func TestAKillForAnOuterLimitIsNotBlamedOnTheCommands(t *testing.T) {
	e := limited(t, "", loner)
	relimit(e, `limits { memory = "1G" }`)
	dir, inside := delegate(t, "+memory")
	must(t, os.WriteFile(dir+"/memory.max", []byte("120M"), 0))
	f := factsOf(t, e.Finish(inside(e.Command("run", "--json", "--", strings.Replace(hog, "48M", "200M", 1)))))
	if f.Signal != "SIGKILL" || f.LimitHit != "" || hasGap(f) {
		t.Errorf("%+v", f)
	}
}

func TestACgroupThatIsOnlyWritableIsNotUsed(t *testing.T) {
	for _, uid := range []int{0, loner} {
		e := limited(t, "", uid)
		if f := e.JSON("cat /proc/self/cgroup"); !hasGap(f) || f.Stdout.Text != "0::/system.slice/tests.service\n" {
			t.Errorf("user %d: %+v", uid, f)
		}
	}
}

func TestDoctorSaysWhatEnforcesTheLimits(t *testing.T) {
	e := limited(t, "", user)
	e.Policy("require_full_enforcement = true")
	wantText(t, e.Cordon("doctor").Stdout, "32 MiB of memory, 40 processes", "enforced through the user's systemd")
	wantKilled(t, e.JSON(hog, "--mode=danger-full-access"))
	wantText(t, limited(t, "", loner).Cordon("doctor").Stdout, "NOT ENFORCED", "loginctl enable-linger")
}

// killDuringACall sends KILL to some of Cordon's processes at once, while a command is in its cgroup.
func killDuringACall(t *testing.T, e *harness.Env, prepare func(*exec.Cmd) *exec.Cmd, victims string) {
	t.Helper()
	cmd := prepare(e.Command("run", "--", ": >up; exec sleep 1000"))
	must(t, os.RemoveAll(e.Path("up")), cmd.Start())
	e.Eventually("the command runs", func() bool { return e.Exists("up") })
	groups := commandsCgroups()
	if len(groups) != 1 {
		t.Fatalf("the command's cgroups are %q", groups)
	}
	sleeper, _ := strconv.Atoi(strings.Fields(e.Read(groups[0] + "/command/cgroup.procs"))[0])
	pids := map[string]int{"host": cmd.Process.Pid, "shell": procs.Plugin(cmd.Process.Pid, "bash-sandbox"), "reaper": procs.Status(sleeper, "PPid")}
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for name := range strings.SplitSeq(victims, "+") {
			if pids[name] <= 1 {
				t.Fatalf("the %s was not found", name)
			}
			must(t, syscall.Kill(pids[name], sig))
		}
	}
	_ = cmd.Wait()
}

func TestNoCgroupIsLeftAfterAKill(t *testing.T) {
	const everything = "reaper+shell+host"
	t.Run("systemd", func(t *testing.T) {
		for backend, victims := range map[string]string{"namespace": everything, "landlock": "host"} {
			killDuringACall(t, limited(t, backend, user), func(cmd *exec.Cmd) *exec.Cmd { return cmd }, victims)
			wantNoCgroups(t)
		}
	})
	t.Run("delegated", func(t *testing.T) {
		e := limited(t, "namespace", loner)
		_, inside := delegate(t, "+memory +pids")
		for _, victims := range []string{"host", "shell+host", "reaper"} {
			killDuringACall(t, e, inside, victims)
			e.Eventually("the cgroup of a call whose "+victims+" was killed is gone", func() bool { return len(commandsCgroups()) == 0 })
		}
		// With nobody left to remove it, the next call does.
		killDuringACall(t, e, inside, everything)
		wantKilled(t, factsOf(t, e.Finish(inside(e.Command("run", "--json", "--", hog)))))
		if groups := commandsCgroups(); len(groups) > 0 {
			t.Errorf("%q are left", groups)
		}
	})
}
