// Command ns-run runs a program in Linux namespaces, with a view of the files that its arguments describe.
//
//	ns-run [--no-network] [--status FD] [STEP PATH]... -- ARGV...
//	ns-run --enter [--shared] [--close-sockets [--reach PATH]...] [--status FD] [STEP PATH]... -- ARGV...
//	ns-run --standby
//
// The view is the host's tree, read-only, with a small /dev and a /proc of its own. Each step then mounts something
// on a path: --ro, --rw, --scratch, --empty, --closed, --covered, --device or --socket. Package mount describes them.
// A folder's step must come before those for what is in it.
//
// The first form makes pid and IPC namespaces, a user namespace unless it runs as root, and with --no-network a network
// that has only loopback. It waits for the program, ends what that leaves, and exits with its status, or 128+n for signal n.
//
// The second form is for a caller that has made those namespaces. It makes only the mounts, and becomes the program.
// --shared says that other sandboxes have the same pid namespace: Landlock then keeps the program from tracing their
// processes, and from reaching them through /proc. --close-sockets saves starting net-run, whose --socket is --reach here.
// With --standby, ns-run waits to be sent the rest, as package launch describes.
//
// The program keeps no capability beyond ordinary file access. ns-run writes a line "started" to the descriptor of
// --status just before it runs the program, and in the first form "ended" once the program has ended.
// Every failure prints one "ns-run: " line and exits 125 without running the program.
package main

import (
	"os"
	"runtime"

	"github.com/cordon/cordon/internal/linux/launch"
)

// Namespaces, Landlock and capabilities belong to a thread: the one that restricts itself must exec.
func init() { runtime.LockOSThread() }

func main() {
	status, err := run()
	if err != nil {
		_, _ = os.Stderr.WriteString("ns-run: " + err.Error() + "\n")
		status = launch.FailureExit
	}
	os.Exit(status)
}
