// Package witness watches a command's system calls through seccomp user notification, and reports those
// that its policy refuses.
//
// The kernel sandbox stays the boundary, and still checks every call that the witness lets through. The
// witness answers a call itself in three cases. First, it refuses each call that it reports. If the runner
// would not refuse that call too, as when a command creates a protected name, a racing thread can defeat the
// witness, so such rules count as gaps. Second, for a runner that does not govern metadata, it makes each
// permitted change itself, on the very file that it checked, which no race can defeat. Third, where IP
// sockets are forbidden it hands out inert ones, to learn where the command wanted to go.
//
// It also helps with two permitted calls that the sandbox would spoil: a rename or link between the
// runner's mounts, and git's reading of an index that has hidden files in it.
//
// Package denial makes the decisions. This package reads calls and resolves paths. Only Linux on amd64
// and arm64 has a witness.
package witness
