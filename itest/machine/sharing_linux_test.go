package machine

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/itest/procs"
)

// job starts a script in the background, and waits until it has made the file "ready".
func job(e *harness.Env, c *harness.Client, script string) string {
	e.Sh("rm -f ready")
	id := c.Call("bash", harness.Args{"command": script, "run_in_background": true}).Facts.JobID
	e.Eventually("the job is ready", func() bool { return e.Exists("ready") })
	return id
}

func prints(t *testing.T, c *harness.Client, script, want string) {
	t.Helper()
	if r := c.Bash(script); r.Text != want {
		t.Errorf("%s\nprinted %q, not %q", script, r.Text, want)
	}
}

func isRunning(c *harness.Client, id string) bool {
	return strings.Contains(c.Call("job_output", harness.Args{"job_id": id}).Text, "[status: running]")
}

const (
	server = `python3 -c '
import socket
s = socket.create_server(("127.0.0.1", 8123)); open("ready", "w")
while True:
    c = s.accept()[0]; c.send(b"hello\n"); c.close()'`
	client = `cat < /dev/tcp/127.0.0.1/8123`
)

func TestACallReachesItsSessionsServer(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	for _, witness := range []string{"true", "false"} {
		harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
			e.Policy(`network = "none"`)
			e.Configure("shell", "witness = "+witness)
			c := e.MCP()
			job(e, c, server)
			for range 3 {
				prints(t, c, client, "hello\n")
			}
			if r := e.MCP().Bash(client); r.Facts.ExitCode == 0 || e.Finish(e.Program("bash", "-c", client)).Code == 0 {
				t.Errorf("the server can be reached from outside its session: %s", r.Text)
			}
		})
	}
}

func TestACallSeesAndKillsItsSessionsJob(t *testing.T) {
	t.Parallel()
	harness.Need(t, "ps")
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		c := e.MCP()
		id := job(e, c, `echo $$ > pid; touch ready; exec sleep 600`)
		prints(t, e.MCP(), `ps -e -o comm= | grep -c sleep; true`, "0\n")
		e.Eventually("ps shows the job", func() bool { return c.Bash(`ps -o args= -p $(<pid)`).Text == "sleep 600\n" })
		prints(t, c, `kill $(<pid); echo alive`, "alive\n")
		if f := c.Call("job_output", harness.Args{"job_id": id, "wait": true}).Facts; f.Signal != "SIGTERM" {
			t.Errorf("%+v", f)
		}
	})
}

func TestABackendThatCannotShareSaysSoWhereItBites(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`)
		c := e.MCP()
		const note = "cannot reach the ports or processes of the session's running jobs"
		if r := c.Bash(client); strings.Contains(r.Text, note) {
			t.Errorf("with no job: %s", r.Text)
		}
		job(e, c, `touch ready; sleep 600`)
		prints(t, c, "echo fine", "fine\n")
		for _, script := range []string{client + " || true", "false"} {
			if r := c.Bash(script); strings.Contains(r.Text, note) != (e.Backend != "namespace") {
				t.Errorf("%s: %s", script, r.Text)
			}
		}
	})
}

func TestNoCallReachesAnothersProcess(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	for _, witness := range []string{"true", "false"} {
		harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
			e.Configure("shell", "witness = "+witness)
			e.Write("reach.py", `
import ctypes, os, sys
libc, pid = ctypes.CDLL(None), int(sys.argv[1])
def opens(name):
    try: return os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
    except OSError: return 0
ways = {name: opens(name) for name in ("mem", "environ", "root", "cwd", "fd/1", "ns/mnt")}
ways["ptrace"] = libc.ptrace(0x4206, pid, 0, 0) == 0
ways["getfd"] = libc.syscall(438, os.pidfd_open(pid), 1, 0) >= 0
print(sum(map(bool, ways.values())))`)
			c := e.MCP("--session", "s")
			job(e, c, `echo $$ > pid; touch ready; exec sleep 600`)
			prints(t, c, `sleep 9 > /dev/null & python3 reach.py $!; kill $!`, "8\n")
			e.Cordon("session", "set", "s", "--mode", "read-only")
			if r := c.Bash(`python3 reach.py $(<pid); python3 reach.py 1; echo x > /proc/$(<pid)/cwd/through`); r.Facts.Stdout.Text != "0\n0\n" {
				t.Error(r.Text)
			}
			e.WantMissing("through")
		})
	}
}

func TestNoCallStopsWhatServesTheSession(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	harness.Need(t, "python3")
	for _, witness := range []string{"true", "false"} {
		harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
			e.Configure("shell", "witness = "+witness)
			c := e.MCP()
			id := job(e, c, `touch ready; sleep 600`)
			prints(t, c, `python3 -c '
import ctypes, os, resource
lowered = 0
for thread in map(int, os.listdir("/proc/1/task")):
    try: resource.prlimit(thread, resource.RLIMIT_CPU, (0, 0)); lowered += 1
    except PermissionError: pass
    for signal in range(1, 65):
        os.kill(thread, signal); ctypes.CDLL(None).sigqueue(thread, signal, 0)
print(lowered)'`, "0\n")
			if !isRunning(c, id) {
				t.Error("the session's other processes were ended")
			}
			c.Call("job_kill", harness.Args{"job_id": id})

			// These reach the launchers that wait for the next calls.
			for _, signal := range []string{"STOP", "KILL"} {
				prints(t, c, "kill -"+signal+" -1 2>/dev/null; echo done", "done\n")
				id = job(e, c, `touch ready; sleep 600`)
				prints(t, c, "echo next", "next\n")
				c.Call("job_kill", harness.Args{"job_id": id})
			}
			id = job(e, c, `touch ready; while :; do kill -STOP -1; done 2>/dev/null`)
			c.Call("bash", harness.Args{"command": "true", "timeout_ms": 200})
			if c.Call("job_kill", harness.Args{"job_id": id}); isRunning(c, id) {
				t.Error("a job that stops everything cannot be killed")
			}
			prints(t, c, "echo next", "next\n")
		})
	}
}

