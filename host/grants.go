package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// HeldGrant is a grant that is remembered. Its JSON is that of `cordon grants --json`.
type HeldGrant struct {
	Grant sdk.Grant `json:"grant"`
	Scope sdk.Scope `json:"scope"`
	// Session is set for [sdk.ScopeSession].
	Session string `json:"session,omitempty"`
	// By is the account that allowed it. Via is the answerer, such as "inbox", or "direct" for [Session.Grant].
	By     string    `json:"by"`
	Via    string    `json:"via"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Warning says how the grant lets programs run outside the sandbox, if it does.
	Warning string `json:"warning,omitempty"`
	// World is set for a grant that holds only in sessions' places, such as the pods of one namespace.
	World string `json:"world,omitempty"`
	// Problem says why the grant has no effect at present. It is empty if the grant is in force.
	Problem string `json:"problem,omitempty"`
}

const viaDirect = "direct"

// Grants returns the workspace's grants and then the session's, each oldest first.
func (s *Session) Grants(context.Context) ([]HeldGrant, error) {
	state, err := s.log.State()
	if err != nil {
		return nil, err
	}
	all, err := s.workspaceGrants.List()
	if err != nil {
		return nil, err
	}
	var list []HeldGrant
	for _, h := range slices.Concat(all, state.Grants) {
		held := s.heldGrant(h)
		if held.Warning, err = s.judgeHeld(h, state); err != nil {
			held.Problem = err.Error()
		}
		list = append(list, held)
	}
	return list, nil
}

// judgeHeld returns a remembered grant's warning, or why the grant has no effect. It does not create a
// place just to check a grant.
func (s *Session) judgeHeld(h sessionlog.Held, state sessionlog.State) (warning string, _ error) {
	if h.World != "" || s.place != nil {
		if s.rt.shell == nil {
			return "", s.rt.checkScope(h.Scope)
		}
		return "", s.rt.checkHeld(h)
	}
	g := ruleOf(h)
	p, err := s.plan(request{provider: inProcess, mode: s.rt.confiningMode(state), grants: []policy.Grant{g}, bare: true, trial: true})
	if err = cmp.Or(err, s.rt.checkScope(h.Scope)); err != nil {
		return "", err
	}
	return p.warning(g.Grant)
}

// checkHeld says why the deployment leaves a remembered grant out. A grant for a path in a pod does not
// apply to the path of the same name on the host.
func (r *Runtime) checkHeld(h sessionlog.Held) error {
	if world := r.placeWorld(); h.World != world {
		return sdk.NewError(sdk.ErrGrantRefused, "%s was granted for %s, and this deployment acts in %s",
			sdk.Visible(string(h.Grant)), sdk.Visible(cmp.Or(h.World, "this machine")), sdk.Visible(cmp.Or(world, "this machine")))
	}
	return r.checkScope(h.Scope)
}

func (s *Session) heldGrant(h sessionlog.Held) HeldGrant {
	held := HeldGrant{Grant: sdk.Grant(h.Grant), Scope: h.Scope, By: h.By, Via: h.Via, Time: h.Time, Reason: h.Reason, World: h.World}
	if h.Scope == sdk.ScopeSession {
		held.Session = s.ID()
	}
	return held
}

func ruleOf(h sessionlog.Held) policy.Grant {
	return policy.Grant{Grant: sdk.Grant(h.Grant), Folder: h.Folder}
}

// held returns the remembered grants that the deployment admits. If there are none, that costs one stat.
func (s *Session) held(state sessionlog.State) []sessionlog.Held {
	stored, err := s.workspaceGrants.List()
	if err != nil {
		s.notify(err.Error())
	}
	return slices.DeleteFunc(slices.Concat(stored, state.Grants), func(h sessionlog.Held) bool {
		err := s.rt.checkHeld(h)
		if err != nil && h.World == s.rt.placeWorld() {
			s.notify(fmt.Sprintf("the grant %s is left out: %v", sdk.Visible(string(h.Grant)), err))
		}
		return err != nil
	})
}

// confiningMode is the mode under which a grant is vetted before it is remembered. It is always a mode
// that confines, because the session's mode may change later.
func (r *Runtime) confiningMode(state sessionlog.State) sdk.Mode {
	if mode := r.mode(state); mode != sdk.DangerFullAccess {
		return mode
	}
	return sdk.WorkspaceWrite
}

func (r *Runtime) checkScope(scope sdk.Scope) error {
	if slices.Contains(r.deployment.Escalation.Scopes, scope) {
		return nil
	}
	return sdk.NewError(sdk.ErrGrantRefused, "this deployment allows no grants with the scope %q", scope).
		WithFix("its escalation.grant_scopes is %q", r.deployment.Escalation.Scopes)
}

func checkRemembered(scope sdk.Scope) error {
	if scope == sdk.ScopeSession || scope == sdk.ScopeWorkspace {
		return nil
	}
	return sdk.NewError(sdk.ErrInvalidArgs, "a grant with the scope %q cannot be remembered", scope).
		WithFix("use %s or %s", sdk.ScopeSession, sdk.ScopeWorkspace)
}

// Grant remembers a grant for the session or for its workspace, and returns once that is on the disk. The
// grant applies from the next call, in every process. Nobody is asked, so never offer this method to a model.
func (s *Session) Grant(ctx context.Context, grant sdk.Grant, scope sdk.Scope, reason string) (HeldGrant, error) {
	if err := checkRemembered(scope); err != nil {
		return HeldGrant{}, err
	}
	if err := s.rt.checkScope(scope); err != nil {
		return HeldGrant{}, err
	}
	state, err := s.log.State()
	if err != nil {
		return HeldGrant{}, err
	}
	if err := cmp.Or(s.checkPlace(state), s.reach(ctx)); err != nil {
		return HeldGrant{}, err
	}
	parsed, err := s.parse(site.GrantRequest{Grants: []sdk.Grant{grant}, Clues: grants.Clues{Denials: state.Denials}, Vouched: true})
	if err != nil {
		return HeldGrant{}, err
	}
	g := parsed[0].Grant
	req := request{provider: s.rt.commands(), mode: s.rt.confiningMode(state), grants: []policy.Grant{g}, bare: true}
	p, err := s.vet(ctx, req)
	if err != nil {
		return HeldGrant{}, err
	}
	if g.Kind() == sdk.GrantRead && !p.Standings[0].Guarded() {
		// A needless read grant is refused, because it would silently uncover the path if that were hidden later.
		return HeldGrant{}, sdk.NewError(sdk.ErrInvalidArgs, "%s is not hidden, so it can be read already", sdk.Visible(g.Path())).
			WithFix("no grant is needed")
	}
	warning, err := p.warning(g.Grant)
	if err != nil {
		return HeldGrant{}, err
	}
	added, err := s.remember([]policy.Grant{g}, scope, viaDirect, reason)
	if err != nil {
		return HeldGrant{}, err
	}
	held := s.heldGrant(added[0])
	held.Warning = warning
	return held, nil
}

// remember keeps grants for the session or the workspace, all or none. Both kinds go in the log.
func (s *Session) remember(list []policy.Grant, scope sdk.Scope, via, reason string) (added []sessionlog.Held, err error) {
	var events []sessionlog.Payload
	for _, g := range list {
		event := sessionlog.GrantAdded{Grant: sessionlog.Text(g.Grant), Scope: scope, Folder: g.Folder, By: account(), Via: via, Reason: reason}
		event.World = s.rt.placeWorld()
		added, events = append(added, sessionlog.Held{GrantAdded: event, Time: time.Now().UTC()}), append(events, &event)
	}
	extend := func(held []sessionlog.Held) ([]sessionlog.Held, error) {
		for _, h := range added {
			held = append(sessionlog.Replaced(held, h.GrantAdded), h)
		}
		if len(held) > grants.MaxHeld {
			return nil, sdk.NewError(sdk.ErrGrantRefused, "a %s keeps at most %d grants", scope, grants.MaxHeld).
				WithFix("revoke some, or grant one folder instead of each file in it")
		}
		return held, nil
	}
	if scope == sdk.ScopeWorkspace {
		if err := s.workspaceGrants.Update(extend); err != nil {
			return nil, err
		}
		s.record(events...)
		return added, nil
	}
	var full error
	_, err = s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
		if _, full = extend(state.Grants); full != nil {
			return nil
		}
		return events
	})
	if full != nil {
		return nil, full
	}
	return added, err
}

// record logs a change to the workspace's grants. The change has already been made, and stands even if logging fails.
func (s *Session) record(events ...sessionlog.Payload) {
	if _, err := s.log.Append(events...); err != nil {
		s.notify(fmt.Sprint("a change to the workspace's grants was not logged: ", err))
	}
}

func account() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// Revocation is a grant that has been revoked.
type Revocation struct {
	Grant sdk.Grant
	// Running are the commands that started with the grant, in any process. Each keeps it until it ends.
	Running []GrantHolder
}

// GrantHolder is a running command that has a grant.
type GrantHolder struct {
	// Job is empty for a command in the foreground.
	Session, Job string
	Command      string
}

// Revoke ends a grant of the session or of its workspace, from the next call in every process.
func (s *Session) Revoke(_ context.Context, grant sdk.Grant, scope sdk.Scope) (Revocation, error) {
	if err := checkRemembered(scope); err != nil {
		return Revocation{}, err
	}
	parsed, err := grants.Parse(grant, s.Root(), grants.Clues{})
	if err != nil {
		return Revocation{}, err
	}
	event := &sessionlog.GrantRevoked{Scope: scope, Source: sessionlog.SourceUser}
	notHeld := sdk.NewError(sdk.ErrInvalidArgs, "the %s does not hold the grant %s", scope, sdk.Visible(string(parsed.Grant.Grant))).
		WithFix("`cordon grants` lists the grants; to revoke a session's grant, add --session")
	// The name as it was typed comes first, since the path of a stored grant may have become a link.
	find := func(held []sessionlog.Held) bool {
		for _, name := range sessionlog.Grants([]sdk.Grant{parsed.Literal, parsed.Grant.Grant}) {
			if slices.ContainsFunc(held, func(h sessionlog.Held) bool { return h.Grant == name }) {
				event.Grant = name
				return true
			}
		}
		return false
	}
	if scope == sdk.ScopeWorkspace {
		err = s.workspaceGrants.Update(func(held []sessionlog.Held) ([]sessionlog.Held, error) {
			if !find(held) {
				return nil, notHeld
			}
			return sessionlog.Without(held, event.Grant), nil
		})
		if err == nil {
			s.record(event)
		}
	} else {
		_, err = s.log.Update(func(state sessionlog.State) []sessionlog.Payload {
			if !find(state.Grants) {
				return nil
			}
			return []sessionlog.Payload{event}
		})
	}
	if err == nil && event.Grant == "" {
		err = notHeld
	}
	if err != nil {
		return Revocation{}, err
	}
	return Revocation{Grant: sdk.Grant(event.Grant), Running: s.holders(event.Grant, scope)}, nil
}

func (s *Session) holders(grant sessionlog.Text, scope sdk.Scope) (found []GrantHolder) {
	for _, h := range grants.Holders(s.rt.store.dir) {
		if string(h.Root) == s.Root() && (scope == sdk.ScopeWorkspace || h.Session == s.ID()) && slices.Contains(h.Grants, grant) {
			found = append(found, GrantHolder{h.Session, h.Job, string(h.Command)})
		}
	}
	return found
}
