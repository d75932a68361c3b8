package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// StartError is why a plugin did not start. Its code is [sdk.ErrPluginFailed].
type StartError struct {
	// Cause is a clause that follows the plugin's name, and Fix one or more sentences.
	Name, Cause, Fix string
	// Checksum is true if the program is not the one that was pinned.
	Checksum bool
}

func (e *StartError) Error() string {
	return fmt.Sprintf("the plugin %q %s. %s", e.Name, e.Cause, e.Fix)
}

// Unwrap returns the code.
func (e *StartError) Unwrap() error { return sdk.ErrPluginFailed }

const notAPlugin = "Check that the path names a Cordon plugin, and run it by hand to see what it says."

var errNoHandshake = errors.New("no handshake")

// startError explains a failed start, once the process is gone.
func (c *child) startError(err error) *StartError {
	e, explained := errors.AsType[*StartError](err)
	switch {
	case explained:
	case errors.Is(err, errNoHandshake):
		e = &StartError{Cause: c.fate() + " before its handshake", Fix: notAPlugin}
		if c.killedFor() != "" {
			e.Cause = c.fate() + ", and had printed no handshake"
		}
	case c.process == nil && errors.Is(err, syscall.EPERM) && errors.As(err, new(*os.SyscallError)):
		e = &StartError{
			Cause: "could not be started, because this process may not use sockets: " + err.Error(),
			Fix:   "Cordon seems to be inside another sandbox, such as Codex's. Run it outside, or connect the agent with `cordon setup`.",
		}
	case c.process == nil:
		e = &StartError{Cause: "could not be started: " + err.Error(), Fix: "Check that TMPDIR or /tmp can be written to and has room."}
	case c.killedFor() != "":
		e = &StartError{Cause: c.fate(), Fix: "It printed a handshake and then did not answer. Check that it serves gRPC with the credentials from its stdin."}
	default:
		e = &StartError{Cause: "did not describe itself: " + err.Error(), Fix: "Use a build of it that was made for this release of Cordon."}
	}
	// gRPC and go-plugin pass such an error on only as text.
	if strings.Contains(e.Cause, syscall.EMFILE.Error()) {
		e.Fix = "Raise the limit on open files, as with `ulimit -n 1024`."
	}
	e.Name = c.spec.Name
	e.Fix += c.log.lastWords()
	return e
}

func spawnError(path string, err error) *StartError {
	e := &StartError{Cause: "could not be started: " + err.Error(), Fix: "Check the path and its permissions."}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Op != "chdir" {
		e.Cause = fmt.Sprintf("could not be started: %s: %v", sdk.Visible(path), pathErr.Err)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		e.Fix = "Build it for this system and architecture, or give the script a #! line."
	} else if _, statErr := os.Stat(path); statErr == nil && errors.Is(err, fs.ErrNotExist) {
		e.Fix = "The file exists, so its interpreter must be missing: check its #! line, which must not end in CRLF."
	}
	return e
}

// checkHandshake judges the first line of a plugin's stdout. go-plugin would too, but its errors hide the cause.
func checkHandshake(line string) *StartError {
	parts := strings.Split(strings.TrimSpace(line), "|")
	version := -1
	if len(parts) >= 5 && parts[0] == "1" {
		if n, err := strconv.Atoi(parts[1]); err == nil {
			version = n
		}
	}
	speaks := fmt.Sprintf("speaks protocol version %d, and this Cordon speaks version %d", version, sdk.ProtocolVersion)
	switch {
	case version < 0:
		return &StartError{
			Cause: fmt.Sprintf("printed %.200q before its handshake", strings.TrimSpace(line)),
			Fix:   "A plugin's first line on stdout must be the handshake: send other output to stderr. " + notAPlugin,
		}
	case version > sdk.ProtocolVersion:
		return &StartError{Cause: speaks, Fix: "Upgrade Cordon, or use an older release of the plugin."}
	case version < sdk.ProtocolVersion:
		return &StartError{Cause: speaks, Fix: "Upgrade the plugin, or rebuild it with this release's SDK."}
	case parts[2] != "unix" || parts[4] != "grpc":
		return &StartError{Cause: fmt.Sprintf("offers %.20q over %.20q", parts[4], parts[2]), Fix: "A plugin must serve gRPC on a Unix socket."}
	case len(parts) > 5 && parts[5] != "":
		return &StartError{Cause: "offers a certificate of its own", Fix: "A plugin must use the one that it reads from stdin."}
	}
	return nil
}
