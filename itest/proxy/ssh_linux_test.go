package proxy

import (
	"crypto/ed25519"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/cordon/cordon/itest/harness"
)

// serveSSH serves $O/www/repo.git to anyone, whatever command is asked for, and is a jump host to itself.
func serveSSH(t *testing.T, e *harness.Env) (port string) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer := must(ssh.NewSignerFromKey(key))
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	l := must(net.Listen("tcp", siteAddress+":0"))
	t.Cleanup(func() { _ = l.Close() })
	e.Write(e.O+"/known_hosts", "site "+string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	serve := func(incoming ssh.NewChannel, cmd *exec.Cmd) {
		channel, requests, err := incoming.Accept()
		if err != nil {
			return
		}
		defer func() { _ = channel.Close() }()
		if incoming.ChannelType() == "direct-tcpip" {
			far := must(net.Dial("tcp", l.Addr().String()))
			go func() { _, _ = io.Copy(far, channel); _ = far.Close() }()
			_, _ = io.Copy(channel, far)
			return
		}
		for req := range requests {
			if _ = req.Reply(req.Type == "exec", nil); req.Type == "exec" {
				break
			}
		}
		cmd.Stdin, cmd.Stdout = channel, channel
		if cmd.Run() == nil {
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
					go ssh.DiscardRequests(requests)
					for incoming := range channels {
						go serve(incoming, e.Program("git", "upload-pack", e.O+"/www/repo.git"))
					}
				}
			}()
		}
	}()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func TestGitOverSSHReachesAnAllowedHostAndNoOther(t *testing.T) {
	harness.Need(t, "ssh")
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		repository(t, e)
		port := serveSSH(t, e)
		e.Policy(`network = "proxy"`, `allow_hosts = ["api.test", "www.far.test", "`+siteAddress+`"]`)
		behindCompanyProxy(t, e)
		// ssh finds the home folder in /etc/passwd, so the user's settings are named outright. They say nothing of a proxy.
		e.Write(e.O+"/ssh_config", "Host behind\n ProxyJump api.test\nHost *\n HostKeyAlias site\n Port "+port+"\n UserKnownHostsFile "+e.O+"/known_hosts\n")
		e.Sh(`git config --global core.sshCommand "ssh -F $O/ssh_config"`)
		prints(t, e, "hello\nhello\nhello\n", `for host in api.test www.far.test behind; do git clone -q git@$host:repo.git $host && cat $host/hello; done`)
		if facts := e.JSON(`git clone -q git@other.test:repo.git`); !facts.DeniedPath("other.test:"+port) || !strings.Contains(facts.Stderr.Text, "not allowed") {
			t.Errorf("%+v", facts)
		}
	})
}

func TestGitOverSSHNeedsNeitherItsPathNorCordonInView(t *testing.T) {
	harness.Need(t, "ssh")
	harness.EachWithMounts(t, func(t *testing.T, e *harness.Env) {
		repository(t, e)
		e.Policy(`network = "proxy"`, `allow_hosts = ["api.test", "`+siteAddress+`"]`, `hide = ["`+e.Bin+`"]`)
		e.Write(e.O+"/ssh_config", "HostKeyAlias site\nPort "+serveSSH(t, e)+"\nUserKnownHostsFile "+e.O+"/known_hosts\n")
		// This is a wrapper of the user's own, on a PATH that a login shell has set.
		e.Sh(`mkdir "$O/my bin"; printf '#!/bin/sh\nexec %s -F "$O/ssh_config" "$@"' "$(command -v ssh)" >"$O/my bin/ssh"; chmod +x "$O/my bin/ssh"`)
		e.Setenv("CORDON_STATE_DIR", e.Mkdir(e.O+`/the user's "100%h" $é*`))
		const clone = `PATH="$O/my bin:${PATH#*:}"; rm -rf repo; git clone -q git@api.test:repo.git && cat repo/hello`
		prints(t, e, "hello\n", clone)

		e.Setenv("CORDON_STATE_DIR", e.Mkdir(e.O+"/a:b"))
		if r := e.Run("true"); r.Code != 0 || !strings.Contains(r.Stderr, "ssh will not use the proxy") {
			t.Errorf("with a state folder that PATH cannot name: %s", r)
		}
	})
}

func TestTheNetworkClosesWithCordonInAHiddenFolder(t *testing.T) {
	harness.Each(t, func(t *testing.T, e *harness.Env) {
		e.Policy(`network = "none"`, `hide = ["`+e.Bin+`"]`)
		if r := e.Run(`echo ran; cat "` + e.Bin + `/ns-run" | wc -c`); r.Stdout != "ran\n0\n" {
			t.Error(r)
		}
	})
}
