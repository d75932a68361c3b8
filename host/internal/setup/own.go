package setup

import (
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/shellscript"
)

// OwnTools is the name of the way in which an agent keeps its own shell and file tools.
const OwnTools = "own-tools"

const fileRaces = "The agent opens a file after Cordon has checked its path, so a command that is running at that moment could " +
	"redirect a file tool (the gap file-races). The set-up with --mcp has no such gap."

// launcher is a script that runs a subcommand of `cordon agent` under the pins. Its prelude and its operand are shell text.
func (p Pins) launcher(path, prelude, subcommand, operand string) Change {
	var script strings.Builder
	script.WriteString("#!/bin/sh\n" + Header("#") + prelude)
	env := p.Env()
	for _, name := range slices.Sorted(maps.Keys(env)) {
		script.WriteString("export " + name + "=" + shellscript.Quote(env[name]) + "\n")
	}
	script.WriteString("exec")
	for _, word := range append([]string{p.Cordon}, p.Args("agent", subcommand)...) {
		script.WriteString(" " + shellscript.Quote(word))
	}
	return Write(path, script.String()+" -- "+operand+"\n", 0o755)
}
