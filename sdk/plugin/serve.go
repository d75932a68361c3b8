// Package plugin turns an implementation of a seam into a plugin program.
//
//	func main() {
//		plugin.Serve(sdk.Plugin[sdk.Sandbox]{
//			Name:    "my-runner",
//			Version: "1.0.0",
//			Configure: func(context.Context, sdk.Setup) (sdk.Sandbox, error) {
//				return runner{}, nil
//			},
//		})
//	}
package plugin

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

// Serve is the whole of a plugin's main function, and does not return. T must
// be [sdk.Sandbox], [sdk.Shell], [sdk.FS], [sdk.Approval], [sdk.Presets] or [sdk.Snapshot].
//
// It accepts connections only from the host that started the process. Before
// Configure runs, it takes the handshake's variables out of the environment,
// points stdin at /dev/null and marks inherited descriptors close-on-exec, so
// that none of them reaches a child. What is logged with [hclog.Default] shows
// in the host's log. A panic in a method fails that call alone; one in a
// goroutine of the plugin's own ends the process, and the host restarts it.
//
// When the host goes away, however that happens, Serve cancels the calls in
// flight, gives them a few seconds, closes the implementation and exits.
// Print nothing to stdout before calling it.
func Serve[T any](p sdk.Plugin[T]) {
	if err := serve(p); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve[T any](p sdk.Plugin[T]) error {
	svc, err := newService(p)
	if err != nil {
		return err
	}
	if os.Getenv(wire.CookieKey) != wire.CookieValue {
		return fmt.Errorf("this is a Cordon plugin, which Cordon starts itself; name it in the deployment file, as plugin %q %q { path = ... }, and run `cordon check`",
			svc.description.Seam, p.Name)
	}
	defer removeSockets(os.Getenv(goplugin.EnvUnixSocketDir))
	line, hello, err := openLifeline()
	if err != nil {
		return err
	}
	credentials, err := hello.TLS()
	if err != nil {
		return err
	}
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.LevelFromString(hello.LogLevel), Output: os.Stderr, JSONFormat: true})
	hclog.SetDefault(logger)
	svc.line = line

	// Once the host is dead, writing to the log pipe raises SIGPIPE, which must not cut the clean-up
	// short. The signal is caught and not ignored, because commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)

	served := make(chan struct{})
	go func() {
		defer close(served)
		goplugin.Serve(&goplugin.ServeConfig{
			HandshakeConfig: goplugin.HandshakeConfig{
				ProtocolVersion: sdk.ProtocolVersion, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue,
			},
			Plugins:     goplugin.PluginSet{"cordon": svc},
			TLSProvider: func() (*tls.Config, error) { return credentials, nil },
			GRPCServer:  func(opts []grpc.ServerOption) *grpc.Server { return wire.NewServer(logger, opts...) },
			Logger:      logger,
		})
	}()
	select {
	case <-line.cut:
	case <-signals:
	case <-served:
	case <-svc.stranded:
		err = errors.New("lost its connection to the host's sandbox")
	}
	if closeErr := svc.shutDown(sdk.StopGrace + time.Second); closeErr != nil {
		logger.Warn("could not close", "error", closeErr)
	}
	return err
}

// clearHandshake removes what the host put in the environment for go-plugin.
func clearHandshake() {
	for _, name := range []string{
		wire.CookieKey, "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", goplugin.EnvUnixSocketDir,
	} {
		_ = os.Unsetenv(name)
	}
}

// removeSockets clears up after a host that was killed before it could. It
// removes only what is named as go-plugin names its folders and sockets.
func removeSockets(dir string) {
	if !strings.HasPrefix(filepath.Base(dir), "plugin-dir") {
		return
	}
	// go-plugin may be creating a socket at this moment, first as an empty file. It can create no more
	// once the folder is gone.
	for range 5 {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), "plugin") && !entry.IsDir() {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
		if err := os.Remove(dir); err == nil || errors.Is(err, os.ErrNotExist) {
			return
		}
	}
}
