package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/protocol/watchdog"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/sdk/safepath"
)

// child is a plugin's operating-system process, and go-plugin's runner for it.
// The stock runner would hand the plugin the host's stdin, which may be the MCP
// stream, and wait forever for a grandchild that holds a pipe.
type child struct {
	spec Spec
	// hello and tls are filled in by Start, before go-plugin dials.
	hello        wire.Hello
	tls          tls.Config
	log          *pluginLog
	handshakeEnv []string
	socketDir    string
	removeOnce   sync.Once

	handshake string
	lifeline  *net.UnixConn
	tokens    atomic.Uint64
	connected atomic.Bool
	ending    atomic.Bool

	mu      sync.Mutex
	process *os.Process
	// killed is true once the host has given up on the process, and reason may say why.
	killed bool
	reason string
	// dismissal says why the host cut the lifeline.
	dismissal string

	// done is closed once state is set and the log has been read.
	done  chan struct{}
	state *os.ProcessState
}

func newChild(spec Spec) *child {
	return &child{spec: spec, log: &pluginLog{logger: spec.Logger.Named(spec.Name)}, done: make(chan struct{})}
}

// Start spawns the process and reads its handshake.
func (c *child) Start(context.Context) error {
	stdout, err := c.spawn()
	if err != nil {
		return err
	}
	if c.hello, err = takeHello(c.spec.Logger.GetLevel()); err != nil {
		return err
	}
	if err := c.hello.Fill(&c.tls); err != nil {
		return err
	}
	hello, err := json.Marshal(c.hello)
	if err != nil {
		return err
	}
	// If this write fails, the plugin is already dead, and its exit status will explain more than this error.
	_, _ = c.lifeline.Write(append(hello, '\n'))

	lines := bufio.NewReader(stdout)
	line, _ := lines.ReadSlice('\n')
	c.handshake = string(line)
	go func() {
		(&logWriter{log: c.log}).drain(lines)
		_ = stdout.Close()
	}()
	if c.handshake == "" {
		<-c.done
		return errNoHandshake
	}
	if err := checkHandshake(c.handshake); err != nil {
		return err
	}
	return nil
}

func (c *child) spawn() (stdout *os.File, err error) {
	// theirs holds the files that the process gets, which are always closed here. ours holds the host's
	// ends, which are closed only on failure.
	var theirs, ours []io.Closer
	defer func() {
		if err != nil {
			theirs = append(theirs, ours...)
		}
		for _, file := range theirs {
			_ = file.Close()
		}
	}()
	lifeline, stdin, err := socketPair()
	if err != nil {
		return nil, err
	}
	theirs, ours = append(theirs, stdin), append(ours, lifeline)
	var readers, writers [2]*os.File
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		theirs, ours = append(theirs, writers[i]), append(ours, readers[i])
	}
	inherited := slices.Clone(c.spec.Inherited)
	if inherited == nil {
		inherited = os.Environ()
	}
	inherited = slices.DeleteFunc(inherited, func(v string) bool { return strings.HasPrefix(v, "PLUGIN_") })
	path := c.spec.TrustedPath
	if path == "" {
		path = safepath.New(nil).Path(os.Getenv("PATH"))
	}
	inherited, _ = safepath.Env(inherited, path)
	cmd := &exec.Cmd{
		Path: c.spec.Path, Args: append([]string{c.spec.Path}, c.spec.Args...), Dir: "/",
		Env:   slices.Concat(inherited, c.spec.Env, c.handshakeEnv),
		Stdin: stdin, Stdout: writers[0], Stderr: writers[1], SysProcAttr: processAttributes(),
	}
	if info, err := os.Stat(c.spec.Dir); err == nil && info.IsDir() {
		cmd.Dir = c.spec.Dir
	}
	timerslack.Usual(func() { err = startPinned(cmd, c.spec.SHA256) })
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	c.process, c.lifeline = cmd.Process, lifeline
	late := c.killed
	c.mu.Unlock()
	if late {
		c.kill("")
	}
	go c.reap(cmd, readers[0], readers[1])
	return readers[0], nil
}

