package executor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// maxArgument is Linux's limit on one argument, less its terminator.
const maxArgument = 128<<10 - 1

// commandArgv returns the argv that runs cmd. A program is started by a shell, so that it is
// looked up inside the sandbox, and a missing one is the command's failure and not the runner's.
func commandArgv(cmd sdk.Command, bash string) ([]string, error) {
	if err := checkWords(cmd); err != nil {
		return nil, err
	}
	switch {
	case len(cmd.Argv) > 0 && bash == "":
		return throughShell(cmd.Argv), nil
	case len(cmd.Argv) > 0:
		return append([]string{bash, "-c", `exec -- "$@"`, "cordon"}, cmd.Argv...), nil
	case bash == "":
		return nil, sdk.NewError(sdk.ErrSpawnFailed, "a script needs bash, and none was found").WithFix("install it")
	case strings.HasPrefix(cmd.Script, "-") || strings.HasPrefix(cmd.Script, "+"):
		return []string{bash, "-c", "--", cmd.Script}, nil
	}
	return []string{bash, "-c", cmd.Script}, nil
}

func throughShell(argv []string) []string {
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "cordon"}, argv...)
}

func checkWords(cmd sdk.Command) error {
	for _, word := range slices.Concat([]string{cmd.Script}, cmd.Argv, cmd.Env) {
		if strings.ContainsRune(word, 0) {
			return sdk.NewError(sdk.ErrInvalidArgs, "the command holds a NUL byte, which an argument cannot contain").
				WithFix("produce it with printf '\\0' instead")
		}
		if len(word) > maxArgument {
			return sdk.NewError(sdk.ErrInvalidArgs,
				"the command is too long: %d bytes, and the kernel's limit on one argument is %d", len(word), maxArgument).
				WithFix("write it to a file and run that")
		}
	}
	return nil
}

func checkWorkdir(dir string) error {
	// Looking up "." in a folder needs the same permission as entering it.
	_, err := os.Stat(dir + string(filepath.Separator) + ".")
	if !filepath.IsAbs(dir) {
		err = errors.New("not an absolute path")
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	if err != nil {
		return sdk.NewError(sdk.ErrInvalidWorkdir, "cannot run in %s", sdk.Visible(dir)).WithCause(err).
			WithFix("name a folder that exists and can be entered")
	}
	return nil
}

// checkVisible refuses a workdir that the sandbox takes out of view, for which a runner would silently pick another.
func checkVisible(dir string, policy sdk.Policy, c sdk.Confinement) error {
	if dir == policy.Root && policy.Decide(dir).Access == sdk.AccessWrite {
		return nil
	}
	real, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return checkWorkdir(dir)
	}
	switch rule := policy.Decide(real); {
	case rule.Access == sdk.AccessHidden:
		return sdk.NewError(sdk.ErrInvalidWorkdir, "cannot run in %s, which the policy hides", sdk.Visible(dir)).
			WithFix("name another folder")
	case rule.Access == sdk.AccessScratch && real != rule.Path && slices.Contains(c.Enforces, sdk.FeatureScratch):
		return sdk.NewError(sdk.ErrInvalidWorkdir,
			"cannot run in %s: each command gets an empty %s of its own", sdk.Visible(dir), sdk.Visible(rule.Path)).
			WithFix("name another folder")
	}
	return nil
}
