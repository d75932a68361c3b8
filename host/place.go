package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// placement is a session's tie to its place, under a shell with [sdk.FeaturePlaces]. A subagent's session shares its parent's.
type placement struct {
	// turn is held while the place is entered.
	turn   *semaphore.Weighted
	remote atomic.Pointer[site.Remote]
	// sessions counts those that are open.
	sessions atomic.Int32

	// An ephemeral session's key is in no log. From its first call on, it holds a mark that keeps
	// `cordon gc` from removing its place.
	ephemeralKey string
	mark         *os.File
}

func newPlacement(stored bool) *placement {
	p := &placement{turn: semaphore.NewWeighted(1)}
	if !stored {
		p.ephemeralKey = placeKey(rand.Text())
	}
	return p
}

// placeWorld returns the shell plugin's [sdk.Traits.World] if sessions have places, and otherwise "".
func (r *Runtime) placeWorld() string {
	if r.places == nil {
		return ""
	}
	return r.shellTraits.World
}

// PlaceRoot returns the deployment's workspace_root if that is a path in each session's place, and otherwise "".
// It needs the shell plugin to have been started.
func (r *Runtime) PlaceRoot() string {
	if r.places == nil {
		return ""
	}
	return r.deployment.Policy.WorkspaceRoot
}

// site returns the machine that holds the workspace. A place must have been reached first.
func (s *Session) site() (site.Site, error) {
	if s.place == nil {
		return s.local, nil
	}
	if remote := s.remote(); remote != nil {
		return remote, nil
	}
	return nil, sdk.Errorf(sdk.ErrPlaceUnavailable, "the session's place has not been reached, so nothing ran")
}

// remote is nil unless the session has a place, and has reached it.
func (s *Session) remote() *site.Remote {
	if s.place == nil {
		return nil
	}
	return s.place.remote.Load()
}

// shownConfig is the deployment's policy block, with paths as the session's tools know them.
func (s *Session) shownConfig() policy.Config {
	if s.place == nil {
		return s.rt.deployment.Policy
	}
	return s.homes().Config(s.rt.deployment.Policy)
}

func (s *Session) homes() site.Homes {
	dir, _ := home.Dir()
	return site.Homes{Host: dir, Root: s.Root()}
}

// keyOf returns the key of the session's place.
func (s *Session) keyOf(state sessionlog.State, owner string) string {
	return cmp.Or(state.Place.Key, s.place.ephemeralKey, storedKey(owner, s.log.Header()))
}

// reach makes sure that the session's place is up, if it has one, and logs which it is.
func (s *Session) reach(ctx context.Context) error {
	if s.place == nil {
		return nil
	}
	if s.place.turn.Acquire(ctx, 1) != nil {
		return errCancelled()
	}
	defer s.place.turn.Release(1)
	owner, err := s.rt.placeOwner()
	if err != nil {
		return err
	}
	key, err := s.claimPlace(owner)
	if err != nil {
		return err
	}
	config := s.rt.deployment.Policy
	info, err := s.rt.places.Enter(ctx, sdk.PlaceRequest{
		Key: key, Owner: owner, Session: s.ID(), Root: s.Root(), Limits: config.Limits, Network: config.Network,
	})
	if err != nil {
		return err
	}
	if known := s.place.remote.Load(); known == nil || known.Place() != info.Place {
		remote, err := site.Reach(ctx, s.rt.places, info.Place, s.homes(), config, s.rt.deployment.HookPrograms)
		if err != nil {
			return err
		}
		s.place.remote.Store(remote)
	}
	return s.notePlace(info)
}

// claimPlace returns the key, once there is a record from which a place with that key can be removed.
func (s *Session) claimPlace(owner string) (string, error) {
	state, err := s.log.State()
	if err != nil {
		return "", err
	}
	if state.Worked && state.Place.Key == "" {
		return "", sdk.NewError(sdk.ErrInvalidWorkspace, "the session %s has worked on files outside any place, and this deployment would give it an empty workspace in %s",
			s.ID(), sdk.Visible(s.rt.placeWorld())).WithFix("start another session, or name that session's deployment with --config or --profile")
	}
	key := s.keyOf(state, owner)
	if !s.stored() && s.place.mark == nil {
		s.place.mark, err = s.rt.store.markPlace(key)
	}
	if err != nil || state.Place.Key != "" {
		return key, err
	}
	_, err = s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		if state.Place.Key != "" {
			return nil
		}
		return []sessionlog.Payload{&sessionlog.PlaceSet{Key: key, World: s.rt.placeWorld()}}
	})
	return key, err
}

