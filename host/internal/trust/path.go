package trust

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/filestat"
	"github.com/cordon/cordon/sdk/safepath"
)

// searchPath is a trusted PATH, and what it was computed from.
type searchPath struct {
	list      string
	untrusted *safepath.Untrusted
	stamps    []filestat.Stamp
}

// Path returns Cordon's PATH, changed so that no name on it leads to anything that a confined command could have written.
func (k *Keeper) Path() (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	untrusted, err := k.untrusted()
	if err != nil {
		return "", err
	}
	var stamps []filestat.Stamp
	reliable := true
	for _, dir := range append(filepath.SplitList(k.pathList), k.masksDir()) {
		stamp := stampAt(dir)
		stamps, reliable = append(stamps, stamp), reliable && (stamp == filestat.Stamp{} || stamp.Reliable())
	}
	if k.search.untrusted != untrusted || !slices.Equal(stamps, k.search.stamps) {
		if !reliable {
			// A folder that has just changed may change again and keep its stamp, so the next call looks afresh.
			stamps = nil
		}
		k.search = searchPath{k.trustedPath(untrusted), untrusted, stamps}
	}
	return k.search.list, nil
}

// trustedPath drops untrusted folders. A trusted one may still hold a link into
// a workspace, as after `npm link`. Dropping that folder would lose its other
// programs, so a folder of Cordon's goes first and masks each such name.
func (k *Keeper) trustedPath(untrusted *safepath.Untrusted) string {
	list := untrusted.Path(k.pathList)
	links := k.untrustedLinks(untrusted, list)
	if len(links) == 0 {
		return list
	}
	if dir, err := k.mask(untrusted, list, links); err == nil {
		return dir + string(filepath.ListSeparator) + list
	}
	var holders []string
	for _, link := range links {
		holders = append(holders, filepath.Dir(link))
	}
	return untrusted.With(holders...).Path(list)
}

func (k *Keeper) masksDir() string { return filepath.Join(k.stateDir, "path-masks") }

// refusal stands in for a program that has no trusted copy. A shell exits 126 for a program that it cannot run.
const refusal = `#!/bin/sh
echo "cordon: ${0##*/} is a link into a folder that confined commands can write to, so it is not run; install a copy outside" >&2
exit 126
`

// mask returns a folder that has, for the name of each link, the next trusted program or a refusal.
// The folder is named after its content and never changes, so any number of processes can share it.
func (k *Keeper) mask(untrusted *safepath.Untrusted, list string, links []string) (string, error) {
	programs := map[string]string{}
	for _, link := range links {
		programs[filepath.Base(link)], _ = untrusted.Program(filepath.Base(link), list)
	}
	dir := filepath.Join(k.masksDir(), entryPrefix+digest(fmt.Sprintf("%q", programs)))
	if _, err := untrusted.Resolve(dir); err == nil && !strings.ContainsRune(dir, filepath.ListSeparator) {
		return dir, nil
	} else if !errors.Is(err, os.ErrNotExist) {
		return "", errors.Join(err, errors.New("the state folder cannot go on a trusted PATH"))
	}
	if err := os.MkdirAll(k.masksDir(), 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(k.masksDir(), ".new-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	for name, program := range programs {
		if program == "" {
			err = os.WriteFile(filepath.Join(draft, name), []byte(refusal), 0o700)
		} else {
			err = os.Symlink(program, filepath.Join(draft, name))
		}
		if err != nil {
			return "", err
		}
	}
	// If another process got there first, its folder is as good.
	if err := os.Rename(draft, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return k.mask(untrusted, list, links)
}
