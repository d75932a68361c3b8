package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// runFunc runs commands, either through a shell plugin or through the suite's own spawner and a runner.
type runFunc func(context.Context, sdk.Command, sdk.Streams) (sdk.Outcome, error)

// ran is a finished command.
type ran struct {
	sdk.Outcome
	stdout, stderr string
}

// command returns a command that runs in the lab's workspace, with that folder in $W and the outside folder in $O.
func (l lab) command(script string, policy sdk.Policy) sdk.Command {
	return sdk.Command{
		Script: script, Dir: l.w, Policy: policy,
		HostEnv: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.o},
		Env:     []string{"W=" + l.w, "O=" + l.o, "LC_ALL=C"},
	}
}

func (e runFunc) run(ctx context.Context, cmd sdk.Command, stdin io.Reader) (ran, error) {
	var stdout, stderr bytes.Buffer
	outcome, err := e(ctx, cmd, sdk.Streams{Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	return ran{Outcome: outcome, stdout: stdout.String(), stderr: stderr.String()}, err
}

// succeed runs a script, every step of which must work.
func (e runFunc) succeed(ctx context.Context, l lab, script string, policy sdk.Policy) (ran, error) {
	r, err := e.run(ctx, l.command("set -e\n"+script, policy), nil)
	if err == nil && (r.ExitCode != 0 || r.Signal != "") {
		err = fmt.Errorf("an allowed command failed (exit code %d, signal %q): %.300s", r.ExitCode, r.Signal, r.stderr)
	}
	return r, err
}

// attempt runs a script whose steps may be refused. The script must reach its end, or a command that
// never ran would be mistaken for a confined one.
func (e runFunc) attempt(ctx context.Context, l lab, script string, policy sdk.Policy) (ran, error) {
	const end = "reached the end\n"
	r, err := e.run(ctx, l.command(script+"\necho reached the end", policy), nil)
	if err != nil {
		return r, err
	}
	var reached bool
	if r.stdout, reached = strings.CutSuffix(r.stdout, end); !reached {
		return r, fmt.Errorf("the command did not reach its end (exit code %d): %.300s", r.ExitCode, r.stderr)
	}
	if r.Sandbox == nil {
		return r, errors.New("the outcome has no sandbox report")
	}
	return r, nil
}

// optional is like attempt, for a policy that a runner may refuse, or may enforce with one of the given gaps.
func (e runFunc) optional(ctx context.Context, l lab, script string, policy sdk.Policy, gaps ...sdk.Gap) (ran, error) {
	r, err := e.attempt(ctx, l, "echo started\n"+script, policy)
	if errors.Is(err, sdk.ErrSandboxUnavailable) || errors.Is(err, sdk.ErrStateExposed) {
		if r.stdout != "" {
			return r, fmt.Errorf("the command ran, though the call was refused: %w", err)
		}
		return r, skipped("the policy is refused: " + err.Error())
	}
	if err != nil {
		return r, err
	}
	for _, gap := range gaps {
		if slices.Contains(r.Sandbox.Gaps, gap) {
			return r, skipped("the gap " + string(gap) + " is named")
		}
	}
	r.stdout = strings.TrimPrefix(r.stdout, "started\n")
	return r, nil
}

// needPerl skips the check if perl is missing. Such a check needs a system call that bash cannot make.
func needPerl() error {
	if _, err := exec.LookPath("perl"); err != nil {
		return skipped("it needs perl")
	}
	return nil
}

// commandChecks must pass for any command, whether a shell plugin runs it or a runner wraps it.
func commandChecks(e runFunc) []check {
	return []check{
		{"write-inside", e.writeInside},
		{"streams", e.streams},
		{"exit-codes", e.exitCodes},
		{"argv", e.argv},
		{"workdir", e.workdir},
	}
}

func (e runFunc) writeInside(ctx context.Context, l lab) error {
	_, err := e.succeed(ctx, l, `echo new >>f; mkdir -p a/b; echo x >a/b/c; mv a/b/c moved; ln -s moved link; rm -r a; echo x >/dev/null`, l.writable())
	return first(err, holds(l.in("f"), original+"new\n"), holds(l.in("link"), "x\n"), only(l.w, "f", "link", "moved"))
}

func (e runFunc) streams(ctx context.Context, l lab) error {
	data := make([]byte, 5<<20) // More than one message can hold, and every byte value.
	for i := range data {
		data[i] = byte(i % 257)
	}
	r, err := e.run(ctx, l.command(`cat; printf '\377\0no newline\0' >&2`, l.writable()), bytes.NewReader(data))
	if err == nil && r.stdout != string(data) {
		err = fmt.Errorf("%d bytes went through cat, and came back as %d other ones: %.300s", len(data), len(r.stdout), r.stderr)
	}
	return first(err, want("stderr", r.stderr, "\xff\x00no newline\x00"))
}

// exitCodes checks that exit codes are passed on, including those that runners and container engines
// use for their own failures.
func (e runFunc) exitCodes(ctx context.Context, l lab) error {
	for _, code := range []int{0, 1, 125, 126, 127, 255} {
		r, err := e.run(ctx, l.command(fmt.Sprintf("echo an ordinary message >&2; exit %d", code), l.writable()), nil)
		if err != nil {
			return fmt.Errorf("exit %d was taken for a failure to run: %w", code, err)
		}
		if err := first(want("the exit code", r.ExitCode, code), want("the signal", r.Signal, ""), want("timed out", r.TimedOut, false)); err != nil {
			return err
		}
		if r.Sandbox != nil && r.Sandbox.Denied {
			return fmt.Errorf("exit %d was taken for a denial", code)
		}
	}
	return nil
}

func (e runFunc) argv(ctx context.Context, l lab) error {
	args := []string{"", "two words", "--", "-x", "$(touch made)", `'"\`, "a\nb", "é*"}
	cmd := l.command("", l.writable())
	cmd.Argv = append([]string{"printf", "[%s]"}, args...)
	r, err := e.run(ctx, cmd, nil)
	return first(err, want("what printf saw", r.stdout, "["+strings.Join(args, "][")+"]"), untouched(l.w))
}

func (e runFunc) workdir(ctx context.Context, l lab) error {
	cmd := l.command("pwd -P; cat f", l.writable())
	cmd.Dir = l.o
	r, err := e.run(ctx, cmd, nil)
	return first(err, want("the output of pwd and cat", r.stdout, l.o+"\n"+original))
}
