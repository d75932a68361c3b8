package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

// callFlag is the number of a call.
type callFlag int64

func (c *callFlag) String() string { return strconv.FormatInt(int64(*c), 10) }
func (c *callFlag) Type() string   { return "N" }

func (c *callFlag) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimPrefix(text, "job-"), 10, 64)
	if *c = callFlag(n); err != nil || n < 1 {
		return errors.New("use the number of a call, as `cordon changes` shows it")
	}
	return nil
}

// recorded names a session, and perhaps one of its calls.
type recorded struct {
	session, workspace string
	call               callFlag
}

func (r *recorded) flags(cmd *cobra.Command, call string) {
	sessionFlag(cmd, &r.session, "the session to use (default the workspace's most recent session)")
	workspaceFlag(cmd, &r.workspace)
	cmd.Flags().Var(&r.call, "call", call)
}

const nothingRecorded = "the workspace %s has no stored session, and only the calls of a stored session are recorded; " +
	"to record a command, use `cordon run --session NAME`; for a session of another workspace, give --session with an ID from `cordon session list`"

func (g *globals) withRecorded(ctx context.Context, r recorded, use func(*host.Session) error) (err error) {
	if r.session == "" {
		if r.session, err = g.latestSession(ctx, r.workspace, nothingRecorded); err != nil {
			return err
		}
	}
	return g.inspectSession(ctx, []sdk.Seam{sdk.SeamSnapshot}, host.SessionOptions{ID: r.session, Workspace: r.workspace, Existing: true}, use)
}

func (g *globals) changesCommand() *cobra.Command {
	var (
		of           recorded
		diff, asJSON bool
	)
	cmd := &cobra.Command{
		Use: "changes", Short: "Show what each call of a session changed in the workspace", Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.withRecorded(cmd.Context(), of, func(session *host.Session) error {
				records, err := session.Records(cmd.Context(), host.RecordsOptions{Call: int64(of.call), Changes: true, Diffs: diff})
				switch {
				case err != nil:
					return err
				case len(records) == 0 && of.call != 0:
					return sdk.NewError(sdk.ErrUndoUnavailable, "there is no record of call %d: it changed nothing, is still running, was not recorded, or has been pruned", of.call).
						WithFix("`cordon changes` lists the records")
				case asJSON:
					return printJSON(recordsJSON(records))
				}
				return printRecords(records, diff || of.call != 0)
			})
		},
	}
	of.flags(cmd, "show only this call, with all of its paths")
	cmd.Flags().BoolVar(&diff, "diff", false, "show the changes to text files")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

// fewPaths is how many of a call's paths are listed unless all are asked for.
const fewPaths = 20

func printRecords(records []sdk.Record, whole bool) error {
	out := bufio.NewWriter(os.Stdout)
	if len(records) == 0 {
		fmt.Fprintln(out, "No call of this session has a record of a change to the workspace.")
	}
	for _, r := range records {
		fmt.Fprintf(out, "call %d  %s  %s\n", r.Call, r.Time.Local().Format(time.DateTime), sdk.Visible(r.Label))
		if counts := render.Counts(r); counts != "" {
			fmt.Fprintln(out, "  "+counts)
		}
		if r.Unrecorded != "" {
			fmt.Fprintln(out, "  not recorded, so its changes are unknown: "+sdk.Visible(r.Unrecorded))
		} else if r.Unfinished {
			fmt.Fprintln(out, "  this undo may have stopped partway")
		} else if r.Interrupted {
			fmt.Fprintln(out, "  Cordon did not see this call end, so the record may include later changes by others")
		}
		for i, c := range r.Changes {
			if i == fewPaths && !whole {
				fmt.Fprintf(out, "  and %d more; --call %d lists all\n", len(r.Changes)-i, r.Call)
				break
			}
			fmt.Fprintf(out, "  %-8s %s%s\n", sdk.Visible(string(c.Kind)), sdk.Visible(c.Path), choose(c.Folder, "/", ""))
			for line := range strings.Lines(c.Diff) {
				fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
				for i, field := range fields {
					fields[i] = sdk.Visible(field)
				}
				fmt.Fprintln(out, strings.Join(fields, "\t"))
			}
		}
		for _, o := range r.Irreversible {
			fmt.Fprintln(out, "  cannot be undone: "+render.Omission(o))
		}
		if r.MoreIrreversible > 0 {
			fmt.Fprintf(out, "  cannot be undone: %d more\n", r.MoreIrreversible)
		}
	}
	return out.Flush()
}

