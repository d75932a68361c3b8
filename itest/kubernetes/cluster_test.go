//go:build kubernetes

package kubernetes

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

// The other tests rely on each thing that this one tries. It uses no part of Cordon.
func TestTheClusterIsReal(t *testing.T) {
	t.Parallel()
	admin := NewNamespace(t)
	kept := admin.Claim("kept")
	admin.Kubectl("create", "--filename=testdata/cluster/pod.yaml")
	relay := NewRelay(t)
	account := admin.Account("testdata/cluster/role.yaml").Through(relay)

	refused := func(n *Namespace, want string, args ...string) {
		t.Helper()
		if _, err := n.Try(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("kubectl %v: %v, want %q", args, err, want)
		}
	}
	refused(admin, "violates PodSecurity", "run", "unrestricted", "--image", BashImage)
	refused(account, "Forbidden", "delete", "pod", "smoke")
	admin.Kubectl("wait", "--for=condition=Ready", "pod/smoke", "--timeout=5m")
	bash := func(script string) []string { return []string{"exec", "smoke", "--", "bash", "-c", script} }

	for websockets, protocol := range map[string]string{"true": "WebSocket", "false": "SPDY"} {
		cmd := account.Command(bash("echo /bin/*; echo " + protocol + " >/work/" + protocol + "; echo kept >/kept/file")...)
		cmd.Env = append(os.Environ(), "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websockets)
		if out, err := output(cmd); out != "/bin/bash" || err != nil {
			t.Errorf("over %s, the image has %q: %v", protocol, out, err)
		}
	}
	if got := Guest(t, fmt.Sprintf("cat %s/* %s/file", admin.EmptyDir("smoke", "work"), kept)); got != "SPDY\nWebSocket\nkept" {
		t.Errorf("the node's disk has %q", got)
	}
	if out, err := TryGuest(t, "echo ran; exit 3"); out != "ran" || err == nil {
		t.Errorf("a script that fails on the node gave %q and %v", out, err)
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	account.Kubectl(bash("echo hello >/dev/tcp/" + HostFromPod + "/" + port)...)
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if got, err := bufio.NewReader(conn).ReadString('\n'); got != "hello\n" {
		t.Errorf("the pod sent %q: %v", got, err)
	}

	held := account.Command(bash("echo started; read -t 600 <> <(:)")...)
	started, err := held.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := held.Start(); err != nil {
		t.Fatal(err)
	}
	if got, err := bufio.NewReader(started).ReadString('\n'); got != "started\n" {
		t.Fatalf("the command printed %q: %v", got, err)
	}
	relay.Cut()
	if held.Wait() == nil {
		t.Error("an exec succeeded although its connection was cut")
	}
	relay.Mend()

	refused(account, "137", bash("printf -v big %100000000s")...)
	admin.Kubectl("wait", "--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}=OOMKilled", "pod/smoke", "--timeout=2m")
	admin.Evict("smoke")
	admin.Kubectl("wait", "--for=delete", "pod/smoke", "--timeout=2m")
}
