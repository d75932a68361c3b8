package setup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

const (
	// agentsDir is in Cordon's config folder. It has a folder for each set-up, with the receipt, backups and launchers.
	agentsDir      = "agents"
	receiptName    = "receipt.json"
	receiptVersion = 1
)

// receipt records one set-up.
type receipt struct {
	Version int     `json:"version"`
	Way     string  `json:"way"`
	Pins    Pins    `json:"pins"`
	Files   []entry `json:"files"`
	// Loaded are the agent's other paths that commands should not write.
	Loaded []string `json:"loaded,omitempty"`
	// Folders were made for the files.
	Folders []string `json:"folders,omitempty"`
}

// entry is what was done to one file.
type entry struct {
	File
	Edits []edit `json:"edits"`
	// Backup is the name, beside the receipt, of a copy of the file as it was. A file that was made has none.
	Backup string      `json:"backup,omitempty"`
	Mode   fs.FileMode `json:"mode,omitempty"`
	// Before and After are digests of the file.
	Before string `json:"before"`
	After  string `json:"after"`
}

func (e entry) whole() bool { return e.Edits[0].Op == opWrite }

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

var errDamaged = errors.New("it is damaged")

// readReceipt returns nil if the folder has none.
func readReceipt(dir string) (*receipt, error) {
	path := filepath.Join(dir, receiptName)
	content, err := read(path)
	if err != nil || !content.exists {
		return nil, err
	}
	var r receipt
	err = json.Unmarshal(content.text, &r)
	if r.Version > receiptVersion {
		return nil, sdk.NewError(sdk.ErrInvalidConfig, "%s was written by a newer Cordon", sdk.Visible(path)).WithFix("upgrade Cordon")
	}
	unfit := func(e entry) bool {
		return !filepath.IsAbs(e.Path) || len(e.Edits) == 0 ||
			slices.ContainsFunc(e.Edits, func(e edit) bool { return e.Op != opWrite && len(e.Key) == 0 })
	}
	if err != nil || r.Version < 1 || slices.ContainsFunc(r.Files, unfit) {
		return nil, sdk.NewError(sdk.ErrInvalidConfig, "cannot read the receipt %s", sdk.Visible(path)).WithCause(errDamaged).
			WithFix("run `cordon setup` for that agent again")
	}
	return &r, nil
}

// Guarded is a file that keeps an agent confined.
type Guarded struct {
	Path string
	// Edited is false for a path that the set-up left alone, and that the agent loads too.
	Edited bool
	// Copies hold some or all of its content, and must be no more readable than it is.
	Copies []string
}

// GuardedFiles returns the files that the receipts in Cordon's config folder name.
func GuardedFiles(configDir string) (files []Guarded, unread []error) {
	if configDir == "" {
		return nil, nil
	}
	folders, _ := os.ReadDir(filepath.Join(configDir, agentsDir))
	for _, folder := range folders {
		dir := filepath.Join(configDir, agentsDir, folder.Name())
		r, err := readReceipt(dir)
		if err != nil {
			unread = append(unread, err)
		}
		if r == nil {
			continue
		}
		for _, path := range r.Loaded {
			if filepath.IsAbs(path) {
				files = append(files, Guarded{Path: path})
			}
		}
		for _, e := range r.Files {
			file := Guarded{Path: e.Path, Edited: true}
			if e.Backup != "" {
				file.Copies = []string{filepath.Join(dir, e.Backup), filepath.Join(dir, receiptName)}
			}
			files = append(files, file)
		}
	}
	return files, unread
}
