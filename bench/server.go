package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// A server is a running `cordon mcp`. The client is a few lines of its own, so
// that the figures hold no SDK's time.
type server struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
	id     int
}

// serve returns once the server has answered its first request.
func (l *lab) serve(profile string, flags ...string) (*server, error) {
	s := &server{cmd: l.command(l.cordon(profile, append([]string{"mcp"}, flags...)...)...)}
	s.cmd.Stderr = &s.stderr
	in, inErr := s.cmd.StdinPipe()
	out, outErr := s.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	s.in, s.out = in, bufio.NewReader(out)
	l.servers = append(l.servers, s)
	if err := s.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}`, `"serverInfo"`); err != nil {
		return nil, err
	}
	_, err := io.WriteString(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	return s, err
}

func (l *lab) stopServers() {
	for _, s := range l.servers {
		s.stop()
	}
	l.servers = nil
}

func (s *server) stop() {
	_ = s.in.Close()
	_ = s.cmd.Wait()
}

// request fails unless the answer holds want, since a refusal is fast too.
func (s *server) request(method, params, want string) error {
	s.id++
	_, err := fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", s.id, method, params)
	for err == nil {
		var line string
		if line, err = s.out.ReadString('\n'); err != nil || strings.Contains(line, `"method":"notifications/`) {
			continue
		}
		if !strings.Contains(line, want) || strings.Contains(line, `"isError":true`) {
			return fmt.Errorf("%s was answered with %s", method, line)
		}
		return nil
	}
	s.stop()
	return fmt.Errorf("%s: %w: %s", method, err, &s.stderr)
}

const succeeded = `"exit_code":0`

func (s *server) bash(script, want string) error {
	return s.request("tools/call", fmt.Sprintf(`{"name":"bash","arguments":{"command":%q,"timeout_ms":600000}}`, script), want)
}

// treePSS returns the proportional set size, in MiB, of a process and its descendants.
func treePSS(pid string) (float64, error) { return treeMemory(pid, "Pss") }

// treeMemory is [treePSS] for any field of smaps_rollup.
func treeMemory(pid, field string) (float64, error) {
	kib, err := strconv.Atoi(strings.TrimSuffix(procField("/proc/"+pid+"/smaps_rollup", field), " kB"))
	if err != nil {
		return 0, fmt.Errorf("cannot read the memory of process %s: %w", pid, err)
	}
	total := float64(kib) / 1024
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, status := range statuses {
		if procField(status, "PPid") != pid {
			continue
		}
		child, err := treeMemory(filepath.Base(filepath.Dir(status)), field)
		// A child that has ended meanwhile holds no memory.
		if _, gone := os.Stat(status); err != nil && gone == nil && !strings.HasPrefix(procField(status, "State"), "Z") {
			return 0, err
		}
		total += child
	}
	return total, nil
}
