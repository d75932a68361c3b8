package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"
)

const (
	memoryLimit = 65 // MiB
	sizeLimit   = 60 // MB
	// warmCalls bring the heaps to their working size.
	warmCalls = 300
	// flatGrowth is the most that memory may grow by and be called flat.
	flatGrowth = 1.1
)

func (l *lab) process(name string, argv []string, t *target) *contestant {
	return &contestant{name: name, target: t, turn: timed(func() error { return l.run(nil, argv...) })}
}

// peer marks c as another project's program, which is at path if it is installed.
func peer(c *contestant, path string) *contestant {
	c.optional = true
	if path == "" {
		c.err = errors.New("not installed")
	}
	return c
}

func (l *lab) cold() error {
	codex := peer(l.process("Codex", l.codexSandbox("true"), nil), l.codex)
	firstAnswer := func() (time.Duration, error) {
		defer l.stopServers()
		return timed(func() error { _, err := l.serve(""); return err })()
	}
	return race("Cold: a new process runs `true`", l.rounds,
		l.process("bare bash", bash("true"), nil),
		l.process("raw bwrap", l.bwrap("true"), nil),
		codex,
		peer(l.process("sandbox-runtime", []string{l.srt, "-c", "true"}, nil), l.srt),
		l.process("`cordon run`", l.cordon("", "run", "--", "true"), &target{of: codex, factor: 0.85}),
		l.process("`cordon run`, bwrap", l.cordon("bwrap", "run", "--", "true"), nil),
		l.process("`cordon run`, Landlock", l.cordon("landlock", "run", "--", "true"), &target{of: codex, factor: 0.85}),
		&contestant{name: "`cordon mcp`, to its first answer", turn: firstAnswer, target: &target{of: codex, factor: 1.5}})
}

// call is a contestant that runs `true` through a server that is already up.
func (l *lab) call(name, profile string, t *target, flags ...string) *contestant {
	return l.script(name, profile, "true", t, flags...)
}

func (l *lab) script(name, profile, script string, t *target, flags ...string) *contestant {
	s, err := l.serve(profile, flags...)
	return &contestant{name: name, target: t, turn: timed(func() error {
		if err != nil {
			return err
		}
		return s.bash(script, succeeded)
	})}
}

func (l *lab) warm() error {
	bare, raw := l.process("bare bash", bash("true"), nil), l.process("raw bwrap", l.bwrap("true"), nil)
	usual := l.call("Cordon", "", &target{of: raw, factor: 1.3})
	return race("Warm: one MCP call runs `true`", 5*l.rounds, bare, raw, usual,
		l.call("Cordon, without snapshots", "no-snapshot", nil),
		l.call("Cordon, bwrap", "bwrap", nil),
		l.call("Cordon, Landlock", "landlock", &target{of: bare, factor: 3.2}),
		l.call("Cordon, Landlock, without snapshots", "landlock-no-snapshot", &target{of: bare, factor: 3.2}),
		l.call("Cordon, network `none`", "none", &target{of: usual, factor: 1, plus: 2 * time.Millisecond}),
		l.call("Cordon, network `proxy`", "proxy", &target{of: usual, factor: 1, plus: 6 * time.Millisecond}))
}

// counter drains a pipe, with reads as large as the pipe.
type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func (c *counter) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{r}, make([]byte, 1<<20))
}

func (l *lab) throughput() error {
	size := l.output << 20
	script := fmt.Sprintf("head -c %d /dev/zero", size)
	drain := func(name string, argv []string, t *target) *contestant {
		return &contestant{name: name, target: t, turn: timed(func() error {
			var got counter
			if err := l.run(&got, argv...); err != nil || int(got) == size {
				return err
			}
			return fmt.Errorf("%d of %d bytes arrived", got, size)
		})}
	}
	bare := drain("bare bash", bash(script), nil)
	return race(fmt.Sprintf("%d MiB of output into a pipe", l.output), max(l.rounds/6, 1), bare,
		peer(drain("Codex", l.codexSandbox(script), nil), l.codex),
		drain("`cordon run`", l.cordon("", "run", "--", script), &target{of: bare, factor: 2}))
}

func (l *lab) memory() error {
	s, err := l.serve("")
	if err != nil {
		return err
	}
	fmt.Printf("\n| Idle memory of the host and six plugins | PSS | Target | |\n|---|---|---|---|\n")
	done, previous := 0, 0.0
	for i, calls := range []int{1, min(warmCalls, l.calls), l.calls} {
		for ; done < calls; done++ {
			if err := s.bash("true", succeeded); err != nil {
				return err
			}
		}
		time.Sleep(time.Second)
		pss, err := treePSS(strconv.Itoa(s.cmd.Process.Pid))
		if err != nil {
			return err
		}
		goal, ok := fmt.Sprintf("at most %d MiB", memoryLimit), pss <= memoryLimit
		if i == 2 {
			goal, ok = fmt.Sprintf("%s, and %gx the row above", goal, flatGrowth), ok && pss <= flatGrowth*previous
		}
		fmt.Printf("| after call %d | %.1f MiB | %s | %s |\n", done, pss, goal, met(ok))
		previous = pss
	}
	return nil
}

// size adds up the programs, which are all but a few kB of an install. A link counts as itself.
func (l *lab) size() error {
	entries, err := os.ReadDir(l.bin)
	if err != nil {
		return err
	}
	var mb float64
	for _, entry := range entries {
		// The Kubernetes plugins are a package of their own.
		if entry.Name() == "cordon-kubernetes" {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mb += float64(info.Size()) / 1e6
	}
	fmt.Printf("\n| Installed size | | Target | |\n|---|---|---|---|\n")
	fmt.Printf("| every program | %.1f MB | at most %d MB | %s |\n", mb, sizeLimit, met(mb <= sizeLimit))
	return nil
}

// longSession fills a log with real calls, which log two events each, and resumes it in a new server.
func (l *lab) longSession() error {
	s, err := l.serve("", "--session", "long")
	for logged := 0; logged < l.events && err == nil; logged += 2 {
		err = s.request("tools/call", `{"name":"job_list","arguments":{}}`, `"content"`)
	}
	if err != nil {
		return err
	}
	l.stopServers()
	fresh := l.call("a new session", "", nil)
	return race("Warm, in a long session", 5*l.rounds, fresh,
		l.call(fmt.Sprintf("a session of %d events", l.events), "", &target{of: fresh, factor: 1.1}, "--session", "long"))
}
