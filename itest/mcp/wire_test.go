package mcp

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// wire is a client that sends what no SDK would.
type wire struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func dial(t *testing.T, e *harness.Env) *wire { return dialAs(t, e, oldRevision) }

func dialAs(t *testing.T, e *harness.Env, revision string) *wire {
	w := &wire{t: t, cmd: e.Command("mcp")}
	w.in, _ = w.cmd.StdinPipe()
	out, _ := w.cmd.StdoutPipe()
	w.out = bufio.NewReader(out)
	if err := w.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w.want(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"t","version":"0"}}}`, `"name":"cordon"`)
	w.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return w
}

func (w *wire) send(line string) {
	w.t.Helper()
	if _, err := io.WriteString(w.in, line+"\n"); err != nil {
		w.t.Fatal(err)
	}
}

func (w *wire) want(request string, parts ...string) {
	w.t.Helper()
	w.send(request)
	reply, err := w.out.ReadString('\n')
	if err != nil {
		w.t.Fatalf("the server died of %.200s: %v", request, err)
	}
	for _, part := range parts {
		if !strings.Contains(reply, part) {
			w.t.Errorf("%.200s got %.500s, want %s in it", request, reply, part)
		}
	}
}

// bashCall puts the ID last, as the TypeScript SDK does.
func bashCall(id int, arguments string) string {
	return fmt.Sprintf(`{"method":"tools/call","params":{"name":"bash","arguments":%s},"jsonrpc":"2.0","id":%d}`, arguments, id)
}

func TestBadRequestsGetErrorsAndTheServerLivesOn(t *testing.T) {
	harness.Slow(t)
	e := harness.New(t)
	w := dial(t, e)
	w.want(`not json`, `"id":null`, "-32700")
	w.want(`{"jsonrpc":"1.0","id":"a","method":"ping"}`, `"id":"a"`, "-32600")
	w.want(`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`, "batches are not supported")
	w.want(`{"jsonrpc":"2.0","id":2,"method":"tools/call"}`, `"id":2`, `"error"`)
	w.want(`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"nonesuch"}}`, "unknown tool")
	for i, arguments := range []string{`null`, `[]`, `"ls"`, `{}`, `{"command":7}`, `{"command":"a\u0000b"}`, `{"command":"true","timeout_ms":"soon"}`} {
		w.want(bashCall(10+i, arguments), `"isError":true`, "INVALID_ARGS")
	}
	w.want(bashCall(20, `{"command":"touch ran #`+strings.Repeat("x", 129<<20)+`"}`), `"id":20`, "limit of 128 MiB")
	w.want("\r\n\ufeff"+bashCall(21, `{"command":"echo alive"}`)+"\r", `"id":21`, `alive\n`)
	e.WantMissing("ran")
}

func TestTheServerStopsItsCommandsWhenItEnds(t *testing.T) {
	for name, end := range map[string]func(*wire) error{
		"end of input": func(w *wire) error { return w.in.Close() },
		"SIGTERM":      func(w *wire) error { return w.cmd.Process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t)
			w := dial(t, e)
			w.send(bashCall(1, `{"command":"trap 'touch stopped; exit' TERM; touch started; sleep 60 & wait; touch finished"}`))
			e.Eventually("the command starts", func() bool { return e.Exists("started") })
			if err := end(w); err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, w.out)
			if err := w.cmd.Wait(); err != nil {
				t.Errorf("the server ended with %v", err)
			}
			e.WantFile("stopped", "")
			e.WantMissing("finished")
		})
	}
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func TestACancelledCallGetsNoResponse(t *testing.T) {
	e := harness.New(t)
	w := dial(t, e)
	w.send(bashCall(1, `{"command":"touch started; sleep 600"}`))
	e.Eventually("the command starts", func() bool { return e.Exists("started") })
	w.send(cancellation(1))
	w.send(cancellation(2))
	e.Eventually("the call ends", func() bool { return strings.Contains(e.Sh(`cat "$CORDON_STATE_DIR"/sessions/*.jsonl`), "tool/result") })
	w.want(bashCall(2, `{"command":"echo later"}`), `"id":2`, `later\n`)
	_ = w.in.Close()
	if rest, _ := io.ReadAll(w.out); len(rest) > 0 {
		t.Errorf("the server also sent %s", rest)
	}
}

func TestBatchesUnderTheRevisionThatHasThem(t *testing.T) {
	e := harness.New(t)
	w := dialAs(t, e, "2025-03-26")
	batch := func(messages ...string) string { return "[" + strings.Join(messages, ",") + "]" }
	const ping = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
	const write = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write","arguments":{"file_path":"f","content":"in order"}}}`

	w.want(batch(write, bashCall(2, `{"command":"cat f"}`), ping, "7", ping), `[{`, `"id":1`, `"text":"in order"`, `"id":"p"`, "-32600", "still open", "}]\n")
	w.want(`[]`, `{"jsonrpc":"2.0","id":null`, "-32600")
	w.want(`[7]`, `[{"jsonrpc":"2.0","id":null`)
	w.want(batch(slices.Repeat([]string{ping}, 1001)...), "1 to 1000")
	// Neither notifications nor a cancelled call have a place in the answer.
	w.send(batch(cancellation(9)))
	w.send(batch(bashCall(3, `{"command":"touch started; sleep 600"}`), ping))
	e.Eventually("the command starts", func() bool { return e.Exists("started") })
	w.want(cancellation(3), `[{"jsonrpc":"2.0","id":"p","result":{}}]`)
}
