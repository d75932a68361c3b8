package host

import "github.com/cordon/cordon/host/internal/sessionlog"

// HoldsHome reports whether the default root is the home folder or one above it, and so is unlikely to be a project.
func (r *Runtime) HoldsHome() bool { return holdsHome(r.root) }

// Stray reports whether the session could be started again in a project with nothing lost. That is so
// if nobody chose its root, the root holds the home folder, and nothing but its mode has been set. The
// returned [Switch] has the mode that was asked for, if any.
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
