package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/protocol/watchdog"
	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/internal/writeerr"
	"github.com/cordon/cordon/sdk"
)

const (
	// chunk is the most input or output that one message carries.
	chunk = 64 << 10
	// stopLimit is how long a shell has to finish a command that was stopped or timed out.
	stopLimit = sdk.StopGrace + 7*time.Second
)

// Shell returns the peer's shell seam.
func (c *Client) Shell() sdk.Shell { return shellClient{c, pb.NewShellServiceClient(c.Conn)} }

type shellClient struct {
	client *Client
	rpc    pb.ShellServiceClient
}

func (s shellClient) Traits(ctx context.Context) (sdk.Traits, error) {
	resp, err := call(ctx, s.client, s.rpc.Traits, &pb.ShellServiceTraitsRequest{})
	if err != nil {
		return sdk.Traits{}, err
	}
	return s.client.decodeTraits(resp.GetTraits())
}

func (s shellClient) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	policy, err := encodePolicy(cmd.Policy)
	if err != nil {
		return sdk.Outcome{}, err
	}
	if ctx.Err() != nil {
		return sdk.Outcome{}, s.client.cancelled()
	}
	// The stream outlives ctx, because a stopped command still has an outcome.
	streamCtx, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	stream, err := s.rpc.Run(streamCtx)
	if err != nil {
		return sdk.Outcome{}, s.client.failure(streamCtx, err)
	}
	start := &pb.RunStart{
		Script: []byte(cmd.Script), Argv: toBytes(cmd.Argv), Dir: []byte(cmd.Dir),
		HostEnv: toBytes(cmd.HostEnv), Env: toBytes(cmd.Env), TimeoutNanos: int64(cmd.Timeout),
		Policy: policy, HasStdin: streams.Stdin != nil, TrustedPath: []byte(cmd.TrustedPath), Session: text(cmd.Session),
		Injection: encodeInjection(cmd.Injection), IgnoresStarted: streams.Started == nil,
	}
	if s.client.Pass != nil {
		start.StdoutToken, start.StderrToken = s.client.Pass(streams.Stdout), s.client.Pass(streams.Stderr)
	}
	r := &remoteRun{
		client: s.client.at(cmd.Policy.Place), stream: stream, streams: streams, out: sender[*pb.RunRequest]{stream: stream},
		direct: start.GetStdoutToken() != 0 || start.GetStderrToken() != 0,
	}
	// io.EOF means that the stream is over, and Recv has the reason.
	if err := r.out.send(&pb.RunRequest{Event: &pb.RunRequest_Start{Start: start}}); err != nil && !errors.Is(err, io.EOF) {
		return sdk.Outcome{}, s.client.failure(streamCtx, err)
	}
	defer context.AfterFunc(ctx, func() {
		go r.insist(streamCtx)
		_ = r.out.send(&pb.RunRequest{Event: &pb.RunRequest_Stop{Stop: &pb.RunStop{}}})
	})()
	if cmd.Timeout > 0 {
		defer time.AfterFunc(cmd.Timeout, func() { r.insist(streamCtx) }).Stop()
	}
	return r.receive(streamCtx)
}

// remoteRun is the host's end of one command.
type remoteRun struct {
	client  *Client
	stream  pb.ShellService_RunClient
	out     sender[*pb.RunRequest]
	streams sdk.Streams
	// direct is true if the plugin writes to the caller's own files.
	direct bool
	// writes goes up before and after each write to the caller, so it is odd during one.
	writes atomic.Uint64
	// wanted wakes the goroutine that reads stdin, once there is one.
	wanted chan struct{}
	// outputError is for [sdk.Outcome].
	outputError string
}

// insist ends a plugin that does not finish a command that should be over, which
// also ends the command. Time spent on a slow reader of the output is not held against it.
func (r *remoteRun) insist(running context.Context) {
	for {
		before := r.writes.Load()
		expired := make(chan struct{})
		stop := watchdog.AfterFunc(cmp.Or(r.client.StopLimit, stopLimit), func() { close(expired) })
		select {
		case <-running.Done():
			stop()
			return
		case <-expired:
		}
		if slowReader := before%2 == 1 || r.writes.Load() != before || r.direct && backedUp(r.streams); !slowReader {
			r.client.Hung("hung: it did not end a command that was stopped or had timed out")
			return
		}
	}
}

