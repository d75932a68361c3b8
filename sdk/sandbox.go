package sdk

import "context"

// Sandbox is the seam of runners that share the host's kernel and file system.
// It starts nothing: it says how to start a program so that the kernel holds it
// to a policy. It is never asked about [DangerFullAccess].
type Sandbox interface {
	// Confine returns the argv to spawn instead of argv. When it has no way to
	// enforce the policy it fails with [ErrSandboxUnavailable]; it never
	// returns an argv that confines less than it says.
	//
	// The spawner sets the working folder and the environment, keeps the command
	// from pushing keystrokes into a terminal, and ends what it leaves running.
	// The runner drops root's capabilities beyond ordinary file access.
	Confine(ctx context.Context, argv []string, policy Policy) (Confinement, error)
}

// Surveyor is an optional part of a [Sandbox], for `cordon doctor`.
type Surveyor interface {
	// Survey tries every backend that the plugin is configured with.
	Survey(ctx context.Context) ([]BackendStatus, error)
}

// BackendStatus is the verdict on one backend.
type BackendStatus struct {
	Name   string
	Usable bool
	// Selected marks the backend that Confine uses.
	Selected bool
	// Detail says why, and Fix what to do about an unusable one.
	Detail, Fix string
}

// Confinement is how to run one command under a policy, and how to read what happens.
type Confinement struct {
	// Argv is the program to spawn, by absolute path. It ends with the argv that was asked for.
	Argv []string
	// Backend names the mechanism, such as "bwrap".
	Backend string
	// Enforces lists the parts of a policy that the kernel holds the command to,
	// beyond writing only under writable rules. Where the policy needs another,
	// the host refuses the call or names a gap.
	Enforces []Feature
	// Gaps are the runner's own known shortfalls under this policy.
	Gaps []Gap
	// DenialSignatures are texts that programs print when this runner refuses
	// them. They match without case, and are used only without the witness.
	DenialSignatures []string
	// FailureRules tell a failure of the runner from a failure of the command.
	FailureRules []FailureRule
	// Descriptors are opened by the spawner, and become descriptors 3, 4, and so on.
	// The runner closes them before the command starts.
	Descriptors []Descriptor
	// Joined, if set, is a second way to start the command, for a spawner that keeps namespaces for
	// a session. It takes the place of the runner's own part of Argv, and the command's argv follows it.
	//
	// The spawner starts it in the session's pid namespace, in a new IPC namespace, in the session's network
	// namespace if the policy restricts the network, and with CAP_SYS_ADMIN over all three. The runner
	// must become the command, having made sure that it cannot trace a process of any other command.
	// It gets the descriptors that come before a [DescriptorListeners] or [DescriptorSockets], and the spawner opens the ports itself.
	Joined []string
}

// Feature is an optional part of the protocol, which a plugin declares if it honours it.
// Later releases add names.
type Feature string

// The features of a runner, each with what the host does when a policy needs it and the runner lacks it.
const (
	// FeatureProtect is read-only files and folders inside writable ones, with parents that cannot be
	// renamed. Without it: [GapProtectedPaths], or a refusal for a vital rule.
	FeatureProtect Feature = "protect"
	// FeatureProtectNames is the same for missing names, patterns and symbolic links.
	// Without it: [GapProtectedNames], or [GapProtectedPaths] for a link.
	FeatureProtectNames Feature = "protect-names"
	// FeatureHide is [AccessHidden]. Without it: a refusal.
	FeatureHide Feature = "hide"
	// FeatureScratch is [AccessScratch]. A runner without it treats such a rule as
	// [AccessWrite], and the host names [GapPrivateTmp].
	FeatureScratch Feature = "scratch"
	// FeatureDevices is [Policy.Devices]. Without it: a refusal.
	FeatureDevices Feature = "devices"
	// FeatureNetworkNone is [NetworkNone]. Without it: a refusal.
	FeatureNetworkNone Feature = "network-none"
	// FeatureNetworkProxy is [NetworkProxy]. Without it: a refusal.
	FeatureNetworkProxy Feature = "network-proxy"
	// FeatureNetworkPorts is [Network.AllowPorts]. Without it: a refusal.
	FeatureNetworkPorts Feature = "network-ports"
	// FeatureClosedSockets is every socket for which [Network.IsService] is true, even one that appears
	// while the command runs. Without it: [GapUnixSockets], unless the witness is there and mounts cover those that are listening.
	FeatureClosedSockets Feature = "closed-sockets"
	// FeatureSpecialFiles is refusing to open a FIFO outside for writing, which a read-only mount
	// allows. Without it, and without the witness: [GapSpecialFiles].
	FeatureSpecialFiles Feature = "special-files"
)

