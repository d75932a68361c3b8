package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
)

func (g *globals) gcCommand() *cobra.Command {
	age, dryRun := durationFlag(30*day), false
	cmd := &cobra.Command{
		Use: "gc", Short: "Remove old session logs, snapshots, saved output, build caches and orphaned pods", Args: operands(),
		RunE: withStore(func(ctx context.Context, store *host.Store, _ []string) error {
			// Some may have been removed although others could not be.
			garbage, err := store.GC(ctx, host.GCOptions{OlderThan: time.Duration(age), DryRun: dryRun})
			orphans, orphansErr := g.removeOrphans(ctx, store, dryRun)
			t, total := newTable(), int64(0)
			for _, place := range orphans {
				t.row("place", "-", place.Name+", of the session "+place.Session)
			}
			for _, item := range garbage {
				t.row(item.Kind, byteSize(item.Size), item.Path)
				total += item.Size
			}
			t.row(fmt.Sprintf("%s %d, %s in all", choose(dryRun, "would remove", "removed"), len(garbage)+len(orphans), byteSize(total)))
			return errors.Join(err, orphansErr, t.Flush())
		}),
	}
	cmd.Flags().Var(&age, "older-than", "remove only what has not been used for this long")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be removed")
	return cmd
}

func byteSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGT"
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
