package client

import "syscall"

// processAttributes keep the terminal's Ctrl-C and Ctrl-Z from the plugin. The lifeline is what ends
// the plugin when the host dies. The parent-death signal only wakes a plugin that was stopped, so it
// does no harm when the exit of a single thread sends it.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}
