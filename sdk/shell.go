package sdk

import (
	"context"
	"io"
	"time"
)

// Shell is the seam that runs commands.
type Shell interface {
	// Traits says where commands run, and whether the plugin enforces the policy on them.
	Traits(ctx context.Context) (Traits, error)

	// Run runs one command to its end, and writes to no stream after it returns. An exit code, a timeout and a denial
	// are outcomes. An error means that the command did not run, or that it is not known how the command ended.
	//
	// Cancelling ctx stops the command and all that it started, as its timeout does (TERM, [StopGrace],
	// KILL), and Run still returns the outcome.
	Run(ctx context.Context, cmd Command, streams Streams) (Outcome, error)
}

// StopGrace is how long a command has between TERM and KILL.
const StopGrace = 3 * time.Second

// HostWorld is the [Traits.World] of a plugin that works on the host's own files.
const HostWorld = "host"

// Traits describe a [Shell] or an [FS]. They do not change while it runs.
type Traits struct {
	// Confines is true if the plugin enforces each call's [Policy].
	Confines bool
	// World is a name for the file system that the plugin works on. It is [HostWorld], or a name such
	// as "container:podman:dev". A deployment's shell and fs plugins must name the same world, so that
	// commands and file tools see the same files.
	World string
	// Features are the later additions to the protocol that the plugin honours.
	Features FeatureSet
}

// Command is one command, and the policy to run it under.
type Command struct {
	// Script is text for `bash -c`. It is used when Argv is empty.
	Script string
	// Argv is a program and its arguments, looked up in the command's own PATH.
	Argv []string
	// Dir is the absolute working folder.
	Dir string
	// HostEnv is the host's environment without its credentials, as NAME=value entries. A shell plugin that works
	// on another file system, such as a container's, uses the environment that it finds there instead. Under
	// [FeaturePlaces], HostEnv is already the place's environment. A plugin's own variables never reach a command.
	HostEnv []string
	// Env is set on top of the base environment, wherever the command runs.
	Env []string
	// TrustedPath, if set, is a PATH on which no confined command can have put a program. It is for
	// whatever the shell starts outside the sandbox, such as a runner. See [FeatureTrustedPath].
	TrustedPath string
	// Session groups commands. Commands with the same non-empty Session should run as if on one
	// machine: if the runner allows it, they reach each other's ports, and see and signal each other's
	// processes. The value has no other meaning. See [Report.Unshared].
	Session string
	// Injection is set only under [NetworkProxy], and only for a shell with [FeatureCredentials].
	Injection *Injection
	// Timeout is how long the command may run. Zero means no timeout.
	Timeout time.Duration
	Policy  Policy
}

// Streams connect a running command to its caller. Every field may be nil.
type Streams struct {
	// Stdin is the command's input. Run does not wait for a Read that blocks.
	Stdin io.Reader
	// Stdout and Stderr get the output byte for byte. When a write fails, the
	// command's end of that pipe breaks.
	Stdout, Stderr io.Writer
	// Started is called once the process exists, with what is known by then.
	// The report is nil under a shell that does not confine.
	Started func(*Report)
	// Network is called for each decision of the proxy.
	Network func(NetworkDecision)
}

// Outcome is how a command ended.
type Outcome struct {
	// ExitCode is meaningful when Signal is empty.
	ExitCode int
	// Signal is the signal that killed the command, such as "SIGTERM".
	Signal   string
	TimedOut bool
	// Sandbox is nil under a shell that does not confine, unless it has [GapLimits] to report.
	Sandbox *Report
	// Left is set if processes were still running when the command's first one exited, and were ended with it.
	Left *Leftovers
	// LimitHit is set only if the kernel reported that the limit was hit. If the command hit several
	// limits, it names the one that killed the command.
	LimitHit Limit
	// Usage is nil unless it was measured, as it is under [Policy.Limits].
	Usage *Usage
	// OutputError says why the system refused a write to one of the [Streams], as on a full disk. Some output
	// is then lost. A reader that has gone is no error.
	OutputError string
}

// Leftovers are the processes that a command left running.
type Leftovers struct {
	Count int
	// Commands are the beginnings of the command lines of the first few. They may hold any byte but NUL.
	Commands []string
}

// Enforcement says whether the kernel enforced all of a command's policy.
type Enforcement string

// The degrees of enforcement.
const (
	EnforcementFull    Enforcement = "full"
	EnforcementPartial Enforcement = "partial"
)

// Evidence says how denials were found.
type Evidence string

// The kinds of evidence.
const (
	// EvidenceWitness means that the command's system calls were watched.
	EvidenceWitness Evidence = "witness"
	// EvidenceStderr means a guess from the error output of a command that failed.
	EvidenceStderr Evidence = "stderr"
)

// Report is what the sandbox did to one command. Under [DangerFullAccess] only Mode, Unshared and [GapLimits] are set.
type Report struct {
	Mode     Mode
	Backend  string
	Gaps     []Gap
	Denied   bool
	Evidence Evidence
	// Denials has no duplicates, and at most [MaxDenials] entries.
	Denials []Denial
	// Unshared is what the command could not share with others of its [Command.Session] that
	// were running. It is set only if that may have mattered, as when the command failed.
	Unshared []Resource
	// Obstacles has no duplicates, and at most [MaxDenials] entries. An obstacle does not set Denied.
	Obstacles []Obstacle
}

// Resource is something that commands on one machine have in common. Later releases add names.
type Resource string

// The resources.
const (
	// ResourcePorts is reaching each other's loopback ports.
	ResourcePorts Resource = "ports"
	// ResourceProcesses is seeing and signalling each other's processes.
	ResourceProcesses Resource = "processes"
)

// Enforcement is full exactly when there are no gaps.
func (r Report) Enforcement() Enforcement {
	if len(r.Gaps) == 0 {
		return EnforcementFull
	}
	return EnforcementPartial
}

// MaxDenials caps [Report.Denials].
const MaxDenials = 32

// Denial is one operation that the policy refused.
type Denial struct {
	Op Op
	// Path is the canonical path, or for [OpConnect] a host:port or socket. It may hold any byte but NUL.
	Path string
	// Detail tells a person why this change was refused, when other changes to the same path are
	// allowed. It may hold any byte.
	Detail string
	// HalfDone is set if git was updating a checkout. Git does not roll such an update back when one file fails.
	HalfDone HalfDone
}

// HalfDone says how a denial left a checkout. Later releases add names.
type HalfDone string

// The states of such a checkout.
const (
	// HalfDoneSkipped means that git went on, so that only the denied path is out of date.
	HalfDoneSkipped HalfDone = "skipped"
	// HalfDoneStopped means that git stopped before it wrote the index, and may have changed other files already.
	HalfDoneStopped HalfDone = "stopped"
)

// Op names a refused operation. Later releases add names.
type Op string

// The operations.
const (
	OpRead     Op = "read"
	OpCreate   Op = "create"
	OpWrite    Op = "write"
	OpTruncate Op = "truncate"
	OpMkdir    Op = "mkdir"
	OpMknod    Op = "mknod"
	OpSymlink  Op = "symlink"
	OpLink     Op = "link"
	OpRename   Op = "rename"
	OpUnlink   Op = "unlink"
	OpRmdir    Op = "rmdir"
	OpChmod    Op = "chmod"
	OpChown    Op = "chown"
	OpUtimes   Op = "utimes"
	OpXattr    Op = "xattr"
	OpChattr   Op = "chattr"
	OpMount    Op = "mount"
	OpBind     Op = "bind"
	OpConnect  Op = "connect"
)
