package plugins

import (
	"context"
	"errors"

	"github.com/cordon/cordon/internal/protocol/client"
	"github.com/cordon/cordon/sdk"
)

// on makes one call on whichever process fills the slot now. It never makes a second.
func on[T any](ctx context.Context, s *slot, call func(*client.Process) (T, error)) (T, error) {
	process, err := s.live(ctx)
	if err != nil {
		var none T
		return none, err
	}
	return call(process)
}

type sandbox struct{ *slot }

func (s sandbox) Confine(ctx context.Context, argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	return on(ctx, s.slot, func(p *client.Process) (sdk.Confinement, error) { return p.Sandbox().Confine(ctx, argv, policy) })
}

func (s sandbox) Survey(ctx context.Context) ([]sdk.BackendStatus, error) {
	return on(ctx, s.slot, func(p *client.Process) ([]sdk.BackendStatus, error) { return p.Surveyor().Survey(ctx) })
}

type shell struct{ *slot }

func (s shell) Traits(context.Context) (sdk.Traits, error) { return s.first.traits, nil }

func (s shell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	return on(ctx, s.slot, func(p *client.Process) (sdk.Outcome, error) { return p.Shell().Run(ctx, cmd, streams) })
}

type places struct{ *slot }

func (s places) Enter(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	return on(ctx, s.slot, func(p *client.Process) (sdk.PlaceInfo, error) { return p.Places().Enter(ctx, req) })
}

func (s places) Consult(ctx context.Context, place sdk.Place, question []byte) ([]byte, error) {
	return on(ctx, s.slot, func(p *client.Process) ([]byte, error) { return p.Places().Consult(ctx, place, question) })
}

func (s places) Owned(ctx context.Context, owner string) ([]sdk.PlaceInfo, error) {
	return on(ctx, s.slot, func(p *client.Process) ([]sdk.PlaceInfo, error) { return p.Places().Owned(ctx, owner) })
}

func (s places) Remove(ctx context.Context, key string) error {
	_, err := on(ctx, s.slot, func(p *client.Process) (struct{}, error) { return struct{}{}, p.Places().Remove(ctx, key) })
	return err
}

type files struct{ *slot }

func (f files) Traits(context.Context) (sdk.Traits, error) { return f.first.traits, nil }

func (f files) Locate(ctx context.Context, path string, policy sdk.Policy) (string, error) {
	return on(ctx, f.slot, func(p *client.Process) (string, error) { return p.FS().Locate(ctx, path, policy) })
}

func (f files) Read(ctx context.Context, req sdk.ReadRequest) (sdk.ReadResult, error) {
	return on(ctx, f.slot, func(p *client.Process) (sdk.ReadResult, error) { return p.FS().Read(ctx, req) })
}

func (f files) Write(ctx context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	return on(ctx, f.slot, func(p *client.Process) (sdk.WriteResult, error) { return p.FS().Write(ctx, req) })
}

func (f files) Edit(ctx context.Context, req sdk.EditRequest) (sdk.WriteResult, error) {
	return on(ctx, f.slot, func(p *client.Process) (sdk.WriteResult, error) { return p.FS().Edit(ctx, req) })
}

type approval struct{ *slot }

func (a approval) DefaultPolicy(context.Context) (sdk.ApprovalPolicy, error) {
	return a.first.approval, nil
}

func (a approval) Features(ctx context.Context) (sdk.FeatureSet, error) {
	return on(ctx, a.slot, func(p *client.Process) (sdk.FeatureSet, error) { return p.Approval().(sdk.Declarer).Features(ctx) })
}

func (a approval) Decide(ctx context.Context, req sdk.ApprovalRequest, ask sdk.Asker) (sdk.Decision, error) {
	return on(ctx, a.slot, func(p *client.Process) (sdk.Decision, error) { return p.Approval().Decide(ctx, req, ask) })
}

type presets struct{ *slot }

func (s presets) List(ctx context.Context) ([]sdk.Preset, error) {
	return on(ctx, s.slot, func(p *client.Process) ([]sdk.Preset, error) { return p.Presets().List(ctx) })
}

func (s presets) Resolve(ctx context.Context, name string) (sdk.Preset, error) {
	return on(ctx, s.slot, func(p *client.Process) (sdk.Preset, error) { return p.Presets().Resolve(ctx, name) })
}

func (s presets) Match(ctx context.Context, mode sdk.Mode, approval sdk.ApprovalPolicy) (string, error) {
	return on(ctx, s.slot, func(p *client.Process) (string, error) { return p.Presets().Match(ctx, mode, approval) })
}

type snapshot struct{ *slot }

// twice is [on] for a call that does no harm if it is repeated. It asks once more if the plugin failed,
// since a restarted snapshot plugin finds on the disk all that it needs.
func twice[T any](ctx context.Context, s *slot, call func(*client.Process) (T, error)) (T, error) {
	if result, err := on(ctx, s, call); !errors.Is(err, sdk.ErrPluginFailed) {
		return result, err
	}
	return on(ctx, s, call)
}

func (s snapshot) Prepare(ctx context.Context, scope sdk.SnapshotScope) error {
	_, err := on(ctx, s.slot, func(p *client.Process) (struct{}, error) { return struct{}{}, p.Snapshot().Prepare(ctx, scope) })
	return err
}

func (s snapshot) Begin(ctx context.Context, req sdk.BeginRequest) error {
	_, err := twice(ctx, s.slot, func(p *client.Process) (struct{}, error) { return struct{}{}, p.Snapshot().Begin(ctx, req) })
	return err
}

func (s snapshot) End(ctx context.Context, scope sdk.SnapshotScope, call int64) (sdk.Record, error) {
	return twice(ctx, s.slot, func(p *client.Process) (sdk.Record, error) { return p.Snapshot().End(ctx, scope, call) })
}

func (s snapshot) Records(ctx context.Context, req sdk.RecordsRequest) ([]sdk.Record, error) {
	return twice(ctx, s.slot, func(p *client.Process) ([]sdk.Record, error) { return p.Snapshot().Records(ctx, req) })
}

func (s snapshot) Undo(ctx context.Context, req sdk.UndoRequest) (sdk.UndoResult, error) {
	undo := func(p *client.Process) (sdk.UndoResult, error) { return p.Snapshot().Undo(ctx, req) }
	if req.DryRun {
		return twice(ctx, s.slot, undo)
	}
	return on(ctx, s.slot, undo)
}
