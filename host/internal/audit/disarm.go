package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// keptSuffix ends the name of a file that was set aside. Git runs and reads no file so named.
const keptSuffix = ".disarmed"

// threat is a file that would make git run something of a command's choosing.
type threat struct {
	path string
	// what says which part of it, for a person.
	what string
	// safe is what takes its place, if anything does.
	safe *content
	// anyName is true for a link that git could follow under whatever name it had.
	anyName bool
}

type content struct {
	text []byte
	mode fs.FileMode
}

// disarm sets the file aside under a new name, and puts what is safe in its place.
func (t threat) disarm(r reach) Finding {
	kept, err := t.replace(r)
	if err != nil {
		failed := unchecked(t.path, err)
		failed.Detail = t.what + " could not be disarmed: " + failed.Detail
		return failed
	}
	return Finding{Kind: Disarmed, Path: t.path, Detail: t.what, Copy: filepath.Join(filepath.Dir(t.path), kept)}
}

func (t threat) replace(r reach) (kept string, err error) {
	dir, err := enter(filepath.Dir(t.path), r)
	if err != nil {
		return "", err
	}
	defer func() { _ = dir.Close() }()
	defer permit(dir, ".", 0o700)()
	name := filepath.Base(t.path)
	kept = freeName(dir, name)
	// Rename the file first. That works even on a full disk, and leaves git with nothing to run.
	if err := dir.Rename(name, kept); err != nil {
		return kept, err
	}
	if t.anyName {
		return kept, flatten(dir, kept)
	}
	if t.safe != nil {
		err = t.safe.create(dir, name)
	}
	return kept, err
}

func (c content) create(dir *os.Root, name string) error {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, c.mode.Perm())
	if err != nil {
		return err
	}
	_, err = f.Write(c.text)
	return errors.Join(err, f.Close())
}

// flatten replaces a link with a file that says where it led.
func flatten(dir *os.Root, name string) error {
	target, err := dir.Readlink(name)
	if err == nil {
		err = dir.Remove(name)
	}
	if err != nil {
		return err
	}
	return content{[]byte(target + "\n"), 0o600}.create(dir, name)
}

// freeName returns a name beside name that nothing has.
func freeName(dir *os.Root, name string) string {
	const room = 200 // of the 255 bytes that a name may have
	base := name[:min(len(name), room)]
	kept := base + keptSuffix
	for n := 2; ; n++ {
		if _, err := dir.Lstat(kept); err != nil {
			return kept
		}
		kept = base + "." + strconv.Itoa(n) + keptSuffix
	}
}

// inert is true for a name that git never runs.
func inert(name string) bool {
	return strings.HasSuffix(name, keptSuffix) || strings.HasSuffix(name, ".sample")
}
