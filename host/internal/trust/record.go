// Package trust records every folder that a confined command could have written, in this process or in
// any other that has used the same state folder. It applies the rule of package [safepath] to those
// folders, and keeps the trusted PATH that results.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// entryPrefix is the version of the record's format.
const entryPrefix = "v1-"

// Record is the folder in which each path that was ever writable has an entry: a
// symbolic link to it. A link is made in one step and holds any bytes, so the record needs no lock.
type Record string

// RecordIn returns the record of a state folder. It creates nothing.
func RecordIn(stateDir string) Record { return Record(filepath.Join(stateDir, "writable")) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// add returns only once the entry is on the disk, since what the command then writes may outlast a crash.
func (r Record) add(paths []string) error {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	for _, path := range paths {
		err := os.Symlink(path, filepath.Join(string(r), entryPrefix+digest(path)))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	dir, err := os.Open(string(r))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Entry is one path in the record.
type Entry struct {
	// File is the entry itself, and Path what was writable.
	File, Path string
}

// Entries returns the whole record. It fails on an entry of a later format, which it could not honour.
func (r Record) Entries() ([]Entry, error) {
	files, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, sdk.NewError(sdk.ErrSandboxUnavailable, "cannot tell which folders confined commands have written to").WithCause(err).
			WithFix("restore the permissions of the state folder, or point CORDON_STATE_DIR elsewhere")
	}
	var entries []Entry
	for _, f := range files {
		file := filepath.Join(string(r), f.Name())
		if strings.HasPrefix(f.Name(), "v") && !strings.HasPrefix(f.Name(), entryPrefix) {
			return nil, sdk.NewError(sdk.ErrSandboxUnavailable, "%s is in a format that this Cordon does not know", sdk.Visible(file)).
				WithFix("upgrade Cordon, or point CORDON_STATE_DIR elsewhere")
		}
		// Anything that is not a link was left by another program, or has just been removed by gc.
		if path, err := os.Readlink(file); err == nil {
			entries = append(entries, Entry{file, path})
		}
	}
	return entries, nil
}
