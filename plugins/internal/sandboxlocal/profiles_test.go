//go:build unix

package sandboxlocal

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/sdk"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/" + name
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s differs (%v); run with -update if that is meant:\n%s", path, err, diff)
	}
}

func workspacePolicy(root string, network sdk.Network) sdk.Policy {
	return sdk.Policy{Mode: sdk.WorkspaceWrite, Root: root, Network: network, Rules: []sdk.Rule{
		{Path: "/Users/u/.ssh", Access: sdk.AccessHidden, Kind: sdk.KindDir},
		{Path: root, Access: sdk.AccessWrite, Kind: sdk.KindDir},
		{Path: root + "/.claude/settings*.json", Access: sdk.AccessRead, Kind: sdk.KindPattern},
		{Path: root + "/.git/hooks", Access: sdk.AccessRead, Kind: sdk.KindDir},
		{Path: root + "/.mcp.json", Access: sdk.AccessRead, Kind: sdk.KindMissing},
		{Path: "/private/tmp", Access: sdk.AccessWrite, Kind: sdk.KindDir},
		{Path: "/private/var/folders/ab/cd/T", Access: sdk.AccessWrite, Kind: sdk.KindDir},
	}}
}

func TestSeatbeltProfiles(t *testing.T) {
	open := sdk.Network{Mode: sdk.NetworkAllow, ClosedSockets: []string{"/private/var/run/docker.sock"},
		ClosedSocketPatterns: []string{"/private/tmp/tmux-501/*", "@/tmp/dbus-*"}}
	golden(t, "read-only.sb", seatbeltProfile(probePolicy, nil))
	golden(t, "workspace-write.sb", seatbeltProfile(workspacePolicy("/Users/u/w", open), nil))
	golden(t, "data-volume.sb", seatbeltProfile(workspacePolicy(dataVolume+"/Users/u/w", open), nil))
	golden(t, "odd-paths.sb", seatbeltProfile(workspacePolicy("/Users/u/a \"b\") (allow default) ;\\ é[1]*\n", open), nil))
	golden(t, "network-none.sb", seatbeltProfile(workspacePolicy("/Users/u/w", sdk.Network{Mode: sdk.NetworkNone, AllowSockets: []string{"/private/var/run/db"}}), nil))
	golden(t, "network-proxy.sb", seatbeltProfile(workspacePolicy("/Users/u/w", sdk.Network{Mode: sdk.NetworkProxy}), []uint16{5432, 61080}))
}

func TestBwrapProfile(t *testing.T) {
	b := bwrap{machine: machine{root: true}, prefix: []string{"/usr/bin/bwrap"}}
	b.finding = func() finding { return finding{options: options{perms: true, bindFD: true}} }
	c, err := b.confine([]string{"/bin/true"}, workspacePolicy("/Users/u/w", sdk.Network{Mode: sdk.NetworkAllow, ClosedSockets: []string{"/run/docker.sock"}}))
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "bwrap.txt", strings.ReplaceAll(strings.Join(c.Argv, " "), " --", "\n--")+fmt.Sprintln("\n", c.Descriptors))
}

func TestLandlockGapsByABI(t *testing.T) {
	for abi, want := range map[landlock.ABI]string{
		1: "[metadata truncate ioctl signals]", 2: "[metadata truncate ioctl signals]", 3: "[metadata ioctl signals]",
		5: "[metadata signals]", 6: "[metadata]", 11: "[metadata]",
	} {
		if got := fmt.Sprint(landlockGaps(abi)); got != want {
			t.Errorf("ABI %d: %s, want %s", abi, got, want)
		}
	}
}

func TestAPlatformWithoutABackendFailsClosed(t *testing.T) {
	if runners := defaultRunners("windows"); len(runners) != 0 {
		t.Fatal(runners)
	}
	if _, err := newChain(nil, 0).Confine(t.Context(), []string{"true"}, probePolicy); sdk.CodeOf(err) != sdk.ErrSandboxUnavailable {
		t.Error(err)
	}
}

func TestConfigMistakesNameTheirAttribute(t *testing.T) {
	runner := []string{"/r"}
	for want, c := range map[string]config{
		"runners: the list is empty":                 {Runners: []string{}},
		"runners: a runner is listed twice":          {Runners: []string{nameBwrap, nameLandlock, nameBwrap}},
		"runners: runner_command replaces":           {Runners: []string{nameBwrap}, RunnerCommand: runner, FailureSignatures: runner},
		"runner_command: runner_failure_signatures":  {RunnerCommand: runner},
		"runner_command: no program":                 {RunnerCommand: []string{}, FailureSignatures: runner},
		"runner_failure_signatures: it applies only": {FailureSignatures: runner},
		"runner_failure_signatures: each":            {RunnerCommand: runner, FailureSignatures: []string{"a\nb"}},
	} {
		if err := c.validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
