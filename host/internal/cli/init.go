package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host/internal/deploy"
	"github.com/cordon/cordon/sdk"
)

func (g *globals) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write the default deployment file, to edit",
		Long: `Write the built-in deployment, with hide_secrets on, to --config, else $CORDON_CONFIG,
else $XDG_CONFIG_HOME/cordon/deploy.hcl. A file that exists is left as it is.`,
		Args: operands(),
		RunE: func(*cobra.Command, []string) (err error) {
			path := cmp.Or(g.config, os.Getenv("CORDON_CONFIG"))
			if path == "" {
				if path, err = deploy.DefaultPath(); err != nil {
					return err
				}
			}
			if err := writeNew(path, deploy.Starter()); err != nil {
				return err
			}
			fmt.Printf("Wrote %s. Edit it, then run `cordon check`.\n", sdk.Visible(path))
			return nil
		},
	}
}

func writeNew(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and was left as it is; move it away, or name another file with --config", sdk.Visible(path))
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		// Half a deployment would be picked up by the next command.
		_ = os.Remove(path)
	}
	return err
}
