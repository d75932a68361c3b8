package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/sdk"
)

const (
	manager = "org.freedesktop.systemd1.Manager"
	// patience bounds the wait for systemd.
	patience = 20 * time.Second

	delegateInstead = "or start Cordon in a cgroup of its own, as a unit with Delegate=yes does, or name one in " + variable
)

// findSystemd uses the manager's own socket, which needs no session bus.
func findSystemd() (Source, error) {
	// An agent may start Cordon with few variables.
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), "/run/user/" + strconv.Itoa(os.Geteuid())} {
		socket := filepath.Join(dir, "systemd", "private")
		// A systemd in another pid namespace shows here with pid zero. It cannot be used, because it
		// would read our pids as pids of its own namespace.
		if peer := listenerOf(socket); peer != nil && peer.Pid != 0 && int(peer.Uid) == os.Geteuid() {
			if own := dirOf(int(peer.Pid)); filepath.Base(own) == "init.scope" {
				return Source{dir: filepath.Dir(own), socket: socket}, nil
			}
		}
	}
	return Source{}, unavailable("no systemd runs for this user, and no cgroup was delegated to Cordon").
		WithFix("run `loginctl enable-linger` (under WSL, set systemd=true in /etc/wsl.conf first), %s", delegateInstead)
}

// listenerOf returns nil if nothing listens.
func listenerOf(socket string) *unix.Ucred {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	if !filepath.IsAbs(socket) || unix.Connect(fd, &unix.SockaddrUnix{Name: socket}) != nil {
		return nil
	}
	peer, _ := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return peer
}

type property struct {
	Name  string
	Value dbus.Variant
}

type auxiliaryUnit struct {
	Name       string
	Properties []property
}

// startScope has systemd move a process to a new delegated scope, and returns its cgroup.
// When the last process in it has ended, however that happens, systemd removes the scope and all cgroups inside.
func startScope(ctx context.Context, socket string, pid int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	unit := fmt.Sprintf("cordon-%d-%s.scope", pid, strings.ToLower(rand.Text()[:8]))
	result, err := startUnit(ctx, socket, unit, []property{
		{"Description", dbus.MakeVariant("Commands under Cordon's limits")},
		{"PIDs", dbus.MakeVariant([]uint32{uint32(pid)})},
		{"Delegate", dbus.MakeVariant(true)},
		{"CollectMode", dbus.MakeVariant("inactive-or-failed")},
	})
	if refusal, ok := errors.AsType[dbus.Error](err); ok {
		result = refusal.Error()
	} else if err != nil {
		return "", fmt.Errorf("the user's systemd did not answer: %w", errors.Join(ctx.Err(), err))
	}
	// Ask the kernel where the process is, and do not rely on systemd's answer.
	if dir := dirOf(pid); filepath.Base(dir) == unit {
		return dir, nil
	}
	return "", unavailable("the user's systemd did not move Cordon's helper to a scope (its answer: %s)", sdk.Visible(result)).
		WithFix("see `journalctl --user`, and check that the system's D-Bus runs; %s", delegateInstead)
}

// startUnit returns the result of the unit's job, such as "done".
func startUnit(ctx context.Context, socket, unit string, properties []property) (string, error) {
	stream, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return "", err
	}
	conn, err := dbus.NewConn(stream, dbus.WithContext(ctx))
	if err != nil {
		return "", errors.Join(err, stream.Close())
	}
	defer func() { _ = conn.Close() }()
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return "", err
	}
	systemd := conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1")
	if err := systemd.CallWithContext(ctx, manager+".StartTransientUnit", 0, unit, "fail", properties, []auxiliaryUnit{}).Err; err != nil {
		return "", err
	}
	for signal := range signals {
		var id uint32
		var job dbus.ObjectPath
		var name, result string
		if signal.Name == manager+".JobRemoved" && dbus.Store(signal.Body, &id, &job, &name, &result) == nil && name == unit {
			return result, nil
		}
	}
	return "", dbus.ErrClosed
}
