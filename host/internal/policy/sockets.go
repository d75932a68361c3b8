package policy

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/served"
	"github.com/cordon/cordon/sdk"
)

// usualSockets is where services that run commands for whoever asks tend to listen.
type usualSockets struct {
	// files are absolute, unless a variable holds a relative path.
	files []string
	// patterns may match stale sockets too. Each call lists those that are served, for the runner to close.
	patterns []string
	// abstract are names in Linux's abstract namespace.
	abstract []string
}

var (
	systemSockets = []string{
		"/var/run/docker.sock", "/run/docker.sock", "/run/podman/podman.sock", "/run/cri-dockerd.sock",
		"/run/containerd/containerd.sock", "/run/containerd/containerd.sock.ttrpc",
		"/run/docker/containerd/containerd.sock", "/run/k3s/containerd/containerd.sock",
		"/run/crio/crio.sock", "/run/buildkit/buildkitd.sock",
		"/var/lib/lxd/unix.socket", "/var/snap/lxd/common/lxd/unix.socket",
		"/var/lib/incus/unix.socket", "/run/incus/unix.socket",
		"/run/libvirt/libvirt-sock", "/run/libvirt/virtqemud-sock", "/run/snapd.socket",
		"/run/dbus/system_bus_socket", "/run/systemd/private", "/run/systemd/io.systemd.Manager",
	}
	// runtimeSockets are in the user's runtime folder.
	runtimeSockets = []string{
		"docker.sock", "podman/podman.sock", "buildkit/buildkitd.sock", "libvirt/libvirt-sock", "libvirt/virtqemud-sock",
		"bus", "systemd/private", "systemd/io.systemd.Manager", "emacs/server",
	}
	runtimePatterns = []string{"vscode-ipc-*.sock", "nvim.*", "sway-ipc.*", "i3/ipc-socket.*", "zellij/*", "wezterm/*"}
	homeSockets     = []string{
		".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock",
		".orbstack/run/docker.sock", ".rd/docker.sock",
	}
	// socketVariables hold a path or an "@" name, with or without a "unix:" scheme.
	socketVariables = []string{
		"DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS", "BUILDKIT_HOST", "WSL_INTEROP",
		"VSCODE_IPC_HOOK_CLI", "NVIM", "KITTY_LISTEN_ON", "WEZTERM_UNIX_SOCKET", "ALACRITTY_SOCKET", "SWAYSOCK", "I3SOCK",
	}
	busVariables = []string{"DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS", "DBUS_STARTER_ADDRESS"}
	// placeVariables are the others that [findUsualSockets] follows.
	placeVariables = []string{"TMUX", "TMUX_TMPDIR", "SCREENDIR", "USER", "LOGNAME"}
	// abstractPatterns find a service that no variable names: an agent may start Cordon with few variables.
	abstractPatterns = []string{"@/tmp/dbus-*", "@/containerd-shim/*"}
)

func findUsualSockets(env environ) usualSockets {
	uid, user := strconv.Itoa(os.Getuid()), cmp.Or(env["USER"], env["LOGNAME"], filepath.Base(env["HOME"]))
	u := usualSockets{files: slices.Clone(systemSockets), patterns: []string{
		"/run/WSL/*", "/tmp/tmux-" + uid + "/*", under(env.dir("TMUX_TMPDIR"), "tmux-"+uid+"/*"),
		"/run/screen/S-" + user + "/*", "/tmp/screens/S-" + user + "/*",
		under(env.dir("SCREENDIR"), "*"), env.home(".screen/*"),
	}}
	if interop := env.dir("WSL_INTEROP"); interop != "" {
		// Each WSL session has a socket of its own, and any of them starts Windows programs.
		u.patterns = append(u.patterns, child(filepath.Dir(interop), "*_interop"))
	}
	for _, dir := range []string{env.dir("XDG_RUNTIME_DIR"), "/run/user/" + uid} {
		for _, name := range runtimeSockets {
			u.files = append(u.files, under(dir, name))
		}
		for _, pattern := range runtimePatterns {
			u.patterns = append(u.patterns, under(dir, pattern))
		}
	}
	for _, name := range homeSockets {
		u.files = append(u.files, env.home(name))
	}

	tmux, _, _ := strings.Cut(env["TMUX"], ",")
	addresses := []string{tmux}
	for _, name := range socketVariables {
		addresses = append(addresses, strings.TrimPrefix(strings.TrimPrefix(env[name], "unix://"), "unix:"))
	}
	for _, name := range busVariables {
		addresses = append(addresses, busAddresses(env[name])...)
	}
	for _, address := range addresses {
		if name, ok := strings.CutPrefix(address, "@"); ok && !slices.Contains(u.abstract, name) {
			u.abstract = append(u.abstract, name)
		}
	}
	relative := func(path string) bool { return !filepath.IsAbs(path) }
	// Some addresses are those of a network, such as tcp://HOST:PORT.
	u.files = slices.DeleteFunc(append(u.files, addresses...), func(path string) bool {
		return path == "" || relative(path) && strings.ContainsAny(path, ":@")
	})
	u.patterns = slices.DeleteFunc(u.patterns, relative)
	return u
}

