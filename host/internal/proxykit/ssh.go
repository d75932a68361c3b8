package proxykit

import (
	_ "embed" // for the script
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// connectName is the name under which this program is ssh's ProxyCommand.
const connectName = "cordon-connect"

//go:embed ssh.sh
var sshScript string

// SSH is how a command's ssh comes to use the proxy.
type SSH struct {
	// Bin is the folder to put first on a command's PATH. A wrapper there serves
	// every way of starting ssh by name, where GIT_SSH_COMMAND would replace the user's own.
	Bin string
	// Wrapper is that wrapper, and Program is the canonical path of this program, which it has ssh run.
	Wrapper, Program string
}

// SSH returns the zero value if this machine has no ssh.
func (k *Kit) SSH() (SSH, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ssh == nil {
		if _, err := exec.LookPath("ssh"); err != nil {
			k.ssh = &SSH{}
		}
	}
	if k.ssh != nil && k.ssh.Bin == "" {
		return SSH{}, nil
	}
	if err := k.ready(); err != nil {
		return SSH{}, err
	}
	if k.ssh == nil {
		bin := filepath.Join(k.dir, "bin")
		made, err := writeSSH(bin)
		if err != nil {
			_ = os.RemoveAll(bin)
			return SSH{}, err
		}
		k.ssh = &made
	}
	return *k.ssh, nil
}

func writeSSH(bin string) (SSH, error) {
	if strings.ContainsRune(bin, filepath.ListSeparator) {
		return SSH{}, fmt.Errorf("PATH cannot name a folder that has %q in its path", filepath.ListSeparator)
	}
	wrapper := filepath.Join(bin, "ssh")
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err == nil {
		err = os.Mkdir(bin, 0o700)
	}
	if err == nil {
		err = os.Symlink(self, filepath.Join(bin, connectName))
	}
	if err == nil {
		err = os.WriteFile(wrapper, []byte(sshScript), 0o700)
	}
	return SSH{Bin: bin, Wrapper: wrapper, Program: self}, err
}
