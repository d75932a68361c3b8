package main

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"

	"github.com/cordon/cordon/sdk"
)

// probePolicy grants nothing, so that a probe can show that writing is refused.
var probePolicy = sdk.Policy{Mode: sdk.ReadOnly, Root: "/", Network: sdk.Network{Mode: sdk.NetworkAllow}}

// probeCommand says the word only if the one folder that anybody can write to is closed.
var probeCommand = []string{"/bin/sh", "-c", `if [ -w /tmp ]; then echo "it ran a command without confining it" >&2; exit 1; fi; echo confined`}

// probeConfinement runs [probeCommand] as a backend confined it.
func probeConfinement(ctx context.Context, argv []string) error {
	out, err := runProbe(ctx, argv)
	if err == nil && out != "confined" {
		return errors.New("it exited without running the command")
	}
	return err
}

// runProbe returns what a probe printed, or its first complaint as an error.
func runProbe(ctx context.Context, argv []string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C"}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 100*time.Millisecond
	err := runLikeACommand(cmd)
	complaint, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	switch {
	case ctx.Err() != nil:
		return "", errors.New("its probe did not finish within probe_timeout")
	case err != nil && complaint != "":
		return "", errors.New(complaint)
	}
	return strings.TrimSpace(stdout.String()), err
}