// recordJSON is an element of the JSON of `cordon changes`.
type recordJSON struct {
	Call             int64          `json:"call"`
	Time             time.Time      `json:"time"`
	Label            string         `json:"label"`
	Created          int            `json:"created"`
	Modified         int            `json:"modified"`
	Deleted          int            `json:"deleted"`
	Changes          []changeJSON   `json:"changes"`
	Irreversible     []sdk.Omission `json:"irreversible,omitempty"`
	MoreIrreversible int            `json:"more_irreversible,omitzero"`
	Undoes           int64          `json:"undoes,omitzero"`
	Unfinished       bool           `json:"unfinished,omitzero"`
	Interrupted      bool           `json:"interrupted,omitzero"`
	Unrecorded       string         `json:"unrecorded,omitzero"`
}

type changeJSON struct {
	Path   string         `json:"path"`
	Kind   sdk.ChangeKind `json:"kind"`
	Folder bool           `json:"folder,omitzero"`
	Diff   string         `json:"diff,omitzero"`
}

func recordsJSON(records []sdk.Record) []recordJSON {
	list := make([]recordJSON, len(records))
	for i, r := range records {
		list[i] = recordJSON{
			Call: r.Call, Time: r.Time.UTC(), Label: r.Label, Created: r.Created, Modified: r.Modified, Deleted: r.Deleted,
			Changes: []changeJSON{}, MoreIrreversible: r.MoreIrreversible, Undoes: r.Undoes, Unfinished: r.Unfinished, Interrupted: r.Interrupted,
			Irreversible: r.Irreversible, Unrecorded: r.Unrecorded,
		}
		for _, c := range r.Changes {
			list[i].Changes = append(list[i].Changes, changeJSON(c))
		}
	}
	return list
}

func (g *globals) undoCommand() *cobra.Command {
	var (
		of   recorded
		opts host.UndoOptions
	)
	cmd := &cobra.Command{
		Use: "undo", Short: "Put back what one call changed in the workspace", Args: operands(),
		Long: `Put back what one call changed in the workspace. By default Cordon undoes the last
call that changed something. An undo counts as such a call, so a second undo reverses
the first. To go further back, name a call from "cordon changes" with --call.

If a path has changed again since the call, Cordon changes nothing unless you give
--force. Effects outside the workspace are not undone.

Only the calls of a stored session are recorded: an agent's calls, and
"cordon run --session NAME". A plain "cordon run" cannot be undone.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Call = int64(of.call)
			return g.withRecorded(cmd.Context(), of, func(session *host.Session) error {
				undone, err := session.Undo(cmd.Context(), opts)
				defer printNotices(session)
				if undone == nil {
					return err
				}
				return errors.Join(printUndone(session.ID(), undone, opts, err), err)
			})
		},
	}
	of.flags(cmd, "the call to undo (default the last call that changed something)")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only say what would be done")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "also restore paths that have changed again since the call")
	return cmd
}

func printUndone(session string, u *host.Undone, opts host.UndoOptions, failure error) error {
	out := bufio.NewWriter(os.Stdout)
	for _, path := range u.Conflicts {
		fmt.Fprintln(out, "conflict "+sdk.Visible(path))
	}
	if failure != nil && len(u.Left) == 0 {
		return out.Flush()
	}
	for i, c := range u.Changes {
		if i == fewPaths && !opts.DryRun {
			fmt.Fprintf(out, "and %d more\n", len(u.Changes)-i)
			break
		}
		fmt.Fprintln(out, render.Step(c))
	}
	for _, o := range u.Left {
		fmt.Fprintln(out, "left    "+render.Omission(o))
	}
	for _, f := range u.Findings {
		fmt.Fprintln(out, sdk.Visible(strings.TrimSpace(fmt.Sprintf("%s %s %s", f.Kind, f.Path, f.Detail))))
	}
	fmt.Fprintln(out, render.UndoSummary(u.Target, u.UndoResult, opts.DryRun))
	for _, line := range render.UndoWarnings(u.Target, u.UndoResult) {
		fmt.Fprintln(out, line)
	}
	if !opts.DryRun && len(u.Changes) > 0 {
		fmt.Fprintf(out, "To reverse this: cordon undo --session %s --call %d\n", session, u.Call)
	}
	if u.Earlier != 0 {
		fmt.Fprintf(out, "To go further back: cordon undo --session %s --call %d\n", session, u.Earlier)
	}
	return out.Flush()
}
