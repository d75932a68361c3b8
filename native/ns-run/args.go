package main

import (
	"errors"
	"strconv"

	"github.com/cordon/cordon/internal/linux/mount"
)

const usage = "usage: ns-run [--no-network] [--status FD] [--from|--ro|--rw|--scratch|--empty|--closed|--covered|--device|--socket PATH]... -- ARGV..."

// stage is which of its three processes ns-run is, and is empty for the outermost. Each starts the next with that flag before its own arguments.
type stage string

const (
	// stageFirst is followed by the number of the descriptor that ties it to the process outside.
	stageFirst stage = "--first"
	stageEnter stage = "--enter"
)

type options struct {
	stage             stage
	noNetwork, shared bool
	// closeSockets does what net-run would, and reachable are the Unix sockets that stay open.
	closeSockets bool
	reachable    []string
	// status and lifeline are descriptors, or zero.
	status, lifeline int
	plan             mount.Plan
	// own are the arguments after the stage's, and argv those after "--".
	own, argv []string
}

func parse(args []string) (o options, err error) {
	switch {
	case len(args) > 1 && stage(args[0]) == stageFirst:
		o.stage = stageFirst
		o.lifeline, err = descriptor(args[1])
		args = args[2:]
	case len(args) > 0 && stage(args[0]) == stageEnter:
		o.stage, args = stageEnter, args[1:]
	}
	for o.own = args; err == nil && len(args) > 1; {
		used := 2
		switch flag, value := args[0], args[1]; flag {
		case "--":
			o.argv = args[1:]
			return o, nil
		case "--no-network":
			o.noNetwork, used = true, 1
		case "--shared":
			o.shared, used = true, 1
		case "--close-sockets":
			o.closeSockets, used = true, 1
		case "--reach":
			o.reachable = append(o.reachable, value)
		case "--status":
			o.status, err = descriptor(value)
		default:
			err = o.plan.AddArg(flag, value)
		}
		args = args[used:]
	}
	if err == nil {
		err = errors.New("no command after --")
	}
	return options{}, errors.New(err.Error() + "; " + usage)
}

func descriptor(text string) (int, error) {
	fd, err := strconv.Atoi(text)
	if err != nil || fd < 3 {
		return 0, errors.New(strconv.Quote(text) + " is not a descriptor above 2")
	}
	return fd, nil
}
