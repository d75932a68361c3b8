package conformance

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// sandboxChecks test a runner through the executor e. The executor must not watch or restrict commands
// itself, because only what the kernel enforces counts.
func sandboxChecks(runner sdk.Sandbox, e runFunc) []check {
	answer := check{"confinement", func(ctx context.Context, l lab) error {
		argv := []string{"/bin/sh", "-c", `echo x >"$0"`, l.in("new")}
		c, err := runner.Confine(ctx, argv, l.writable())
		switch {
		case err != nil:
			return err
		case c.Backend == "":
			return errors.New("the answer names no runner in its backend field")
		case len(c.Argv) <= len(argv) || !slices.Equal(c.Argv[len(c.Argv)-len(argv):], argv):
			return fmt.Errorf("the argv %q is not a runner followed by the argv that was asked for", c.Argv)
		case !filepath.IsAbs(c.Argv[0]):
			return fmt.Errorf("the runner %q is not an absolute path", c.Argv[0])
		}
		return untouched(l.w) // Confine itself starts nothing.
	}}
	return slices.Concat([]check{answer}, commandChecks(e), confinementChecks(e), networkChecks(e))
}
