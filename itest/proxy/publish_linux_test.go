package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// The network is the tests' own, so every port is free.
const server = `exec python3 -c 'import http.server as h, socket, sys
class Server(h.ThreadingHTTPServer):
    address_family, request_queue_size = socket.getaddrinfo(sys.argv[1], 0)[0][0], 64
server = Server((sys.argv[1], int(sys.argv[2])), h.SimpleHTTPRequestHandler)
open("ready-" + sys.argv[2], "w").close()
server.serve_forever()' `

func fetch(url string) string {
	res, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = res.Body.Close() }()
	body, _ := io.ReadAll(res.Body)
	return string(body)
}

func TestAPublishedPortLeadsIntoAClosedNetwork(t *testing.T) {
	harness.Need(t, "python3")
	page := strings.Repeat("a page\n", 50000)
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`, `publish_ports = [3000, 3001]`)
		e.Write("page", page)
		c := e.MCP()
		var jobs []string
		for port, address := range map[int]string{3000: "127.0.0.1", 3001: "::1", 3002: "127.0.0.1"} {
			jobs = append(jobs, c.Call("bash", harness.Args{"command": fmt.Sprint(server, address, " ", port), "run_in_background": true}).Facts.JobID)
			e.Eventually("the server listens", func() bool { return e.Exists(fmt.Sprint("ready-", port)) })
		}
		// Whatever serves the ports is neither the command's child nor something that it left running.
		if r := c.Bash("exec cat /proc/$$/task/$$/children >&2"); r.Facts.Stderr.Text != "" || strings.Contains(r.Text, "[sandbox:") {
			t.Errorf("a call beside the servers: %s", r.Text)
		}
		var browsers sync.WaitGroup
		for i := range 16 {
			browsers.Go(func() {
				url := fmt.Sprintf("http://%s:%d/page", []string{"127.0.0.1", "[::1]"}[i/2%2], 3000+i%2)
				if got := fetch(url); got != page {
					t.Errorf("%s: %.200s", url, got)
				}
			})
		}
		browsers.Wait()
		for _, url := range []string{"http://127.0.0.1:3002/page", "http://" + siteAddress + ":3000/page"} {
			if got := fetch(url); !strings.Contains(got, "refused") {
				t.Errorf("%s is not published: %.200s", url, got)
			}
		}
		for _, id := range jobs {
			c.Call("job_kill", harness.Args{"job_id": id})
		}
		e.Eventually("the port is free again", func() bool { return strings.Contains(fetch("http://127.0.0.1:3000/"), "refused") })
	})
}

func TestAPortThatIsTakenIsNamedAndPublishedOnceFree(t *testing.T) {
	e := harness.New(t)
	e.Policy(`network = "proxy"`, `publish_ports = [3000]`)
	e.Write("page", "a page")
	taken := must(net.Listen("tcp", "127.0.0.1:3000"))
	defer func() { _ = taken.Close() }()
	if r := e.Run("true"); r.Code != 0 || !strings.Contains(r.Stderr, "port 3000 was not published") {
		t.Error(r)
	}
	cmd := e.Command("exec", "--", "bash", "-c", server+"0.0.0.0 3000")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	e.Eventually("the server listens", func() bool { return e.Exists("ready-3000") })
	_ = taken.Close()
	e.Eventually("the page is served", func() bool { return fetch("http://localhost:3000/page") == "a page" })
}

func TestLandlockRefusesToPublish(t *testing.T) {
	harness.On(t, "landlock", func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`, `publish_ports = [3000]`)
		if facts := e.JSON("touch ran"); facts.Error.Code != "SANDBOX_UNAVAILABLE" || !strings.Contains(facts.Error.Message, "publish_ports") {
			t.Errorf("%+v", facts)
		}
		e.WantMissing("ran")
	})
}
