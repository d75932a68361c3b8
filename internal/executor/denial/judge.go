package denial

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// Judge rules on the calls of one command.
type Judge struct {
	Policy sdk.Policy
	Disk   Disk
	User   User
	// Stdio are the files behind the command's own output, which it may reopen.
	Stdio []string
	// OwnTerminals says that the command has pseudo-terminals apart from the host's.
	OwnTerminals bool
	// HidesByGrants says that the runner hides a path by allowing each of its siblings, so that the
	// path's parents cannot be listed.
	HidesByGrants bool

	// unmade is the last folder that the command was not allowed to create.
	unmade string
}

// objection is why a policy refuses a call. Its zero value is none.
type objection struct {
	path string
	// subtle objections are the ones that a runner may not enforce.
	subtle bool
}

// Rule decides one call.
func (j *Judge) Rule(c Call) Ruling {
	if c.Op == sdk.OpUtimes && c.Now && slices.Contains(openDevices, c.Target.Path) {
		// Scripts touch the file that they are to write, /dev/null included, and nothing depends on its times.
		return Ruling{Action: Refuse}
	}
	if c.Op == sdk.OpMkdir && j.isUnusedGrant(c.Target.Path) {
		// The host created this folder as a placeholder for a grant, but the command expects to create
		// it. So its mkdir succeeds without doing anything.
		return Ruling{Action: Refuse}
	}
	op, why := j.object(c)
	if through := cmp.Or(c.Source.Through, c.Target.Through); why.path == "" {
		if through == "" {
			return Ruling{Action: Permit}
		}
		op, why = sdk.OpRead, objection{through, true}
	}
	effect, errno := j.predict(c)
	if effect && op == sdk.OpMkdir {
		j.unmade = why.path
	} else if c.Create && errno == syscall.ENOENT && sdk.Within(why.path, j.unmade) {
		// Outside the sandbox the refused folder would exist, so a write into it is a denial. This
		// tells `go env -w` from Go's telemetry, which gives up after the same mkdir.
		return Ruling{Action: Refuse, Denial: sdk.Denial{Op: sdk.OpCreate, Path: why.path}, Errno: errno}
	}
	ruling := Ruling{Action: Leave, Anyway: errno}
	if effect {
		ruling.Denial = sdk.Denial{Op: op, Path: why.path}
		if op == sdk.OpRead || j.Policy.Decide(why.path).Access == sdk.AccessHidden {
			// The runner's usual errno may speak of a read-only file system.
			ruling.Errno = syscall.EACCES
		}
		if op == sdk.OpLink && !why.subtle && why.path == c.Source.Path {
			// Every runner fails a hard link from outside with EXDEV, and programs respond by copying the file.
			ruling.Errno = syscall.EXDEV
		}
	}
	// The witness refuses every denial itself, so that what it reports cannot happen. The kernel might
	// allow the call, because its rules follow files that have been moved. A call that would succeed
	// without doing anything is also answered here, because the kernel might fail it.
	if why.subtle || errno == 0 {
		ruling.Action = Refuse
	}
	return ruling
}

// isUnusedGrant reports whether path is an empty folder that a grant names, or that the host made for policy.writable.
func (j *Judge) isUnusedGrant(path string) bool {
	rule := j.Policy.Decide(path)
	if rule.Source != sdk.SourceGrant && rule.Source != sdk.SourceWritable || rule.Path != path || !rule.Access.Writable() {
		return false
	}
	node, errno := j.Disk.Lstat(path)
	return errno == 0 && node.Type == Dir && (rule.Source == sdk.SourceGrant || node.Placeholder) && j.isEmpty(path)
}

func (j *Judge) object(c Call) (sdk.Op, objection) {
	path := c.Target.Path
	switch c.Op {
	case sdk.OpRead:
		return j.objectToOpen(c)
	case sdk.OpMkdir, sdk.OpBind:
		return c.Op, j.entry(path)
	case sdk.OpMknod:
		if c.Device {
			return c.Op, objection{path, true}
		}
		return c.Op, j.entry(path)
	case sdk.OpSymlink:
		return c.Op, first(j.entry(path), j.arrival(path, ""))
	case sdk.OpLink:
		return c.Op, first(j.entry(path), j.content(c.Source.Path), j.arrival(path, c.Source.Path))
	case sdk.OpUnlink, sdk.OpRmdir:
		return c.Op, j.departure(path)
	case sdk.OpRename:
		why := first(j.departure(c.Source.Path), j.departure(path), j.arrival(path, c.Source.Path))
		if c.Exchange {
			why = first(why, j.arrival(c.Source.Path, path))
		}
		return c.Op, why
	}
	// What is left changes a file in place, which not every runner governs.
	if j.OwnTerminals && isTerminal(path) {
		return c.Op, objection{}
	}
	why := j.content(path)
	why.subtle = true
	return c.Op, why
}