// notePlace logs an instance that is new to the session.
func (s *Session) notePlace(info sdk.PlaceInfo) error {
	if state, err := s.log.State(); err != nil || state.Place.Instance == info.Instance {
		return err
	}
	_, err := s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		was, now := state.Place, state.Place
		now.World, now.Instance, now.Name, now.Durable = s.rt.placeWorld(), info.Instance, info.Name, info.Durable
		gone := sdk.Visible(was.Name + " is gone (" + cmp.Or(info.Replaces, "it was idle for too long, or was deleted") + ")")
		switch {
		case was.Instance == info.Instance:
			return nil
		case was.Instance == "":
		case was.Durable && now.Durable && was.World == now.World:
			now.Lost, now.UntoldTools, now.UntoldRun = gone+", and with it every job and every file outside the workspace", true, true
		default:
			now.Lost, now.UntoldTools, now.UntoldRun = gone+", and with it every file and job", true, true
		}
		return []sessionlog.Payload{&now}
	})
	return err
}

// arrive is [Session.reach] for a call. The first call after files were lost fails and says so. The
// first tool call and the first of a caller's own commands each get that error, so that the model hears
// of the loss even if a person has already restored the project.
func (c *call) arrive(ctx context.Context, byTool bool) error {
	if c.place == nil {
		return nil
	}
	if err := c.reach(ctx); err != nil {
		return err
	}
	untold := func(p *sessionlog.PlaceSet) *bool {
		if byTool {
			return &p.UntoldTools
		}
		return &p.UntoldRun
	}
	if state, err := c.log.State(); err != nil || !*untold(&state.Place) {
		return err
	}
	var lost error
	_, err := c.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		if !*untold(&state.Place) {
			return nil
		}
		*untold(&state.Place) = false
		lost = sdk.NewError(sdk.ErrFilesLost, "the session's %s; a new one has taken its place, and this call did not run", state.Place.Lost).
			WithFix("see what the workspace holds now, and copy or clone the project again if it is missing")
		return []sessionlog.Payload{&state.Place}
	})
	return cmp.Or(err, lost)
}

// checkPlace keeps a session whose workspace is in a place from continuing on this machine, where its
// root is another folder and its mode would mean something else.
func (s *Session) checkPlace(state sessionlog.State) error {
	if s.place != nil || state.Place.Key == "" {
		return nil
	}
	return sdk.NewError(sdk.ErrInvalidWorkspace, "the workspace of the session %s is in %s, and this deployment would act on this machine",
		s.ID(), sdk.Visible(cmp.Or(state.Place.Name, state.Place.World))).
		WithFix("name that session's deployment with --config or --profile, or start another session")
}

// onThisMachine refuses what can act only on this machine's files, in a session whose workspace is elsewhere.
func (s *Session) onThisMachine(what, fix string) error {
	if s.place == nil {
		return nil
	}
	return sdk.NewError(sdk.ErrSandboxUnavailable, "%s would act on this machine, and the workspace is in %s", what, sdk.Visible(s.rt.placeWorld())).
		WithFix("%s", fix)
}

// checkOwnTool refuses a call of an agent's own tool in a session that has a place.
func (s *Session) checkOwnTool(own bool) error {
	if !own {
		return nil
	}
	return s.onThisMachine("the agent's own tools", "set the agent up again with `cordon setup AGENT --mcp`")
}

// showSpill returns the path at which the session's tools can read a file of long output.
func (s *Session) showSpill(path string) (string, error) {
	if remote := s.remote(); remote != nil {
		return remote.KeepOutput(path)
	}
	return "", errors.New("the session's place has not been reached")
}

// removalLimit bounds the wait for a place to be removed. A place that is not removed in time ends once
// it has been idle.
const removalLimit = 15 * time.Second

// leavePlace removes the place of an ephemeral session, unless another session shares it.
func (s *Session) leavePlace() error {
	p := s.place
	if p == nil || p.sessions.Add(-1) > 0 || p.mark == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), removalLimit)
	defer cancel()
	return errors.Join(s.rt.places.Remove(ctx, p.ephemeralKey), os.Remove(s.rt.store.placeMark(p.ephemeralKey)), p.mark.Close())
}
