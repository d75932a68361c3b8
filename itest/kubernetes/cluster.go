//go:build kubernetes

package kubernetes

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

// The node has these images, and can pull no other. Neither sets a user.
const (
	// BashImage has /bin/bash and its libraries, and nothing else.
	BashImage = "cordon.test/bash:1"
	// ToolsImage has bash, the common GNU file tools, tar, git and BusyBox.
	ToolsImage = "cordon.test/tools:1"
)

// HostFromPod is the address at which a pod reaches a test's listener on 127.0.0.1.
const HostFromPod = "10.0.2.2"

// APIServer is where the API server listens.
const APIServer = "127.0.0.1:6443"

func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: use make test-kubernetes, or scripts/cluster.sh run", name)
	}
	return value
}

// AdminKubeconfig returns the path of a kubeconfig that may do everything.
func AdminKubeconfig(t testing.TB) string {
	t.Helper()
	return setting(t, "CORDON_TEST_KUBECONFIG")
}

// KubectlPath returns the path of kubectl.
func KubectlPath(t testing.TB) string {
	t.Helper()
	return setting(t, "CORDON_TEST_KUBECTL")
}

// Guest runs a bash script as root on the node, and returns its output and errors together. The node has BusyBox, nft and
// ctr. The test fails if the script does.
func Guest(t testing.TB, script string) string {
	t.Helper()
	out, err := TryGuest(t, script)
	if err != nil {
		t.Fatalf("on the node, %s: %v\n%s", script, err, out)
	}
	return out
}

// TryGuest is Guest for a script that may fail.
func TryGuest(t testing.TB, script string) (string, error) {
	t.Helper()
	cluster := filepath.Join(harness.Repo(t), "scripts", "cluster.sh")
	return output(exec.Command("bash", cluster, "guest", setting(t, "CORDON_TEST_CLUSTER"), script))
}

// output returns what a command printed, without the last newline. An error includes the command's own.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
