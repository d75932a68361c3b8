// Package remote is the shell and fs seams for plugins that give each session a place of its own. It passes every
// call to cordon-inside in that place, over a connection that it keeps open, and never sends a call twice.
// A [Keeper] supplies what is particular to one kind of place.
package remote

import (
	"context"
	"io"

	"github.com/cordon/cordon/plugins/internal/hostfs"
	"github.com/cordon/cordon/sdk"
)

// Keeper makes and reaches places. It is used concurrently, but never twice at once for one key by Ensure and Connect.
type Keeper interface {
	// Ensure returns the place that has the key, made if need be, running, and with cordon-inside in it.
	Ensure(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error)
	// Connect starts cordon-inside in that very instance, and returns its stdio. It makes no place. ctx bounds only the start.
	Connect(ctx context.Context, place sdk.Place) (io.ReadWriteCloser, error)
	// Diagnose says why a connection to the place has ended, and what to do. It gives its best answer by the end of ctx.
	Diagnose(ctx context.Context, place sdk.Place) *sdk.Error
	// Owned and Remove are as in [sdk.Places].
	Owned(ctx context.Context, owner string) ([]sdk.PlaceInfo, error)
	Remove(ctx context.Context, key string) error
}

// Shell returns the shell seam on a keeper's places. It is also an [sdk.Places] and an [io.Closer].
func Shell(keeper Keeper, world string) sdk.Shell {
	// A credential's value must stay on the host, and a published port would open in the place, where nobody looks.
	features := sdk.NewFeatureSet(
		sdk.FeaturePlaces, sdk.FeatureTrustedPath, sdk.FeatureAbstractSockets, sdk.FeatureCaseFolding, sdk.FeaturePatterns, sdk.FeatureLimits,
	)
	return shell{newLinks(keeper), sdk.Traits{Confines: true, World: world, Features: features}}
}

// FS returns the fs seam on a keeper's places. It is also an [io.Closer].
func FS(keeper Keeper, world string) sdk.FS {
	features := sdk.NewFeatureSet(append(hostfs.Features(), sdk.FeaturePlaces)...)
	return files{newLinks(keeper), sdk.Traits{Confines: true, World: world, Features: features}}
}

type shell struct {
	*links
	traits sdk.Traits
}

func (s shell) Traits(context.Context) (sdk.Traits, error) { return s.traits, nil }

func (s shell) Run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	return s.run(ctx, cmd, streams)
}

func (s shell) Enter(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	return s.enter(ctx, req)
}

func (s shell) Consult(ctx context.Context, place sdk.Place, question []byte) ([]byte, error) {
	return on(ctx, s.links, place, func(l *link) ([]byte, error) { return l.client.Places().Consult(ctx, place, question) })
}

func (s shell) Owned(ctx context.Context, owner string) ([]sdk.PlaceInfo, error) {
	return s.keeper.Owned(ctx, owner)
}

func (s shell) Remove(ctx context.Context, key string) error {
	defer s.drop(key)
	return s.keeper.Remove(ctx, key)
}

type files struct {
	*links
	traits sdk.Traits
}

func (f files) Traits(context.Context) (sdk.Traits, error) { return f.traits, nil }

func (f files) Locate(ctx context.Context, path string, policy sdk.Policy) (string, error) {
	return on(ctx, f.links, policy.Place, func(l *link) (string, error) { return l.client.FS().Locate(ctx, path, policy) })
}

func (f files) Read(ctx context.Context, req sdk.ReadRequest) (sdk.ReadResult, error) {
	return on(ctx, f.links, req.Policy.Place, func(l *link) (sdk.ReadResult, error) { return l.client.FS().Read(ctx, req) })
}

func (f files) Write(ctx context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	return on(ctx, f.links, req.Policy.Place, func(l *link) (sdk.WriteResult, error) { return l.client.FS().Write(ctx, req) })
}

func (f files) Edit(ctx context.Context, req sdk.EditRequest) (sdk.WriteResult, error) {
	return on(ctx, f.links, req.Policy.Place, func(l *link) (sdk.WriteResult, error) { return l.client.FS().Edit(ctx, req) })
}
