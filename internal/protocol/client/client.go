// Package client starts one plugin process, connects to it and watches it.
// It knows nothing of deployments, and restarts nothing.
package client

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/cordon/cordon/internal/protocol/watchdog"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

// Spec says how to start a plugin.
type Spec struct {
	// Name is what errors and the log call the plugin.
	Name string
	// Path is the program. It is never looked up in PATH.
	Path string
	Args []string
	// Inherited, unless it is nil, replaces this process's environment.
	Inherited []string
	// Env is set on top of that, as NAME=value.
	Env []string
	// TrustedPath is the plugin's PATH. By default that is this process's, without its relative entries.
	TrustedPath string
	// Dir is the plugin's working folder, by default the root.
	Dir string
	// SHA256, in hex, pins the program if it is not empty.
	SHA256 string
	// Logger gets the plugin's log. Nil discards it.
	Logger hclog.Logger
}

// How long a plugin has for each step. Time during which the host was stopped does not count.
const (
	startLimit     = 5 * time.Second
	callLimit      = time.Minute
	pingInterval   = time.Second
	pingLimit      = 5 * time.Second
	closeLimit     = sdk.StopGrace + 5*time.Second
	idleCloseLimit = time.Second
)

// Process is a running plugin. Once it is dead, for whatever reason, every call
// fails with [sdk.ErrPluginFailed]; nothing is sent twice.
type Process struct {
	child       *child
	plugin      *goplugin.Client
	broker      *goplugin.GRPCBroker
	grpc        *grpc.ClientConn
	conn        countingConn
	client      *wire.Client
	description wire.Description

	configured atomic.Bool
	// sandboxServer serves the brokered sandbox, if the plugin requires one.
	sandboxServer atomic.Pointer[grpc.Server]
	closeOnce     sync.Once
}

// Start runs the plugin, connects, and asks for its description. ctx bounds only
// that. A plugin that cannot be started gives a [*StartError].
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if spec.Logger == nil {
		spec.Logger = hclog.NewNullLogger()
	}
	c := newChild(spec)
	p := &Process{child: c}
	p.plugin = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: goplugin.HandshakeConfig{
			ProtocolVersion: sdk.ProtocolVersion, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue,
		},
		Plugins:          goplugin.PluginSet{"cordon": connector{process: p}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			c.handshakeEnv, c.socketDir = cmd.Env, socketDir
			return c, nil
		},
		SkipHostEnv:      true,
		TLSConfig:        &c.tls,
		GRPCDialOptions:  wire.DialOptions(),
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: socketBase()},
		SyncStdout:       &logWriter{log: c.log},
		SyncStderr:       &logWriter{log: c.log},
		// child has its own timeouts and its own log, so go-plugin's are turned off.
		StartTimeout:        24 * time.Hour,
		Logger:              hclog.NewNullLogger(),
		PluginLogBufferSize: 16,
	})

	stopTimer := watchdog.AfterFunc(startLimit, func() { c.kill(fmt.Sprintf("hung: it was not ready after %v", startLimit)) })
	stopWatching := context.AfterFunc(ctx, func() { c.kill("was cancelled") })
	err := p.connect(ctx)
	stopTimer()
	stopWatching()
	if err != nil {
		c.kill("")
		p.Close()
		if ctx.Err() != nil {
			return nil, sdk.Errorf(sdk.ErrCancelled, "starting the plugin %q was cancelled", spec.Name)
		}
		return nil, c.startError(err)
	}
	go p.watch()
	return p, nil
}

func (p *Process) connect(ctx context.Context) error {
	protocol, err := p.plugin.Client()
	if err != nil {
		return err
	}
	if _, err := protocol.Dispense("cordon"); err != nil {
		return err
	}
	if p.description, err = p.client.Describe(ctx); err != nil {
		return err
	}
	if p.description.AcceptsDescriptors {
		p.client.Pass = p.child.pass
	}
	// Elsewhere a descriptor is not close-on-exec as it arrives, so a command could inherit the plugin's end of the socket.
	if p.description.ServesExpress && runtime.GOOS == "linux" {
		p.conn.ClientConnInterface = &wire.Express{ClientConnInterface: p.grpc, Pass: p.child.passSocket}
	}
	p.child.connected.Store(true)
	return nil
}

// connector takes the connection and the broker from go-plugin.
type connector struct {
	goplugin.NetRPCUnsupportedPlugin
	process *Process
}

func (connector) GRPCServer(*goplugin.GRPCBroker, *grpc.Server) error { return nil }

func (c connector) GRPCClient(_ context.Context, broker *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	p := c.process
	p.broker, p.grpc, p.conn.ClientConnInterface = broker, conn, conn
	p.client = &wire.Client{
		Conn: &p.conn, Peer: fmt.Sprintf("the plugin %q", p.child.spec.Name), Hung: p.child.kill, Lost: p.lost, CallLimit: callLimit, Relays: true,
	}
	return p, nil
}

// lost waits for the process to be gone, so that whoever sees the error also sees Done. It does
// not kill at once: a plugin drops its connection first when it ends, and then stops its commands.
func (p *Process) lost(why string) error {
	if !p.child.connected.Load() {
		p.child.kill(why)
	}
	p.child.end(why, closeLimit)
	return p.Err()
}

