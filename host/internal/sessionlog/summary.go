package sessionlog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cordon/cordon/sdk"
)

const summaryRunes = 160

// Summary is an event's data as one short line that is safe to show.
func Summary(p Payload) string {
	line := []rune(sdk.Visible(strings.TrimSpace(describe(p))))
	if len(line) > summaryRunes {
		return string(line[:summaryRunes]) + "…"
	}
	return string(line)
}

func describe(p Payload) string {
	switch p := p.(type) {
	case *ModeSet:
		return fmt.Sprintf("%s (%s)", p.Mode, p.Source)
	case *ApprovalSet:
		return fmt.Sprintf("%s (%s)", p.Policy, p.Source)
	case *PresetSelected:
		return p.Name
	case *GrantAdded:
		return fmt.Sprintf("%s for the %s (%s, %s) %.200s", p.Grant, p.Scope, p.By, p.Via, p.Reason)
	case *GrantRevoked:
		return fmt.Sprintf("%s for the %s (%s)", p.Grant, p.Scope, p.Source)
	case *ApprovalAsked:
		if len(p.Grants) > 0 && p.From == p.To {
			return fmt.Sprintf("%s: %s with %s: %.200s", p.ID, p.Tool, p.Grants, p.Justification)
		}
		return fmt.Sprintf("%s: %s from %s to %s: %.200s", p.ID, p.Tool, p.From, p.To, p.Justification)
	case *ApprovalDecided:
		return fmt.Sprintf("%s: %s (%s)", p.ID, p.Verdict, cmp.Or(p.Answerer, "nobody"))
	case *PlaceSet:
		return cmp.Or(p.Name, p.World) + choose(p.Lost != "", "; lost: "+p.Lost, "")
	case *PolicyContext:
		return p.Text
	case *ToolCall:
		return fmt.Sprintf("%s %.200s%.200s", p.Tool, p.Arguments, p.Malformed)
	case *ToolResult:
		return fmt.Sprintf("call %d: %s %.200s", p.Call, verdict(p), p.Text)
	case *HookResult:
		return fmt.Sprintf("call %d: %s %s: %s %s", p.Call, p.Event, choose(p.Blocked, "blocked", "passed"), p.Command, p.Reason)
	case *NetworkDecision:
		return fmt.Sprintf("call %d: %s %s (%s)", p.Call, choose(p.Allowed, "allowed", "refused"), p.Target, p.Reason)
	case *SandboxFinding:
		return fmt.Sprintf("call %d: %s %s%s%s", p.Call, p.Kind, p.Path,
			choose(p.Detail != "", ": "+string(p.Detail), ""), choose(p.Copy != "", " (kept as "+string(p.Copy)+")", ""))
	}
	return ""
}

func verdict(r *ToolResult) string {
	switch {
	case r.Denied:
		return "denied"
	case r.Code != "":
		return "error"
	case r.TimedOut:
		return "timed out"
	case r.Signal != "":
		return r.Signal
	case r.ExitCode != nil:
		return fmt.Sprintf("exit %d", *r.ExitCode)
	}
	return "ok"
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
