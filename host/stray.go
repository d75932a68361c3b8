package host

import "github.com/cordon/cordon/host/internal/sessionlog"

// HoldsHome reports whether the default root is the home folder or one above it, and so no project.
func (r *Runtime) HoldsHome() bool { return holdsHome(r.root) }

// Stray reports whether nothing would be lost by starting the session anew in a project: nobody chose its root,
// that root holds the home folder, and at most its mode has been set. The switch has the mode that was asked for, if any.
func (s *Session) Stray() (Switch, bool) {
	if !s.rt.rootDefaulted || s.Root() != s.rt.root || !s.rt.HoldsHome() {
		return Switch{}, false
	}
	state, err := s.log.State()
	if err != nil || state.Seq > 1 || state.Seq != state.ModeOrigin.Seq {
		return Switch{}, false
	}
	if state.ModeOrigin.Source == sessionlog.SourceDefaultRoot {
		return Switch{}, true
	}
	return Switch{Mode: state.Mode}, true
}