func TestACallsProcessesEndWithItAndNoOthers(t *testing.T) {
	t.Parallel()
	harness.Need(t, "pgrep")
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		c := e.MCP()
		id := job(e, c, `(setsid sleep 601 &); touch ready; sleep 600`)
		// The third changes the mark by which an orphan is known, and the last forks as fast as it can.
		c.Bash(`setsid sleep 602 & (sleep 602 &); (unshare -Ui sleep 602 &); hop() { ((n++ < 5000)) && hop & }; hop; sleep 0.1`)
		prints(t, c, `pgrep -fc '^sleep 601'; pgrep -fc '^sleep 602|[h]op\(\)'; true`, "1\n0\n")
		c.Call("job_kill", harness.Args{"job_id": id})
		prints(t, c, `pgrep -c sleep; true`, "0\n")
	})
}

func TestMountsAreFreshForEachCall(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Configure("shell", "witness = false")
		e.Sh("git init -q")
		c := e.MCP()
		job(e, c, `touch ready; sleep 600`)
		for i := range 4 {
			e.Sh(fmt.Sprint("git config user.name n", i))
			if r := c.Bash(`echo '#!' >> .git/config`); r.Facts.ExitCode != 1 || strings.Contains(e.Read(".git/config"), "#!") {
				t.Fatal(r.Text)
			}
		}
	})
}

func TestNoCallUsesAnothersProxy(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "site") }))
	t.Cleanup(site.Close)
	forwarded := httptest.NewServer(site.Config.Handler)
	t.Cleanup(forwarded.Close)
	for _, witness := range []string{"true", "false"} {
		harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
			e.Configure("shell", "witness = "+witness)
			e.Policy(`network = "proxy"`, fmt.Sprintf("allow_hosts = [%q]", site.Listener.Addr()),
				fmt.Sprintf("allow_ports = [%d]", forwarded.Listener.Addr().(*net.TCPAddr).Port))
			fetch := func(proxy string) string { return "curl -s --noproxy '' -x " + proxy + " " + site.URL }
			c := e.MCP()
			id := job(e, c, `echo $http_proxy > proxy; touch ready; until [ -e go ]; do sleep 0.05; done; `+fetch("$http_proxy")+"; curl -s --noproxy '*' "+forwarded.URL)
			prints(t, c, fetch("$http_proxy")+"; curl -s --noproxy '*' "+forwarded.URL, "site\nsite\n")
			// Without the witness the call has a network to itself, in which that address is its own proxy's.
			if r := c.Bash(fetch("$(<proxy)")); witness == "true" && (r.Facts.ExitCode == 0 || r.Facts.Stdout.Text != "") {
				t.Errorf("the job's proxy served another call: %s", r.Text)
			} else if witness == "false" && !strings.Contains(c.Bash("false").Text, "cannot reach the ports") {
				t.Error("the calls share a network, and nothing tells their connections apart")
			}
			e.Sh("touch go")
			if r := c.Call("job_output", harness.Args{"job_id": id, "wait": true}); r.Facts.Stdout.Text != "site\nsite\n" {
				t.Errorf("the job lost its own ways out: %s", r.Text)
			}
		})
	}
}

func TestAJobCannotSignalAHook(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Block(`hook "pre_tool" { command = "readlink /proc/self/ns/pid > hook" }`)
		c := e.MCP()
		job(e, c, `readlink /proc/self/ns/pid > job; touch ready; sleep 600`)
		if own := c.Bash(`readlink /proc/self/ns/pid`).Text; own != e.Read("job") || own == e.Read("hook") {
			t.Errorf("the call is in %s, the job in %s, and the hook in %s", own, e.Read("job"), e.Read("hook"))
		}
	})
}

func TestASessionOutlivesItsFirstProcess(t *testing.T) {
	t.Parallel()
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		c := e.MCP()
		shell := procs.Plugin(c.Cmd.Process.Pid, "bash-sandbox")
		for _, script := range []string{"touch ready", "touch ready; sleep 600"} {
			prints(t, c, "echo before", "before\n")
			id := job(e, c, script)
			outer := procs.Plugin(shell, "cordon-machine")
			first := procs.Plugin(outer, "cordon-machine")
			if outer == 0 || first == 0 || syscall.Kill(first, syscall.SIGKILL) != nil {
				t.Fatal("the helpers were not found:", outer, first)
			}
			e.Eventually("the job ends", func() bool { return !isRunning(c, id) })
			e.Eventually("a call runs", func() bool { return c.Bash("echo after").Text == "after\n" })
			e.Eventually("the old helpers end", func() bool { return syscall.Kill(outer, 0) != nil })
		}
	})
}
