// Package proxykit makes the files with which ordinary clients use a session's proxy with no set-up: an ssh
// that connects through it, and bundles that hold its certificate authority. No file holds a secret.
//
// They lie in the state folder, which no command of any session can change.
package proxykit

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/filelock"
)

const (
	// heldName is a file that its process holds for as long as it uses the folder.
	heldName = "held"
	// grace is far longer than it takes to make a folder and hold it.
	grace = time.Minute
)

// Kit is one session's files. Each is made when it is first needed. Its methods are safe for concurrent use.
type Kit struct {
	parent string

	mu    sync.Mutex
	dir   string
	held  *os.File
	ssh   *SSH
	trust *Trust
}

// New returns a kit in a state folder. It touches no file.
func New(stateDir string) *Kit { return &Kit{parent: filepath.Join(stateDir, "proxy")} }

// Dir is the canonical folder of all that has been made, or "".
func (k *Kit) Dir() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.dir
}

// Close removes the files. Whatever stays is removed by a later kit.
func (k *Kit) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dir != "" {
		_, _ = os.RemoveAll(k.dir), k.held.Close()
	}
}

// ready makes the folder, and makes it anew if someone has removed it.
func (k *Kit) ready() error {
	if k.dir != "" {
		if _, err := os.Stat(filepath.Join(k.dir, heldName)); err == nil {
			return nil
		}
		_ = k.held.Close()
		k.dir, k.ssh, k.trust = "", nil, nil
	}
	if err := os.MkdirAll(k.parent, 0o700); err != nil {
		return err
	}
	parent, err := filepath.EvalSymlinks(k.parent)
	if err != nil {
		return err
	}
	sweep(parent)
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	if k.held, err = filelock.Publish(filepath.Join(dir, heldName), func(*os.File) error { return nil }); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	k.dir = dir
	return nil
}

// sweep removes the folders of processes that were killed.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		dir := filepath.Join(parent, e.Name())
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > grace && !filelock.HeldAt(filepath.Join(dir, heldName)) {
			_ = os.RemoveAll(dir)
		}
	}
}
