package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/cordon/cordon/sdk"
)

// Payload is the data of an event: a pointer to one of the structs in this file.
type Payload interface{ eventType() eventType }

// eventType is an event's name in the log, and the format version that introduced it.
type eventType struct {
	name  string
	since int
}

// These are the sources of a change of settings.
const (
	SourceUser        = "user"
	SourcePreset      = "preset"
	SourceDelegation  = "delegation"
	SourceDefaultRoot = "default-root"
)

// ModeSet overrides the default mode.
type ModeSet struct {
	Mode   sdk.Mode `json:"mode"`
	Source string   `json:"source"`
}

// ApprovalSet overrides the default approval policy.
type ApprovalSet struct {
	Policy sdk.ApprovalPolicy `json:"policy"`
	Source string             `json:"source"`
}

// PresetSelected records a choice. The changes of mode and approval policy that follow it are what take effect.
type PresetSelected struct {
	Name     string             `json:"name"`
	Mode     sdk.Mode           `json:"mode"`
	Approval sdk.ApprovalPolicy `json:"approval"`
}

// ApprovalAsked is a request for a wider mode, or for grants.
type ApprovalAsked struct {
	ID string `json:"id"`
	// Call is the seq of the tool/call event, here and below.
	Call          int64    `json:"call"`
	Tool          string   `json:"tool"`
	From          sdk.Mode `json:"from"`
	To            sdk.Mode `json:"to"`
	Justification string   `json:"justification"`
	Prompt        string   `json:"prompt"`
	Grants        []Text   `json:"grants,omitempty"`
}

// ApprovalDecided is the answer to the request with the same ID.
type ApprovalDecided struct {
	ID       string      `json:"id"`
	Verdict  sdk.Verdict `json:"verdict"`
	Answerer string      `json:"answerer,omitempty"`
	Detail   string      `json:"detail,omitempty"`
}

// GrantAdded is a grant that a person allowed for more than one call. For a workspace grant this event
// is only a record: the state folder keeps it, and says whether it still holds.
type GrantAdded struct {
	Grant Text      `json:"grant"`
	Scope sdk.Scope `json:"scope"`
	// Folder says that the path is to be a folder, if it does not exist.
	Folder bool `json:"folder,omitempty"`
	// By is the account that Cordon ran as, and Via the answerer, or "direct" if nobody had asked.
	By     string `json:"by"`
	Via    string `json:"via"`
	Reason string `json:"reason,omitempty"`
	// World names the file system of the session's place, if the grant was given in one. The grant then
	// has no effect anywhere else.
	World string `json:"world,omitempty"`
}

// GrantRevoked ends a grant.
type GrantRevoked struct {
	Grant  Text      `json:"grant"`
	Scope  sdk.Scope `json:"scope"`
	Source string    `json:"source"`
}

// Grants converts grants for an event.
func Grants(grants []sdk.Grant) []Text {
	var out []Text
	for _, g := range grants {
		out = append(out, Text(g))
	}
	return out
}

// PolicyContext is a policy message that was handed out for the model.
type PolicyContext struct {
	Text string `json:"text"`
}

// ToolCall is a call as it arrived.
type ToolCall struct {
	ID        string          `json:"id,omitempty"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Malformed holds arguments that were not JSON.
	Malformed Text `json:"malformed,omitempty"`
}

// ToolResult is what a call came to.
type ToolResult struct {
	Call int64    `json:"call"`
	Text string   `json:"text"`
	Code sdk.Code `json:"code,omitempty"`
	// Mode is the one that the call ran under.
	Mode     sdk.Mode `json:"mode,omitempty"`
	JobID    string   `json:"job_id,omitempty"`
	ExitCode *int     `json:"exit_code,omitempty"`
	Signal   string   `json:"signal,omitempty"`
	TimedOut bool     `json:"timed_out,omitempty"`
	Denied   bool     `json:"denied,omitempty"`
	Denials  []Denial `json:"denials,omitempty"`
	// Subject is a digest of the command or the file that was denied.
	Subject string `json:"subject,omitempty"`
	// Grants are those that the call ran with.
	Grants []Text `json:"grants,omitempty"`
	// Gaps are set for a call of an agent's own file tool that had some.
	Gaps []sdk.Gap `json:"gaps,omitempty"`
	// Observed is the file that the call read or wrote.
	Observed *Observation `json:"observed,omitempty"`
	// Changes is set if the call is recorded as having changed the workspace.
	Changes *Changes `json:"changes,omitempty"`
	// Unrecorded is set if the call, or the job that it spoke of, could not be recorded.
	Unrecorded *Unrecorded `json:"unrecorded,omitempty"`
}

// Unrecorded is a call whose changes to the workspace are unknown.
type Unrecorded struct {
	Call   int64 `json:"call"`
	Label  Text  `json:"label"`
	Reason Text  `json:"reason"`
}

// Changes counts the paths that a call changed.
type Changes struct {
	Created  int `json:"created"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
}

// Denial is an [sdk.Denial].
type Denial struct {
	Op   sdk.Op `json:"op"`
	Path Text   `json:"path"`
}

// Denials converts denials for a [ToolResult].
func Denials(denials []sdk.Denial) []Denial {
	var out []Denial
	for _, d := range denials {
		out = append(out, Denial{Op: d.Op, Path: Text(d.Path)})
	}
	return out
}

