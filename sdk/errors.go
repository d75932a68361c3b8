package sdk

import (
	"errors"
	"fmt"
)

// Code is the stable name of a kind of failure. Codes survive the trip between
// processes, and a Code is itself an error, so that
// errors.Is(err, sdk.ErrSandboxUnavailable) works on either side.
type Code string

func (c Code) Error() string { return string(c) }

// These codes report the failure of a whole call.
const (
	// ErrInvalidArgs means that the request was malformed or past a limit.
	ErrInvalidArgs Code = "INVALID_ARGS"
	// ErrInvalidConfig means that the deployment could not be loaded.
	ErrInvalidConfig Code = "INVALID_CONFIG"
	// ErrInvalidWorkspace means that the workspace root is gone, is not a folder, or now resolves elsewhere.
	ErrInvalidWorkspace Code = "INVALID_WORKSPACE"
	// ErrInvalidWorkdir means that the command's working folder cannot be entered.
	ErrInvalidWorkdir Code = "INVALID_WORKDIR"
	// ErrSandboxUnavailable means that the policy could not be enforced, so the command did not run.
	ErrSandboxUnavailable Code = "SANDBOX_UNAVAILABLE"
	// ErrStateExposed means that the kernel cannot keep the state folder out of the call's writable roots.
	ErrStateExposed Code = "STATE_EXPOSED"
	// ErrSpawnFailed means that the command could not be started, for a reason unrelated to the sandbox.
	ErrSpawnFailed Code = "SPAWN_FAILED"
	// ErrPluginFailed means that a plugin died, hung or broke the protocol.
	// A call that was in flight may have had effects, and is never repeated.
	ErrPluginFailed Code = "PLUGIN_FAILED"
	// ErrSessionUnavailable means that the session's log could not be read or written.
	ErrSessionUnavailable Code = "SESSION_UNAVAILABLE"
	// ErrHookBlocked means that a hook refused the call, or could not run.
	ErrHookBlocked Code = "HOOK_BLOCKED"
	// ErrJobNotFound means that the session has no such job.
	ErrJobNotFound Code = "JOB_NOT_FOUND"
	// ErrJobLimit means that the session already runs as many jobs as it may.
	ErrJobLimit Code = "JOB_LIMIT"
	// ErrCancelled means that the caller cancelled the call.
	ErrCancelled Code = "CANCELLED"
	// ErrInternal is the code of every error that has no other.
	ErrInternal Code = "INTERNAL"
)

// These codes report a failed escalation. Each means that nothing ran.
const (
	ErrEscalationUnsupported Code = "ESCALATION_UNSUPPORTED"
	ErrEscalationNotWider    Code = "ESCALATION_NOT_WIDER"
	ErrApprovalNotComposed   Code = "APPROVAL_NOT_COMPOSED"
	ErrApprovalNoSession     Code = "APPROVAL_NO_SESSION"
	ErrApprovalDisabled      Code = "APPROVAL_DISABLED"
	ErrApprovalRejected      Code = "APPROVAL_REJECTED"
	ErrApprovalCancelled     Code = "APPROVAL_CANCELLED"
	ErrApprovalUnavailable   Code = "APPROVAL_UNAVAILABLE"
	// ErrGrantRefused means that a [Grant] names what cannot be granted, or cannot be granted with that scope.
	ErrGrantRefused Code = "GRANT_REFUSED"
)

// These codes report a failed file operation. Each means that the file is unchanged.
const (
	ErrFSSandboxDenied  Code = "FS_SANDBOX_DENIED"
	ErrFSNotObserved    Code = "FS_NOT_OBSERVED"
	ErrFSStaleVersion   Code = "FS_STALE_VERSION"
	ErrFSNotFound       Code = "FS_NOT_FOUND"
	ErrFSNotRegularFile Code = "FS_NOT_REGULAR_FILE"
	ErrFSNotText        Code = "FS_NOT_TEXT"
	ErrFSTooLarge       Code = "FS_TOO_LARGE"
	ErrFSEditNotFound   Code = "FS_EDIT_NOT_FOUND"
	ErrFSAmbiguousEdit  Code = "FS_AMBIGUOUS_EDIT"
	// ErrFSFailed means that the operating system itself refused, for example because of permissions or a full disk.
	ErrFSFailed Code = "FS_FAILED"
)

// Error is a failure with a [Code]. Its text is for people, so programs should test its fields instead.
type Error struct {
	Code Code
	// Message says what happened, and to what.
	Message string
	// Cause is the failure beneath this one, if any. [errors.Is] and [errors.As]
	// look into it. Between processes only its text survives.
	Cause error
	// Fix says what to do about it, if there is anything to do.
	Fix string
	// Denial is the operation that the fs plugin refused. It is set with [ErrFSSandboxDenied].
	Denial *Denial
}

// NewError returns an error with a formatted message.
func NewError(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Errorf is [NewError] for an error that needs no cause and no fix.
func Errorf(code Code, format string, args ...any) error { return NewError(code, format, args...) }

// WithFix returns a copy of e with a formatted fix in place of its own.
func (e *Error) WithFix(format string, args ...any) *Error {
	fixed := *e
	fixed.Fix = fmt.Sprintf(format, args...)
	return &fixed
}

// WithCause returns a copy of e with that cause.
func (e *Error) WithCause(cause error) *Error {
	caused := *e
	caused.Cause = cause
	return &caused
}

// Error returns "message: cause; fix", without the parts that are absent. It leaves out the code.
func (e *Error) Error() string {
	text := e.Message
	if e.Cause != nil {
		text += ": " + Visible(e.Cause.Error())
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Is reports whether the cause matches target. A cause's own code does not count: an error has one code.
func (e *Error) Is(target error) bool {
	_, isCode := target.(Code)
	return !isCode && errors.Is(e.Cause, target)
}

// As finds target's type in the cause, unless that type is [Code].
func (e *Error) As(target any) bool {
	_, isCode := target.(*Code)
	return !isCode && e.Cause != nil && errors.As(e.Cause, target)
}

// CodeOf returns the first code in err's chain, [ErrInternal] if there is none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if code, ok := errors.AsType[Code](err); ok && code != "" {
		return code
	}
	return ErrInternal
}
