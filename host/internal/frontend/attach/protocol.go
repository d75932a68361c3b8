package attach

import (
	"errors"
	"io/fs"
	"time"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// protocolVersion opens every connection. Raise it when a greeting or a message changes.
const protocolVersion = 3

// After the handshake the two sides exchange gobs, which keep arguments, variables and paths that are not UTF-8.
// The host sends a welcome. The caller then makes requests, one at a time, and each ends with one done.

type kind int

const (
	// The caller sends these.
	kindResume kind = iota + 1
	kindRun
	kindCancel
	kindAnswer
	kindStanding
	kindPetition
	kindShown
	kindApproved
	kindOpen
	kindSettle
	// The host sends these.
	kindStarted
	kindAsk
	kindWithdraw
	kindDone
	// The caller sends this too.
	kindRemind
)

type welcome struct {
	Root string
	// Changed is [host.Runtime.Changed]. If it is set, the host takes no request.
	Changed string
}

// request is a message from the caller.
type request struct {
	Kind kind
	// Workspace and Mode are for kindResume.
	Workspace string
	Mode      sdk.Mode
	// Command is for kindRun and kindPetition, and Dialog for the second. Token is for kindRun, kindShown and kindApproved.
	Command command
	Token   string
	Dialog  Dialog
	// Owner is for kindPetition, kindOpen and kindSettle, Files for kindOpen, and Tell for kindStanding.
	Owner Owner
	Files host.OwnFiles
	Tell  bool
	// Text is for kindRemind.
	Text string
	// ID and Verdict are for kindAnswer.
	ID      string
	Verdict sdk.Verdict
}

// command is a [host.Command] on its way. One descriptor comes with it for each stream that is true, in their order.
type command struct {
	Script, Dir, Justification string
	Argv, Environ              []string
	Timeout                    time.Duration
	MaxMode, Escalate          sdk.Mode
	AskFor, Grants             []sdk.Grant
	Limits                     sdk.Limits
	Umask                      fs.FileMode
	Stdin, Stdout, Stderr      bool
	// Asks is true if the caller can put a request to a person.
	Asks bool
	Own  *host.OwnCommand
}

// reply is a message from the host.
type reply struct {
	Kind kind
	// Report is for kindStarted.
	Report *sdk.Report
	// Request is for kindAsk.
	Request *sdk.ApprovalRequest
	// Outcome and Failure are for kindDone, and Notices for that and kindStarted.
	Outcome *host.Outcome
	Failure *failure
	Notices []string
	// Standing, Ticket and Text are for the kindDone of the requests in own.go.
	Standing Standing
	Ticket   Ticket
	Text     string
}

// failure is an error from another process, with the same text, code and fix.
type failure struct {
	Code      sdk.Code
	Text, Fix string
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Code: sdk.CodeOf(err), Text: err.Error()}
	if coded, ok := errors.AsType[*sdk.Error](err); ok {
		f.Fix = coded.Fix
	}
	return f
}

func (f *failure) Error() string { return f.Text }
func (f *failure) Unwrap() error { return &sdk.Error{Code: f.Code, Fix: f.Fix} }

// err is nil for a nil failure.
func (f *failure) err() error {
	if f == nil {
		return nil
	}
	return f
}