// watch finds a plugin that has stopped answering, or whose connection is lost.
func (p *Process) watch() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.child.done:
			return
		case <-ticker.C:
		}
		// An idle plugin is not pinged, since no call is waiting for it.
		if p.conn.inFlight.Load() == 0 {
			continue
		}
		stop := watchdog.AfterFunc(pingLimit, func() {
			if p.Alive() {
				p.child.kill(fmt.Sprintf("hung: it answered nothing for %v", pingLimit))
			}
		})
		// Any answer shows life, and the client itself deals with a lost connection.
		_ = p.client.Ping(context.Background())
		stop()
	}
}

// Describe returns what the plugin said of itself when it started.
func (p *Process) Describe() wire.Description { return p.description }

// Configure is called once, before any seam is used. If the plugin requires a
// sandbox, setup.Sandbox is served to it. Programs that it names go to
// setup.Protect, and mistakes come back as joined [*sdk.ConfigError] values.
func (p *Process) Configure(ctx context.Context, setup sdk.Setup) error {
	// With the sockets gone there is nothing left to connect to, or to clear up after a crash.
	defer p.child.removeSockets()
	p.configured.Store(true)
	var brokerID uint32
	if p.description.Needs(sdk.SeamSandbox) {
		if setup.Sandbox == nil {
			return sdk.Errorf(sdk.ErrInvalidConfig, "the plugin %q requires the seam %q, and none was given", p.child.spec.Name, sdk.SeamSandbox)
		}
		brokerID = p.broker.NextId()
		listener, err := p.broker.Accept(brokerID)
		if err != nil {
			return sdk.Errorf(sdk.ErrPluginFailed, "cannot offer the sandbox to the plugin %q through the broker: %v", p.child.spec.Name, err)
		}
		server := wire.NewServer(p.child.spec.Logger, grpc.Creds(credentials.NewTLS(&p.child.tls)))
		wire.RegisterSandbox(server, func() (sdk.Sandbox, error) { return setup.Sandbox, nil })
		p.sandboxServer.Store(server)
		go func() { _ = server.Serve(listener) }()
	}
	return p.client.Configure(ctx, setup, brokerID)
}

// Sandbox returns the plugin's sandbox seam, unvetted. It is also an [sdk.Surveyor].
func (p *Process) Sandbox() sdk.Sandbox { return p.client.Sandbox() }

// Surveyor returns that part of the plugin's sandbox seam.
func (p *Process) Surveyor() sdk.Surveyor { return p.client.Surveyor() }

// Shell returns the plugin's shell seam.
func (p *Process) Shell() sdk.Shell { return p.client.Shell() }

// Places returns that part of the plugin's shell seam.
func (p *Process) Places() sdk.Places { return p.client.Places() }

// FS returns the plugin's fs seam.
func (p *Process) FS() sdk.FS { return p.client.FS() }

// Approval returns the plugin's approval seam.
func (p *Process) Approval() sdk.Approval { return p.client.Approval() }

// Presets returns the plugin's presets seam.
func (p *Process) Presets() sdk.Presets { return p.client.Presets() }

// Snapshot returns the plugin's snapshot seam.
func (p *Process) Snapshot() sdk.Snapshot { return p.client.Snapshot() }

// PID returns the id of the process.
func (p *Process) PID() int { return p.child.process.Pid }

// Alive is false from the moment that the process is known to be ending, which is before Done.
func (p *Process) Alive() bool { return !p.child.ending.Load() }

// Done is closed when the process has ended. Close must still be called.
func (p *Process) Done() <-chan struct{} { return p.child.done }

// Err says why the process ended, or is nil while it runs.
func (p *Process) Err() error {
	select {
	case <-p.child.done:
		return sdk.Errorf(sdk.ErrPluginFailed, "the plugin %q %s; a call in flight may have had effects, and was not repeated%s",
			p.child.spec.Name, p.child.fate(), p.child.log.lastWords())
	default:
		return nil
	}
}

// Close ends the plugin, by force if it does not go by itself, and returns when it is gone.
func (p *Process) Close() {
	p.closeOnce.Do(func() {
		limit := idleCloseLimit
		if p.configured.Load() {
			limit = closeLimit
		}
		p.child.end("was shut down", limit)
		if server := p.sandboxServer.Load(); server != nil {
			server.Stop()
		}
		// Otherwise go-plugin would dial the process again, to ask it to stop.
		if p.grpc != nil {
			_ = p.grpc.Close()
		}
		p.plugin.Kill()
		p.child.removeSockets()
	})
}

// socketBase returns where to make the folder for a plugin's sockets, whose paths must stay near 100 bytes.
func socketBase() string {
	const room = 100 - len("/plugin-dir0123456789/plugin0123456789")
	for _, dir := range []string{os.TempDir(), "/tmp", os.Getenv("XDG_RUNTIME_DIR"), "/dev/shm"} {
		if len(dir) <= room && canHoldSockets(dir) {
			return dir
		}
	}
	return "/tmp"
}
