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
		Short: "Write a deployment file with the default settings, for you to edit",
		Long: `Write a deployment file with the built-in settings, and with hide_secrets turned on.
Its path is --config, else $CORDON_CONFIG, else $XDG_CONFIG_HOME/cordon/deploy.hcl
(usually ~/.config/cordon/deploy.hcl). An existing file is never overwritten.`,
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
		// Remove the half-written file, or the next command would load it.
		_ = os.Remove(path)
	}
	return err
}
