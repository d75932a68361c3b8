package sessionlog

import (
	"slices"
	"time"

	"github.com/cordon/cordon/sdk"
)

// State is the settings and history that a log's events add up to.
type State struct {
	// Seq is that of the last event.
	Seq int64
	// Mode and Approval are the session's overrides, or empty.
	Mode                       sdk.Mode
	Approval                   sdk.ApprovalPolicy
	ModeOrigin, ApprovalOrigin Origin
	// Preset is the last one selected, whether or not it still holds.
	Preset sdk.Preset
	// Context is the last policy message.
	Context string
	// Denials are those of the last call that was denied.
	Denials []sdk.Denial
	// Denied are the last denials of each of the latest subjects, oldest first. Grants are the session's own.
	// States share both lists, so neither is ever changed in place.
	Denied []Denied
	Grants []Held
	// Unrecorded are the latest calls that could not be recorded, oldest first. It is shared in the same way.
	Unrecorded []Missed
	// Place is zero for a session whose workspace is on the host.
	Place PlaceSet
	// Worked is true once a command has run, or a file has been read or written.
	Worked bool
}

// Missed is a call that could not be recorded, and when that was last logged.
type Missed struct {
	Unrecorded
	Time time.Time
}

// maxUnrecorded bounds [State.Unrecorded].
const maxUnrecorded = 256

// Denied is what one command or file was refused.
type Denied struct {
	Subject string
	Time    time.Time
	Denials []sdk.Denial
}

// maxDenied bounds [State.Denied].
const maxDenied = 32

// DenialsOf returns what a subject was last refused.
func (s State) DenialsOf(subject string) []sdk.Denial {
	if i := slices.IndexFunc(s.Denied, func(d Denied) bool { return d.Subject == subject }); i >= 0 {
		return s.Denied[i].Denials
	}
	return nil
}

// Held is a remembered grant.
type Held struct {
	GrantAdded
	Time time.Time `json:"time"`
}

// Without returns a copy of the list that lacks a grant.
func Without(held []Held, grant Text) []Held {
	return slices.DeleteFunc(slices.Clone(held), func(h Held) bool { return h.Grant == grant })
}

// Replaced returns a copy of the list without the entry that a new grant replaces, which is the same
// grant for the same file system.
func Replaced(held []Held, by GrantAdded) []Held {
	return slices.DeleteFunc(slices.Clone(held), func(h Held) bool { return h.Grant == by.Grant && h.World == by.World })
}

// Origin is the event that set something.
type Origin struct {
	Seq    int64
	Time   time.Time
	Source string
}

// fold is the result of applying a log's events in order. It keeps the observed files apart from State,
// so that a State is cheap to copy.
type fold struct {
	State
	observed map[string]sdk.Version
	// needs is the oldest format version that admits the events so far.
	needs int
}

func (f *fold) apply(at time.Time, p Payload) {
	f.Seq++
	f.needs = max(f.needs, versionFor(p))
	switch p := p.(type) {
	case *ModeSet:
		f.Mode, f.ModeOrigin = p.Mode, Origin{Seq: f.Seq, Time: at, Source: p.Source}
	case *ApprovalSet:
		f.Approval, f.ApprovalOrigin = p.Policy, Origin{Seq: f.Seq, Time: at, Source: p.Source}
	case *PresetSelected:
		f.Preset = sdk.Preset{Name: p.Name, Mode: p.Mode, Approval: p.Approval}
	case *PolicyContext:
		f.Context = p.Text
	case *PlaceSet:
		f.Place = *p
	case *ToolResult:
		f.applyResult(at, p)
	case *GrantAdded:
		if p.Scope == sdk.ScopeSession {
			f.Grants = append(Replaced(f.Grants, *p), Held{*p, at})
		}
	case *GrantRevoked:
		if p.Scope == sdk.ScopeSession {
			f.Grants = Without(f.Grants, p.Grant)
		}
	}
}

func (f *fold) applyResult(at time.Time, r *ToolResult) {
	f.Worked = f.Worked || r.ExitCode != nil || r.Signal != "" || r.JobID != "" || r.Observed != nil
	if r.Denied {
		f.Denials = nil
		for _, d := range r.Denials {
			f.Denials = append(f.Denials, sdk.Denial{Op: d.Op, Path: string(d.Path)})
		}
		others := slices.DeleteFunc(slices.Clone(f.Denied), func(d Denied) bool { return d.Subject == r.Subject })
		f.Denied = append(others[max(0, len(others)+1-maxDenied):], Denied{r.Subject, at, f.Denials})
	}
	if r.Unrecorded != nil {
		others := slices.DeleteFunc(slices.Clone(f.Unrecorded), func(m Missed) bool { return m.Call == r.Unrecorded.Call })
		f.Unrecorded = append(others[max(0, len(others)+1-maxUnrecorded):], Missed{*r.Unrecorded, at})
	}
	if r.Observed != nil {
		if f.observed == nil {
			f.observed = map[string]sdk.Version{}
		}
		f.observed[string(r.Observed.Path)] = sdk.Version(r.Observed.Version)
	}
}
