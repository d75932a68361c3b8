// Package render turns results and policies into text for a model.
package render

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/host/internal/capture"
	"github.com/cordon/cordon/sdk"
)

// Lines adds lines to text, each on a line of its own.
func Lines(text string, lines ...string) string {
	if len(lines) > 0 && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + strings.Join(lines, "\n")
}

// Error is a tool error.
func Error(err error) string { return fmt.Sprintf("Error [%s]: %v", sdk.CodeOf(err), err) }

// Output is what a command printed, and where the rest is.
func Output(stdout, stderr capture.Output) string {
	text := stdout.Text
	if stderr.Text != "" {
		text = Lines(text, "[stderr]", stderr.Text)
	}
	if text == "" {
		text = "(no output)"
	}
	for _, out := range []capture.Output{stdout, stderr} {
		if out.Truncated {
			text = Lines(text, Truncated(out))
		}
		if out.SpillCut {
			text = Lines(text, fmt.Sprintf("[that file holds only the first %d MiB]", capture.SpillSize>>20))
		}
	}
	return text
}

// Truncated is the line that says where the rest of a truncated output is.
func Truncated(out capture.Output) string {
	if out.SpillPath == "" {
		return "[output truncated; the full output could not be saved: " + sdk.Visible(fmt.Sprint(out.SpillErr)) + "]"
	}
	return "[output truncated; full output: " + sdk.Visible(out.SpillPath) + "]"
}

// OutputLost is the line that says why some output could not be written, if any.
func OutputLost(reason string) []string {
	if reason == "" {
		return nil
	}
	return []string{"[sandbox: the command ran, but some of its output could not be written: " + sdk.Visible(reason) + "]"}
}

// Denied is the lines that say what the policy refused. A guess from stderr has no denials to list.
func Denied(policy sdk.Policy, denials []sdk.Denial) []string {
	network := func(d sdk.Denial) bool { return d.Op == sdk.OpConnect || d.Op == sdk.OpBind && !filepath.IsAbs(d.Path) }
	file := func(d sdk.Denial) bool { return !network(d) }

	var lines []string
	if len(denials) == 0 || slices.ContainsFunc(denials, file) {
		lines = append(lines, fmt.Sprintf("[sandbox: file access denied under %s mode]", policy.BaseMode()))
	}
	if slices.ContainsFunc(denials, network) {
		lines = append(lines, fmt.Sprintf("[sandbox: network access denied under %s mode]", policy.BaseMode()))
	}
	for _, d := range denials {
		lines = append(lines, fmt.Sprintf("[sandbox: denied %s %s]", sdk.Visible(string(d.Op)), sdk.Visible(d.Path)))
		if d.Detail != "" {
			lines = append(lines, Why(sdk.Visible(d.Detail)))
		}
	}
	if slices.ContainsFunc(denials, func(d sdk.Denial) bool { return file(d) && policy.Decide(d.Path).Source == sdk.SourceProgram }) {
		lines = append(lines, "[sandbox: the programs that Cordon starts are always protected; rebuilding Cordon under Cordon takes an installed copy]")
	}
	return lines
}

// Ending is the lines that say how a command ended. Success has none.
func Ending(o sdk.Outcome, timeout time.Duration) []string {
	var lines []string
	if o.TimedOut {
		lines = append(lines, fmt.Sprintf("[timed out after %dms]", timeout.Milliseconds()))
	}
	if o.Signal != "" {
		return append(lines, "[killed by signal: "+sdk.Visible(o.Signal)+"]")
	}
	if o.ExitCode != 0 {
		return append(lines, fmt.Sprintf("[exit code: %d]", o.ExitCode))
	}
	return lines
}

// RunnerFailed is the line of a job whose runner failed.
func RunnerFailed(mode sdk.Mode) string {
	return fmt.Sprintf("[sandbox: the sandbox runner itself failed under %s mode — the command did not run; this is a sandbox problem, not a command failure]", mode)
}
