package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Claim returns the descriptor that the host passed under a token.
type Claim func(ctx context.Context, token uint64) (*os.File, error)

// NoDescriptors is the [Claim] of a connection that carries only bytes.
func NoDescriptors(context.Context, uint64) (*os.File, error) { return nil, errors.ErrUnsupported }

// RegisterShell serves the shell seam, with its places.
func RegisterShell(server *grpc.Server, provider Provider[sdk.Shell], claim Claim) {
	s := &shellServer{provider: provider, claim: claim}
	pb.RegisterShellServiceServer(server, s)
	pb.RegisterExpressServiceServer(server, expressServer{claim: claim, shell: s})
	pb.RegisterPlaceServiceServer(server, placesServer{provider: provider})
}

type shellServer struct {
	pb.UnimplementedShellServiceServer
	provider Provider[sdk.Shell]
	claim    Claim
}

func (s shellServer) Traits(ctx context.Context, _ *pb.ShellServiceTraitsRequest) (*pb.ShellServiceTraitsResponse, error) {
	shell, err := s.provider()
	if err != nil {
		return &pb.ShellServiceTraitsResponse{Error: encodeError(err)}, nil
	}
	traits, err := shell.Traits(ctx)
	return &pb.ShellServiceTraitsResponse{Error: encodeError(err), Traits: encodeTraits(traits)}, nil
}

// runStream is the plugin's end of one command, by gRPC or by [Express].
type runStream interface {
	Context() context.Context
	Recv() (*pb.RunRequest, error)
	Send(*pb.RunResponse) error
}

func (s shellServer) Run(stream pb.ShellService_RunServer) error { return s.serve(stream) }

func (s shellServer) serve(stream runStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(stream.Context())
	defer stop()
	c := &caller{out: sender[*pb.RunResponse]{stream: stream}, input: make(chan []byte, 1), gone: stream.Context().Done()}
	go c.receive(stream, stop)

	outcome, err := s.run(ctx, first.GetStart(), c)
	left := cmp.Or(outcome.Left, &sdk.Leftovers{})
	return c.out.finish(&pb.RunResponse{Event: &pb.RunResponse_Finished{Finished: &pb.RunFinished{
		Error: encodeError(err), ExitCode: int32(outcome.ExitCode), Signal: text(outcome.Signal),
		TimedOut: outcome.TimedOut, Report: encodeReport(outcome.Sandbox), LeftCount: uint32(left.Count), LeftCommands: toBytes(left.Commands),
		LimitHit: text(outcome.LimitHit), Usage: encodeUsage(outcome.Usage), OutputError: text(outcome.OutputError),
	}}})
}

func (s shellServer) run(ctx context.Context, start *pb.RunStart, c *caller) (sdk.Outcome, error) {
	streams := sdk.Streams{Stdout: output{c, false}, Stderr: output{c, true}, Started: c.started, Network: c.network}
	if start.GetIgnoresStarted() {
		streams.Started = func(*sdk.Report) {}
	}
	if start.GetHasStdin() {
		streams.Stdin = c
	}
	// Claim the descriptors before anything else can fail. An unclaimed pipe would stay open, and its
	// reader would never see the end.
	var claimErr error
	for w, token := range map[*io.Writer]uint64{&streams.Stdout: start.GetStdoutToken(), &streams.Stderr: start.GetStderrToken()} {
		if token == 0 {
			continue
		}
		file, err := s.claim(context.WithoutCancel(ctx), token)
		if err != nil {
			claimErr = err
			continue
		}
		defer func() { _ = file.Close() }()
		*w = file
	}
	if claimErr != nil {
		return sdk.Outcome{}, claimErr
	}
	shell, policy, err := s.provider.withPolicy(start.GetPolicy())
	if err != nil {
		return sdk.Outcome{}, err
	}
	return shell.Run(ctx, sdk.Command{
		Script: string(start.GetScript()), Argv: fromBytes(start.GetArgv()), Dir: string(start.GetDir()),
		HostEnv: fromBytes(start.GetHostEnv()), Env: fromBytes(start.GetEnv()), Session: start.GetSession(),
		Timeout: time.Duration(start.GetTimeoutNanos()), Policy: policy, TrustedPath: string(start.GetTrustedPath()),
		Injection: decodeInjection(start.GetInjection()),
	}, streams)
}

// caller is the host, as seen from inside one Run. It reads as the command's input.
type caller struct {
	out  sender[*pb.RunResponse]
	gone <-chan struct{}

	input  chan []byte
	unread []byte
	ended  bool

	stdoutBroken, stderrBroken atomic.Bool
}

func (c *caller) receive(stream runStream, stop func()) {
	for {
		msg, err := stream.Recv()
		if err != nil {
			stop()
			return
		}
		switch event := msg.GetEvent().(type) {
		case *pb.RunRequest_Stdin:
			select {
			case c.input <- event.Stdin:
			case <-c.gone:
			}
		case *pb.RunRequest_Broken:
			output{c, event.Broken == pb.Output_OUTPUT_STDERR}.broken().Store(true)
		default:
			// This is a stop, or an unknown event. An unknown event must not be ignored, so it also stops the command.
			stop()
		}
	}
}

func (c *caller) Read(p []byte) (int, error) {
	if len(c.unread) == 0 && !c.ended {
		if c.out.send(&pb.RunResponse{Event: &pb.RunResponse_StdinWanted{StdinWanted: &pb.RunStdinWanted{}}}) == nil {
			select {
			case c.unread = <-c.input:
			case <-c.gone:
			}
		}
		c.ended = len(c.unread) == 0
	}
	if c.ended {
		return 0, io.EOF
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *caller) started(report *sdk.Report) {
	_ = c.out.send(&pb.RunResponse{Event: &pb.RunResponse_Started{Started: &pb.RunStarted{Report: encodeReport(report)}}})
}

func (c *caller) network(d sdk.NetworkDecision) {
	_ = c.out.send(&pb.RunResponse{Event: &pb.RunResponse_Network{Network: &pb.NetworkDecision{
		Target: []byte(d.Target), Allowed: d.Allowed, Reason: text(d.Reason),
	}}})
}

// output is the command's stdout or stderr.
type output struct {
	caller *caller
	stderr bool
}

func (o output) broken() *atomic.Bool {
	if o.stderr {
		return &o.caller.stderrBroken
	}
	return &o.caller.stdoutBroken
}

func (o output) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, chunk) {
		if o.broken().Load() {
			return n, io.ErrClosedPipe
		}
		// gRPC may use a message after Send returns, and a Writer must not keep p.
		part = bytes.Clone(part)
		msg := &pb.RunResponse{Event: &pb.RunResponse_Stdout{Stdout: part}}
		if o.stderr {
			msg.Event = &pb.RunResponse_Stderr{Stderr: part}
		}
		if err := o.caller.out.send(msg); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

func encodeReport(r *sdk.Report) *pb.Report {
	if r == nil {
		return nil
	}
	return &pb.Report{
		Mode: modes.encode(r.Mode), Backend: text(r.Backend), Gaps: each(r.Gaps, text), Denied: r.Denied,
		Evidence: evidences.encode(r.Evidence), Denials: each(r.Denials, encodeDenial), Unshared: each(r.Unshared, text),
		Obstacles: each(r.Obstacles, func(o sdk.Obstacle) *pb.Obstacle { return &pb.Obstacle{Op: text(o.Op), Target: []byte(o.Target)} }),
	}
}
