package machine

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// outside returns the port of a server outside the sandbox.
func outside(t *testing.T) string {
	harness.Need(t, "python3")
	harness.Need(t, "curl")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "outside") }))
	t.Cleanup(site.Close)
	return strconv.Itoa(site.Listener.Addr().(*net.TCPAddr).Port)
}

// inside is a script that serves a port on every address.
func inside(port string) string {
	return `python3 -c '
import socket
s = socket.create_server(("", ` + port + `)); open("ready", "w")
while True:
    c = s.accept()[0]; c.recv(4096); c.send(b"HTTP/1.0 200 OK\r\n\r\ninside\n"); c.close()'`
}

func TestAGrantedPortThatAJobHasStopsNoCall(t *testing.T) {
	t.Parallel()
	port := outside(t)
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`)
		c := e.MCP("--session", "s")
		id := job(e, c, inside(port))
		e.Cordon("grant", "connect:localhost:"+port, "--session", "s")
		if r := c.Bash("curl -s localhost:" + port); r.Facts.Stdout.Text != "inside\n" || !strings.Contains(r.Text, "port "+port+" did not lead outside") {
			t.Error(r.Text)
		}
		c.Call("job_kill", harness.Args{"job_id": id})
		prints(t, c, "curl -s localhost:"+port, "outside\n")
	})
}

func TestAPortThatOnlyAJobMayUseIsDenied(t *testing.T) {
	t.Parallel()
	port := outside(t)
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`)
		c, target := e.MCP("--session", "s"), "127.0.0.1:"+port
		prints(t, c, "echo first", "first\n")
		e.Cordon("grant", "connect:"+target, "--session", "s")
		job(e, c, "curl -sf "+target+" && touch ready; sleep 600")
		e.Cordon("revoke", "connect:"+target, "--session", "s")
		if r := c.Bash("curl -s " + target); r.Facts.Stdout.Text != "" || !r.Facts.DeniedPath(target) {
			t.Error(r.Text)
		}
	})
}

func TestTheAddressThatServersPrintLeadsToTheSessionsOwn(t *testing.T) {
	t.Parallel()
	port := outside(t)
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "proxy"`, `allow_hosts = ["example.test"]`)
		c := e.MCP()
		job(e, c, inside(port))
		prints(t, c, "curl -s http://0.0.0.0:"+port, "inside\n")
	})
}

func TestAnotherCallsAbstractSocketIsDenied(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.On(t, "namespace", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`)
		e.Write("sockets.py", `
import socket, time
def serve(name):
    s = socket.socket(socket.AF_UNIX); s.bind(name); s.listen(); return s
def reach(name):
    return socket.socket(socket.AF_UNIX).connect_ex(name) == 0`)
		c, python := e.MCP(), func(code string) string { return "python3 -Bc 'from sockets import *; " + code + "'" }
		job(e, c, python(`s = serve("\0jobs"); open("ready", "w"); time.sleep(600)`))
		prints(t, c, python(`print([reach(s.getsockname()) for s in (serve("\0own"), serve(""))])`), "[True, True]\n")
		if r := c.Bash(python(`print(reach("\0jobs"))`)); r.Facts.Stdout.Text != "False\n" || !r.Facts.DeniedPath("@jobs") {
			t.Error(r.Text)
		}
	})
}

func TestLandlockSaysThatAClosedNetworkHasNoPorts(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`)
		c := e.MCP()
		job(e, c, "touch ready; sleep 600")
		text := c.Bash(server).Text
		if !strings.Contains(text, "network access denied") || strings.Contains(text, "file access") || !strings.Contains(text, "allows no port") {
			t.Error(text)
		}
	})
}
