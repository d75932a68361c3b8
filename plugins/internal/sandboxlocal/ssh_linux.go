package sandboxlocal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/linux/mount"
	"github.com/cordon/cordon/internal/sshconfig"
	"github.com/cordon/cordon/sdk"
)

// ssh refuses the user's configuration, and every file that a configuration includes, unless it belongs
// to the user or to root. In an ordinary user's namespace, root's files appear to belong to nobody. So
// the runner covers each such file with a read-only copy that belongs to the user.

const (
	systemSSHConfig = "/etc/ssh/ssh_config"
	maxSSHFiles     = 64
	maxSSHFileSize  = 1 << 20
)

// accountHome is where ssh looks for .ssh, whatever $HOME says.
var accountHome = sync.OnceValue(func() string {
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return account.HomeDir
	}
	return os.Getenv("HOME")
})

// sshCopies returns a mount for each file of root's that ssh would refuse. A file that cannot be copied is left as it is.
func (m machine) sshCopies(policy sdk.Policy) (steps []mount.Step) {
	if m.root || m.StateDir == "" {
		return nil
	}
	own := filepath.Join(accountHome(), ".ssh")
	found := sshFiles{policy: policy, seen: map[string]bool{}}
	found.visit(filepath.Join(own, "config"), own, true)
	found.visit(systemSSHConfig, filepath.Dir(systemSSHConfig), false)
	for _, f := range found.refused {
		if kept, err := keepCopy(filepath.Join(m.StateDir, "copies"), f.content); err == nil {
			steps = append(steps, mount.Step{Kind: mount.ReadOnly, Path: f.path, From: kept})
		}
	}
	return steps
}

// sshFiles follows the Include lines of ssh's configuration, whatever Host or Match they are under.
type sshFiles struct {
	policy  sdk.Policy
	seen    map[string]bool
	refused []sshFile
}

type sshFile struct {
	// path is canonical.
	path    string
	content []byte
}

// visit reads one file. Relative includes start from dir, and checked says that ssh looks at the file's owner.
func (s *sshFiles) visit(path, dir string, checked bool) {
	path, err := filepath.EvalSymlinks(path)
	// A hidden file gets no copy, and one that commands can write has no say in what is mounted.
	if err != nil || s.seen[path] || len(s.seen) >= maxSSHFiles || s.policy.Decide(path).Access != sdk.AccessRead ||
		sdk.Within(path, "/proc") || sdk.Within(path, "/sys") {
		return
	}
	s.seen[path] = true
	content, info, err := readRegular(path)
	if err != nil {
		return
	}
	if st, ok := info.Sys().(*syscall.Stat_t); checked && ok && st.Uid == 0 && info.Mode()&0o022 == 0 {
		s.refused = append(s.refused, sshFile{path, content})
	}
	paths, _ := sshconfig.Included(string(content), dir, accountHome())
	for _, included := range paths {
		s.visit(included, dir, true)
	}
}

func readRegular(path string) ([]byte, fs.FileInfo, error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSSHFileSize {
		return nil, nil, fs.ErrInvalid
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = f.Close() }()
	info, statErr := f.Stat()
	content, err := io.ReadAll(io.LimitReader(f, maxSSHFileSize))
	return content, info, errors.Join(statErr, err)
}

// keepCopy returns the canonical path of a file in dir with that content. A sound
// copy is never replaced, since another call may be about to mount it.
func keepCopy(dir string, content []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(content)
	path := filepath.Join(dir, "v1-"+hex.EncodeToString(sum[:]))
	if kept, _, err := readRegular(path); err == nil && bytes.Equal(kept, content) {
		return path, nil
	} else if err == nil {
		// The existing copy is damaged, because a crash cut it short.
		_ = os.Remove(path)
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Close()); err != nil {
		return "", err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return path, nil
}
