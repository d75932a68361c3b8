package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

const watchInterval = 200 * time.Millisecond

func approvalsCommand() *cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the requests for more access that are waiting for your answer",
		Long: `List the requests for more access that are waiting in the inbox. A request goes
there when the agent cannot show it to you. Answer it with "cordon approve ID" or
"cordon reject ID", or use --watch on a terminal and answer with one key.`,
		Args: operands(),
		RunE: withStore(func(ctx context.Context, store *host.Store, _ []string) error {
			if watch && !asJSON && canPrompt() && isTerminal(os.Stdout) {
				return answerWithKeys(ctx, approvalinbox.At(store.Dir()))
			}
			var shown []string
			for first := true; ; first = false {
				waiting, err := approvalinbox.At(store.Dir()).List()
				if err != nil {
					return err
				}
				if ids := requestIDs(waiting); first || !slices.Equal(ids, shown) {
					if err := printRequests(waiting, shown, asJSON); err != nil {
						return err
					}
					shown = ids
				}
				if !watch {
					return nil
				}
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(watchInterval):
				}
			}
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array; with --watch, print it on a new line whenever the list changes")
	cmd.Flags().BoolVar(&watch, "watch", false, "keep running, show requests as they arrive, and on a terminal answer each with one key")
	return cmd
}

func requestIDs(requests []approvalinbox.Request) []string {
	ids := make([]string, len(requests))
	for i, req := range requests {
		ids[i] = req.ID
	}
	return ids
}

// printRequests leaves the ones already shown out of the text, but not out of the JSON.
func printRequests(waiting []approvalinbox.Request, shown []string, asJSON bool) error {
	if asJSON {
		return printJSON(waiting)
	}
	if len(waiting) == 0 {
		fmt.Println("No request is waiting.")
	}
	for _, req := range waiting {
		if slices.Contains(shown, req.ID) {
			continue
		}
		printRequest(req)
		lasting := ""
		if len(req.Scopes) > 1 {
			lasting = " [--for " + joinScopes(req.Scopes[1:]) + "]"
		}
		fmt.Printf("Answer with: cordon approve %[1]s%[2]s  or  cordon reject %[1]s\n\n", req.ID, lasting)
	}
	return nil
}

func joinScopes(scopes []sdk.Scope) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = sdk.Visible(string(scope))
	}
	return strings.Join(names, "|")
}

func printRequest(req approvalinbox.Request) {
	fmt.Printf("Request %s, from session %s, waits until %s:\n", req.ID, sdk.Visible(req.Session), req.Expires.Local().Format(time.TimeOnly))
	for line := range strings.Lines(req.Prompt) {
		fmt.Println("  " + strings.TrimSuffix(line, "\n"))
	}
}

func approveCommand() *cobra.Command {
	scope := sdk.ScopeOnce
	cmd := answerCommand("approve", "Approve a waiting request for more access", func() sdk.Verdict { return scope.Verdict() })
	cmd.Flags().Var(parsedFlag[sdk.Scope]{&scope, "SCOPE", sdk.ParseScope}, "for", "how long the request's grants last: once, session or workspace")
	completeFlag(cmd, "for", sdk.Scopes()...)
	return cmd
}

func rejectCommand() *cobra.Command {
	return answerCommand("reject", "Reject a waiting request for more access", func() sdk.Verdict { return sdk.Rejected })
}

func answerCommand(name, short string, verdict func() sdk.Verdict) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID", Short: short, Args: listedOperand("ID", "approvals"), ValidArgsFunction: completeRequests,
		RunE: withStore(func(_ context.Context, store *host.Store, args []string) error {
			if err := approvalinbox.At(store.Dir()).Answer(args[0], verdict()); err != nil {
				return err
			}
			fmt.Printf("%s: %s\n", args[0], verdict())
			return nil
		}),
	}
}

func completeRequests(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var waiting []approvalinbox.Request
	if store, err := host.OpenStore(""); err == nil {
		waiting, _ = approvalinbox.At(store.Dir()).List()
	}
	return requestIDs(waiting), cobra.ShellCompDirectiveNoFileComp
}
