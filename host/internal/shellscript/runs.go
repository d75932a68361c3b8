package shellscript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Role is what a command does with a file.
type Role int

// The roles.
const (
	// OnPath is a program's bare name, which is looked up in PATH.
	OnPath Role = iota + 1
	// Executed is a program that is named by its path.
	Executed
	// ShellScript is read by a shell, and Script by any other interpreter.
	ShellScript
	Script
	// Argument is given to a program that is not known, which may run it, read it or write it.
	Argument
	// Data is given to a program that does not run it.
	Data
	// Searched is a place to load code from, such as an entry of PATH or PYTHONPATH.
	Searched
)

// Runs reports whether the command is known to run a file in that role.
func (r Role) Runs() bool { return r == Executed || r == ShellScript || r == Script }

// File is a word of a command that names a file, or may.
type File struct {
	Path string
	Role Role
	// Rooted says that the command gives the folder to start from: in full, or by a variable.
	Rooted bool
	// Movable says that the path starts from the first working folder, and that [Read] can put another in its place.
	Movable bool
	// Leading marks the script that the command opens with, as in `./a.sh` or `env A=1 python3 a.py`.
	Leading bool
}

// Doubt is a part of a command that runs code which the text does not name.
type Doubt struct {
	// Reason is a clause whose subject is the command, such as "runs its input as code".
	Reason string
	// Workspace says that files in the working folder are known to choose the code.
	Workspace bool
}

// Unreadable is the doubt about text of which nothing could be read.
var Unreadable = Doubt{Reason: "is not shell text that Cordon can read"}

// Read goes through everything that a command runs, in order, and calls visit for each
// file. If visit returns a path for a movable file, the returned command has that path
// in the file's place. Whatever Read cannot follow comes back as a doubt.
func Read(command string, visit func(File) string) (string, []Doubt) {
	r := &reader{visit: visit, vars: variables{}, mentions: map[string]int{}, dirs: []string{""}}
	command = r.script(command, true)
	return command, r.doubts
}

// maxDirs bounds the folders that a command may be in.
const maxDirs = 16

type reader struct {
	parser
	visit  func(File) string
	doubts []Doubt
	vars   variables
	// mentions counts the places where each variable could be set.
	mentions map[string]int
	// dirs are the folders that the command may be in by now, since any cd may fail or be skipped.
	// It is empty once they are not known. The starting folder is "".
	dirs []string
	// repeats says that a function or a loop has been seen, and relative that a relative script has.
	repeats, relative bool
	depth             int
	*unit
}

// unit is one piece of shell text: the command, or text inside it for another shell.
type unit struct {
	text string
	// editable is false where the text cannot be put back in the command.
	editable bool
	edits    map[*syntax.Word]string
	leading  *syntax.CallExpr
}

func (r *reader) doubt(workspace bool, format string, args ...any) {
	if d := (Doubt{fmt.Sprintf(format, args...), workspace}); !slices.Contains(r.doubts, d) {
		r.doubts = append(r.doubts, d)
	}
}

// shown returns a word as it was written.
func (r *reader) shown(w word) string {
	if w.node == nil {
		return w.code()
	}
	return r.text[w.node.Pos().Offset():w.node.End().Offset()]
}

// script reads one piece of shell text, and returns it with its edits made.
func (r *reader) script(text string, editable bool) string {
	file, ok := r.parse(text)
	if !ok || r.depth > maxNesting {
		r.doubt(false, "%s", Unreadable.Reason)
		return text
	}
	outer := r.unit
	r.unit = &unit{text: text, editable: editable, edits: map[*syntax.Word]string{}}
	if r.depth == 0 {
		r.leading = leadingCall(file.Stmts)
	}
	r.depth++
	defer func() { r.unit, r.depth = outer, r.depth-1 }()

	syntax.Walk(file, r.countMentions)
	syntax.Walk(file, r.node)
	edited := make([]*syntax.Word, 0, len(r.edits))
	for node := range r.edits {
		edited = append(edited, node)
	}
	slices.SortFunc(edited, func(a, b *syntax.Word) int { return cmp.Compare(b.Pos().Offset(), a.Pos().Offset()) })
	for _, node := range edited {
		text = text[:node.Pos().Offset()] + Quote(r.edits[node]) + text[node.End().Offset():]
	}
	return text
}

