package wire

import (
	"context"
	"path/filepath"
	"time"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// snapshotPatience multiplies the limit on a call, since one may have to copy a whole workspace.
const snapshotPatience = 10

// Snapshot returns the peer's snapshot seam.
func (c *Client) Snapshot() sdk.Snapshot {
	patient := *c
	patient.CallLimit *= snapshotPatience
	return snapshotClient{&patient, pb.NewSnapshotServiceClient(c.Conn)}
}

type snapshotClient struct {
	client *Client
	rpc    pb.SnapshotServiceClient
}

func (s snapshotClient) Prepare(ctx context.Context, scope sdk.SnapshotScope) error {
	_, err := call(ctx, s.client, s.rpc.Prepare, &pb.PrepareRequest{Scope: encodeSnapshotScope(scope)})
	return err
}

func (s snapshotClient) Begin(ctx context.Context, req sdk.BeginRequest) error {
	_, err := call(ctx, s.client, s.rpc.Begin, &pb.BeginRequest{
		Scope: encodeSnapshotScope(req.Scope), Call: req.Call, Label: []byte(req.Label), NoCommand: req.NoCommand,
	})
	return err
}

func (s snapshotClient) End(ctx context.Context, scope sdk.SnapshotScope, number int64) (sdk.Record, error) {
	resp, err := call(ctx, s.client, s.rpc.End, &pb.EndRequest{Scope: encodeSnapshotScope(scope), Call: number})
	if err == nil && resp.GetRecord().GetCall() != number {
		err = s.client.violation("it ended a call with no record, or with another call's")
	}
	if err != nil {
		return sdk.Record{}, err
	}
	return decodeRecord(resp.GetRecord()), nil
}

func (s snapshotClient) Records(ctx context.Context, req sdk.RecordsRequest) ([]sdk.Record, error) {
	resp, err := call(ctx, s.client, s.rpc.Records, &pb.RecordsRequest{
		Scope: encodeSnapshotScope(req.Scope), Call: req.Call, Changes: req.Changes, Diffs: req.Diffs,
	})
	if err != nil {
		return nil, err
	}
	return each(resp.GetRecords(), decodeRecord), nil
}

func (s snapshotClient) Undo(ctx context.Context, req sdk.UndoRequest) (sdk.UndoResult, error) {
	policy, err := encodePolicy(req.Policy)
	if err != nil {
		return sdk.UndoResult{}, err
	}
	resp, err := call(ctx, s.client, s.rpc.Undo, &pb.UndoRequest{
		Scope: encodeSnapshotScope(req.Scope), Call: req.Call, Target: req.Target, Policy: policy, Force: req.Force, DryRun: req.DryRun,
	})
	if err != nil {
		return sdk.UndoResult{}, err
	}
	return sdk.UndoResult{
		Changes: each(resp.GetChanges(), decodeChange), Conflicts: fromBytes(resp.GetConflicts()), Left: each(resp.GetLeft(), decodeOmission),
		Gone: fromBytes(resp.GetGone()),
	}, nil
}

// RegisterSnapshot serves the snapshot seam.
func RegisterSnapshot(server *grpc.Server, provider Provider[sdk.Snapshot], claim Claim) {
	s := &snapshotServer{provider: provider}
	pb.RegisterSnapshotServiceServer(server, s)
	pb.RegisterExpressServiceServer(server, expressServer{claim: claim, snapshot: s})
}

type snapshotServer struct {
	pb.UnimplementedSnapshotServiceServer
	provider Provider[sdk.Snapshot]
}

// serve checks a request's scope, and encodes the error of do.
func (s snapshotServer) serve(encoded *pb.SnapshotScope, do func(sdk.Snapshot, sdk.SnapshotScope) error) *pb.Error {
	scope := sdk.SnapshotScope{
		Root: string(encoded.GetRoot()), Store: string(encoded.GetStore()), Session: encoded.GetSession(),
		Hidden: fromBytes(encoded.GetHidden()), Ignored: fromBytes(encoded.GetIgnored()),
		Patterns: each(encoded.GetPatterns(), decodePattern),
	}
	named := filepath.IsLocal(scope.Session) && filepath.Base(scope.Session) == scope.Session && scope.Session != "."
	if !filepath.IsAbs(scope.Root) || !filepath.IsAbs(scope.Store) || !named {
		return encodeError(sdk.Errorf(sdk.ErrInvalidArgs, "a scope needs an absolute root and store, and a file name for its session"))
	}
	impl, err := s.provider()
	if err == nil {
		err = do(impl, scope)
	}
	return encodeError(err)
}

func (s snapshotServer) Prepare(ctx context.Context, req *pb.PrepareRequest) (*pb.PrepareResponse, error) {
	return &pb.PrepareResponse{Error: s.serve(req.GetScope(), func(impl sdk.Snapshot, scope sdk.SnapshotScope) error {
		return impl.Prepare(ctx, scope)
	})}, nil
}

func (s snapshotServer) Begin(ctx context.Context, req *pb.BeginRequest) (*pb.BeginResponse, error) {
	return &pb.BeginResponse{Error: s.serve(req.GetScope(), func(impl sdk.Snapshot, scope sdk.SnapshotScope) error {
		return impl.Begin(ctx, sdk.BeginRequest{Scope: scope, Call: req.GetCall(), Label: string(req.GetLabel()), NoCommand: req.GetNoCommand()})
	})}, nil
}

func (s snapshotServer) End(ctx context.Context, req *pb.EndRequest) (*pb.EndResponse, error) {
	var record sdk.Record
	failure := s.serve(req.GetScope(), func(impl sdk.Snapshot, scope sdk.SnapshotScope) (err error) {
		record, err = impl.End(ctx, scope, req.GetCall())
		return err
	})
	return &pb.EndResponse{Error: failure, Record: encodeRecord(record)}, nil
}

func (s snapshotServer) Records(ctx context.Context, req *pb.RecordsRequest) (*pb.RecordsResponse, error) {
	var records []sdk.Record
	failure := s.serve(req.GetScope(), func(impl sdk.Snapshot, scope sdk.SnapshotScope) (err error) {
		records, err = impl.Records(ctx, sdk.RecordsRequest{Scope: scope, Call: req.GetCall(), Changes: req.GetChanges(), Diffs: req.GetDiffs()})
		return err
	})
	return &pb.RecordsResponse{Error: failure, Records: each(records, encodeRecord)}, nil
}

func (s snapshotServer) Undo(ctx context.Context, req *pb.UndoRequest) (*pb.UndoResponse, error) {
	var result sdk.UndoResult
	failure := s.serve(req.GetScope(), func(impl sdk.Snapshot, scope sdk.SnapshotScope) error {
		policy, err := decodePolicy(req.GetPolicy())
		if err == nil {
			result, err = impl.Undo(ctx, sdk.UndoRequest{
				Scope: scope, Call: req.GetCall(), Target: req.GetTarget(), Policy: policy, Force: req.GetForce(), DryRun: req.GetDryRun(),
			})
		}
		return err
	})
	return &pb.UndoResponse{
		Error: failure, Changes: each(result.Changes, encodeChange), Conflicts: toBytes(result.Conflicts), Left: each(result.Left, encodeOmission),
		Gone: toBytes(result.Gone),
	}, nil
}

func encodeSnapshotScope(s sdk.SnapshotScope) *pb.SnapshotScope {
	return &pb.SnapshotScope{
		Root: []byte(s.Root), Store: []byte(s.Store), Session: text(s.Session), Hidden: toBytes(s.Hidden), Ignored: toBytes(s.Ignored),
		Patterns: each(s.Patterns, encodePattern),
	}
}

func encodeRecord(r sdk.Record) *pb.Record {
	var ended int64
	if !r.Ended.IsZero() {
		ended = r.Ended.UnixNano()
	}
	return &pb.Record{
		Call: r.Call, Label: []byte(r.Label), Time: r.Time.UnixNano(), Ended: ended,
		Created: int64(r.Created), Modified: int64(r.Modified), Deleted: int64(r.Deleted), Changes: each(r.Changes, encodeChange),
		Irreversible: each(r.Irreversible, encodeOmission), MoreIrreversible: int64(r.MoreIrreversible),
		Undoes: r.Undoes, Unfinished: r.Unfinished, Interrupted: r.Interrupted, Pruned: int64(r.Pruned),
	}
}

func decodeRecord(r *pb.Record) sdk.Record {
	var ended time.Time
	if r.GetEnded() != 0 {
		ended = time.Unix(0, r.GetEnded())
	}
	return sdk.Record{
		Call: r.GetCall(), Label: string(r.GetLabel()), Time: time.Unix(0, r.GetTime()), Ended: ended,
		Created: int(r.GetCreated()), Modified: int(r.GetModified()), Deleted: int(r.GetDeleted()), Changes: each(r.GetChanges(), decodeChange),
		Irreversible: each(r.GetIrreversible(), decodeOmission), MoreIrreversible: int(r.GetMoreIrreversible()),
		Undoes: r.GetUndoes(), Unfinished: r.GetUnfinished(), Interrupted: r.GetInterrupted(),
		Pruned: int(r.GetPruned()),
	}
}

func encodeChange(c sdk.Change) *pb.Change {
	return &pb.Change{Path: []byte(c.Path), Kind: text(c.Kind), Folder: c.Folder, Diff: []byte(c.Diff)}
}

func decodeChange(c *pb.Change) sdk.Change {
	return sdk.Change{Path: string(c.GetPath()), Kind: sdk.ChangeKind(c.GetKind()), Folder: c.GetFolder(), Diff: string(c.GetDiff())}
}

func encodeOmission(o sdk.Omission) *pb.Omission {
	return &pb.Omission{Path: []byte(o.Path), Reason: text(o.Reason), Detail: []byte(o.Detail)}
}

func decodeOmission(o *pb.Omission) sdk.Omission {
	return sdk.Omission{Path: string(o.GetPath()), Reason: sdk.OmissionReason(o.GetReason()), Detail: string(o.GetDetail())}
}
