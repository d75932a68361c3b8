package client

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/cordon/cordon/sdk"
)

// startPinned starts cmd if its program has the expected checksum, or if no checksum is set.
func startPinned(cmd *exec.Cmd, want string) error {
	path, err := filepath.Abs(cmd.Path)
	if filepath.IsAbs(cmd.Path) {
		path = cmd.Path
	} else if err != nil {
		return spawnError(cmd.Path, err)
	}
	cmd.Path = path
	if want == "" {
		if err := cmd.Start(); err != nil {
			return spawnError(path, err)
		}
		return nil
	}

	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return spawnError(path, err)
	}
	defer func() { _ = file.Close() }()
	hashed, err := verify(file, want)
	if err != nil {
		return err
	}
	// Execute the very file that was hashed. An interpreter opens its script by name, so that cannot be done for one.
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err == nil && runtime.GOOS == "linux" && string(magic[:]) == "\x7fELF" {
		cmd.Path, cmd.ExtraFiles = "/proc/self/fd/3", []*os.File{file}
	}
	if err := cmd.Start(); err != nil {
		return spawnError(path, err)
	}
	// The process has no credentials yet, and gets none if the file changed under the check.
	if now, err := os.Stat(path); err != nil || !os.SameFile(hashed, now) || !now.ModTime().Equal(hashed.ModTime()) || now.Size() != hashed.Size() {
		killGroup(cmd.Process.Pid)
		_ = cmd.Wait()
		return &StartError{Cause: "changed while its checksum was being checked", Fix: "Try again once it is fully installed.", Checksum: true}
	}
	return nil
}

// verify returns the state that the file was in before it was hashed.
func verify(file *os.File, want string) (os.FileInfo, error) {
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	hash := sha256.New()
	if err == nil {
		_, err = io.Copy(hash, file)
	}
	if err != nil {
		return nil, spawnError(file.Name(), err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return nil, &StartError{
			Cause:    "fails its checksum",
			Fix:      fmt.Sprintf("%s has the sha256 %s. Reinstall the plugin, or update sha256 if you trust the change.", sdk.Visible(file.Name()), got),
			Checksum: true,
		}
	}
	return info, nil
}