// leadingCall returns the simple command that the statements open with, if they open with one.
func leadingCall(stmts []*syntax.Stmt) *syntax.CallExpr {
	if len(stmts) == 0 || stmts[0] == nil {
		return nil
	}
	switch cmd := stmts[0].Cmd.(type) {
	case *syntax.CallExpr:
		return cmd
	case *syntax.BinaryCmd:
		return leadingCall([]*syntax.Stmt{cmd.X})
	case *syntax.TimeClause:
		return leadingCall([]*syntax.Stmt{cmd.Stmt})
	case *syntax.Subshell:
		return leadingCall(cmd.Stmts)
	case *syntax.Block:
		return leadingCall(cmd.Stmts)
	case *syntax.IfClause:
		return leadingCall(cmd.Cond)
	case *syntax.WhileClause:
		if !cmd.Until {
			return leadingCall(cmd.Cond)
		}
	}
	return nil
}

// countMentions counts a variable's bare name too, since `read`, `for` and `printf -v` set one that way.
func (r *reader) countMentions(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Assign:
		if node.Name != nil && !node.Naked {
			r.mentions[node.Name.Value]++
		}
	case *syntax.WordIter:
		r.mentions[node.Name.Value]++
	case *syntax.Word:
		r.mentions[node.Lit()]++
	}
	return true
}

func (r *reader) node(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.FuncDecl, *syntax.ForClause, *syntax.WhileClause:
		r.repeats = true
	case *syntax.BinaryCmd:
		if node.Op == syntax.AndStmt {
			r.chain(node)
			return false
		}
	case *syntax.Assign:
		if node.Name == nil {
			// In export "NAME=value", the parser sees only a word.
			r.assignment(r.vars.read(node.Value))
		}
		if node.Name == nil || node.Naked {
			break
		}
		name := node.Name.Value
		r.setting(name, r.vars.without(name).read(node.Value))
		// Only a variable that is set in one place has one value wherever it is used.
		value := r.vars.read(node.Value).text
		if r.mentions[name] > 1 || node.Append || node.Value == nil {
			value = unknownMark
		}
		r.vars[name] = value
	case *syntax.Stmt:
		if call, ok := node.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := make([]word, len(call.Args))
			for i, arg := range call.Args {
				words[i] = r.vars.read(arg)
			}
			r.command(words, context{redirects: node.Redirs, leading: call == r.leading})
		}
	}
	return true
}

// chain reads a && b && c. Within it, what follows a cd runs only in the new folder.
func (r *reader) chain(and *syntax.BinaryCmd) {
	var left []string
	for _, stmt := range conjuncts(&syntax.Stmt{Cmd: and}) {
		before := len(r.dirs)
		syntax.Walk(stmt, r.node)
		call, simple := stmt.Cmd.(*syntax.CallExpr)
		if simple && !stmt.Negated && len(call.Args) > 0 && call.Args[0].Lit() == "cd" && len(r.dirs) > before {
			left, r.dirs = append(left, r.dirs[:before]...), r.dirs[before:]
		}
	}
	if len(r.dirs) > 0 {
		r.dirs = append(left, r.dirs...)
	}
}

func conjuncts(stmt *syntax.Stmt) []*syntax.Stmt {
	if and, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && and.Op == syntax.AndStmt && !stmt.Negated {
		return append(conjuncts(and.X), and.Y)
	}
	return []*syntax.Stmt{stmt}
}

// file passes a word to the visitor, once for each folder that it may start from.
func (r *reader) file(w word, role Role, leading bool) {
	path, known := w.path()
	follows := !w.rooted() || strings.HasPrefix(w.text, currentMark)
	if !known || follows && len(r.dirs) == 0 || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
		if role.Runs() || role == Searched {
			r.doubt(false, "takes code from %s, which is not one fixed file", r.shown(w))
		}
		return
	}
	if !follows {
		r.visit(File{Path: path, Role: role, Rooted: true})
		return
	}
	for _, dir := range r.dirs {
		f := File{Path: dir + path, Role: role, Rooted: w.rooted()}
		f.Movable = !f.Rooted && dir == "" && len(r.dirs) == 1 && r.editable && w.node != nil
		f.Leading = leading && f.Movable
		if moved := r.visit(f); moved != "" && f.Movable {
			r.edits[w.node] = moved
		} else if role.Runs() {
			r.relative = true
		}
	}
}

// enter follows a cd.
func (r *reader) enter(args []word) {
	if r.repeats && r.relative {
		r.doubt(false, "uses cd in a function or a loop, and also runs a script by a relative path")
	}
	_, args = syntaxOf{}.split(args)
	target := word{text: homeMark}
	if len(args) > 0 {
		target = args[0]
	}
	path, known := target.path()
	switch {
	case !known || path == "-" || len(r.dirs) == 0 || len(r.dirs) > maxDirs || len(r.dirs[0]) > maxValue:
		r.dirs = nil
	case target.rooted() && !strings.HasPrefix(target.text, currentMark):
		r.dirs = append(r.dirs, path+"/")
	default:
		for _, dir := range r.dirs {
			r.dirs = append(r.dirs, dir+path+"/")
		}
	}
}