// drain copies through a small buffer, which lasts as long as the plugin and seldom holds anything.
func (w *logWriter) drain(from io.Reader) {
	_, _ = io.CopyBuffer(w, struct{ io.Reader }{from}, make([]byte, 2<<10))
}

// drainLimit is how long a dead plugin's pipes are read, in case a grandchild holds them open.
const drainLimit = 250 * time.Millisecond

func (c *child) reap(cmd *exec.Cmd, stdout, stderr *os.File) {
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		w := &logWriter{log: c.log}
		w.drain(stderr)
		w.flush()
	}()
	_ = cmd.Wait()
	c.state = cmd.ProcessState
	c.ending.Store(true)
	// Closing the lifeline also ends the children of a wrapper script.
	_ = c.lifeline.Close()
	deadline := time.Now().Add(drainLimit)
	_, _ = stdout.SetReadDeadline(deadline), stderr.SetReadDeadline(deadline)
	select {
	case <-logged:
	case <-time.After(2 * drainLimit):
		// The host's own log is blocked, which must not keep a dead plugin's calls waiting.
	}
	_ = stderr.Close()
	close(c.done)
}

// kill gives up on the process. The first reason is the one that is reported.
func (c *child) kill(reason string) {
	c.ending.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.killed {
		c.killed, c.reason = true, reason
	}
	if c.process == nil {
		return
	}
	// Once a plugin has connected, its children are left to it and its lifeline, because one of them may be
	// responsible for ending the commands. Before that, any children are strays, and are killed too.
	if !c.connected.Load() {
		killGroup(c.process.Pid)
	}
	_ = c.process.Kill()
}

// end cuts the lifeline, and kills a process that is still there after limit.
func (c *child) end(why string, limit time.Duration) {
	c.mu.Lock()
	if !c.ending.Swap(true) {
		c.dismissal = why
	}
	c.mu.Unlock()
	if c.process == nil {
		return
	}
	_ = c.lifeline.Close()
	resume(c.process)
	defer watchdog.AfterFunc(limit, func() { c.kill(why + ", and had to be killed") })()
	<-c.done
}

// killedFor returns why the host killed the process, if that is what ended it.
func (c *child) killedFor() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status, ok := c.state.Sys().(syscall.WaitStatus); !ok || !status.Signaled() || status.Signal() != syscall.SIGKILL {
		return ""
	}
	return c.reason
}

// fate returns a clause that says how the process ended. Call it only after done is closed.
func (c *child) fate() string {
	reason := c.killedFor()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case reason != "":
		return reason
	case c.dismissal != "" && c.state.Success():
		return c.dismissal
	case c.state.Exited():
		return "exited with status " + strconv.Itoa(c.state.ExitCode())
	}
	return "died (" + c.state.String() + ")"
}

func (c *child) removeSockets() {
	c.removeOnce.Do(func() {
		if c.socketDir != "" {
			_ = os.RemoveAll(c.socketDir)
		}
	})
}

// The rest of go-plugin's runner interface. It sees only a handshake that has been checked.

func (c *child) Stdout() io.ReadCloser           { return io.NopCloser(strings.NewReader(c.handshake)) }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Name() string                    { return c.spec.Name }
func (c *child) Diagnose(context.Context) string { return "" }

// ID is empty until there was a handshake, which tells go-plugin that it has nothing to clear up.
func (c *child) ID() string {
	if c.process == nil || checkHandshake(c.handshake) != nil {
		return ""
	}
	return strconv.Itoa(c.process.Pid)
}

func (c *child) Wait(context.Context) error {
	<-c.done
	return nil
}

func (c *child) Kill(context.Context) error {
	select {
	case <-c.done:
	default:
		c.kill("")
	}
	return nil
}

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// passSocket sends the plugin one end of a new socket, and returns the other with the token.
func (c *child) passSocket() (*net.UnixConn, uint64, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = theirs.Close() }()
	token := c.pass(theirs)
	if token == 0 {
		return nil, 0, errors.Join(errors.New("the plugin's stdin is closed"), ours.Close())
	}
	return ours, token, nil
}
