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

	"github.com/cordon/cordon/sdk"
)

// usualSockets is where services that run commands for whoever asks tend to listen.
type usualSockets struct {
	files []string
	// dirs hold nothing but such sockets, under names of the user's choosing.
	dirs []string
}

func findUsualSockets(env environ) usualSockets {
	uid := strconv.Itoa(os.Getuid())
	files := []string{
		"/var/run/docker.sock", "/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock",
		"/run/docker/containerd/containerd.sock", "/run/crio/crio.sock", "/run/buildkit/buildkitd.sock",
		"/run/dbus/system_bus_socket", "/run/systemd/private",
	}
	for _, dir := range []string{env.dir("XDG_RUNTIME_DIR"), "/run/user/" + uid} {
		for _, name := range []string{"docker.sock", "podman/podman.sock", "bus", "systemd/private"} {
			files = append(files, under(dir, name))
		}
	}
	for _, name := range []string{
		".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock", ".orbstack/run/docker.sock", ".rd/docker.sock",
	} {
		files = append(files, env.home(name))
	}
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS", "BUILDKIT_HOST"} {
		files = append(files, strings.TrimPrefix(env[name], "unix://"))
	}
	tmux, _, _ := strings.Cut(env["TMUX"], ",")
	files = slices.Concat(files, []string{tmux}, busPaths(env["DBUS_SESSION_BUS_ADDRESS"]), busPaths(env["DBUS_SYSTEM_BUS_ADDRESS"]))

	user := cmp.Or(env["USER"], env["LOGNAME"], filepath.Base(env["HOME"]))
	dirs := []string{
		"/tmp/tmux-" + uid, under(env.dir("TMUX_TMPDIR"), "tmux-"+uid),
		"/run/screen/S-" + user, "/tmp/screens/S-" + user, env.dir("SCREENDIR"), env.home(".screen"),
	}
	relative := func(path string) bool { return !filepath.IsAbs(path) }
	return usualSockets{files: slices.DeleteFunc(files, relative), dirs: slices.DeleteFunc(dirs, relative)}
}

// busPaths returns the socket files in a D-Bus address, such as "unix:path=/run/user/1/bus,guid=0a".
func busPaths(address string) []string {
	var paths []string
	for _, field := range strings.FieldsFunc(address, func(r rune) bool { return r == ';' || r == ',' }) {
		if escaped, ok := strings.CutPrefix(strings.TrimPrefix(field, "unix:"), "path="); ok {
			if path, err := url.PathUnescape(escaped); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (s *survey) network() sdk.Network {
	n := sdk.Network{Mode: s.cfg.Network, AllowHosts: s.cfg.AllowHosts, AllowPorts: s.cfg.AllowPorts}
	for _, entry := range s.cfg.AllowSockets {
		if r, ok := s.trusted(from(s.call.Root, entry)); ok {
			n.AllowSockets = append(n.AllowSockets, r.path)
		}
	}
	closeSocket := func(path string) {
		r := s.trace(path)
		if r.mode&fs.ModeSocket != 0 && !slices.Contains(n.AllowSockets, r.path) && !slices.Contains(n.ClosedSockets, r.path) {
			n.ClosedSockets = append(n.ClosedSockets, r.path)
			// Moved or linked elsewhere, it would not be found by the next call.
			s.claim(r.path, sdk.KindFile, sdk.AccessRead, sdk.SourceSocket, rankDefault)
		}
	}
	for _, path := range s.sockets.files {
		closeSocket(path)
	}
	for _, path := range s.sockets.dirs {
		if dir := s.trace(path); dir.kind == sdk.KindDir {
			entries, _ := list(dir.path)
			for _, e := range entries {
				closeSocket(child(dir.path, e.Name()))
			}
		}
	}
	slices.Sort(n.ClosedSockets)
	return n
}
