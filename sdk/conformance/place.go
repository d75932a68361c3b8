package conformance

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/internal/protocol/duplex"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

// A place shares no file and no socket with this machine, so the checks run in it, outside its sandbox, as one
// full-access command. They call the plugin back over that command's stdio, and send their results on its stderr.

const defaultRoot = "/cordon-check"

// finding is one line from the checks in a place. The last has Done set, so that a run which was cut
// short does not count as a pass.
type finding struct {
	Result Result
	Done   bool
}

// inPlace makes a place, has the checks run there, and removes it.
func (s *suite) inPlace(ctx context.Context, p *client.Process, report func(Result)) error {
	keeper := p
	if s.target.Seam != sdk.SeamShell {
		if s.target.Shell == nil {
			return sdk.NewError(sdk.ErrInvalidArgs, "the plugin acts in places, which only its shell can make").WithFix("name that in Target.Shell")
		}
		var err error
		if keeper, err = s.start(ctx, *s.target.Shell, sdk.SeamShell); err != nil {
			return err
		}
	}
	req := sdk.PlaceRequest{Key: randomKey(), Owner: randomKey(), Session: "conformance", Root: cmp.Or(s.target.Root, defaultRoot), Network: sdk.NetworkAllow}
	s.cleanup = append(s.cleanup, func() {
		ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
		defer cancel()
		// If the place cannot be removed now, it ends once it has been idle.
		_ = keeper.Places().Remove(ctx, req.Key)
	})
	info, err := keeper.Places().Enter(ctx, req)
	if err != nil {
		return err
	}

	stdin, toChecks := io.Pipe()
	fromChecks, stdout := io.Pipe()
	findings, stderr := io.Pipe()
	var served sync.WaitGroup
	served.Go(func() {
		duplex.Serve(stream{fromChecks, toChecks}, func(server *grpc.Server) {
			wire.RegisterShell(server, func() (sdk.Shell, error) { return placedShell{p.Shell(), info.Place}, nil }, wire.NoDescriptors)
			wire.RegisterFS(server, func() (sdk.FS, error) { return placedFS{p.FS(), info.Place}, nil })
		})
	})
	var unfinished error
	served.Go(func() { unfinished = readFindings(findings, report) })
	_, err = keeper.Shell().Run(ctx, sdk.Command{
		Argv: []string{sdk.InsideProgram, "--check", string(s.target.Seam)}, Dir: req.Root,
		Policy: sdk.Policy{Mode: sdk.DangerFullAccess, Root: req.Root, Place: info.Place},
	}, sdk.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	_, _, _ = stdin.Close(), stdout.Close(), stderr.Close()
	served.Wait()
	return cmp.Or(err, unfinished)
}

func randomKey() string {
	key := make([]byte, 16)
	_, _ = rand.Read(key)
	return hex.EncodeToString(key)
}

func readFindings(from io.ReadCloser, report func(Result)) error {
	defer func() { _ = from.Close() }()
	last := "they printed nothing"
	for lines := bufio.NewScanner(from); lines.Scan(); {
		var f finding
		switch {
		case json.Unmarshal(lines.Bytes(), &f) != nil:
			last = lines.Text()
		case f.Done:
			return nil
		default:
			last = "the last was " + f.Result.Check
			report(f.Result)
		}
	}
	return sdk.Errorf(sdk.ErrPluginFailed, "the checks in the place did not finish: %s", sdk.Visible(last))
}

type stream struct {
	io.Reader
	io.WriteCloser
}

// RunInside is the half of [Run] that cordon-inside carries out, for a plugin with [sdk.FeaturePlaces].
// It uses the process's stdio and working folder. Nothing else needs to call it.
func RunInside(ctx context.Context, seam sdk.Seam) error {
	conn, err := duplex.Dial(stream{os.Stdin, os.Stdout})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	lost := func(why string) error { return sdk.Errorf(sdk.ErrPluginFailed, "the suite %s", why) }
	// The suite's own limit comes later than the plugin's, which is nearer to the command.
	peer := &wire.Client{Conn: conn, Peer: "the plugin", Lost: lost, Hung: func(string) { _ = conn.Close() }, StopLimit: time.Minute}
	s := &suite{target: Target{Seam: seam}, checkLimit: placeCheckTimeout}
	defer s.close()
	checks, _, err := s.seamChecks(ctx, peer.Shell(), peer.FS())
	if err == nil {
		err = s.useScratch(".")
	}
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stderr)
	var errs []error
	s.runAll(ctx, checks, func(r Result) { errs = append(errs, out.Encode(finding{Result: r})) })
	if err := errors.Join(append(errs, ctx.Err())...); err != nil {
		return fmt.Errorf("reporting the results: %w", err)
	}
	return out.Encode(finding{Done: true})
}

// placedShell and placedFS send every call to one place.
type placedShell struct {
	sdk.Shell
	place sdk.Place
}

func (s placedShell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	cmd.Policy.Place = s.place
	return s.Shell.Run(ctx, cmd, streams)
}

type placedFS struct {
	sdk.FS
	place sdk.Place
}

func (f placedFS) Locate(ctx context.Context, path string, policy sdk.Policy) (string, error) {
	policy.Place = f.place
	return f.FS.Locate(ctx, path, policy)
}

func (f placedFS) Read(ctx context.Context, req sdk.ReadRequest) (sdk.ReadResult, error) {
	req.Policy.Place = f.place
	return f.FS.Read(ctx, req)
}

func (f placedFS) Write(ctx context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	req.Policy.Place = f.place
	return f.FS.Write(ctx, req)
}

func (f placedFS) Edit(ctx context.Context, req sdk.EditRequest) (sdk.WriteResult, error) {
	req.Policy.Place = f.place
	return f.FS.Edit(ctx, req)
}
