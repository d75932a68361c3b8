// Package mount describes a sandbox's view of the files as a list of steps, and on Linux builds that view.
//
// Every plan starts from the host's whole tree, read-only, with a /dev and a /proc of its own.
package mount

import (
	"errors"
	"slices"
	"strconv"
)

// Kind is what a step puts at its path. Its value is the step's flag on the command line of ns-run.
type Kind string

// The kinds of step.
const (
	// ReadOnly and Writable are the host's file or folder of the same path.
	ReadOnly Kind = "--ro"
	Writable Kind = "--rw"
	// Scratch is an empty folder that can be written to.
	Scratch Kind = "--scratch"
	// Empty is an empty read-only folder, and Closed is one that cannot be listed. Later steps may put things in either.
	Empty  Kind = "--empty"
	Closed Kind = "--closed"
	// Covered is something in place of a file that cannot be opened or connected to.
	Covered Kind = "--covered"
	// Device is the host's device node, and Socket the host's socket. Either is left out if the host has none.
	Device Kind = "--device"
	Socket Kind = "--socket"
	// Link is a symbolic link to the step's From, in a folder that an earlier step made.
	Link Kind = "--link"
)

var kinds = []Kind{ReadOnly, Writable, Scratch, Empty, Closed, Covered, Device, Socket, Link}

// Step is one mount. Its path is absolute and has no symbolic link in it.
type Step struct {
	Kind Kind
	Path string
	// From, if set, is the host's file that is put there in place of the one at Path.
	From string
}

// fromFlag gives the From of the step that follows it.
const fromFlag = "--from"

// Plan is the steps in order, each folder before what is in it.
type Plan struct {
	// WritableRoot starts from the host's tree as it is.
	WritableRoot bool
	Steps        []Step
	// from is what [Plan.AddArg] has read for the next step.
	from string
}

// Add appends a step.
func (p *Plan) Add(kind Kind, path string) {
	if kind == Writable && path == "/" {
		p.WritableRoot = true
		return
	}
	p.Steps = append(p.Steps, Step{Kind: kind, Path: path, From: p.from})
	p.from = ""
}

// Args returns the plan as pairs of a flag and a path.
func (p Plan) Args() []string {
	args := make([]string, 0, 2*len(p.Steps)+2)
	if p.WritableRoot {
		args = append(args, string(Writable), "/")
	}
	for _, step := range p.Steps {
		if step.From != "" {
			args = append(args, fromFlag, step.From)
		}
		args = append(args, string(step.Kind), step.Path)
	}
	return args
}

// AddArg appends the step that one pair of [Plan.Args] stands for.
func (p *Plan) AddArg(flag, path string) error {
	switch {
	case flag != fromFlag && !slices.Contains(kinds, Kind(flag)):
		return errors.New("unexpected argument " + strconv.Quote(flag))
	case path == "" || path[0] != '/':
		return errors.New(flag + " needs an absolute path, not " + strconv.Quote(path))
	case flag == fromFlag:
		p.from = path
		return nil
	}
	p.Add(Kind(flag), path)
	return nil
}
