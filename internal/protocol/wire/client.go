package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cordon/cordon/internal/protocol/watchdog"
	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Client is the calling end of one connection.
type Client struct {
	Conn grpc.ClientConnInterface
	// Peer names the other end in errors, such as `the plugin "bash-sandbox"`.
	Peer string
	// Hung ends a peer that is stuck. Lost ends a peer whose connection has failed, and returns the
	// error for its calls. Both take a clause that follows the peer's name.
	Hung func(why string)
	Lost func(why string) error
	// CallLimit is how long a call that waits for no command and no person may take. Zero means no limit.
	// Hung is needed only with a limit, or to run commands.
	CallLimit time.Duration
	// StopLimit, unless it is zero, replaces the usual time that a shell has to finish a command which was stopped.
	StopLimit time.Duration
	// Relays says that the peer passes on a call that names a place, and limits that call itself.
	Relays bool
	// Pass, if not nil, hands the peer the descriptor behind w and returns its
	// token, or zero if w has to be streamed.
	Pass func(w io.Writer) uint64
}

// relayedStopLimit leaves a peer ample time to give up on a place, and to find out what became of it.
const relayedStopLimit = time.Minute

// at returns the client for a call in a place, which may be zero. Ending the peer because one place
// is slow would also end the calls in every other place.
func (c *Client) at(place sdk.Place) *Client {
	if !c.Relays || place == (sdk.Place{}) {
		return c
	}
	patient := *c
	patient.CallLimit, patient.StopLimit = 0, relayedStopLimit
	return &patient
}

type response interface{ GetError() *pb.Error }

// call makes one unary call, and turns every kind of failure into a coded error.
func call[Req any, Resp response](ctx context.Context, c *Client, method func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req) (Resp, error) {
	if c.CallLimit > 0 {
		defer watchdog.AfterFunc(c.CallLimit, func() {
			c.Hung(fmt.Sprintf("hung: it left a call unanswered for %v", c.CallLimit))
		})()
	}
	resp, err := method(ctx, req)
	if err != nil {
		return resp, c.failure(ctx, err)
	}
	return resp, decodeError(resp.GetError())
}

// failure explains an error of gRPC itself.
func (c *Client) failure(ctx context.Context, err error) error {
	if errors.Is(err, io.EOF) {
		return c.violation("it ended a call without a result")
	}
	st := status.Convert(err)
	// The peer's copy of a deadline can expire a moment before ours.
	deadline, limited := ctx.Deadline()
	switch {
	case ctx.Err() != nil, limited && !time.Now().Before(deadline):
		return c.cancelled()
	case st.Code() == codes.Unavailable, st.Code() == codes.Canceled:
		return c.Lost("lost its connection: " + sdk.Visible(st.Message()))
	case st.Code() == codes.ResourceExhausted:
		return sdk.NewError(sdk.ErrInvalidArgs, "a message to or from %s is over the limit of %d MiB", c.Peer, maxMessage>>20).
			WithFix("ask for less at a time")
	}
	return sdk.Errorf(sdk.ErrPluginFailed, "%s failed a call: %s", c.Peer, sdk.Visible(st.Message()))
}

func (c *Client) cancelled() error {
	return sdk.Errorf(sdk.ErrCancelled, "the call to %s was cancelled", c.Peer)
}

func (c *Client) violation(what string) error {
	return sdk.NewError(sdk.ErrPluginFailed, "%s broke the protocol: %s", c.Peer, what).
		WithFix("report this to its author")
}

// sender lets several goroutines send on one stream, which gRPC does not allow.
type sender[M any] struct {
	mu     sync.Mutex
	stream interface{ Send(M) error }
}

func (s *sender[M]) send(m M) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == nil {
		return io.ErrClosedPipe
	}
	return s.stream.Send(m)
}

// finish sends the last message. A server must not touch its stream once the handler has returned.
func (s *sender[M]) finish(m M) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	stream := s.stream
	s.stream = nil
	return stream.Send(m)
}
