package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// service is the part of the protocol that every plugin has.
type service[T any] struct {
	goplugin.NetRPCUnsupportedPlugin
	pb.UnimplementedPluginServiceServer

	plugin      sdk.Plugin[T]
	description wire.Description
	// register adds the service of T's seam.
	register func(*grpc.Server)
	line     *lifeline
	broker   *goplugin.GRPCBroker
	server   atomic.Pointer[grpc.Server]

	configuring atomic.Bool
	impl        atomic.Pointer[T]
	// stranded is signalled when the connection to the host's sandbox is lost for good.
	stranded chan struct{}
}

func newService[T any](p sdk.Plugin[T]) (*service[T], error) {
	s := &service[T]{plugin: p, stranded: make(chan struct{}, 1)}
	d := wire.Description{Name: p.Name, Version: p.Version, Protocol: sdk.ProtocolVersion, Requires: p.Requires, Schema: p.Schema}
	switch provider := any(wire.Provider[T](s.configured)).(type) {
	case wire.Provider[sdk.Sandbox]:
		d.Seam, s.register = sdk.SeamSandbox, func(g *grpc.Server) { wire.RegisterSandbox(g, provider) }
	case wire.Provider[sdk.Shell]:
		d.Seam, s.register = sdk.SeamShell, func(g *grpc.Server) { wire.RegisterShell(g, provider, s.line.claim) }
		d.AcceptsDescriptors, d.ServesExpress = true, true
	case wire.Provider[sdk.FS]:
		d.Seam, s.register = sdk.SeamFS, func(g *grpc.Server) { wire.RegisterFS(g, provider) }
	case wire.Provider[sdk.Approval]:
		d.Seam, s.register = sdk.SeamApproval, func(g *grpc.Server) { wire.RegisterApproval(g, provider) }
	case wire.Provider[sdk.Presets]:
		d.Seam, s.register = sdk.SeamPresets, func(g *grpc.Server) { wire.RegisterPresets(g, provider) }
	case wire.Provider[sdk.Snapshot]:
		d.Seam, s.register = sdk.SeamSnapshot, func(g *grpc.Server) { wire.RegisterSnapshot(g, provider, s.line.claim) }
		d.ServesExpress = true
	default:
		return nil, fmt.Errorf("%v is not a seam; use sdk.Plugin[sdk.Sandbox], or Shell, FS, Approval, Presets or Snapshot", reflect.TypeFor[T]())
	}
	if p.Name == "" || p.Configure == nil {
		return nil, errors.New("an sdk.Plugin needs a Name and a Configure function")
	}
	s.description = d
	return s, nil
}

func (s *service[T]) configured() (T, error) {
	if impl := s.impl.Load(); impl != nil {
		return *impl, nil
	}
	var none T
	return none, sdk.Errorf(sdk.ErrPluginFailed, "the plugin %q was called before it was configured", s.plugin.Name)
}

// GRPCServer is called by go-plugin, once it has read the environment.
func (s *service[T]) GRPCServer(broker *goplugin.GRPCBroker, server *grpc.Server) error {
	clearHandshake()
	s.broker = broker
	pb.RegisterPluginServiceServer(server, s)
	s.register(server)
	s.server.Store(server)
	return nil
}

func (s *service[T]) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *service[T]) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return s.description.Encode(), nil
}

func (s *service[T]) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{}, nil
}

func (s *service[T]) Configure(ctx context.Context, req *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	if s.configuring.Swap(true) {
		return wire.EncodeConfigured(nil, sdk.Errorf(sdk.ErrInvalidArgs, "the plugin %q is already configured", s.plugin.Name)), nil
	}
	var (
		mu       sync.Mutex
		programs []string
	)
	setup := wire.DecodeSetup(req)
	setup.Protect = func(program string) {
		mu.Lock()
		defer mu.Unlock()
		programs = append(programs, program)
	}
	err := s.configure(ctx, setup, req.GetSandboxBrokerId())
	go wire.Warm(s.description.Seam)
	mu.Lock()
	defer mu.Unlock()
	return wire.EncodeConfigured(programs, err), nil
}

func (s *service[T]) configure(ctx context.Context, setup sdk.Setup, brokerID uint32) error {
	connected := func() error { return nil }
	if s.description.Needs(sdk.SeamSandbox) {
		conn, err := s.broker.DialWithOptions(brokerID, wire.DialOptions()...)
		if err != nil {
			return fmt.Errorf("reaching the sandbox through the host: %w", err)
		}
		setup.Sandbox = (&wire.Client{Conn: conn, Peer: "the host's sandbox", Lost: s.strand}).Sandbox()
		connected = func() error { return awaitReady(ctx, conn) }
	}
	impl, err := s.plugin.Configure(ctx, setup)
	if err != nil {
		return err
	}
	if any(impl) == nil {
		return errors.New("its Configure returned neither an implementation nor an error")
	}
	s.impl.Store(&impl)
	// The host removes the sandbox's socket as soon as Configure has answered, so the connection must be made now.
	return connected()
}

func awaitReady(ctx context.Context, conn *grpc.ClientConn) error {
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		conn.Connect()
		if state == connectivity.TransientFailure || !conn.WaitForStateChange(ctx, state) {
			return errors.New("could not connect to the sandbox through the host")
		}
	}
	return nil
}

// strand ends the process, since only a restart gets it a new connection.
func (s *service[T]) strand(why string) error {
	select {
	case s.stranded <- struct{}{}:
	default:
	}
	return sdk.Errorf(sdk.ErrPluginFailed, "the plugin %q cannot reach the sandbox: it %s", s.plugin.Name, why)
}

// shutDown cancels the calls in flight, waits at most limit for them, and closes the implementation.
func (s *service[T]) shutDown(limit time.Duration) error {
	if server := s.server.Load(); server != nil {
		drained := make(chan struct{})
		go func() {
			server.Stop()
			close(drained)
		}()
		select {
		case <-drained:
		case <-time.After(limit):
		}
	}
	if impl := s.impl.Load(); impl != nil {
		if closer, ok := any(*impl).(io.Closer); ok {
			return closer.Close()
		}
	}
	return nil
}