// Observation is the version of a file that the session knows.
type Observation struct {
	Path    Text `json:"path"`
	Version Text `json:"version"`
}

// HookResult is one run of a hook.
type HookResult struct {
	Call     int64  `json:"call"`
	Event    string `json:"event"`
	Command  string `json:"command"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Blocked  bool   `json:"blocked"`
	Reason   string `json:"reason,omitempty"`
}

// NetworkDecision is one verdict of the proxy.
type NetworkDecision struct {
	Call    int64  `json:"call"`
	Target  Text   `json:"target"`
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
}

// SandboxFinding is something that Cordon found, or could not check, after a call.
type SandboxFinding struct {
	Call int64 `json:"call"`
	// Kind is a word such as "disarmed", "appeared", "replaced" or "unchecked".
	Kind   string `json:"kind"`
	Path   Text   `json:"path"`
	Detail Text   `json:"detail,omitempty"`
	// Copy is where the original was kept, if Cordon changed the file.
	Copy Text `json:"copy,omitempty"`
}

// PlaceSet says which place the session's calls are carried out in.
type PlaceSet struct {
	Key   string `json:"key"`
	World string `json:"world"`
	// Instance and Name are empty until the first call.
	Instance string `json:"instance,omitempty"`
	Name     string `json:"name,omitempty"`
	// Durable is [sdk.PlaceInfo.Durable].
	Durable bool `json:"durable,omitempty"`
	// Lost says how an earlier instance went, and what went with it.
	Lost string `json:"lost,omitempty"`
	// UntoldTools and UntoldRun say that no tool call, and no command of a caller's own, has heard of that yet.
	UntoldTools bool `json:"untold_tools,omitempty"`
	UntoldRun   bool `json:"untold_run,omitempty"`
}

func (*ModeSet) eventType() eventType         { return eventType{"sandbox/mode", 1} }
func (*ApprovalSet) eventType() eventType     { return eventType{"approval/policy", 1} }
func (*PresetSelected) eventType() eventType  { return eventType{"permission/preset", 1} }
func (*ApprovalAsked) eventType() eventType   { return eventType{"approval/asked", 1} }
func (*ApprovalDecided) eventType() eventType { return eventType{"approval/decided", 1} }
func (*PolicyContext) eventType() eventType   { return eventType{"policy/context", 1} }
func (*ToolCall) eventType() eventType        { return eventType{"tool/call", 1} }
func (*ToolResult) eventType() eventType      { return eventType{"tool/result", 1} }
func (*HookResult) eventType() eventType      { return eventType{"hook/result", 1} }
func (*NetworkDecision) eventType() eventType { return eventType{"network/decision", 1} }
func (*SandboxFinding) eventType() eventType  { return eventType{"sandbox/finding", 2} }
func (*GrantAdded) eventType() eventType      { return eventType{"grant/added", 2} }
func (*GrantRevoked) eventType() eventType    { return eventType{"grant/revoked", 2} }
func (*PlaceSet) eventType() eventType        { return eventType{"place/set", PlacesSince} }

// PlacesSince is the format that a log has once its session has a place.
const PlacesSince = 3

// kinds holds a nil pointer of each payload's type, commonest first.
var kinds = [...]Payload{
	(*ToolCall)(nil), (*ToolResult)(nil), (*HookResult)(nil), (*NetworkDecision)(nil), (*PolicyContext)(nil),
	(*ApprovalAsked)(nil), (*ApprovalDecided)(nil), (*ModeSet)(nil), (*ApprovalSet)(nil), (*PresetSelected)(nil),
	(*SandboxFinding)(nil), (*GrantAdded)(nil), (*GrantRevoked)(nil), (*PlaceSet)(nil),
}

func newPayload(name string) Payload {
	for _, kind := range kinds {
		if kind.eventType().name == name {
			p, _ := reflect.TypeAssert[Payload](reflect.New(reflect.TypeOf(kind).Elem()))
			return p
		}
	}
	return nil
}

// Decode returns an event's data, checked.
func Decode(eventType string, data json.RawMessage) (Payload, error) {
	p := newPayload(eventType)
	if p == nil {
		return nil, fmt.Errorf("its type %.64q is unknown", eventType)
	}
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, errors.New("its data is not an object")
	}
	if err := json.Unmarshal(data, p); err != nil {
		return nil, fmt.Errorf("its data does not fit %s: %w", eventType, err)
	}
	return p, validate(p)
}

func validate(p Payload) (err error) {
	switch p := p.(type) {
	case *ModeSet:
		_, err = sdk.ParseMode(string(p.Mode))
	case *ApprovalSet:
		_, err = sdk.ParseApprovalPolicy(string(p.Policy))
	case *GrantAdded:
		_, err = sdk.ParseGrant(string(p.Grant))
	}
	return err
}

// durable reports whether p must be on the disk before it takes effect.
func durable(p Payload) bool {
	switch p.(type) {
	case *ModeSet, *ApprovalSet, *PresetSelected, *ApprovalAsked, *ApprovalDecided, *SandboxFinding, *GrantAdded, *GrantRevoked, *PlaceSet:
		return true
	}
	return false
}
