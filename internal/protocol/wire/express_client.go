package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
)

// Express is a connection to a plugin that makes Run, Begin and End over a plain socket, whenever that is free.
// Every command makes these calls, and gRPC would take longer than their work.
//
// The plugin serves the socket inside one long gRPC call. So a panic and the plugin's end are that
// call's, and look as they do for any other. To cancel, the host closes the socket.
type Express struct {
	grpc.ClientConnInterface
	// Pass hands the plugin one end of a new socket, and returns the other with the token.
	Pass func() (*net.UnixConn, uint64, error)

	// used keeps a process that makes only one call from paying for a socket.
	used atomic.Bool
	// busy is set by the exchange that has the lane.
	busy atomic.Bool
	lane *lane
}

// lane is the host's end of the socket.
type lane struct {
	socket *net.UnixConn
	in     *bufio.Reader
	// turn is held by an exchange, which may have more to read after the plugin has gone.
	turn sync.Mutex
	// ended is closed when the call that serves the socket has returned err.
	ended chan struct{}
	err   error
}

// Invoke implements [grpc.ClientConnInterface].
func (e *Express) Invoke(ctx context.Context, method string, args, reply any, opts ...grpc.CallOption) error {
	if method == pb.SnapshotService_Begin_FullMethodName || method == pb.SnapshotService_End_FullMethodName {
		if x := e.begin(ctx); x != nil {
			// If the request cannot be sent, receiving fails.
			_ = x.SendMsg(args)
			return x.RecvMsg(reply)
		}
	}
	return e.ClientConnInterface.Invoke(ctx, method, args, reply, opts...)
}

// NewStream implements [grpc.ClientConnInterface].
func (e *Express) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	if method == pb.ShellService_Run_FullMethodName {
		if x := e.begin(ctx); x != nil {
			return x, nil
		}
	}
	return e.ClientConnInterface.NewStream(ctx, desc, method, opts...)
}

// begin returns nil if the call must go by gRPC.
func (e *Express) begin(ctx context.Context) *exchange {
	if !e.used.Swap(true) || ctx.Err() != nil || e.busy.Swap(true) {
		return nil
	}
	if e.lane == nil {
		e.lane = e.open(ctx)
	}
	if e.lane == nil {
		e.busy.Store(false)
		return nil
	}
	e.lane.turn.Lock()
	x := &exchange{express: e, lane: e.lane, ctx: ctx}
	x.keep = context.AfterFunc(ctx, x.abandon)
	return x
}

// open returns nil unless the plugin has taken its end of the socket.
func (e *Express) open(ctx context.Context) *lane {
	socket, token, err := e.Pass()
	if err != nil {
		return nil
	}
	l := &lane{socket: socket, in: bufio.NewReader(socket), ended: make(chan struct{})}
	go func() {
		// This call is never cancelled. If it did not arrive, the plugin would keep its end of the socket for good.
		_, l.err = pb.NewExpressServiceClient(e.ClientConnInterface).Serve(context.Background(), &pb.ServeRequest{Token: token})
		close(l.ended)
		l.hangUp()
		l.turn.Lock()
		defer l.turn.Unlock()
		_ = socket.Close()
	}()
	keep := context.AfterFunc(ctx, l.hangUp)
	if err := readFramed(l.in, &pb.ExpressReady{}); !keep() || err != nil {
		_ = socket.Close()
		return nil
	}
	return l
}

// hangUp ends every wait on the socket. What has arrived can still be read.
func (l *lane) hangUp() { _, _ = l.socket.CloseRead(), l.socket.CloseWrite() }

// exchange is one call's turn on the lane. It is a [grpc.ClientStream].
type exchange struct {
	express *Express
	lane    *lane
	ctx     context.Context
	// keep stops ctx from abandoning the exchange, and is false if it is too late for that. Whoever
	// wins gives the lane up, so that happens once.
	keep func() bool

	// sending guards over, after which a message would be taken for the next call's.
	sending sync.Mutex
	over    bool
}

func (x *exchange) SendMsg(m any) error {
	var call pb.ExpressCall
	switch request := m.(type) {
	case *pb.BeginRequest:
		call.Request = &pb.ExpressCall_Begin{Begin: request}
	case *pb.EndRequest:
		call.Request = &pb.ExpressCall_End{End: request}
	case *pb.RunRequest:
		call.Request = &pb.ExpressCall_Run{Run: request}
	}
	x.sending.Lock()
	defer x.sending.Unlock()
	if x.over {
		return io.EOF
	}
	err := writeFramed(x.lane.socket, &call)
	if err != nil {
		// No answer will come, so the receiver must not wait for one.
		x.lane.hangUp()
	}
	if _, broke := errors.AsType[*net.OpError](err); broke {
		// As in gRPC, receiving gives the reason.
		return io.EOF
	}
	return err
}

func (x *exchange) RecvMsg(m any) error {
	if err := readFramed(x.lane.in, m.(proto.Message)); err != nil {
		return x.fail(err)
	}
	if event, streams := m.(*pb.RunResponse); streams && event.GetFinished() == nil {
		return nil
	}
	x.sending.Lock()
	defer x.sending.Unlock()
	x.over = true
	if x.keep() {
		x.lane.turn.Unlock()
		x.express.busy.Store(false)
	}
	return nil
}

// fail returns the status of the call that served the socket, which says more than the socket's own error.
func (x *exchange) fail(err error) error {
	_ = x.lane.socket.Close()
	select {
	case <-x.lane.ended:
	case <-x.ctx.Done():
		return status.FromContextError(x.ctx.Err()).Err()
	}
	if x.keep() {
		x.abandon()
	}
	if x.lane.err != nil {
		return x.lane.err
	}
	return status.Errorf(codes.Internal, "its socket broke: %v", err)
}

// abandon ends the lane, and leaves the next call to open another.
func (x *exchange) abandon() {
	_ = x.lane.socket.Close()
	x.lane.turn.Unlock()
	x.express.lane = nil
	x.express.busy.Store(false)
}

func (x *exchange) Context() context.Context   { return x.ctx }
func (*exchange) Header() (metadata.MD, error) { return nil, errors.ErrUnsupported }
func (*exchange) Trailer() metadata.MD         { return nil }
func (*exchange) CloseSend() error             { return errors.ErrUnsupported }
