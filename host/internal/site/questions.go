package site

import (
	"bytes"
	"encoding/gob"
	"sync"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// A question is its topic's name, a NUL, and its value. Values and answers are gobs, since paths need not be UTF-8.
// A gob drops a field that its reader lacks, so both ends must be the same build: see [greeting].

// topic is a kind of question, of type Q, whose answers have type A.
type topic[Q, A any] string

const (
	greet       topic[greeting, Facts]          = "greet"
	resolve     topic[portableCall, Plan]       = "resolve"
	admit       topic[portableAdmission, Plan]  = "admit"
	lend        topic[Needs, heldLoan]          = "lend"
	giveBack    topic[string, bool]             = "give back"
	watch       topic[string, bool]             = "watch"
	look        topic[lookAt, []audit.Finding]  = "look"
	explain     topic[explanation, []Explained] = "explain"
	parse       topic[GrantRequest, []Parsed]   = "parse"
	suggest     topic[Denied, []Suggestion]     = "suggest"
	warning     topic[Granted, string]          = "warning"
	stillStarts topic[[]sdk.Grant, bool]        = "still starts"
	enforced    topic[sdk.Policy, Enforcement]  = "enforced"
	makeFolder  topic[string, bool]             = "make folder"
	keepOutput  topic[outputPart, string]       = "keep output"
)

// errNotGreeted is a server's answer to anything before the greeting. It has then done nothing.
const errNotGreeted sdk.Code = "NOT_GREETED"

// greeting is the first question on a connection.
type greeting struct {
	Version, Root string
	// Config and Hooks, the scripts that hooks run, have "~" for the home folder.
	Config policy.Config
	Hooks  []string
}

// portableCall is the part of a [policy.Call] that means something on another machine.
type portableCall struct {
	Mode                    sdk.Mode
	Stored, Escalated, Hook bool
	Unmakeable              []string
	Grants                  []policy.Grant
	Limits                  sdk.Limits
	Programs                []string
}

func portable(c policy.Call) portableCall {
	return portableCall{c.Mode, c.Stored, c.Escalated, c.Hook, c.Unmakeable, c.Grants, c.Limits, c.Programs}
}

func (c portableCall) in(root string) policy.Call {
	return policy.Call{
		Root: root, Mode: c.Mode, Stored: c.Stored, Escalated: c.Escalated, Hook: c.Hook, MakesWritable: true,
		Unmakeable: c.Unmakeable, Grants: c.Grants, Limits: c.Limits, Programs: c.Programs,
	}
}

type portableAdmission struct {
	Call     portableCall
	Required int
	Command  bool
}

type heldLoan struct {
	Lent   Lent
	Ticket string
}

// lookAt is a look at the call with that ticket, which may be the last.
type lookAt struct {
	Ticket        string
	Last, Exposed bool
}

type explanation struct {
	Policy sdk.Policy
	Paths  []string
}

// outputPart is a part of a file of long output.
type outputPart struct {
	Name   string
	Offset int64
	Data   []byte
}

// registerErrors lets [policy.Standing.Refused] travel.
var registerErrors = sync.OnceFunc(func() { gob.Register(&sdk.Error{}) })

func appendGob[T any](to []byte, value T) ([]byte, error) {
	registerErrors()
	out := bytes.NewBuffer(to)
	err := gob.NewEncoder(out).Encode(value)
	return out.Bytes(), err
}

func fromGob[T any](data []byte) (value T, err error) {
	registerErrors()
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	return value, err
}
