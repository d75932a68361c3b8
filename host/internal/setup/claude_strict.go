package setup

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/sdk"
)

const claudeStrictness = "Claude Code ignores all of its settings file, this set-up included, while any value in it has the wrong type. " +
	"After you edit that file, run `cordon doctor`, which asks the `claude` on your PATH."

// claudeObjections returns the values for which Claude Code ignores the whole of the user's settings. Only it knows their types.
func claudeObjections(m Machine, run Runner) (problems []string) {
	path := claudeSettings(m).Path
	for line := range strings.Lines(run("env", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "claude", "doctor")) {
		fault, ours := strings.CutPrefix(strings.TrimSpace(line), "- "+path+" › ")
		// If Claude Code drops only one entry, and not the whole file, its message says so.
		if ours && !strings.Contains(fault, " skipped") && !strings.Contains(fault, " ignored") {
			problems = append(problems, fmt.Sprintf("Claude Code ignores all of %s, and so the set-up, until you correct %s",
				sdk.Visible(path), sdk.Visible(fault)))
		}
	}
	return problems
}
