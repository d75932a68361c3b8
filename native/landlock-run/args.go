package main

import (
	"errors"
	"strconv"
)

const usage = "usage: landlock-run [--ro PATH]... [--rw PATH]... [--ro-try PATH]... [--list PATH]... " +
	"[--exact] [--stdio] [--sockets] -- ARGV..., or landlock-run --probe"

type grant struct {
	path  string
	write bool
	// listOnly grants let folders be listed, and no file be read.
	listOnly bool
	// optional grants are left out if they cannot be opened, which only narrows the sandbox.
	optional bool
}

type options struct {
	probe   bool
	exact   bool
	stdio   bool
	sockets bool
	grants  []grant
	argv    []string
}

func parse(args []string) (options, error) {
	if len(args) == 1 && args[0] == "--probe" {
		return options{probe: true}, nil
	}
	var o options
	for i := 0; i < len(args); i++ {
		switch flag := args[i]; flag {
		case "--":
			if o.argv = args[i+1:]; len(o.argv) == 0 {
				return options{}, errors.New("no command after --; " + usage)
			}
			return o, nil
		case "--ro", "--rw", "--ro-try", "--list":
			if i++; i == len(args) || args[i] == "" {
				return options{}, errors.New(flag + " needs a path; " + usage)
			}
			o.grants = append(o.grants, grant{path: args[i], write: flag == "--rw", listOnly: flag == "--list", optional: flag == "--ro-try"})
		case "--exact":
			o.exact = true
		case "--stdio":
			o.stdio = true
		case "--sockets":
			o.sockets = true
		default:
			return options{}, errors.New("unexpected argument " + strconv.Quote(flag) + "; " + usage)
		}
	}
	return options{}, errors.New("no -- before the command; " + usage)
}
