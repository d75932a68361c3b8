package setup

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

func TestWhatASetUpAgentLoadsFromTheTempFolderIsProtected(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		u := of(t, e)
		tmp := u.Mkdir(u.Dir + "/tmp")
		u.Setenv("TMPDIR", tmp)
		claude, bun := fmt.Sprintf("claude-%d/", u.UID), fmt.Sprintf(".bun-%d-", u.UID)
		project := claude + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(u.W, "-")
		open := []string{"ordinary", "opencode/work", project + "/id/scratchpad/work", project + "--claude-worktrees-a/id/scratchpad/work"}
		closed := []string{bun + "1.so", claude + "bash-edit-diff/config", project + "2/id/scratchpad/work"}
		for _, name := range append(closed, open...) {
			u.Write(tmp+"/"+name, "")
		}
		closed = append(closed, bun+"2.node", claude+"new", fmt.Sprintf("cc-socks-%d", u.UID))
		written := func(flags ...string) string {
			all := strings.Join(append(closed, open...), " ")
			u.Run(`cd "$TMPDIR"; for f in `+all+`; do echo x >>$f; done`, flags...)
			return strings.TrimSpace(u.Sh(`cd "$TMPDIR"; for f in ` + all + `; do if [ -s $f ]; then printf '%s ' $f; : >$f; fi; done`))
		}

		u.setup("claude")
		if got := written(); got != strings.Join(open, " ") {
			t.Errorf("these were written: %s", got)
		}
		if got := written("--mode", "read-only", "--grant", "write:"+u.O); got != "" {
			t.Errorf("under read-only these were written: %s", got)
		}
		u.setup("claude", "--remove")
		if got := written(); got != strings.Join(append(closed, open...), " ") {
			t.Errorf("with no set-up only these were written: %s", got)
		}
		u.setup("claude")
		u.Policy(fmt.Sprintf("protect = [%q]", tmp+"/"+claude))
		if got := written(); got != strings.Join(open[:2], " ") {
			t.Errorf("with the folder protected, these were written: %s", got)
		}
	})
}

func TestASetUpAgentsSocketsAreClosed(t *testing.T) {
	harness.Need(t, "python3")
	u := newUser(t)
	u.Setenv("TMPDIR", u.Mkdir(u.Dir+"/tmp"))
	socket := u.Mkdir(u.Dir+"/tmp/cc-socks") + "/1.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil || os.Chmod(socket, 0o777) != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	script := fmt.Sprintf(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(%q); print("connected")'`, socket)
	wantIn(t, u.Run(script).Stdout, "connected")
	u.setup("claude", "--mcp")
	if r := u.Run(script); r.Stdout != "" || !strings.Contains(r.Stderr, "denied connect "+socket) {
		t.Error(r)
	}
}
