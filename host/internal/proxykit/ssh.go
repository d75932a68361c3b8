package proxykit

import (
	_ "embed" // for the script
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// connectName is the name under which this program is ssh's ProxyCommand.
const connectName = "cordon-connect"

//go:embed ssh.sh
var sshScript string

// Bin returns the folder to put first on a command's PATH, or "" if this machine has no ssh.
// A wrapper there serves every way of starting ssh by name, where GIT_SSH_COMMAND would replace the user's own.
func (k *Kit) Bin() (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.bin == nil {
		if _, err := exec.LookPath("ssh"); err != nil || strings.ContainsRune(k.parent, filepath.ListSeparator) {
			k.bin = new("")
		}
	}
	if k.bin != nil && *k.bin == "" {
		return "", nil
	}
	if err := k.ready(); err != nil {
		return "", err
	}
	if k.bin == nil {
		bin := filepath.Join(k.dir, "bin")
		if err := writeBin(bin); err != nil {
			_ = os.RemoveAll(bin)
			return "", err
		}
		k.bin = &bin
	}
	return *k.bin, nil
}

func writeBin(bin string) error {
	self, err := os.Executable()
	if err == nil {
		err = os.Mkdir(bin, 0o700)
	}
	if err == nil {
		err = os.Symlink(self, filepath.Join(bin, connectName))
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(bin, "ssh"), []byte(sshScript), 0o700)
	}
	return err
}
