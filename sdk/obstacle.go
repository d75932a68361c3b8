package sdk

// Obstacle is an operation that failed because of how the sandbox is built, although no rule of the
// policy refuses it. No grant would help.
type Obstacle struct {
	// Op is [OpSignal], or [OpRename] or [OpLink] between two of the runner's mounts. Later releases add others.
	Op Op
	// Target is the process id, or the new path. It may hold any byte but NUL.
	Target string
}

// OpSignal is sending a signal to a process outside the sandbox.
const OpSignal Op = "signal"

// OpPublish is opening one of [Network.PublishPorts] on the host's loopback, where another program had it. The target is the port.
const OpPublish Op = "publish"

// OpForward is opening one of [Network.AllowPorts] in a session's network, where another of its calls had it. The target is the port.
const OpForward Op = "forward"
