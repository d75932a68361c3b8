package remote

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/duplex"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

var somewhere = sdk.Place{Key: "key", Instance: "instance"}

// counter is a place that counts its connections and commands.
type counter struct {
	Keeper
	connections, commands atomic.Int32
}

func (*counter) Ensure(context.Context, sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	return sdk.PlaceInfo{Place: somewhere}, nil
}

func (c *counter) Connect(context.Context, sdk.Place) (io.ReadWriteCloser, error) {
	c.connections.Add(1)
	near, far := net.Pipe()
	go duplex.Serve(far, func(server *grpc.Server) {
		wire.RegisterShell(server, func() (sdk.Shell, error) { return c, nil }, wire.NoDescriptors)
	})
	return near, nil
}

func (*counter) Traits(context.Context) (sdk.Traits, error) { return sdk.Traits{World: "inside"}, nil }

func (c *counter) Run(_ context.Context, cmd sdk.Command, _ sdk.Streams) (sdk.Outcome, error) {
	c.commands.Add(1)
	if cmd.Script != "true" {
		return sdk.Outcome{}, sdk.NewError(sdk.ErrSpawnFailed, "%s", cmd.Script).WithFix("%s", cmd.Script)
	}
	return sdk.Outcome{}, nil
}

func TestACommandMakesNoConnection(t *testing.T) {
	place := &counter{}
	s := Shell(place, "test").(shell)
	if _, err := s.Enter(t.Context(), sdk.PlaceRequest{Key: somewhere.Key}); err != nil {
		t.Fatal(err)
	}
	cmd := sdk.Command{Script: "true", Policy: sdk.Policy{Mode: sdk.DangerFullAccess, Root: "/work", Place: somewhere}}
	if _, err := s.Run(t.Context(), cmd, sdk.Streams{}); err != nil {
		t.Fatal(err)
	}
	s.drop(somewhere.Key)
	_, err := s.Run(t.Context(), cmd, sdk.Streams{})
	if sdk.CodeOf(err) != sdk.ErrConnectionLost || place.connections.Load() != 1 || place.commands.Load() != 1 {
		t.Errorf("%v, after %d connections and %d commands", err, place.connections.Load(), place.commands.Load())
	}
}

func TestAPlacesErrorCannotDriveATerminal(t *testing.T) {
	s := Shell(&counter{}, "test").(shell)
	defer func() { _ = s.Close() }()
	if _, err := s.Enter(t.Context(), sdk.PlaceRequest{Key: somewhere.Key}); err != nil {
		t.Fatal(err)
	}
	_, err := s.Run(t.Context(), sdk.Command{Script: "a\x1b[2J\tb", Policy: sdk.Policy{Mode: sdk.DangerFullAccess, Root: "/work", Place: somewhere}}, sdk.Streams{})
	if sdk.CodeOf(err) != sdk.ErrSpawnFailed || err.Error() != "a\uFFFD[2J\tb; a\uFFFD[2J\tb" {
		t.Errorf("%q", err)
	}
}

// slowFiles answers once the host has given up on it, or after a while.
type slowFiles struct {
	sdk.FS
	hung chan struct{}
	wait time.Duration
}

func (f slowFiles) Locate(context.Context, string, sdk.Policy) (string, error) {
	select {
	case <-f.hung:
		return "hung", nil
	case <-time.After(f.wait):
		return "answered", nil
	}
}

func TestASlowPlaceDoesNotEndThePlugin(t *testing.T) {
	for _, c := range []struct {
		place sdk.Place
		wait  time.Duration
		want  string
	}{{somewhere, 200 * time.Millisecond, "answered"}, {sdk.Place{}, time.Minute, "hung"}} {
		plugin := slowFiles{hung: make(chan struct{}), wait: c.wait}
		near, far := net.Pipe()
		go duplex.Serve(far, func(server *grpc.Server) { wire.RegisterFS(server, func() (sdk.FS, error) { return plugin, nil }) })
		conn, err := duplex.Dial(near)
		if err != nil {
			t.Fatal(err)
		}
		host := &wire.Client{Conn: conn, CallLimit: time.Millisecond, Relays: true, Hung: func(string) { close(plugin.hung) }}
		if got, err := host.FS().Locate(t.Context(), "/work/a", sdk.Policy{Mode: sdk.DangerFullAccess, Root: "/work", Place: c.place}); got != c.want {
			t.Errorf("in %+v: %q, %v", c.place, got, err)
		}
		_ = conn.Close()
	}
}
