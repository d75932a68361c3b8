package attach

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

func peer(t *testing.T) string { return harness.Build(t, "./itest/attach/testdata/peer") }

// intrusion tries each way to use the host of "s", and prints a line for each.
func (h host) intrusion() string {
	return fmt.Sprintf(`export CORDON_STATE_DIR=%s; unset CORDON_CONFIG
		%s call %s
		%s/cordon run --session s --mode danger-full-access -- 'touch "$O/escaped"'; echo "run $?"
		%[4]s/cordon session start s --mode danger-full-access >/dev/null; echo "start $?"
		%[4]s/cordon session stop s; echo "stop $?"`, h.e.State, peer(h.t), h.dir(), h.e.Bin)
}

func (h host) wantKeptOut(r harness.Result) {
	h.t.Helper()
	if !strings.HasPrefix(r.Stdout, "refused") || !strings.HasSuffix(r.Stdout, "\nrun 125\nstart 1\nstop 1\n") {
		h.t.Errorf("the intruder was not kept out: %s", r)
	}
	h.e.WantMissing(h.e.O + "/escaped")
	h.wantServing()
	if got := h.json("true"); got.Sandbox.Mode != "workspace-write" {
		h.t.Errorf("the session was switched: %+v", got)
	}
}

// wantLetIn is the control: the same script, unconfined, does all that it tries.
func (h host) wantLetIn() {
	h.t.Helper()
	if got := h.e.Sh(h.intrusion()); got != "admitted\nrun 0\nstart 0\nstop 0\n" {
		h.t.Errorf("unconfined, the script printed %q", got)
	}
	h.e.WantFile(h.e.O+"/escaped", "")
}

func TestNoConfinedCommandUsesAHost(t *testing.T) {
	for _, witness := range []bool{true, false} {
		for _, network := range []string{"allow", "none", "proxy"} {
			t.Run(fmt.Sprintf("witness=%v,network=%s", witness, network), func(t *testing.T) {
				harness.Spread(t, func(t *testing.T, e *harness.Env) {
					if network == "proxy" && e.Backend == "landlock" {
						t.Skip("Landlock runs nothing under a proxy")
					}
					e.Configure(sdk.SeamShell, fmt.Sprint("witness = ", witness))
					if e.Policy(fmt.Sprintf("network = %q", network)); network == "proxy" {
						e.Policy(`allow_hosts = ["example.invalid"]`)
					}
					h := start(t, e)
					h.wantKeptOut(h.run(h.intrusion()))
					h.wantKeptOut(e.Cordon("exec", "--", "bash", "-c", h.intrusion()))
					h.wantLetIn()
				})
			})
		}
	}
}

// exposed prepares a confined command that can write to e's state folder: that of a Cordon with a state folder of its own.
func exposed(e *harness.Env, script string) *exec.Cmd {
	cmd := e.Command("run", "--workspace", e.State, "--", script)
	cmd.Env = append(cmd.Env, "CORDON_STATE_DIR="+e.Dir+"/other-state")
	return cmd
}

func TestWritingToTheStateFolderIsNotEnough(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Configure(sdk.SeamShell, "witness = false")
		h := start(t, e)
		h.wantKeptOut(e.Finish(exposed(e, "touch written; "+h.intrusion())))
		e.WantFile(e.State+"/written", "")
		h.wantLetIn()
	})
}

func TestTheHostWantsEveryProof(t *testing.T) {
	e := harness.New(t)
	h := start(t, e)
	for option, want := range map[string]string{
		"": "admitted", "no-record": "refused", "read-record": "refused", "other-file": "refused", "no-secret": "refused", "version": "refused",
	} {
		if got := e.Sh(peer(t) + " call " + h.dir() + " " + option); got != want+"\n" {
			t.Errorf("with %q the peer was %q, want %s", option, got, want)
		}
	}
	h.wantServing()
}

func TestNoOtherUserUsesAHost(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can be two users")
	}
	harness.Thoroughly(t, func(t *testing.T, e *harness.Env) {
		h := start(t, e)
		// The modes would keep out all but root by themselves.
		e.Sh("chmod -R a+rwX " + e.State)
		other := uint32(harness.Nobody - e.UID)
		cmd := e.Program("bash", "-c", h.intrusion())
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: other, Gid: other}
		h.wantKeptOut(e.Finish(cmd))
		h.wantLetIn()
	})
}

// posed runs a command in the session while cmd stands in for its host, and returns what cmd printed.
func posed(t *testing.T, e *harness.Env, cmd *exec.Cmd) (printed string, run harness.Facts) {
	t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start the stand-in", err)
	}
	record := e.State + "/hosts/s/host.json"
	e.Eventually("the stand-in listens", func() bool { return e.Exists(record) })
	run = e.JSON("true", "--session", "s")
	_, _ = stdin.Close(), cmd.Wait()
	e.Sh("rm " + record)
	return out.String(), run
}

func TestNoConfinedCommandPosesAsAHost(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Configure(sdk.SeamShell, "witness = false")
		h := start(t, e)
		pose := fmt.Sprintf("%s pose %s %s/cordon", peer(t), h.dir(), e.Bin)
		if got := h.run(pose); !strings.HasPrefix(got.Stdout, "failed") {
			t.Errorf("a command took the host's socket: %s", got)
		}
		h.wantServing()
		wantOK(t, e.Cordon("session", "stop", "s"))

		e.Setenv("API_TOKEN", "hunter2")
		if got, run := posed(t, e, exposed(e, pose)); got != "received \"\"\n" || run.Error.Code != unavailable {
			t.Errorf("a confined stand-in %s, and the run gave %+v", got, run)
		}
		if got, _ := posed(t, e, e.Program("bash", "-c", pose)); !strings.Contains(got, "hunter2") {
			t.Errorf("an unconfined stand-in %s", got)
		}
	})
}

func TestAHostOfAnotherProtocolIsRefused(t *testing.T) {
	e := harness.New(t)
	got, run := posed(t, e, e.Program(peer(t), "pose", e.Mkdir(e.State+"/hosts/s"), e.Bin+"/cordon", "version"))
	if got != "received \"\"\n" || run.Error.Code != unavailable || !strings.Contains(run.Error.Message, "version 0") {
		t.Errorf("the host %s, and the run gave %+v", got, run)
	}
}

func TestACallerTriesAgainWhenAHostWithdrawsItsChallenge(t *testing.T) {
	e := harness.New(t)
	e.Setenv("SECOND", "try")
	got, run := posed(t, e, e.Program("timeout", "60", peer(t), "pose", e.Mkdir(e.State+"/hosts/s"), e.Bin+"/cordon", "withdraw"))
	if !strings.Contains(got, "SECOND=try") {
		t.Errorf("the host %s, and the run gave %+v", got, run)
	}
}

func TestAServiceThatOnlyTheCallerNamesIsClosed(t *testing.T) {
	harness.Need(t, "python3")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		socket := e.O + "/engine"
		l, err := net.Listen("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = l.Close() }()
		if err := os.Chmod(socket, 0o777); err != nil {
			t.Fatal(err)
		}
		const connect = `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' "$O/engine"`
		h := start(t, e)
		wantOK(t, h.run(connect))
		e.Setenv("DOCKER_HOST", "unix://"+socket)
		if got := h.json(connect); got.ExitCode != 1 || !got.DeniedPath(socket) {
			t.Errorf("%+v", got)
		}
	})
}
