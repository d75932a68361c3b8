package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
)

const defaultHookTimeout = 30 * time.Second

// toolNames are what a hook can match.
var toolNames = []string{"bash", "job_output", "job_kill", "job_list", "read", "write", "edit", "undo"}

var hookSchema = &hcl.BodySchema{Attributes: append(attributes("match", "timeout"), hcl.AttributeSchema{Name: "command", Required: true})}

// hooks reads the hook blocks. What counts as pinned depends on the policy, which out must have by now.
func (d *decoder) hooks(blocks hcl.Blocks, out *Deployment, root string) {
	if len(blocks) == 0 {
		return
	}
	untrusted := d.untrusted.With(policy.Writable(out.Policy, root, "", os.Environ())...)
	path := filepath.SplitList(untrusted.Path(os.Getenv("PATH")))
	for _, block := range blocks {
		p := &pinner{
			dir: d.dir(), root: root, untrusted: untrusted, path: path, protect: out.Policy.Protect,
			opened: map[string]bool{},
		}
		out.Hooks = append(out.Hooks, d.hook(block, p))
		for _, program := range p.programs {
			if filepath.IsAbs(program) {
				out.Programs, out.HookPrograms = append(out.Programs, program), append(out.HookPrograms, program)
			} else if !slices.Contains(out.WorkspacePrograms, program) {
				out.WorkspacePrograms = append(out.WorkspacePrograms, program)
			}
		}
	}
}

func (d *decoder) hook(block *hcl.Block, p *pinner) Hook {
	h := Hook{Event: HookEvent(block.Labels[0]), Timeout: defaultHookTimeout}
	if events := []HookEvent{PreTool, PostTool}; !slices.Contains(events, h.Event) {
		d.fail(block.LabelRanges[0], fmt.Sprintf("Unknown hook %q", h.Event), "Use "+choices(events)+".")
	}
	attrs := d.content(block.Body, hookSchema).Attributes
	if attr := attrs["command"]; attr != nil {
		h.Command, _ = d.checked(p.command)(fieldOf(attr))
		if len(p.doubts) > 0 {
			d.notice(attr.Range, "WARNING: Cordon cannot pin (write-protect) all the code that this %s hook runs, so the model may be able to "+
				"change what it does: it %s; keep the hook's code outside the workspace, and name each script by its full path",
				h.Event, strings.Join(p.doubts, ", and it "))
		}
	}
	if attr := attrs["timeout"]; attr != nil {
		h.Timeout, _ = d.duration(fieldOf(attr))
	}
	if attr := attrs["match"]; attr != nil {
		h.match = d.matcher(fieldOf(attr))
	}
	return h
}

// matcher returns nil for a pattern that matches every tool.
func (d *decoder) matcher(f field) *regexp.Regexp {
	pattern, ok := d.text(f)
	if !ok || pattern == "" || pattern == "*" {
		return nil
	}
	fix := "Join tool names with |, as in \"bash|write\". The tools are " + strings.Join(toolNames, ", ") + "."
	match, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		d.invalid(f, fmt.Sprintf("%q is not a regular expression. %s", pattern, fix))
		return nil
	}
	// A matcher that matches no tool is an error, because a hook that never runs looks just like one
	// that always passes.
	for part := range strings.SplitSeq(pattern, "|") {
		if !strings.ContainsAny(pattern, "()[]") && regexp.QuoteMeta(part) == part && !slices.Contains(toolNames, part) {
			d.invalid(f, fmt.Sprintf("There is no tool %q. %s", part, fix))
			return nil
		}
	}
	if !slices.ContainsFunc(toolNames, match.MatchString) {
		d.invalid(f, fmt.Sprintf("%q matches no tool. %s", pattern, fix))
	}
	return match
}
