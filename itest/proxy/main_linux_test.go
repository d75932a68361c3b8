package proxy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	// siteAddress is not one of the three names of loopback, so clients send it through the proxy.
	siteAddress = "127.0.0.2"
	// nearAddress is not loopback, so it goes to a company's proxy. Nothing here has it.
	nearAddress = "192.0.2.7"
	hosts       = "127.0.0.1 localhost\n::1 localhost\n" + siteAddress + " api.test other.test\n" + nearAddress + " www.near.test\n"
	isolated    = "CORDON_TEST_ISOLATED"
)

// TestMain runs the tests again in an outer sandbox, which restricts nothing but the network.
func TestMain(m *testing.M) {
	if os.Getenv(isolated) != "" {
		m.Run()
		return
	}
	outer := []string{"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"}
	if out, err := exec.Command("bwrap", append(outer, "true")...).CombinedOutput(); err != nil {
		fmt.Printf("these tests need bwrap, to make a network of their own: %v %s\n", err, out)
		if os.Getenv("CI") == "true" {
			os.Exit(1)
		}
		return
	}
	cmd := exec.Command("bwrap", slices.Concat(outer, []string{"--perms", "0644", "--ro-bind-data", "0", "/etc/hosts"}, os.Args)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(hosts), os.Stdout, os.Stderr, append(os.Environ(), isolated+"=1")
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			fmt.Println(err)
		}
		os.Exit(1)
	}
}
