//go:build linux || darwin

package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

type confineFunc func()

func (f confineFunc) Confine(_ context.Context, argv []string, _ sdk.Policy) (sdk.Confinement, error) {
	f()
	return sdk.Confinement{Argv: append([]string{"/runner"}, argv...)}, nil
}

// The sockets exist only until Configure returns, so they are tried from inside it.
func TestOnlyThePluginsOwnKeyConnects(t *testing.T) {
	p := launchFixture(t, "dependent", nil)
	own, err := p.child.hello.TLS()
	if err != nil {
		t.Fatal(err)
	}
	another, err := launchFixture(t, "fs", nil).child.hello.TLS()
	if err != nil {
		t.Fatal(err)
	}
	presenting := func(certificates []tls.Certificate) credentials.TransportCredentials {
		config := own.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &append(certificates, tls.Certificate{})[0], nil
		}
		return credentials.NewTLS(config)
	}
	var sockets, programs []string
	try := func() {
		sockets, _ = filepath.Glob(p.child.socketDir + "/*")
		for _, socket := range sockets {
			for name, creds := range map[string]credentials.TransportCredentials{
				"its own key": presenting(own.Certificates), "another plugin's key": presenting(another.Certificates),
				"no key": presenting(nil), "plain text": insecure.NewCredentials(),
			} {
				conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(creds))
				if err != nil {
					t.Error(err)
					return
				}
				_, err = pb.NewPluginServiceClient(conn).Ping(t.Context(), &pb.PingRequest{})
				if connected := status.Code(err) != codes.Unavailable; connected != (name == "its own key") {
					t.Errorf("%s with %s: %v", socket, name, err)
				}
				_ = conn.Close()
			}
		}
	}
	err = p.Configure(t.Context(), sdk.Setup{Sandbox: confineFunc(try), Protect: func(program string) { programs = append(programs, program) }})
	if err != nil || len(sockets) != 2 || !slices.Equal(programs, []string{"/runner"}) {
		t.Errorf("got %v, the sockets %v and the programs %v", err, sockets, programs)
	}
	if _, err := os.Stat(p.child.socketDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the sockets outlived Configure: %v", err)
	}
}

func TestStoppedPlugin(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for -short")
	}
	t.Parallel()
	bothWays(t, func(t *testing.T, p *Process) {
		t.Parallel()
		_, err := p.Shell().Run(t.Context(), script("deaf"), sdk.Streams{Started: func(*sdk.Report) { _ = syscall.Kill(p.PID(), syscall.SIGSTOP) }})
		wantError(t, err, sdk.ErrPluginFailed, "hung: it answered nothing")
	})

	p := configured(t, "shell")
	if err := syscall.Kill(p.PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	p.Close()
	wantError(t, p.Err(), sdk.ErrPluginFailed, "was shut down")
}

func TestLogIsGatheredAsText(t *testing.T) {
	var log bytes.Buffer
	p := launchFixture(t, "shell", hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Warn}))
	if err := p.Configure(t.Context(), sdk.Setup{}); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Shell().Run(t.Context(), script("log"), sdk.Streams{}); err != nil {
		t.Fatal(err)
	}
	p.Close()
	if got := log.String(); !strings.HasSuffix(got, `[WARN]  shell: a\x1b[2Jb: key=7`+"\n") || strings.Count(got, "\n") != 1 {
		t.Errorf("the log is %q", got)
	}
}

func TestAnyTempFolder(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 120))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{long, "/no/such/folder", "relative"} {
		t.Setenv("TMPDIR", dir)
		if _, err := configured(t, "shell").Shell().Traits(t.Context()); err != nil {
			t.Errorf("TMPDIR=%s: %v", dir, err)
		}
	}
}

func TestCloseLetsCommandsBeStopped(t *testing.T) {
	bothWays(t, func(t *testing.T, p *Process) {
		cmd := script("tidy")
		cmd.Dir = t.TempDir()
		_, err := p.Shell().Run(t.Context(), cmd, sdk.Streams{Started: func(*sdk.Report) { go p.Close() }})
		wantError(t, err, sdk.ErrPluginFailed, "was shut down")
		if _, err := os.Stat(cmd.Dir + "/tidied"); err != nil {
			t.Errorf("the plugin was killed while it stopped its command: %v", err)
		}
	})
}