func (j *Judge) objectToOpen(c Call) (sdk.Op, objection) {
	path := c.Target.Path
	rule := j.Policy.Decide(path)
	if rule.Access.Writable() {
		return "", objection{}
	}
	if j.isOpenDevice(path) {
		return "", objection{}
	}
	if !c.Write && !c.Create && !c.Truncate && rule.Access != sdk.AccessHidden {
		if j.HidesByGrants && j.Policy.HidesNames() && slices.ContainsFunc(j.Policy.Rules, func(r sdk.Rule) bool {
			return r.Access == sdk.AccessHidden && r.Exists() && guards(r, path)
		}) {
			return sdk.OpRead, objection{path: path}
		}
		return "", objection{}
	}

	node, errno := j.Disk.Lstat(path)
	// A read-only mount does not stop writes to a FIFO, or through a descriptor that was opened outside
	// it. An old Landlock does not stop truncation.
	why := objection{path, rule.Source != sdk.SourceDefault || node.Type == FIFO || c.Target.Reopened || c.Truncate && !c.Write}
	switch {
	case c.Temporary, c.Create && errno != 0:
		return sdk.OpCreate, why
	case c.Write || c.Truncate:
		return sdk.OpWrite, why
	case rule.Access == sdk.AccessHidden:
		return sdk.OpRead, why
	}
	return "", objection{}
}

var openDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

func (j *Judge) isOpenDevice(path string) bool {
	if isTerminal(path) && (j.OwnTerminals || j.Policy.BaseMode() == sdk.WorkspaceWrite) {
		return true
	}
	return slices.Contains(openDevices, path) || slices.Contains(j.Stdio, path) ||
		slices.ContainsFunc(j.Policy.Devices, func(device string) bool { return sdk.Within(path, device) })
}

func isTerminal(path string) bool {
	return path == "/dev/ptmx" || path == "/dev/console" || strings.HasPrefix(path, "/dev/pts/")
}

// content objects to changing what is at path.
func (j *Judge) content(path string) objection {
	if rule := j.Policy.Decide(path); !rule.Access.Writable() {
		return objection{path, rule.Source != sdk.SourceDefault}
	}
	return objection{}
}

// entry objects to making or removing the name path, which changes its folder too.
func (j *Judge) entry(path string) objection {
	why := first(j.content(path), j.content(filepath.Dir(path)))
	if why.path != "" {
		why.path = path
	}
	return why
}

// departure also objects to moving a folder with something protected in it.
func (j *Judge) departure(path string) objection {
	if why := j.entry(path); why.path != "" {
		return why
	}
	for _, r := range j.Policy.Rules {
		if guards(r, path) && (r.Exists() || r.Kind == sdk.KindSymlink) {
			return objection{path, true}
		}
	}
	return objection{}
}

// arrival objects to putting source at path if that would bring a protected name
// into being beneath it. An empty source is a new link, which could lead anywhere.
func (j *Judge) arrival(path, source string) objection {
	for _, r := range j.Policy.Rules {
		if guards(r, path) && (source == "" || j.wouldHold(source, strings.TrimPrefix(r.Path, path+"/"), r.Kind)) {
			return objection{path, true}
		}
	}
	return objection{}
}

// guards reports whether r protects something strictly under dir.
func guards(r sdk.Rule, dir string) bool {
	return !r.Access.Writable() && r.Path != dir && sdk.Within(r.Path, dir)
}

// wouldHold reports whether the relative path rest leads anywhere from dir, or might.
func (j *Judge) wouldHold(dir, rest string, kind sdk.Kind) bool {
	for {
		node, errno := j.Disk.Lstat(dir)
		switch {
		case errno != 0:
			return errno != syscall.ENOENT && errno != syscall.ENOTDIR
		case node.Type == Symlink || rest == "":
			return true
		case node.Type != Dir:
			return false
		}
		name, deeper, more := strings.Cut(rest, "/")
		if !more && kind == sdk.KindPattern {
			return j.Disk.Access(dir, MayRead) != 0 || slices.ContainsFunc(j.Disk.Names(dir, 0), func(entry string) bool {
				return j.Disk.Matches(dir, name, entry)
			})
		}
		dir, rest = filepath.Join(dir, name), deeper
	}
}

// first returns the first objection, which is subtle if any is.
func first(objections ...objection) (why objection) {
	for _, o := range objections {
		if why.path == "" {
			why.path = o.path
		}
		why.subtle = why.subtle || o.subtle
	}
	return why
}
