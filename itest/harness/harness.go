// Package harness runs Cordon's real binaries on the real kernel, for the
// black-box tests beside it.
//
//	func TestWriteOutside(t *testing.T) {
//		harness.Each(t, func(t *testing.T, e *harness.Env) {
//			if facts := e.JSON(`touch "$O/x"`); !facts.Sandbox.Denied {
//				t.Errorf("not denied: %+v", facts)
//			}
//			e.WantMissing(e.O + "/x")
//		})
//	}
//
// Under -short, as in `make test`, a case runs on one of its runners as one of its users, and [Slow] tests are skipped.
//
// The binaries are built on first use, or taken from the folder
// $CORDON_TEST_BIN, which every user must be able to read.
package harness

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
)

// Nobody is the unprivileged user and group that root runs each case as too.
const Nobody = 65534

// Backends returns the runners that this platform should have.
func Backends() []string {
	switch runtime.GOOS {
	case "linux":
		return []string{"namespace", "bwrap", "landlock"}
	case "darwin":
		return []string{"seatbelt"}
	}
	return nil
}

// Each runs a case, in turn, on every runner as an unprivileged user. If the tests run as root, it also runs the
// case as root on one of the runners, which the test's name chooses. Under the build tag "soak" it is [Thoroughly].
func Each(t *testing.T, fn func(t *testing.T, e *Env)) {
	t.Helper()
	eachOf(t, Backends(), soaking, fn)
}

// Thoroughly runs a case on every runner as every user. It is for a case in which root could do what others cannot.
func Thoroughly(t *testing.T, fn func(t *testing.T, e *Env)) {
	t.Helper()
	eachOf(t, Backends(), true, fn)
}

// EachWithMounts is [Each] for the runners that have mounts and namespaces.
func EachWithMounts(t *testing.T, fn func(t *testing.T, e *Env)) {
	t.Helper()
	eachOf(t, []string{"namespace", "bwrap"}, soaking, fn)
}

func eachOf(t *testing.T, backends []string, everyUser bool, fn func(t *testing.T, e *Env)) {
	t.Helper()
	backends = sample(t, backends)
	for i, backend := range backends {
		users := Users()
		if !everyUser && i != turnOf(t, len(backends)) {
			users = users[len(users)-1:]
		}
		t.Run(backend, func(t *testing.T) { as(t, backend, users, fn) })
	}
}

// HasMounts reports whether the Env's runner has mounts and namespaces.
func (e *Env) HasMounts() bool { return e.Backend == "namespace" || e.Backend == "bwrap" }

// EachBackend runs a case on every runner, as the current user only.
func EachBackend(t *testing.T, fn func(t *testing.T, e *Env)) {
	t.Helper()
	for _, backend := range sample(t, Backends()) {
		t.Run(backend, func(t *testing.T) { fn(t, NewOn(t, backend, os.Getuid())) })
	}
}

// On runs a case on one runner: as the current user and, if that is root, as [Nobody].
func On(t *testing.T, backend string, fn func(t *testing.T, e *Env)) {
	t.Helper()
	as(t, backend, Users(), fn)
}

func as(t *testing.T, backend string, users []int, fn func(t *testing.T, e *Env)) {
	t.Helper()
	for _, uid := range sample(t, users) {
		name := "user"
		if uid == 0 {
			name = "root"
		}
		t.Run(name, func(t *testing.T) { fn(t, NewOn(t, backend, uid)) })
	}
}

// Users returns the current user and, if that is root, [Nobody].
func Users() []int {
	if uid := os.Getuid(); uid != 0 {
		return []int{uid}
	}
	return []int{0, Nobody}
}

// Need returns the path of a tool, or gives up on the test as [Unavailable] does.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		Unavailable(t, "%s is not installed", tool)
	}
	return path
}

// Unavailable skips a test that this machine cannot run. Under CI=true it
// fails it, so that a missing tool never passes for a green run.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// probes caches, by runner and user, why a runner does not work.
var probes sync.Map

type probeKey struct {
	backend string
	uid     int
}

// needBackend asks the system's own runner or the kernel, never Cordon, so that a bug in Cordon cannot turn tests into skips.
func (e *Env) needBackend() {
	e.t.Helper()
	var argv []string
	switch e.Backend {
	case "namespace":
		argv = []string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true"}
	case "bwrap":
		argv = []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "true"}
	case "landlock":
		if runtime.GOOS != "linux" {
			e.t.Skipf("landlock does not exist on %s", runtime.GOOS)
		}
		if LandlockABI() == 0 {
			Unavailable(e.t, "this kernel offers no Landlock")
		}
		return
	case "seatbelt":
		argv = []string{"sandbox-exec", "-p", "(version 1)(allow default)", "true"}
	default:
		return
	}
	if (e.Backend == "seatbelt") != (runtime.GOOS == "darwin") {
		e.t.Skipf("%s does not exist on %s", e.Backend, runtime.GOOS)
	}
	probe, _ := probes.LoadOrStore(probeKey{e.Backend, e.UID}, sync.OnceValue(func() string {
		if out, err := e.Program(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return err.Error() + ": " + string(out)
		}
		return ""
	}))
	if why := probe.(func() string)(); why != "" {
		Unavailable(e.t, "%s does not work here: %s", e.Backend, why)
	}
}