// and returns the sockets of both. It changes neither.
func (u usualSockets) and(more usualSockets) usualSockets {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return usualSockets{union(u.files, more.files), union(u.patterns, more.patterns), union(u.abstract, more.abstract)}
}

// busAddresses returns the paths and "@" names in a D-Bus address, such as "unix:path=/run/user/1/bus,guid=0a".
func busAddresses(address string) []string {
	var found []string
	for _, field := range strings.FieldsFunc(address, func(r rune) bool { return r == ';' || r == ',' }) {
		key, escaped, _ := strings.Cut(strings.TrimPrefix(field, "unix:"), "=")
		switch value, err := url.PathUnescape(escaped); {
		case err != nil:
		case key == "path":
			found = append(found, value)
		case key == "abstract":
			found = append(found, "@"+value)
		}
	}
	return found
}

func (s *survey) network() sdk.Network {
	n := sdk.Network{Mode: s.cfg.Network, AllowHosts: s.cfg.AllowHosts, AllowPorts: s.cfg.AllowPorts, AllowSockets: s.grantedSockets}
	if n.Restricted() && !s.call.Hook {
		n.PublishPorts = s.cfg.PublishPorts
	}
	s.openCredentialHosts(&n)
	s.grantHosts(&n)
	for _, entry := range s.cfg.AllowSockets {
		if r, ok := s.trusted(from(s.call.Root, entry)); ok {
			n.AllowSockets = append(n.AllowSockets, r.path)
		}
	}
	sockets := s.sockets
	if s.call.Environ != nil {
		sockets = sockets.and(findUsualSockets(parseEnviron(s.call.Environ)))
	}
	if s.call.Agent != nil {
		sockets = sockets.andAgents(s.call.Agent.Temp)
	}
	n.ClosedAbstractSockets, n.ClosedSocketPatterns = sockets.abstract, slices.Clone(abstractPatterns)
	for _, written := range sockets.files {
		for _, path := range s.meanings(written) {
			if r := s.trace(path); r.kind == sdk.KindMissing {
				n.ClosedSocketPatterns = append(n.ClosedSocketPatterns, r.path)
			} else {
				s.closeSocket(&n, r)
			}
		}
	}
	listings := map[string][]fs.DirEntry{}
	for _, pattern := range sockets.patterns {
		dir := s.trace(filepath.Dir(pattern))
		n.ClosedSocketPatterns = append(n.ClosedSocketPatterns, child(dir.path, filepath.Base(pattern)))
		if dir.kind != sdk.KindDir {
			continue
		}
		if _, listed := listings[dir.path]; !listed {
			listings[dir.path], _ = list(dir.path)
		}
		for _, e := range listings[dir.path] {
			named, _ := filepath.Match(filepath.Base(pattern), e.Name())
			if path := child(dir.path, e.Name()); named && n.IsService(path) && served.At(path) {
				s.closeSocket(&n, s.trace(path))
			}
		}
	}
	slices.Sort(n.ClosedSockets)
	slices.Sort(n.ClosedSocketPatterns)
	n.ClosedSocketPatterns = slices.Compact(n.ClosedSocketPatterns)
	return n
}

func (s *survey) closeSocket(n *sdk.Network, r route) {
	if r.mode&fs.ModeSocket == 0 || slices.Contains(n.AllowSockets, r.path) || slices.Contains(n.ClosedSockets, r.path) {
		return
	}
	n.ClosedSockets = append(n.ClosedSockets, r.path)
	// The socket is protected too, because the next call would not find it if a command moved it or
	// linked it elsewhere.
	s.claim(r.path, sdk.KindFile, sdk.AccessRead, sdk.SourceSocket, rankDefault)
}
