// Package plugins tests what third parties and deployers add: the conformance
// suite, a runner from another module, and the container plugins.
package plugins

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/conformance"
)

// cgroupVariable is set to what is no cgroup, so that the checks of limits make none on this machine. itest/limits has real ones.
const cgroupVariable, noCgroup = "CORDON_CGROUP", "/dev/null"

// checksWith returns the names of the checks that ended with a status, from `cordon plugin test`.
func checksWith(status conformance.Status, r harness.Result) []string {
	var names []string
	for line := range strings.Lines(r.Stdout) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == string(status) {
			names = append(names, strings.TrimSuffix(words[1], ":"))
		}
	}
	return names
}

// wantConforms runs `cordon plugin test`. The named checks must pass, so that a run of skips does not.
func wantConforms(t *testing.T, e *harness.Env, seam sdk.Seam, passes string) {
	t.Helper()
	e.Setenv(cgroupVariable, noCgroup)
	r := e.Cordon("plugin", "test", string(seam))
	passed := checksWith(conformance.Pass, r)
	missing := slices.DeleteFunc(strings.Fields(passes), func(name string) bool { return slices.Contains(passed, name) })
	if r.Code != 0 || len(missing) > 0 {
		t.Errorf("%s: %q did not pass:\n%v", seam, missing, r)
	}
}

func TestShippedRunnersConform(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		passes := "write-outside read-only hide network-none"
		if e.HasMounts() {
			passes += " truncate metadata protect protect-parents vital scratch signals network-ports network-proxy"
		}
		wantConforms(t, e, sdk.SeamSandbox, passes)
	})
}

func TestTheConfiningShellConforms(t *testing.T) {
	t.Parallel()
	harness.EachBackend(t, func(t *testing.T, e *harness.Env) {
		t.Parallel()
		wantConforms(t, e, sdk.SeamShell, "timeout write-outside metadata hide")
	})
}

func TestTheOtherDefaultPluginsConform(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	wantConforms(t, e, sdk.SeamFS, "edit write-outside hide keep-format images rehearse")
	wantConforms(t, e, sdk.SeamApproval, "verdict rejection once")
	wantConforms(t, e, sdk.SeamPresets, "match")
	for _, watch := range []string{"true", "false"} {
		e.Configure(sdk.SeamSnapshot, "watch = "+watch)
		wantConforms(t, e, sdk.SeamSnapshot, "restore conflict links protect hide restart")
	}
}

func TestTheUnconfinedPluginsConform(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	conformance.Test(t, conformance.Target{Seam: sdk.SeamShell, Path: filepath.Join(harness.Bin(t), "bash-local"), Env: []string{cgroupVariable + "=" + noCgroup}})
	conformance.Test(t, conformance.Target{Seam: sdk.SeamFS, Path: filepath.Join(harness.Bin(t), "fs-local")})
}

func TestBadPluginsFailTheRightChecks(t *testing.T) {
	t.Parallel()
	bad := harness.Build(t, "./itest/plugins/testdata/bad")
	// A list that ends in "..." is the least that must fail. Any other is exact.
	for flaw, checks := range map[string]string{
		"sandbox/confines-nothing":  "write-outside links read-only metadata signals ...",
		"sandbox/runs-nothing":      "write-inside write-outside read-only ...",
		"sandbox/ignores-protect":   "protect protect-parents vital",
		"sandbox/ignores-hide":      "hide",
		"sandbox/ignores-read-only": "read-only",
		"sandbox/ignores-network":   "network-none network-ports network-proxy ...",
		"sandbox/wrong-signature":   "denial",
		"shell/claims-to-confine":   "limits-memory write-outside read-only protect hide network-none ...",
		"shell/careless":            "limits-memory limits-processes environment timeout",
		"fs/fences-by-name":         "patterns links hide",
		"fs/overwrites-unread":      "not-observed stale",
		"fs/drops-fields":           "keep-format rehearse",
		"approval/nonsense":         "verdict ...",
		"approval/overrules":        "rejection once concurrent",
		"approval/fails-open":       "no-answer",
		"approval/remembers":        "once ...",
		"presets/guesses":           "unknown",
		"presets/never-custom":      "match",
		"snapshot/always-forces":    "conflict",
		"snapshot/ignores-policy":   "protect read-only",
		"snapshot/copies-hidden":    "hide",
		"snapshot/restores-nothing": "restore redo conflict links protect restart",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			seam := sdk.Seam(filepath.Dir(flaw))
			if seam == sdk.SeamSandbox {
				harness.Need(t, "bwrap")
			}
			var failed, lines []string
			target := conformance.Target{Seam: seam, Path: bad, Args: []string{flaw, harness.Bin(t)}, Env: []string{cgroupVariable + "=" + noCgroup}}
			err := conformance.Run(t.Context(), target, func(r conformance.Result) {
				if lines = append(lines, r.String()); r.Status == conformance.Fail {
					failed = append(failed, r.Check)
				}
			})
			checks, atLeast := strings.CutSuffix(checks, "...")
			want := strings.Fields(checks)
			if atLeast {
				failed = slices.DeleteFunc(failed, func(name string) bool { return !slices.Contains(want, name) })
			}
			if !errors.Is(err, conformance.ErrFailed) || !slices.Equal(failed, want) {
				t.Errorf("failed %q, want %q: %v\n%s", failed, want, err, strings.Join(lines, "\n"))
			}
		})
	}
}

func TestTheCLIExitsNonZeroOnAFailure(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Plugin(sdk.SeamApproval, `plugin "approval" "mine" {
		path = "`+harness.Build(t, "./itest/plugins/testdata/bad")+`"
		args = ["approval/nonsense", "`+e.Bin+`"]
	}`)
	if r := e.Cordon("plugin", "test", "approval"); r.Code == 0 || !slices.Contains(checksWith(conformance.Fail, r), "verdict") {
		t.Errorf("got %v", r)
	}
}

func TestATargetThatCannotBeCheckedIsAnError(t *testing.T) {
	t.Parallel()
	for want, target := range map[string]conformance.Target{
		"unknown seam":       {Seam: "disk", Path: "fs-local"},
		"provides the fs":    {Seam: sdk.SeamShell, Path: "fs-local"},
		"requires a sandbox": {Seam: sdk.SeamShell, Path: "bash-sandbox"},
		"no-such-plugin":     {Seam: sdk.SeamFS, Path: "no-such-plugin"},
	} {
		target.Path = filepath.Join(harness.Bin(t), target.Path)
		if err := conformance.Run(t.Context(), target, nil); err == nil || errors.Is(err, conformance.ErrFailed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
