package secrets

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/cordon/cordon/itest/harness"
)

// serveGit lets the holder of ~/.ssh/id fetch $O/repo. It returns its port, and its line for known_hosts.
func serveGit(t *testing.T, e *harness.Env) (port int, known string) {
	_, key, _ := ed25519.GenerateKey(nil)
	hostKey, keyErr := ssh.NewSignerFromKey(key)
	allowed, _, _, _, parseErr := ssh.ParseAuthorizedKey([]byte(e.Read(e.Home + "/.ssh/id.pub")))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(keyErr, parseErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), allowed.Marshal()) {
			return nil, errors.New("an unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for incoming := range channels {
					uploadPack(e, incoming)
				}
			}
		}
	}()
	return l.Addr().(*net.TCPAddr).Port, "forge " + string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
}

func uploadPack(e *harness.Env, incoming ssh.NewChannel) {
	channel, requests, err := incoming.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	for req := range requests {
		if _ = req.Reply(req.Type == "exec", nil); req.Type == "exec" {
			break
		}
	}
	cmd := e.Program("git", "upload-pack", e.O+"/repo")
	cmd.Stdout = channel
	stdin, _ := cmd.StdinPipe()
	go func() { _, _ = io.Copy(stdin, channel) }()
	if cmd.Run() == nil {
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
	}
}

func TestGitOverSSHWorksWithAnAgent(t *testing.T) {
	t.Parallel()
	harness.Need(t, "ssh-agent")
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Sh(`mkdir -m 700 ~/.ssh ~/.ssh/agent; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/other
			cd "$O"; git init -q repo; cd repo; echo hello >hello; git add hello; git commit -qm first`)
		port, known := serveGit(t, e)
		keys := e.Home + "/.ssh"
		e.Write(keys+"/known_hosts", known)
		// The configuration is a link, and includes a file that has no telling name.
		e.Write(keys+"/hosts/forge", fmt.Sprintf("HostKeyAlias forge\nUpdateHostKeys no\n"+
			"UserKnownHostsFile %s/known_hosts\nIdentityFile %[1]s/id\nIdentityFile %[1]s/other\n", keys))
		e.Write(e.Home+"/dotfiles/ssh", "Include "+keys+"/hosts/*\n")
		e.Sh(`ln -s ../dotfiles/ssh ~/.ssh/config`)
		// ssh takes the home folder from the account, and not from $HOME.
		e.Setenv("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -F "+keys+"/config")
		e.Policy("hide_secrets = true")

		clone := fmt.Sprintf("rm -rf repo; git clone -q ssh://git@127.0.0.1:%d/repo && cat repo/hello", port)
		wantOneGrant := func(when string) {
			t.Helper()
			if got := e.JSON(clone); got.ExitCode == 0 || !slices.Equal(got.Sandbox.SuggestedGrants, []string{"read:" + keys}) {
				t.Errorf("%s: %+v", when, got)
			}
		}
		wantOneGrant("with no agent")
		if got := e.JSON(clone, "--grant", "read:"+keys); got.Stdout.Text != "hello\n" {
			t.Errorf("with the grant: %+v", got)
		}

		// OpenSSH 10.1 and later keep the agent's socket there.
		socket := keys + "/agent/s"
		agent := e.Program("ssh-agent", "-D", "-a", socket)
		if err := agent.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = errors.Join(agent.Process.Kill(), agent.Wait()) })
		e.Eventually("the agent listens", func() bool { return e.Exists(socket) })
		e.Setenv("SSH_AUTH_SOCK", socket)
		wantOneGrant("with an agent that lacks the key")

		e.Sh("ssh-add -q ~/.ssh/id")
		if got := e.JSON(clone + "; exit 1"); got.Stdout.Text != "hello\n" || got.Sandbox.Denied || got.Stderr.Text != "" {
			t.Errorf("with the key in the agent: %+v", got)
		}

		// For these ssh lists the folder itself, and the second even names the keys.
		e.Sh("mv ~/.ssh/hosts/forge ~/.ssh/forge.conf")
		e.Write(e.Home+"/dotfiles/ssh", "Include "+keys+"/*.conf\n")
		if got := e.JSON(clone); got.Stdout.Text != "hello\n" || got.Sandbox.Denied {
			t.Errorf("with a pattern in the folder itself: %+v", got)
		}
		e.Write(e.Home+"/dotfiles/ssh", "Include "+keys+"/*\n")
		if r := e.Run("cat ~/.ssh/id ~/.ssh/id.pub"); strings.Contains(r.Stdout, "PRIVATE") || !strings.HasPrefix(r.Stdout, "ssh-ed25519") {
			t.Errorf("a key that the configuration includes: %s", r)
		}
	})
}
