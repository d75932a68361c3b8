package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/shellscript"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// pinner makes sure that commands cannot change what one hook runs. A hook runs in the workspace, where a relative
// path would name a file that the model can write. So each file is anchored beside the deployment file if it is
// there, and is protected wherever it is. Whatever cannot be pinned becomes a doubt, which is shown as a warning.
type pinner struct {
	// dir is the deployment file's folder, and root the deployment's own workspace.
	dir, root string
	untrusted *safepath.Untrusted
	// path is the folders of the hook's PATH, and protect is policy.protect.
	path, protect []string

	// programs are absolute, or relative to the workspace.
	programs []string
	// doubts are clauses whose subject is the hook.
	doubts []string
	// missing is the script that the command opens with, if that does not exist.
	missing string
	opened  map[string]bool
}

// command returns a hook's command with its relative scripts anchored.
func (p *pinner) command(command string) (string, error) {
	if strings.TrimSpace(command) == "" {
		return "", invalid("the command is empty").WithFix("write one, or remove the hook")
	}
	command, doubts := shellscript.Read(command, p.file)
	if p.missing != "" {
		return "", invalid("there is no script %s", p.missing).WithFix("a relative path starts from this file's folder, " +
			`so correct it, or write "$CLAUDE_PROJECT_DIR/..." to run the workspace's own copy`)
	}
	for _, doubt := range doubts {
		p.doubt("%s", doubt.Reason)
	}
	return command, nil
}

func (p *pinner) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.doubts, text) {
		p.doubts = append(p.doubts, text)
	}
}

// onDisk returns where a path of the command lies when the workspace is the deployment's own.
func (p *pinner) onDisk(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return join(p.root, path)
}

// file pins one file, and returns the path to put in its place, if any.
func (p *pinner) file(f shellscript.File) (anchored string) {
	path, err := expandHome(f.Path)
	switch {
	case f.Role == shellscript.OnPath:
		p.onPath(f.Path)
		return ""
	case err != nil:
		p.doubt("names %s, and there is no home folder", f.Path)
		return ""
	case f.Role == shellscript.Searched:
		if p.distrusts(path) && !p.protected(path) {
			p.doubt("loads code from %s, where commands can write", f.Path)
		}
		return ""
	}
	if anchored = p.anchor(f); anchored != "" {
		path = anchored
	}
	// A file that is only named is left alone unless it is a script, since the hook may write to it.
	named := f.Rooted && (shellscript.HasScriptExtension(path) || filepath.IsAbs(path) && checkExecutable(path) == nil)
	switch {
	case filepath.Clean(path) == ".":
		if f.Role.Runs() {
			p.doubt("runs the workspace itself")
		}
	case f.Role.Runs() || anchored != "" || named:
		p.programs = append(p.programs, path)
		if f.Role != shellscript.Data {
			p.look(p.onDisk(path), f.Role)
		}
	case f.Role == shellscript.Argument && p.linksInside(path):
		p.onPath(path)
	case f.Role == shellscript.Argument && p.mayBeScript(path) && !p.protected(path):
		p.doubt("passes %s to a program that may run it", f.Path)
	}
	return anchored
}

// anchor returns the file of that name beside the deployment file, if the command means that one.
func (p *pinner) anchor(f shellscript.File) string {
	if !f.Movable || f.Role == shellscript.Data {
		return ""
	}
	beside := join(p.dir, f.Path)
	info, err := os.Stat(beside)
	switch {
	case f.Leading && err != nil:
		p.missing = beside
		return beside
	case f.Leading:
		return beside
	case err != nil || !info.Mode().IsRegular():
		return ""
	// A bare word such as "check" is more likely a subcommand than the program of that name.
	case !f.Role.Runs() && !shellscript.HasScriptExtension(beside) &&
		(info.Mode()&0o111 == 0 || !strings.Contains(f.Path, "/")):
		return ""
	}
	if other, err := os.Stat(p.onDisk(f.Path)); err == nil && !os.SameFile(info, other) {
		p.doubt("names %s, which is both in the workspace and beside the deployment file, and gets the one beside the deployment file", f.Path)
	}
	return beside
}

// mayBeScript judges an argument by its name, and by what has that name in the workspace.
func (p *pinner) mayBeScript(path string) bool {
	if filepath.IsAbs(path) && !p.distrusts(path) || strings.ContainsAny(path, "*?:") {
		return false
	}
	if _, err := os.Stat(p.onDisk(path)); err != nil && strings.HasPrefix(path, "./") && filepath.Ext(path) == "" {
		return !strings.HasSuffix(path, "/")
	}
	return shellscript.HasScriptExtension(path) || strings.Contains(path, "/") && checkExecutable(p.onDisk(path)) == nil
}

