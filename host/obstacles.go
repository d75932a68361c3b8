package host

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// crossDevice is how glibc, musl, Node and Rust word EXDEV.
var crossDevice = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)cross-device link|EXDEV|os error 18\b`)
})

var (
	// seeksProcess matches the programs that find a process by its name. signals matches the programs
	// that send a signal.
	seeksProcess = lazyre.New(`\b(pkill|pgrep|killall|pidof)\b`)
	signals      = lazyre.New(`\b(p?kill|killall)\b`)
)

// obstacleMarkers explains the operations that failed because of the sandbox although the policy allows
// them. Those that the witness did not see are guessed from the command's output.
func obstacleMarkers(o *Outcome, command string, toolless bool) []string {
	report := o.Sandbox
	if report == nil {
		return nil
	}
	lines := render.Obstacles(report.Obstacles, toolless)
	if len(lines) > 0 || len(report.Unshared) > 0 {
		return lines
	}
	mounts, unwitnessed := report.Backend == "namespace" || report.Backend == "bwrap", report.Evidence == sdk.EvidenceStderr
	apart := mounts || report.Backend == "landlock" && !slices.Contains(report.Gaps, sdk.GapSignals)
	if o.ExitCode == 1 && (mounts && seeksProcess().MatchString(command) || apart && unwitnessed && signals().MatchString(command)) {
		lines = append(lines, render.UnseenProcesses(toolless))
	}
	if mounts && unwitnessed && crossDevice().MatchString(o.Stderr.Text) {
		lines = append(lines, render.MaybeAcrossMounts)
	}
	return lines
}

var updatesCheckout = lazyre.New(`\bgit\b.*\b(checkout|cherry-pick|merge|pull|rebase|reset|revert|stash|switch)\b`)

// hiddenMarkers explains why git gave up at a hidden file. Git did not try to write the file, so there
// is no denial to report.
func hiddenMarkers(o *Outcome, p sdk.Policy, command string, streamed bool) []string {
	if o.ExitCode == 0 || o.Sandbox == nil || o.Sandbox.Denied || !p.Hides() || !updatesCheckout().MatchString(command) {
		return nil
	}
	for _, r := range p.Rules {
		name, inside := strings.CutPrefix(r.Path, p.Root+"/")
		if inside && r.Access == sdk.AccessHidden && r.Exists() && (streamed || strings.Contains(o.Stderr.Text+o.Stdout.Text, filepath.Base(name))) {
			return []string{render.HiddenFromGit(r.Path)}
		}
	}
	return nil
}

// renameMarkers explains EXDEV under Landlock's first ABI. It is not a denial, since the policy allows
// the rename. Output that was streamed cannot be searched, so then every failure gets the line.
func renameMarkers(o *Outcome, at site.Site, streamed bool) []string {
	if o.Sandbox == nil || o.Sandbox.Backend != "landlock" || !at.Facts().RefusesRenames {
		return nil
	}
	if streamed && o.ExitCode != 0 || crossDevice().MatchString(o.Stderr.Text) || crossDevice().MatchString(o.Stdout.Text) {
		return []string{"[sandbox: this kernel's Landlock (ABI 1) fails every rename or hard link between folders with EXDEV " +
			"(Invalid cross-device link); copy and delete instead, or use the namespace runner]"}
	}
	return nil
}