// The features of a runner that only let a spawner be quicker, or say more. They are listed in Enforces too.
const (
	// FeatureRepeatable says that for an equal policy the answer would be the same, but for the argv that it ends with.
	FeatureRepeatable Feature = "repeatable"
	// FeatureStandby says that the program of Joined, or of Argv if there is no Joined, is
	// one of Cordon's own launchers, which can be started ahead of time with "--standby".
	FeatureStandby Feature = "standby"
	// FeatureWaits says that the program of Argv waits for the command. It writes one line to its [DescriptorStatus]
	// before the command starts, and the next once that has ended, while what it left is still running.
	FeatureWaits Feature = "waits"
	// FeatureOpenFiles says that the kernel refuses to change the mode, owner or times of any file or device that the policy
	// does not make writable, through a descriptor that the command opened. The witness then need not see those calls.
	FeatureOpenFiles Feature = "open-files"
	// FeatureVariables says that, in Argv and in Joined, the command's argv may be preceded by any number of "--set", "NAME=value".
	// The runner sets those for the command alone, once it is fully confined. The spawner then needs no env program to do so.
	FeatureVariables Feature = "variables"
)

// Gap is the stable name of something that the policy forbids and the kernel does not.
// Later releases and other runners add names.
type Gap string

// The gaps that Cordon names.
const (
	// GapTruncate means that files outside the writable set can be truncated.
	GapTruncate Gap = "truncate"
	// GapIoctl means that devices which can be opened accept ioctls.
	GapIoctl Gap = "ioctl"
	// GapMetadata means that modes, owners, times and attributes can be changed anywhere.
	GapMetadata Gap = "metadata"
	// GapSignals means that the command can signal the user's other processes, Cordon's included.
	GapSignals Gap = "signals"
	// GapProtectedPaths means that existing protected paths rely on the witness.
	GapProtectedPaths Gap = "protected-paths"
	// GapProtectedNames means that missing protected names rely on the witness.
	GapProtectedNames Gap = "protected-names"
	// GapHiddenPaths means that existing hidden paths rely on the witness.
	GapHiddenPaths Gap = "hidden-paths"
	// GapPrivateTmp means that the temp folders are the host's, although private ones were asked for.
	GapPrivateTmp Gap = "private-tmp"
	// GapUnixSockets means that closing the Unix sockets outside the sandbox relies on the witness.
	GapUnixSockets Gap = "unix-sockets"
	// GapHardLinks means that a hidden or protected file has a hard link that could not be found, and so has no rule.
	GapHardLinks Gap = "hard-links"
	// GapSpecialFiles means that FIFOs outside the writable set can be written to, and that the
	// modes of the user's own device nodes can be changed.
	GapSpecialFiles Gap = "special-files"
	// GapRunnerPath means that the runner started with a PATH on which a command could have put a program.
	GapRunnerPath Gap = "runner-path"
	// GapRepositories means that a git repository in the workspace would have run a program of the
	// command's choosing while the call ran, or that some repository could not be checked afterwards.
	GapRepositories Gap = "repositories"
	// GapCredentials means that the command has no network and processes of its own, so other programs
	// can use its proxy's credentials, and it may be able to read them from Cordon's environment.
	// A command with full access has the gap whenever Cordon holds a credential.
	GapCredentials Gap = "credentials"
	// GapOuterProxy means that the proxy hands allowed names to another proxy, which looks
	// them up for itself, and may connect to an address that the policy would refuse.
	GapOuterProxy Gap = "outer-proxy"
	// GapSnapshots means that the command could read the copies of files that are kept for undo.
	GapSnapshots Gap = "snapshots"
	// GapLimits means that some of the [Limits] are not enforced, or that the command has a way out of them.
	GapLimits Gap = "limits"
)

// FailureRule recognises a runner that failed before the command ran. It
// applies when the exit code passes the gate and a line of stderr, other than
// the informational ones, holds a signature.
type FailureRule struct {
	// ExitCodes is the gate. Empty means any code but zero.
	ExitCodes []int
	// Signatures match anywhere in a line, without case.
	Signatures []string
	// Informational are whole lines that the runner prints and then goes on.
	Informational []string
}

// DescriptorKind says what a [Descriptor] is.
type DescriptorKind string

// The kinds of descriptor.
const (
	// DescriptorStatus is a pipe on which the runner writes Value once the
	// command has run. If Value arrives, only a [FailureRule] with a gate applies.
	DescriptorStatus DescriptorKind = "status"
	// DescriptorPath is a handle on the path Value, opened without following any
	// symbolic link, so that another process cannot redirect a mount.
	DescriptorPath DescriptorKind = "path"
	// DescriptorListeners is a Unix socket on which the runner sends, one to a
	// message, TCP sockets that listen on loopback inside its network. The
	// spawner serves the proxy on the port Value, in decimal, if it is not empty,
	// and forwards every other to the same port of the host's loopback.
	DescriptorListeners DescriptorKind = "listeners"
	// DescriptorProxy is for a runner without a network of its own. The spawner
	// serves the proxy on the port Value of the host's loopback, and the descriptor is left closed.
	DescriptorProxy DescriptorKind = "proxy"
	// DescriptorSockets is how a runner enforces [Network.PublishPorts], and comes last. It is a Unix socket on which, for as
	// long as the command runs, the runner answers the byte 4 or 6 with a byte and a new TCP socket of that IP version,
	// made in the command's network. Without it such a call is refused.
	DescriptorSockets DescriptorKind = "sockets"
)

// Descriptor is an open file that a runner inherits from its spawner.
type Descriptor struct {
	Kind  DescriptorKind
	Value string
}
