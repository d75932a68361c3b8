package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// parsedFlag is a flag whose text is checked as it is read. An empty value is
// refused too: an unset shell variable must not silently mean the default.
type parsedFlag[T ~string] struct {
	value *T
	kind  string
	parse func(string) (T, error)
}

func (f parsedFlag[T]) String() string { return string(*f.value) }
func (f parsedFlag[T]) Type() string   { return f.kind }

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.value, err = f.parse(text)
	return err
}

func nonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty; give a value or leave the flag out")
	}
	return text, nil
}

func modeFlag(cmd *cobra.Command, mode *sdk.Mode) {
	cmd.Flags().Var(parsedFlag[sdk.Mode]{mode, "MODE", sdk.ParseMode}, "mode", "how much may be written: read-only, workspace-write or danger-full-access (no sandbox)")
	completeFlag(cmd, "mode", sdk.Modes()...)
}

func workspaceFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().Var(parsedFlag[string]{dir, "DIR", nonEmpty}, "workspace", "the workspace root (default the deployment file's workspace_root, usually the current folder)")
	_ = cmd.MarkFlagDirname("workspace")
}

func sessionFlag(cmd *cobra.Command, id *string, usage string) {
	cmd.Flags().Var(parsedFlag[string]{id, "ID", nonEmpty}, "session", usage)
	_ = cmd.RegisterFlagCompletionFunc("session", completeSessions)
}

var logLevels = []string{"trace", "debug", "info", "warn", "error", "off"}

type levelFlag hclog.Level

func (l *levelFlag) String() string { return hclog.Level(*l).String() }
func (l *levelFlag) Type() string   { return "LEVEL" }

func (l *levelFlag) Set(text string) error {
	if !slices.Contains(logLevels, strings.ToLower(text)) {
		return fmt.Errorf("use one of %s", strings.Join(logLevels, ", "))
	}
	*l = levelFlag(hclog.LevelFromString(text))
	return nil
}

const day = 24 * time.Hour

// durationFlag is a duration that is not negative, and may be written in days.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "DURATION" }

func (d *durationFlag) String() string {
	switch value := time.Duration(*d); {
	case value == 0:
		return "0"
	case value%day == 0:
		return fmt.Sprintf("%dd", value/day)
	default:
		return value.String()
	}
}

func (d *durationFlag) Set(text string) error {
	value, err := time.ParseDuration(text)
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if days, bad := strconv.ParseUint(count, 10, 32); bad == nil && days <= math.MaxInt64/uint64(day) {
			value, err = time.Duration(days)*day, nil
		}
	}
	if err != nil || value < 0 {
		return errors.New("use a duration such as 30s, 5m, 12h or 7d")
	}
	*d = durationFlag(value)
	return nil
}

// operands requires one argument for each name. A last name that ends in "..." takes more.
func operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		more := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
		switch {
		case len(args) < len(names):
			return usagef("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !more:
			return usagef("unexpected argument %q", args[len(names)])
		}
		for i, arg := range args {
			// An unset shell variable must not mean a default here either. A command's own words may be empty.
			if name := names[min(i, len(names)-1)]; arg == "" && !strings.HasSuffix(name, "--...") {
				return usagef("%s is empty", strings.TrimSuffix(name, "..."))
			}
		}
		return nil
	}
}

// listedOperand is [operands] for one name, whose values the command lister shows.
func listedOperand(name, lister string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usagef("missing %s; `cordon %s` lists them", strings.TrimSuffix(name, "..."), lister)
		}
		return operands(name)(cmd, args)
	}
}

func completeFlag[T ~string](cmd *cobra.Command, name string, values ...T) {
	_ = cmd.RegisterFlagCompletionFunc(name, completeFrom(values...))
}

func completeFrom[T ~string](values ...T) cobra.CompletionFunc {
	choices := make([]cobra.Completion, len(values))
	for i, value := range values {
		choices[i] = string(value)
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

func completeSessions(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	if store, err := host.OpenStore(""); err == nil {
		sessions, _ := store.Sessions()
		for _, s := range sessions {
			ids = append(ids, cobra.CompletionWithDesc(s.ID, sdk.Visible(s.Root)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
