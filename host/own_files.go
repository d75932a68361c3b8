package host

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// GapFileRaces means that an agent's own file tool worked while a confined command ran. Cordon checks the tool's
// path and the agent opens it afterwards, so the command could have put a symbolic link in its way in between.
const GapFileRaces sdk.Gap = "file-races"

// FileUse is what an agent's own tool does with a path.
type FileUse string

const (
	// UseRead reads a file, or the names in one folder.
	UseRead FileUse = "read"
	// UseList reads the names of everything under a folder, and UseSearch reads the content too.
	UseList   FileUse = "list"
	UseSearch FileUse = "search"
	// UseWrite makes, replaces or removes a file, and UseEdit changes a part of one.
	UseWrite FileUse = "write"
	UseEdit  FileUse = "edit"
)

func (u FileUse) writes() bool { return u == UseWrite || u == UseEdit }

// OwnFiles is a call of an agent's own file tool.
type OwnFiles struct {
	// ID is the agent's ID for the call. It may be empty.
	ID  string
	Use FileUse
	// Paths are absolute and clean.
	Paths []string
	// Loads are files that the agent would also load for this call, and from which it could start a program outside
	// the sandbox. The call is refused if commands can write one.
	Loads []string
	// Arguments are for the log and the hooks. They have the form that Cordon's own read, write or edit
	// tool would take.
	Arguments json.RawMessage
}

// Supervise enforces the session's policy on a call of an agent's own file tool. If the policy allows
// the call, Supervise calls work, which must let the agent go ahead and return when it is done. The
// call is logged, audited and recorded for undo like one of Cordon's tools. The result's text is for
// the model, and is empty if there is nothing to tell.
func (s *Session) Supervise(ctx context.Context, files OwnFiles, work func(context.Context)) Result {
	if s.rt.shell == nil {
		return failure(errNotStarted(sdk.SeamShell))
	}
	if err := s.checkOwnTool(true); err != nil {
		return failure(err)
	}
	tc := ToolCall{ID: files.ID, Name: tools.Read, Arguments: files.Arguments}
	if files.Use.writes() {
		tc.Name = string(files.Use)
	}
	return s.logged(ctx, tc.event(), nil, func(ctx context.Context, c *call) Result {
		c.forOwnTool()
		do := func() Result { return c.supervise(ctx, files, work) }
		for _, args := range slices.Backward(files.forHooks()) {
			inner := do
			do = func() Result { return c.hooked(ctx, tc, tools.Args{JSON: args}, inner) }
		}
		return do()
	})
}

// forHooks returns the arguments once for each path, with that path as file_path. A hook looks nowhere else for
// it, while an agent's tool may take several paths, or have another name for the parameter.
func (f OwnFiles) forHooks() (all []json.RawMessage) {
	for i, path := range f.Paths {
		if slices.Index(f.Paths, path) == i {
			all = append(all, ownHookArguments(f.Arguments, path))
		}
	}
	return all
}

func (c *call) supervise(ctx context.Context, files OwnFiles, work func(context.Context)) Result {
	if err := c.checkOwnFiles(files); err != nil {
		return failure(err)
	}
	c.provider, c.reads = provider{Traits: inProcess.Traits, files: true}, !files.Use.writes()
	c.provider.Confines = c.rt.confined()
	c.about("", "", files.Paths[0])

	// From here on, a running command could redirect a path that has been checked, so watch for commands.
	overlapped := c.commands.watch()
	p, err := c.authorise(ctx, wish{}, nil)
	if err != nil {
		return failure(err)
	}
	judged, err := judgePaths(p, files)
	if err == nil {
		err = c.judgeLoads(p, files.Loads)
	}
	if err != nil {
		return c.fileFailure(ctx, p, err)
	}
	confined := p.mode != sdk.DangerFullAccess
	if confined && p.Policy.RequireFull && overlapped() {
		return failure(sdk.NewError(sdk.ErrSandboxUnavailable, "the policy requires full enforcement, and while a command runs this tool has the gap %s", GapFileRaces).
			WithFix("use the shell for it, or wait until the command has ended"))
	}
	if files.Use.writes() {
		_, _ = c.execution(p).run(func() (sdk.Outcome, error) { work(ctx); return sdk.Outcome{}, nil })
	} else {
		work(ctx)
	}
	if !confined || !overlapped() {
		return Result{}
	}
	c.record.Gaps = []sdk.Gap{GapFileRaces}
	c.notify(fmt.Sprintf("the agent's own file tools have the gap %s while a command runs in the background: "+
		"that command could redirect one with a symbolic link (docs/own-tools.md)", GapFileRaces))
	if now, err := judgePaths(p, files); err != nil || !slices.Equal(now, judged) {
		moved := sdk.NewError(sdk.ErrFSStaleVersion, "a command changed where %s leads while the agent's own tool used it, "+
			"so the tool may have reached a file that the policy forbids", sdk.Visible(files.Paths[0])).WithFix("stop, and tell the user")
		return failure(moved)
	}
	return Result{}
}

