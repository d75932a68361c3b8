package sdk

import "context"

// Sandbox is the seam of runners that share the host's kernel and file system. It starts nothing: it says how to
// start a program so that the kernel enforces a policy on it. The host never calls it with [DangerFullAccess].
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
	// Survey tries every runner that the plugin is configured with.
	Survey(ctx context.Context) ([]BackendStatus, error)
}

// BackendStatus says whether one runner works on this machine.
type BackendStatus struct {
	Name   string
	Usable bool
	// Selected marks the runner that Confine uses.
	Selected bool
	// Detail says why the runner is usable or not. Fix says what to do if it is not.
	Detail, Fix string
}

// Confinement says how to run one command under a policy, and how to interpret the result.
type Confinement struct {
	// Argv is the program to spawn, by absolute path. It ends with the argv that was asked for.
	Argv []string
	// Backend is the runner's name, such as "bwrap".
	Backend string
	// Enforces lists the optional parts of a policy that the kernel enforces under this runner. Every
	// runner must keep writes inside the writable rules. If the policy needs a feature that is not
	// listed, the host refuses the call or reports a gap.
	Enforces []Feature
	// Gaps are the parts of this policy that the runner knows it does not fully enforce.
	Gaps []Gap
	// DenialSignatures are texts that programs print when this runner refuses them. Matching ignores
	// case. They are used only if the witness is not running.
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

// These are the features of a runner. Each comment says what the host does if a policy needs the
// feature and the runner lacks it.
const (
	// FeatureProtect declares that the runner keeps files and folders read-only inside writable
	// folders, and keeps their parents from being renamed. Without it, the host reports
	// [GapProtectedPaths], or refuses the call if the rule is vital.
	FeatureProtect Feature = "protect"
	// FeatureProtectNames declares the same for missing names, patterns and symbolic links. Without it,
	// the host reports [GapProtectedNames], or [GapProtectedPaths] for a link.
	FeatureProtectNames Feature = "protect-names"
	// FeatureHide declares that the runner enforces [AccessHidden]. Without it, the host refuses the call.
	FeatureHide Feature = "hide"
	// FeatureScratch declares that the runner enforces [AccessScratch]. A runner without it treats such
	// a rule as [AccessWrite], and the host reports [GapPrivateTmp].
	FeatureScratch Feature = "scratch"
	// FeatureDevices declares that the runner honours [Policy.Devices]. Without it, the host refuses the call.
	FeatureDevices Feature = "devices"
	// FeatureNetworkNone declares that the runner enforces [NetworkNone]. Without it, the host refuses the call.
	FeatureNetworkNone Feature = "network-none"
	// FeatureNetworkProxy declares that the runner enforces [NetworkProxy]. Without it, the host refuses the call.
	FeatureNetworkProxy Feature = "network-proxy"
	// FeatureNetworkPorts declares that the runner honours [Network.AllowPorts]. Without it, the host refuses the call.
	FeatureNetworkPorts Feature = "network-ports"
	// FeatureClosedSockets declares that the runner closes every socket for which [Network.IsService]
	// is true, even one that appears while the command runs. Without it, the host reports
	// [GapUnixSockets], unless the witness is running and mounts cover the sockets that are listening.
	FeatureClosedSockets Feature = "closed-sockets"
	// FeatureSpecialFiles declares that the runner refuses to open a FIFO for writing outside the
	// writable folders, which a read-only mount alone would allow. Without it, and without the witness,
	// the result reports [GapSpecialFiles].
	FeatureSpecialFiles Feature = "special-files"
)

// These features of a runner only let a spawner work faster, or report more. They are listed in Enforces too.
const (
	// FeatureRepeatable says that Confine would give the same answer for an equal policy, except for
	// the command's argv at its end. The spawner may therefore reuse the answer.
	FeatureRepeatable Feature = "repeatable"
	// FeatureStandby says that the program of Joined, or of Argv if there is no Joined, is
	// one of Cordon's own launchers, which can be started ahead of time with "--standby".
	FeatureStandby Feature = "standby"
	// FeatureWaits says that the program of Argv waits for the command. It writes one line to its
	// [DescriptorStatus] before the command starts. It writes a second line once the command has ended,
	// while any processes that the command left behind are still running.
	FeatureWaits Feature = "waits"
	// FeatureOpenFiles says that the kernel refuses to change the mode, owner or times of any file or device that the policy
	// does not make writable, through a descriptor that the command opened. The witness then need not see those calls.
	FeatureOpenFiles Feature = "open-files"
	// FeatureVariables says that, in Argv and in Joined, the command's argv may be preceded by any number of "--set", "NAME=value".
	// The runner sets those for the command alone, once it is fully confined. The spawner then needs no env program to do so.
	FeatureVariables Feature = "variables"
)

// Gap is the stable name of something that the policy forbids but the kernel does not prevent. Later
// releases and other runners add names.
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
	// GapProtectedPaths means that existing protected paths are guarded only by the witness.
	GapProtectedPaths Gap = "protected-paths"
	// GapProtectedNames means that missing protected names are guarded only by the witness.
	GapProtectedNames Gap = "protected-names"
	// GapHiddenPaths means that existing hidden paths are guarded only by the witness.
	GapHiddenPaths Gap = "hidden-paths"
	// GapPrivateTmp means that the temp folders are the host's, although private ones were asked for.
	GapPrivateTmp Gap = "private-tmp"
	// GapUnixSockets means that only the witness closes the Unix sockets outside the sandbox.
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
	// GapCredentials means that the command has no network and pid namespaces of its own. Other programs can therefore
	// use its proxy's credentials, and the command may be able to read the credentials from Cordon's environment.
	// A command with full access has the gap whenever Cordon holds a credential.
	GapCredentials Gap = "credentials"
	// GapOuterProxy means that the proxy hands allowed names to another proxy, which looks
	// them up for itself, and may connect to an address that the policy would refuse.
	GapOuterProxy Gap = "outer-proxy"
	// GapSnapshots means that the command could read the copies of files that are kept for undo.
	GapSnapshots Gap = "snapshots"
	// GapLimits means that some of the [Limits] are not enforced, or that the command has a way out of them.
	GapLimits Gap = "limits"
	// GapMounts means that a mount was made outside while the command ran, and may have appeared in its sandbox with no rule on it.
	GapMounts Gap = "mounts"
)

// FailureRule recognises a runner that failed before the command ran. It applies when the exit code is
// one of ExitCodes, and a line of stderr that is not one of Informational holds one of Signatures.
type FailureRule struct {
	// ExitCodes are the exit codes to which the rule applies. An empty list means any code but zero.
	ExitCodes []int
	// Signatures match anywhere in a line. Matching ignores case.
	Signatures []string
	// Informational are whole lines that the runner may print without having failed.
	Informational []string
}

// DescriptorKind says what a [Descriptor] is.
type DescriptorKind string

// The kinds of descriptor.
const (
	// DescriptorStatus is a pipe on which the runner writes Value once the command has run. If Value
	// arrives, only a [FailureRule] that lists ExitCodes applies.
	DescriptorStatus DescriptorKind = "status"
	// DescriptorPath is a handle on the path Value, opened without following any
	// symbolic link, so that another process cannot redirect a mount.
	DescriptorPath DescriptorKind = "path"
	// DescriptorListeners is a Unix socket on which the runner sends TCP sockets that listen on loopback inside its
	// network, one in each message. If Value is not empty, it is a port in decimal, on which the spawner serves the
	// proxy. The spawner forwards every other port to the same port of the host's loopback.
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
