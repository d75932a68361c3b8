// Command net-run closes the network inside a sandbox and becomes another program.
//
//	net-run [--no-inet] [--socket PATH]... [--listen FD:PORT]... [--sockets FD] -- ARGV...
//
// It closes every socket family but Unix, IP and routing netlink, and with
// Landlock ABI 9 every Unix socket that the program did not make, except those
// named by --socket. --no-inet closes IP too, for a sandbox that has no network
// namespace. --listen opens a loopback port and sends the listening socket over
// the Unix socket FD, so that a process outside can serve it. --sockets leaves a
// process behind that sends new sockets over FD, with which one outside can connect.
//
// Every failure prints one "net-run: " line and exits 125 without running the program.
package main

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/linux/launch"
)

const usage = "usage: net-run [--no-inet] [--socket PATH]... [--listen FD:PORT]... [--sockets FD] -- PROGRAM [ARG]..., inside a sandbox"

// makerFlag starts the process that --sockets leaves behind.
const makerFlag = "--make-sockets"

type listener struct{ fd, port int }

type options struct {
	noInet    bool
	sockets   []string
	listeners []listener
	argv      []string
	// channel is the descriptor of --sockets, or zero.
	channel int
	maker   bool
}

// Landlock and seccomp belong to a thread: the one that restricts itself must exec.
func init() { runtime.LockOSThread() }

func main() {
	o, err := parse(os.Args[1:])
	if err == nil {
		err = run(o)
	}
	_, _ = os.Stderr.WriteString("net-run: " + err.Error() + "\n")
	os.Exit(launch.FailureExit)
}

func parse(args []string) (options, error) {
	var o options
	for len(args) >= 2 {
		flag, value := args[0], args[1]
		switch flag {
		case "--":
			o.argv = args[1:]
			return o, nil
		case "--no-inet":
			o.noInet, args = true, args[1:]
		case "--socket":
			o.sockets, args = append(o.sockets, value), args[2:]
		case makerFlag:
			o.maker, args = true, args[1:]
		case "--sockets":
			fd, err := strconv.ParseUint(value, 10, 16)
			if err != nil {
				return options{}, errors.New("--sockets needs a descriptor, not " + strconv.Quote(value))
			}
			o.channel, args = int(fd), args[2:]
		case "--listen":
			fdText, portText, _ := strings.Cut(value, ":")
			fd, fdErr := strconv.ParseUint(fdText, 10, 16)
			port, portErr := strconv.ParseUint(portText, 10, 16)
			if fdErr != nil || portErr != nil {
				return options{}, errors.New("--listen needs FD:PORT, not " + strconv.Quote(value))
			}
			o.listeners, args = append(o.listeners, listener{int(fd), int(port)}), args[2:]
		default:
			return options{}, errors.New("unexpected argument " + strconv.Quote(flag) + "; " + usage)
		}
	}
	return options{}, errors.New("no command; " + usage)
}
