package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/sdk"
)

// hasPlaces reports whether a deployment gives each session a place of its own, such as a pod.
func hasPlaces(c host.Composition) bool {
	return slices.ContainsFunc(c.Plugins, func(p host.PluginInfo) bool { return p.Traits != nil && p.Traits.Features.Has(sdk.FeaturePlaces) })
}

const nameTheDeployment = "to remove orphaned pods, run `cordon gc` with the --config or --profile that made them"

// removeSession loads the deployment that last served the session, but only if the session has a place.
func (g *globals) removeSession(ctx context.Context, store *host.Store, id string) error {
	if header, err := sessionlog.Dir(store.Dir()).Header(id); err != nil || header.Version < sessionlog.PlacesSince {
		return store.Remove(id)
	}
	rt, err := g.open(ctx, host.Options{Seams: []sdk.Seam{sdk.SeamShell}, Session: id, Inspect: true})
	if err == nil {
		defer g.close(rt)
		if hasPlaces(rt.Composition()) {
			return rt.Remove(ctx, id)
		}
		err = errors.New("this deployment has no places")
	}
	if err := store.Remove(id); err != nil {
		return err
	}
	return sdk.NewError(sdk.ErrPlaceUnavailable, "the session %s is removed, but its place is not", id).WithCause(err).WithFix(nameTheDeployment)
}

// removeOrphans loads the deployment only if some session of the state folder has had a place.
func (g *globals) removeOrphans(ctx context.Context, store *host.Store, dryRun bool) ([]sdk.PlaceInfo, error) {
	if !store.UsesPlaces() {
		return nil, nil
	}
	rt, err := g.open(ctx, host.Options{Seams: []sdk.Seam{sdk.SeamShell}})
	if err != nil {
		return nil, err
	}
	defer g.close(rt)
	if !hasPlaces(rt.Composition()) {
		notef(nameTheDeployment)
	}
	return rt.RemoveOrphans(ctx, dryRun)
}
