package shellscript

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk/safepath"
)

// context is what a simple command's words do not say.
type context struct {
	redirects []*syntax.Redirect
	// leading holds while the words are those that the whole command opens with.
	leading bool
}

// command reads one simple command.
func (r *reader) command(words []word, c context) {
	if len(words) == 0 {
		return
	}
	program, args := words[0], words[1:]
	name := programName(program.text)
	switch {
	case !program.known() || strings.Contains(program.text, "/"):
		r.file(program, Executed, c.leading && !leadingPrograms[name])
	case !builtins[name]:
		r.visit(File{Path: program.text, Role: OnPath})
	}
	c.leading = c.leading && leadingPrograms[name]

	wrapper, wraps := wrappers[name]
	interpreter, interprets := interpreters[name]
	filter, isFilter := filters[name]
	switch {
	case name == "cd" || name == "pushd":
		r.enter(args)
	case name == "eval":
		r.joined(args)
	case name == "trap":
		if _, rest := (syntaxOf{}).split(args); len(rest) > 1 && rest[0].text != "-" {
			r.repeats = true
			r.shellText(rest[0])
		}
	case name == "alias" || name == "hash" || name == "enable":
		r.doubt(false, "uses %s, which changes what a name runs", name)
	case wraps:
		r.wrapped(name, wrapper, args, c)
	case shells[name]:
		r.shell(name, args, c)
	case interprets:
		r.interpreted(name, interpreter, args, c)
	case isFilter:
		for len(args) > 0 {
			options, rest := filter.split(args)
			r.loaded(name, filter, options)
			r.data(rest[:min(1, len(rest))])
			args = rest[min(1, len(rest)):]
		}
	case builtins[name] || inert[name]:
		r.data(args)
	case projectTools[name]:
		r.doubt(true, "uses %s, which runs what files in the workspace or its caches tell it to", name)
		r.toolArguments(name, args, c)
	case scriptRunners[name]:
		r.toolArguments(name, args, c)
	default:
		r.arguments(args, c)
	}
}

func (r *reader) data(args []word) {
	for _, arg := range args {
		r.file(arg, Data, false)
	}
}

func (r *reader) wrapped(name string, s syntaxOf, args []word, c context) {
	options, rest := s.split(args)
	if has(options, s.idle) {
		return
	}
	r.loaded(name, s, options)
	for _, o := range options {
		switch {
		case lists(s.inline, o.flag):
			r.joined(append([]word{o.value}, rest...))
			return
		case name == "xargs" && o.flag == "-I" && o.value.text != "":
			rest = slices.Clone(rest)
			for i := range rest {
				rest[i].text = strings.ReplaceAll(rest[i].text, o.value.text, unknownMark)
			}
		}
	}
	for name == "env" && len(rest) > 0 && (rest[0].text == "-" || strings.Contains(rest[0].text, "=")) {
		r.assignment(rest[0])
		rest = rest[1:]
	}
	if name == "xargs" && len(rest) > 0 {
		rest = append(slices.Clone(rest), word{text: unknownMark})
	}
	r.command(rest[min(s.operands, len(rest)):], c)
}

// loaded reads the flags through which a program loads code.
func (r *reader) loaded(name string, s syntaxOf, options []option) {
	for _, o := range options {
		switch {
		case lists(s.file, o.flag):
			r.file(o.value, Script, false)
			// Node looks for a bare name in the working folder's node_modules.
			if name == "node" && o.flag != "--env-file" && !o.value.rooted() && !strings.HasPrefix(o.value.text, ".") {
				r.doubt(true, "has node load %s from the workspace's packages", r.shown(o.value))
			}
		case lists(s.search, o.flag):
			r.file(o.value, Searched, false)
		case lists(s.opaque, o.flag):
			r.dirs = nil
		// With -I or -P, Python leaves out the working folder whatever the environment says.
		case lists(s.module, o.flag) && !has(options, "-I -P"):
			r.doubt(true, "uses %s %s, which may find %s in the workspace", name, o.flag, r.shown(o.value))
		}
	}
}

func (r *reader) shell(name string, args []word, c context) {
	options, rest := shellSyntax.split(args)
	r.loaded(name, shellSyntax, options)
	switch {
	case has(options, "-n --version"):
	case has(options, "-c") && len(rest) > 0:
		r.shellText(rest[0])
		r.data(rest[1:])
	case has(options, "-s") || len(rest) == 0 || rest[0].text == "-":
		r.input(name, ShellScript, c)
	default:
		r.file(rest[0], ShellScript, c.leading)
		r.arguments(rest[1:], c)
	}
}

func (r *reader) interpreted(name string, s syntaxOf, args []word, c context) {
	options, rest := s.split(args)
	r.loaded(name, s, options)
	for _, o := range options {
		switch {
		case lists(s.inline, o.flag):
			r.foreignText(name, o.value)
		case lists(s.file+" "+s.search+" "+s.module+" "+s.opaque, o.flag):
		// Whatever the flag is, an interpreter has no other use for a script.
		case HasScriptExtension(o.value.text):
			r.file(o.value, Script, false)
		case strings.HasPrefix(o.value.text, "./"):
			r.file(o.value, Argument, false)
		}
	}
	role := Script
	if name == "source" || name == "." {
		role = ShellScript
	}
	switch {
	case has(options, s.inline+" "+s.module+" --version") || name == "php" && has(options, "-f"):
		r.data(rest)
	case len(rest) == 0 || rest[0].text == "-":
		r.input(name, role, c)
	default:
		r.file(rest[0], role, c.leading)
		r.arguments(rest[1:], c)
	}
}

