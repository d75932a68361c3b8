package main

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/become"
	"github.com/cordon/cordon/internal/linux/launch"
	"github.com/cordon/cordon/internal/linux/namespace"
	"github.com/cordon/cordon/internal/linux/netclose"
)

// run returns only if it fails.
func run(o options) error {
	if o.maker {
		makeSockets()
	}
	for _, l := range o.listeners {
		if err := listen(l); err != nil {
			return launch.Failure("cannot listen on port "+strconv.Itoa(l.port), err)
		}
		unix.CloseOnExec(l.fd)
	}
	if err := netclose.Thread(o.sockets, o.noInet); err != nil {
		return err
	}
	if o.channel != 0 {
		if err := startSocketMaker(o.channel, o.argv); err != nil {
			return launch.Failure("cannot start the process that serves published ports", err)
		}
	}
	return become.Program(o.argv, os.Environ(), nil)
}

// listen sends the sockets of a port to the process outside.
func listen(l listener) error {
	sockets, err := namespace.Listen(l.port)
	for _, fd := range sockets {
		err = errors.Join(err, unix.Sendmsg(l.fd, []byte{0}, unix.UnixRights(fd), nil, 0))
	}
	return err
}
