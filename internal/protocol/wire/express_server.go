package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
)

// expressServer is the plugin's end of [Express]. It has one of the two seams.
type expressServer struct {
	pb.UnimplementedExpressServiceServer
	claim    Claim
	shell    *shellServer
	snapshot *snapshotServer
}

func (s expressServer) Serve(ctx context.Context, req *pb.ServeRequest) (*pb.ServeResponse, error) {
	file, err := s.claim(context.WithoutCancel(ctx), req.GetToken())
	if err != nil {
		return nil, err
	}
	socket, err := net.FileConn(file)
	if _ = file.Close(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := writeFramed(socket, &pb.ExpressReady{}); err != nil {
		return nil, err
	}

	// The reader goes on during a call, since that may be stopped. The calls run here, where a panic is rescued.
	calls := make(chan *expressCall)
	go func() {
		defer close(calls)
		cancel(readCalls(ctx, socket, calls))
	}()
	for call := range calls {
		if err := s.answer(call); err != nil {
			return nil, err
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &pb.ServeResponse{}, nil
}

func (s expressServer) answer(call *expressCall) (err error) {
	defer call.end()
	var response proto.Message
	switch first := call.first; {
	case first.GetRun() != nil && s.shell != nil:
		return s.shell.serve(call)
	case first.GetBegin() != nil && s.snapshot != nil:
		response, err = s.snapshot.Begin(call.ctx, first.GetBegin())
	case first.GetEnd() != nil && s.snapshot != nil:
		response, err = s.snapshot.End(call.ctx, first.GetEnd())
	default:
		err = status.Error(codes.Unimplemented, "it does not serve that call")
	}
	if err != nil {
		return err
	}
	return call.reply(response)
}

// readCalls hands on each new call, and gives a command the events that follow its start.
func readCalls(ctx context.Context, socket net.Conn, calls chan<- *expressCall) error {
	var last *expressCall
	for in := bufio.NewReaderSize(socket, usualStart); ; {
		message := &pb.ExpressCall{}
		if err := readFramed(in, message); err != nil {
			return err
		}
		if event := message.GetRun(); last != nil && event != nil && event.GetStart() == nil {
			select {
			case last.events <- event:
			case <-last.ctx.Done():
			}
			continue
		}
		last = &expressCall{first: message, socket: socket, events: make(chan *pb.RunRequest, 1)}
		last.ctx, last.end = context.WithCancel(ctx)
		last.events <- message.GetRun()
		select {
		case calls <- last:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// usualStart is room for a command with its policy and variables, so that it takes one read.
const usualStart = 16 << 10

// expressCall is a call that has arrived on the socket. For a command it is a [runStream].
type expressCall struct {
	ctx    context.Context
	end    func()
	first  *pb.ExpressCall
	socket net.Conn
	events chan *pb.RunRequest
}

func (c *expressCall) Context() context.Context     { return c.ctx }
func (c *expressCall) Send(m *pb.RunResponse) error { return c.reply(m) }

// reply sends nothing once the plugin has cancelled the call, as when it is shutting down.
// The host would take what the cancellation caused for the call's own outcome.
func (c *expressCall) reply(m proto.Message) error {
	if c.ctx.Err() != nil {
		return status.FromContextError(c.ctx.Err()).Err()
	}
	return writeFramed(c.socket, m)
}

func (c *expressCall) Recv() (*pb.RunRequest, error) {
	select {
	case event := <-c.events:
		return event, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
}