// input reads the code that an interpreter takes from its standard input.
func (r *reader) input(name string, role Role, c context) {
	for _, redirect := range slices.Backward(c.redirects) {
		if redirect.N != nil && redirect.N.Value != "0" {
			continue
		}
		var text word
		switch redirect.Op {
		case syntax.RdrIn, syntax.RdrInOut:
			r.file(r.vars.read(redirect.Word), role, false)
			return
		case syntax.WordHdoc:
			text = r.vars.read(redirect.Word)
		case syntax.Hdoc, syntax.DashHdoc:
			if redirect.Hdoc != nil {
				text.text = r.vars.expand(&syntax.DblQuoted{Parts: redirect.Hdoc.Parts})
			}
		default:
			continue
		}
		if role == ShellScript {
			r.shellText(text)
		} else {
			r.foreignText(name, text)
		}
		return
	}
	r.doubt(false, "has %s run its input as code", name)
}

// shellText reads a word that a shell runs.
func (r *reader) shellText(w word) {
	if !w.known() {
		r.doubt(false, "runs shell text that is only known when it runs")
	}
	literal := w.known() && w.code() == w.text && w.node != nil
	if text := r.script(w.code(), r.editable && literal); literal && text != w.text {
		r.edits[w.node] = text
	}
}

// joined reads words that are put together and run as shell text.
func (r *reader) joined(args []word) {
	if len(args) == 1 {
		r.shellText(args[0])
		return
	}
	var all word
	for _, arg := range args {
		all.text, all.pattern = all.text+arg.text+" ", all.pattern || arg.pattern
	}
	r.shellText(all)
}

// quotedName matches a string in any language's code that could be a relative path.
var quotedName = lazyre.New(`["'](\.{0,2}/?\w[\w./-]*)["']`)

// foreignText looks over code in a language other than the shell's.
func (r *reader) foreignText(name string, w word) {
	if !w.known() {
		r.doubt(false, "gives %s code that is only known when it runs", name)
	}
	for _, match := range quotedName().FindAllStringSubmatch(w.text, -1) {
		file := match[1]
		if file[0] != '/' && !scriptExtensions[file] && (HasScriptExtension(file) || strings.HasPrefix(file, "./")) {
			r.doubt(false, "gives %s code that may load %s from the workspace", name, file)
		}
	}
}

// arguments reads those of a program that is not known. It may be a wrapper,
// so an argument that names an interpreter is taken to start a command.
func (r *reader) arguments(args []word, c context) {
	c.leading = false
	for i, arg := range args {
		first, _, several := strings.Cut(strings.TrimSpace(arg.text), " ")
		value, assigns := arg.value()
		switch {
		case runsCode(programName(arg.text)) && !several && !assigns && (arg.rooted() || !strings.Contains(arg.text, "/")):
			rest := slices.Clone(args[i:])
			for j := range rest {
				// This is where find and its like put a name.
				rest[j].text = strings.ReplaceAll(rest[j].text, "{}", unknownMark)
			}
			r.command(rest, c)
			return
		case several && (i > 0 && args[i-1].text == "-c" || shells[first] || strings.HasPrefix(first, "./")):
			r.shellText(arg)
		case arg.pattern && strings.Contains(arg.text, "/") && HasScriptExtension(arg.text):
			r.doubt(false, "may run the files that match %s", r.shown(arg))
		case assigns:
			r.file(value, Argument, false)
		default:
			r.file(arg, Argument, false)
		}
	}
}

// toolArguments finds the script in `uv run a.py` or `bun a.ts`. A word that follows a flag may be its
// value, and so is not a subcommand.
func (r *reader) toolArguments(name string, args []word, c context) {
	defer func(dirs []string) { r.dirs = dirs }(r.dirs)
	runs := scriptRunners[name]
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg.text, "=")
		value, attached := arg.value()
		switch {
		case lists(folderFlags, flag) && attached:
			r.moveTo(value)
		case i > 0 && lists(folderFlags, args[i-1].text):
			r.moveTo(arg)
		case strings.HasPrefix(arg.text, "-"):
		case runs && HasScriptExtension(arg.text):
			r.file(arg, Script, false)
			r.arguments(args[i+1:], c)
			return
		case runsCode(programName(arg.text)):
			r.arguments(args, c)
			return
		case arg.text == "run" || i == 0 || !strings.HasPrefix(args[i-1].text, "-"):
			runs = arg.text == "run"
		}
	}
	r.arguments(args, c)
}

// moveTo follows a change of folder after which nothing more runs if it fails.
func (r *reader) moveTo(dir word) {
	before := len(r.dirs)
	r.enter([]word{dir})
	r.dirs = r.dirs[min(before, len(r.dirs)):]
}

// without returns the variables with one standing for a harmless place, as $PATH does in PATH=/opt/bin:$PATH.
func (v variables) without(name string) variables {
	rest := maps.Clone(v)
	rest[name] = "/usr"
	return rest
}

// assignment reads a word that may be NAME=value.
func (r *reader) assignment(w word) {
	variable, _, _ := strings.Cut(w.text, "=")
	if w.node != nil {
		w = r.vars.without(variable).read(w.node)
	}
	if value, assigns := w.value(); assigns {
		r.setting(variable, value)
	}
}

// setting reads an assignment to a variable that may say where code is loaded from.
func (r *reader) setting(name string, value word) {
	_, loadsCode := safepath.Env([]string{name + "=x"}, "")
	if len(loadsCode) == 0 && name != "HOME" || value.text == "" && name != "PATH" {
		return
	}
	if strings.HasPrefix(value.text, "-") && value.known() && !strings.ContainsAny(value.text, "./") {
		return
	}
	for entry := range strings.SplitSeq(value.text, ":") {
		if strings.HasPrefix(entry, "~/") {
			entry = homeMark + entry[1:]
		}
		r.file(word{text: cmp.Or(entry, ".")}, Searched, false)
	}
}
