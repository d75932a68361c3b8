package host

import (
	"bytes"
	"context"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/host/internal/escalation"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/tools"
	"github.com/cordon/cordon/sdk"
)

// Tool is a tool's definition, ready for a model API.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is a JSON Schema.
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly is true if the tool changes nothing.
	ReadOnly bool `json:"-"`
	// Asks is true if the tool offers a way to ask for more access.
	Asks bool `json:"-"`
}

// Tools returns the tool list. It is the same byte for byte from one request to the next, and when the
// mode changes. Only a change of the approval policy changes it, since the escalation fields are shown
// only where they can be granted.
func (s *Session) Tools(context.Context) ([]Tool, error) {
	state, err := s.log.State()
	if err != nil {
		return nil, err
	}
	var list []Tool
	for _, d := range tools.Available(s.seams()) {
		if s.kept != nil {
			d = d.KeepingCwd()
		}
		confines := s.rt.providerOf(d).Confines
		situation := s.rt.situation(state, confines)
		offer := tools.Offer{Modes: situation.Advertised(), Grants: situation.Advertised() && situation.Grants}
		list = append(list, Tool{
			Name: d.Name, Description: d.Description(confines, offer), InputSchema: d.Schema(offer), ReadOnly: d.ReadOnly, Asks: d.Asks(offer),
		})
	}
	return list, nil
}

func (s *Session) seams() tools.Seams { return tools.Seams{FS: s.rt.fs != nil, Snapshot: s.records()} }

func (r *Runtime) providerOf(d tools.Definition) provider {
	if d.Name == tools.Undo {
		return restorer
	}
	if d.Files {
		return r.fileTools()
	}
	return provider{Traits: r.shellTraits}
}

// advertised reports whether any tool shows sandbox_permissions and justification.
func (r *Runtime) advertised(state sessionlog.State) bool {
	return r.situation(state, r.shellTraits.Confines || r.fsTraits.Confines).Advertised()
}

// watchInterval is how often WatchTools looks, at the cost of one stat.
const watchInterval = 250 * time.Millisecond

// WatchTools returns a channel that gets a value soon after the tool list changes, whichever process
// changed it. It closes the channel when ctx or the session ends.
func (s *Session) WatchTools(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{}, 1)
	// If the log cannot be read, the next call reports that.
	state, _ := s.log.State()
	last := s.rt.advertised(state)
	go func() {
		defer close(changed)
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-s.life.Done():
				return
			case <-ticker.C:
			}
			if state, err := s.log.State(); err == nil && s.rt.advertised(state) != last {
				last = !last
				if len(changed) == 0 {
					changed <- struct{}{}
				}
			}
		}
	}()
	return changed
}

// ToolCall is a model's call of a tool.
type ToolCall struct {
	// ID is the model's ID for the call, for the log and the hooks. It may be empty.
	ID   string
	Name string
	// Arguments are a JSON object, as the model sent it.
	Arguments json.RawMessage
	// Approve replaces [SessionOptions.Approve] for this call.
	Approve sdk.Asker
	// Images says that the caller shows [Result.Image] to the model. Without it, read refuses an image as not text.
	Images bool
	// Limit bounds the result's text. A command's output keeps its end, a read keeps its start, and
	// Cordon's own lines are always kept.
	Limit TextLimit
	// Asking, if set, is called when a request goes to the approval plugin, whoever will answer it.
	// The function that it returns is called once the request is decided.
	Asking func(sdk.ApprovalRequest) (decided func())
}

// Call checks, logs and runs one tool call. Whatever goes wrong, the result's
// text tells the model what happened and what to do. Cancelling ctx stops the call.
func (s *Session) Call(ctx context.Context, tc ToolCall) Result {
	if s.rt.shell == nil {
		return failure(errNotStarted(sdk.SeamShell))
	}
	return s.logged(ctx, tc.event(), tc.Approve, func(ctx context.Context, c *call) Result {
		c.limit, c.asking = tc.Limit, tc.Asking
		tool, err := tools.Find(tc.Name, s.seams())
		if err != nil {
			return failure(err)
		}
		// The host keeps the jobs, so the job tools do not need the session's place. A hook does need it.
		if tool.Files || tc.Name == tools.Bash || len(s.rt.deployment.Hooks) > 0 {
			if err := c.arrive(ctx, true); err != nil {
				return failure(err)
			}
		}
		args, err := tool.Parse(tc.Arguments, s.places(tool))
		if err != nil {
			return failure(err)
		}
		c.provider = s.rt.providerOf(tool)
		if tc.Name == tools.Bash && args.Workdir == "" {
			c.startsIn = s.kept.path()
		}
		return c.hooked(ctx, tc, args, func() Result { return c.dispatch(ctx, tc, args) })
	})
}

// places gives no home folder to a tool that works on another file system, such as a container's, where
// the host's home folder would be wrong.
func (s *Session) places(tool tools.Definition) tools.Places {
	at := tools.Places{Root: s.Root()}
	if remote := s.remote(); remote != nil {
		at.Home = remote.Facts().Home
	} else if s.rt.providerOf(tool).World == sdk.HostWorld {
		at.Home, _ = home.Dir()
	}
	return at
}

// maxJunk bounds what the log keeps of a name or of arguments that cannot be used.
const maxJunk = 4096

func (tc ToolCall) event() *sessionlog.ToolCall {
	event := &sessionlog.ToolCall{ID: tc.ID[:min(len(tc.ID), maxJunk)], Tool: tc.Name[:min(len(tc.Name), maxJunk)]}
	if args := bytes.TrimSpace(tc.Arguments); len(args) <= tools.MaxArguments && utf8.Valid(args) && json.Valid(args) && nesting(args) <= maxNesting {
		event.Arguments = args
	} else {
		event.Malformed = sessionlog.Text(args[:min(len(args), maxJunk)])
	}
	return event
}

// maxNesting is far deeper than any tool's arguments, and far less than the depth at which a reader of
// the log gives up.
const maxNesting = 64

// nesting is the depth of valid JSON.
func nesting(value []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '[' || b == '{':
			depth++
			deepest = max(deepest, depth)
		case b == ']' || b == '}':
			depth--
		}
	}
	return deepest
}

func (c *call) dispatch(ctx context.Context, tc ToolCall, args tools.Args) Result {
	switch tc.Name {
	case tools.Bash:
		return c.keepCwd(c.bash(ctx, args))
	case tools.JobOutput:
		return c.jobOutput(ctx, args)
	case tools.JobKill:
		return c.jobKill(ctx, args)
	case tools.JobList:
		return c.jobList()
	case tools.Read:
		return c.read(ctx, args, tc.Images)
	case tools.Write:
		return c.write(ctx, args)
	case tools.Edit:
		return c.edit(ctx, args)
	case tools.Undo:
		return c.undo(ctx, args)
	}
	panic("no handler for the tool " + tc.Name)
}

func wishOf(args tools.Args) wish {
	return wish{Pair: escalation.Pair{Mode: args.SandboxPermissions, Justification: args.Justification}, asked: args.SandboxGrants}
}
