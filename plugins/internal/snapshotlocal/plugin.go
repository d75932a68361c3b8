// Package snapshotlocal provides the snapshot seam for workspaces on this machine.
//
// A snapshot is a tree of folder listings in a content store. A scan makes one from the last, and
// reads only the files whose stamps have changed. A file watcher says which folders to scan at all.
// A call's record is the list of differences between the snapshots at its two ends.
package snapshotlocal

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/cordon/cordon/internal/timerslack"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

const mib = 1 << 20

// The plugin keeps little between calls and is idle for most of its life, so it collects garbage early, except in a long scan.
const (
	idleGC = 35
	scanGC = 200
)

type config struct {
	BudgetMiB   int64    `json:"budget_mib"`
	MaxFileMiB  int64    `json:"max_file_mib"`
	MaxFiles    int64    `json:"max_files"`
	SkipFolders []string `json:"skip_folders"`
	Watch       bool     `json:"watch"`
}

func defaults() config {
	return config{BudgetMiB: 2048, MaxFileMiB: 128, MaxFiles: 1_000_000, SkipFolders: []string{"node_modules"}, Watch: true}
}

func (c config) check() error {
	within := func(name string, value, most int64) error {
		if value < 1 || value > most {
			return &sdk.ConfigError{Path: []string{name}, Message: fmt.Sprintf("%d is out of range; use a number from 1 to %d", value, most)}
		}
		return nil
	}
	errs := []error{within("budget_mib", c.BudgetMiB, 1<<30), within("max_file_mib", c.MaxFileMiB, objects.MaxSize/mib), within("max_files", c.MaxFiles, 1<<30)}
	for _, name := range c.SkipFolders {
		if name == "" || strings.ContainsAny(name, "/*?") {
			errs = append(errs, &sdk.ConfigError{
				Path: []string{"skip_folders"}, Message: fmt.Sprintf("%q is not a folder's name; give whole names, with no path and no pattern", name),
			})
		}
	}
	return errors.Join(errs...)
}

// Main serves the plugin snapshot-local, and does not return.
func Main() {
	timerslack.Widen()
	debug.SetGCPercent(idleGC)
	plugin.Serve(sdk.Plugin[sdk.Snapshot]{
		Name:    "snapshot-local",
		Version: version.String(),
		Schema: sdk.Schema{Attributes: []sdk.Attribute{
			{Name: "budget_mib", Type: sdk.TypeInt, Doc: "How much the store may hold, for all workspaces together."},
			{Name: "max_file_mib", Type: sdk.TypeInt, Doc: "The size of the largest file that is copied."},
			{Name: "max_files", Type: sdk.TypeInt, Doc: "How many paths a workspace may hold, and still be recorded."},
			{Name: "skip_folders", Type: sdk.TypeStringList, Doc: "The names of folders that can be rebuilt, and are not copied."},
			{Name: "watch", Type: sdk.TypeBool, Doc: "Scan only where the kernel reports a change."},
		}},
		Configure: func(_ context.Context, setup sdk.Setup) (sdk.Snapshot, error) {
			c := defaults()
			if err := setup.Decode(&c); err != nil {
				return nil, err
			}
			if err := c.check(); err != nil {
				return nil, err
			}
			return newService(c)
		},
	})
}