func (p *pinner) distrusts(path string) bool {
	_, err := p.untrusted.Resolve(path)
	_, untrusted := errors.AsType[*safepath.Error](err)
	return untrusted
}

func (p *pinner) protected(path string) bool {
	return slices.ContainsFunc(slices.Concat(p.protect, p.programs), func(entry string) bool {
		return sdk.Within(filepath.Clean(p.onDisk(path)), filepath.Clean(p.onDisk(entry)))
	})
}

// onPath pins a program that is looked up in the hook's PATH, on which no name leads where commands can write.
func (p *pinner) onPath(name string) {
	for _, dir := range p.path {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err != nil || info.IsDir() || p.distrusts(path) {
			continue
		}
		p.programs = append(p.programs, path)
		if checkExecutable(path) == nil {
			p.look(path, shellscript.OnPath)
			return
		}
	}
	if path, _ := exec.LookPath(name); path != "" || p.linksInside(name) {
		p.doubt("will not find %s, because PATH has it only in a folder where commands can write", name)
	}
}

// linksInside reports whether a name is that of a link on the hook's PATH which leads where commands can write.
func (p *pinner) linksInside(name string) bool {
	return filepath.Base(name) == name && filepath.IsLocal(name) && slices.ContainsFunc(p.path, func(dir string) bool {
		return p.distrusts(filepath.Join(dir, name))
	})
}

// maxScript is how much of a script is read, and maxOpened how many scripts for one hook.
const (
	maxScript = 64 << 10
	maxOpened = 64
)

// look follows a pinned file to its #! interpreter and, in a shell script, to what that plainly runs.
func (p *pinner) look(path string, role shellscript.Role) {
	if p.opened[path] || len(p.opened) >= maxOpened {
		return
	}
	p.opened[path] = true
	real, _ := filepath.EvalSymlinks(path)
	for _, name := range []string{path, real} {
		_, err := os.Stat(filepath.Join(filepath.Dir(name), "..", "pyvenv.cfg"))
		packaged := err == nil || strings.Contains(name, "/node_modules/")
		if name != "" && packaged && p.distrusts(filepath.Dir(name)) && !p.protected(filepath.Dir(name)) {
			p.doubt("runs %s, which loads packages that commands can change", name)
		}
	}

	text, isShell := readStart(path), role == shellscript.ShellScript
	line, _, _ := strings.Cut(text, "\n")
	if line, ok := strings.CutPrefix(line, "#!"); ok && !isShell && role != shellscript.Script {
		// The kernel takes a relative interpreter from the working folder, so it cannot be anchored.
		_, doubts := shellscript.Read(line+" "+shellscript.Quote(path), func(f shellscript.File) string {
			isShell = isShell || f.Role == shellscript.ShellScript
			f.Movable = false
			return p.file(f)
		})
		for _, doubt := range doubts {
			p.doubt("runs %s, which %s", path, doubt.Reason)
		}
	} else if role == shellscript.Executed && !strings.Contains(text, "\x00") {
		isShell = true
	}
	if isShell && role != shellscript.OnPath {
		p.lookInside(path, text)
	}
}

// lookInside reports what a shell script plainly takes from the workspace. It protects none
// of that, since a script may well build a program and then run it.
func (p *pinner) lookInside(script, text string) {
	_, doubts := shellscript.Read(text, func(f shellscript.File) string {
		path, err := expandHome(f.Path)
		switch {
		case f.Role == shellscript.OnPath:
			p.onPath(f.Path)
		case err == nil && f.Role == shellscript.Argument && p.mayBeScript(path) && !p.protected(path):
			p.doubt("runs %s, which passes %s to a program that may run it", script, f.Path)
		case err != nil || !f.Role.Runs() && f.Role != shellscript.Searched:
		case p.distrusts(path) && !p.protected(path):
			p.doubt("runs %s, which takes code from %s, where commands can write", script, f.Path)
		case f.Role.Runs():
			p.look(p.onDisk(path), f.Role)
		}
		return ""
	})
	for _, doubt := range doubts {
		if doubt.Workspace || doubt == shellscript.Unreadable {
			p.doubt("runs %s, which %s", script, doubt.Reason)
		}
	}
}

// readStart returns the start of a regular file, and "" for anything else. It never waits on a FIFO.
func readStart(path string) string {
	file, err := regular.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxScript))
	return string(text)
}
