package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// explanation is the JSON of `cordon explain`.
type explanation struct {
	Path      string          `json:"path"`
	Mode      sdk.Mode        `json:"mode"`
	Read      bool            `json:"read"`
	Write     bool            `json:"write"`
	Rule      explainedRule   `json:"rule"`
	Reason    string          `json:"reason"`
	Commands  allowed         `json:"commands"`
	FileTools *allowed        `json:"file_tools"`
	Grant     *host.HeldGrant `json:"grant,omitempty"`
}

type allowed struct {
	Read     bool `json:"read"`
	Write    bool `json:"write"`
	Confined bool `json:"confined"`
}

type explainedRule struct {
	Path   string     `json:"path"`
	Access sdk.Access `json:"access"`
	Source sdk.Source `json:"source"`
}

func (g *globals) explainCommand() *cobra.Command {
	var (
		opts   host.SessionOptions
		mode   sdk.Mode
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "explain PATH",
		Short: "Say whether a path can be read and written, and which rule says so",
		Args:  operands("PATH"),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if path == "" {
				return usagef("PATH is empty")
			}
			opts.Ephemeral, opts.Existing = opts.ID == "", opts.ID != ""
			return g.inspectSession(cmd.Context(), []sdk.Seam{sdk.SeamShell, sdk.SeamFS}, opts, func(session *host.Session) error {
				if !filepath.IsAbs(path) {
					dir, err := workdirIn(session.Root())
					if err != nil {
						return err
					}
					if dir != "" {
						path = dir + string(filepath.Separator) + path
					}
				}
				e, err := session.Explain(cmd.Context(), path, mode)
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(explanation{
						e.Path, e.Mode, e.Read, e.Write, explainedRule{e.Rule.Path, e.Rule.Access, e.Rule.Source}, e.Reason,
						allowed(e.Commands), (*allowed)(e.FileTools), e.Grant,
					})
				}
				t := newTable()
				t.row("path:", e.Path)
				t.row("mode:", string(e.Mode))
				files := cmp.Or(e.FileTools, &e.Commands)
				t.row("read:", forEachTool(e.Commands.Read, files.Read))
				t.row("write:", forEachTool(e.Commands.Write, files.Write))
				t.row("rule:", e.Reason)
				return t.Flush()
			})
		},
	}
	modeFlag(cmd, &mode)
	workspaceFlag(cmd, &opts.Workspace)
	sessionFlag(cmd, &opts.ID, "use this session's workspace and mode; the session is not changed")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// forEachTool names the tools only where they differ.
func forEachTool(commands, fileTools bool) string {
	word := func(allowed bool) string { return choose(allowed, "allowed", "denied") }
	if commands == fileTools {
		return word(commands)
	}
	return word(commands) + " for commands, " + word(fileTools) + " for the file tools"
}