func (r *remoteRun) receive(running context.Context) (sdk.Outcome, error) {
	stdout, stderr := r.streams.Stdout, r.streams.Stderr
	for {
		msg, err := r.stream.Recv()
		if err != nil {
			return sdk.Outcome{}, r.client.failure(running, err)
		}
		switch event := msg.GetEvent().(type) {
		case *pb.RunResponse_Stdout:
			r.deliver(&stdout, pb.Output_OUTPUT_STDOUT, event.Stdout)
		case *pb.RunResponse_Stderr:
			r.deliver(&stderr, pb.Output_OUTPUT_STDERR, event.Stderr)
		case *pb.RunResponse_StdinWanted:
			r.wantStdin(running)
		case *pb.RunResponse_Started:
			report, err := r.decodeReport(event.Started.GetReport())
			if err != nil {
				return sdk.Outcome{}, err
			}
			if r.streams.Started != nil {
				r.streams.Started(report)
			}
		case *pb.RunResponse_Network:
			if n := event.Network; r.streams.Network != nil {
				r.streams.Network(sdk.NetworkDecision{Target: string(n.GetTarget()), Allowed: n.GetAllowed(), Reason: n.GetReason()})
			}
		case *pb.RunResponse_Finished:
			f := event.Finished
			if f.GetError() != nil {
				return sdk.Outcome{}, decodeError(f.GetError())
			}
			report, err := r.decodeReport(f.GetReport())
			outcome := sdk.Outcome{ExitCode: int(f.GetExitCode()), Signal: f.GetSignal(), TimedOut: f.GetTimedOut(), Sandbox: report}
			outcome.LimitHit, outcome.Usage = sdk.Limit(f.GetLimitHit()), decodeUsage(f.GetUsage())
			outcome.OutputError = cmp.Or(r.outputError, f.GetOutputError())
			if f.GetLeftCount() > 0 {
				outcome.Left = &sdk.Leftovers{Count: int(f.GetLeftCount()), Commands: fromBytes(f.GetLeftCommands())}
			}
			return outcome, err
		default:
			return sdk.Outcome{}, r.client.violation("it sent an unknown event")
		}
	}
}

// deliver writes output to *w, and forgets a writer that fails.
func (r *remoteRun) deliver(w *io.Writer, which pb.Output, data []byte) {
	if *w == nil {
		return
	}
	r.writes.Add(1)
	_, err := (*w).Write(data)
	r.writes.Add(1)
	if err != nil {
		*w, r.outputError = nil, cmp.Or(r.outputError, writeerr.Reason(err))
		_ = r.out.send(&pb.RunRequest{Event: &pb.RunRequest_Broken{Broken: which}})
	}
}

func (r *remoteRun) wantStdin(running context.Context) {
	if r.wanted == nil {
		r.wanted = make(chan struct{}, 1)
		go r.feed(running)
	}
	select {
	case r.wanted <- struct{}{}:
	default:
	}
}

// feed answers each request for input with one read. Any error ends the input.
func (r *remoteRun) feed(running context.Context) {
	ended := r.streams.Stdin == nil
	for {
		select {
		case <-running.Done():
			return
		case <-r.wanted:
		}
		buf, n := make([]byte, chunk), 0
		for n == 0 && !ended && running.Err() == nil {
			var err error
			n, err = r.streams.Stdin.Read(buf)
			ended = err != nil
		}
		_ = r.out.send(&pb.RunRequest{Event: &pb.RunRequest_Stdin{Stdin: buf[:n]}})
	}
}

func (r *remoteRun) decodeReport(encoded *pb.Report) (*sdk.Report, error) {
	if encoded == nil {
		return nil, nil
	}
	denials, obstacles := encoded.GetDenials(), encoded.GetObstacles()
	report := &sdk.Report{
		Mode: modes.decode(encoded.GetMode()), Backend: encoded.GetBackend(), Gaps: names[sdk.Gap](encoded.GetGaps()),
		Denied: encoded.GetDenied(), Evidence: evidences.decode(encoded.GetEvidence()), Unshared: names[sdk.Resource](encoded.GetUnshared()),
		Denials: each(denials[:min(len(denials), sdk.MaxDenials)], decodeDenial),
		Obstacles: each(obstacles[:min(len(obstacles), sdk.MaxDenials)], func(o *pb.Obstacle) sdk.Obstacle {
			return sdk.Obstacle{Op: sdk.Op(o.GetOp()), Target: string(o.GetTarget())}
		}),
	}
	if report.Mode == "" || report.Evidence == "" && encoded.GetEvidence() != pb.Evidence_EVIDENCE_UNSPECIFIED {
		return nil, r.client.violation("its report has an unknown mode or kind of evidence")
	}
	return report, nil
}