func (c *call) checkOwnFiles(files OwnFiles) error {
	if c.rt.shellTraits.World != sdk.HostWorld {
		return sdk.NewError(sdk.ErrSandboxUnavailable, "this deployment's files are not on this machine, where the agent's own file tools work").
			WithFix("give the agent Cordon's tools, with `cordon setup AGENT --mcp`")
	}
	if len(files.Paths) == 0 {
		return sdk.NewError(sdk.ErrInvalidArgs, "the call names no file").WithFix("give its path")
	}
	for _, path := range files.Paths {
		if !filepath.IsAbs(path) || filepath.Clean(path) != path {
			return sdk.NewError(sdk.ErrInvalidArgs, "Cordon cannot tell which file %s means", sdk.Visible(path)).
				WithFix(`give an absolute path with no "." or ".." in it`)
		}
	}
	return nil
}

// judgePaths returns where each path leads, or the policy's refusal of the first that it forbids.
func judgePaths(planned plan, files OwnFiles) (canonical []string, err error) {
	p := planned.Policy
	if p.Mode == sdk.DangerFullAccess {
		return files.Paths, nil
	}
	for _, path := range files.Paths {
		at := policy.Locate(p.Root, path)
		// A search from the root would read each process's environment, the agent's own among them.
		if slices.ContainsFunc(append(at.Links, at.Path), perProcess) || files.Use == UseSearch && at.Path == "/" {
			return nil, sdk.NewError(sdk.ErrInvalidArgs, "%s leads through /proc or /dev, where the agent sees other files than a command does", sdk.Visible(path)).
				WithFix("use the shell for it")
		}
		real, rule := policy.Explain(p, path)
		switch {
		case !files.Use.writes() && rule.Access == sdk.AccessHidden:
			return nil, errFenced(sdk.OpRead, real)
		case files.Use.writes() && rule.Access != sdk.AccessWrite && at.Kind == sdk.KindMissing:
			return nil, errFenced(sdk.OpCreate, real)
		case files.Use.writes() && rule.Access != sdk.AccessWrite:
			return nil, errFenced(sdk.OpWrite, real)
		}
		if files.Use.writes() {
			// An agent may replace or remove a link, and not only write through it.
			entry := filepath.Join(policy.Locate(p.Root, filepath.Dir(path)).Path, filepath.Base(path))
			if entry != real && identity.Bind(p).Decide(entry).Access != sdk.AccessWrite {
				return nil, errFenced(sdk.OpWrite, entry)
			}
		}
		if hidden := hiddenUnder(planned, real, files.Use); hidden != "" {
			return nil, sdk.NewError(sdk.ErrInvalidArgs, "this tool would look into %s, which is hidden", sdk.Visible(hidden)).
				WithFix("name a narrower folder, or search with the shell, which leaves hidden files out")
		}
		canonical = append(canonical, real)
	}
	return canonical, nil
}

// judgeLoads refuses the call if the agent would load a file that commands can write. Under read-only
// mode, that includes files which commands could write earlier, or can write in another session.
func (c *call) judgeLoads(p plan, loads []string) (err error) {
	if len(loads) == 0 || p.mode == sdk.DangerFullAccess {
		return nil
	}
	if p.mode == sdk.ReadOnly {
		if p, err = c.plan(request{provider: c.provider, state: c.state, mode: sdk.WorkspaceWrite, trial: true}); err != nil {
			return err
		}
	}
	for _, path := range loads {
		if _, rule := policy.Explain(p.Policy, path); rule.Access == sdk.AccessWrite {
			return sdk.NewError(sdk.ErrInvalidArgs, "this tool would make the agent load %s, which commands can write, "+
				"and which could start a program outside the sandbox", sdk.Visible(path)).
				WithFix("use the shell for it, or ask the user to review that file and name its folder in policy.protect")
		}
	}
	return nil
}

func perProcess(path string) bool {
	return sdk.Within(path, "/proc") || sdk.Within(path, "/dev") && !sdk.Within(path, "/dev/shm")
}

func errFenced(op sdk.Op, path string) error {
	err := sdk.NewError(sdk.ErrFSSandboxDenied, "the sandbox denies %s %s", op, sdk.Visible(path))
	err.Denial = &sdk.Denial{Op: op, Path: path}
	return err
}

// hiddenUnder returns a hidden path that a walk from dir would uncover, or "".
func hiddenUnder(p plan, dir string, use FileUse) string {
	for _, r := range p.Policy.Rules {
		uncovered := use == UseSearch && r.Kind != sdk.KindMissing || use == UseList && r.Kind == sdk.KindDir
		if uncovered && r.Access == sdk.AccessHidden && sdk.Within(r.Path, dir) {
			return r.Path
		}
	}
	// With this gap some pattern matches have no rule, and the witness does not watch the agent's tool.
	if (use == UseSearch || use == UseList) && slices.Contains(p.Gaps, sdk.GapHiddenPaths) {
		return identity.HiddenMatchIn(p.Policy, dir)
	}
	return ""
}

// commandCount follows the commands that a session runs.
type commandCount struct {
	mu             sync.Mutex
	started, ended uint64
}

// enter counts a command until the function that it returns is called.
func (n *commandCount) enter() (leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.started++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.ended++
	}
}

// watch returns a function that reports whether any command has been running since.
func (n *commandCount) watch() (overlapped func() bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	over := n.ended
	return func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.started > over
	}
}
