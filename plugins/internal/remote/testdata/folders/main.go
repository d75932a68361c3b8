//go:build linux

// Command folders is a shell and an fs plugin for tests, whose places are folders. cordon-inside runs in a mount namespace
// in which a place's folder covers the veil, so the host finds other files at the workspace's path, or none.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/remote"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

type keeper struct {
	Dir, Veil string
	// Inside is cordon-inside and its flags. Broken are programs that must not work in a place.
	Inside, Broken []string
}

type record struct {
	Info  sdk.PlaceInfo
	Owner string
}

func main() {
	switch os.Args[1] {
	case "shell":
		serve(remote.Shell)
	case "fs":
		serve(remote.FS)
	}
	log.Fatal(enter(os.Args[1], os.Args[2]))
}

func serve[T any](seam func(remote.Keeper, string) T) {
	plugin.Serve(sdk.Plugin[T]{
		Name: "folders",
		Schema: sdk.Schema{Attributes: []sdk.Attribute{
			{Name: "dir", Type: sdk.TypePath}, {Name: "veil", Type: sdk.TypePath},
			{Name: "inside", Type: sdk.TypeArgv}, {Name: "broken", Type: sdk.TypeStringList},
		}},
		Configure: func(_ context.Context, setup sdk.Setup) (T, error) {
			var k keeper
			err := setup.Decode(&k)
			return seam(k, "folders:"+k.Dir), err
		},
	})
}

// enter runs in the new namespaces.
func enter(config, files string) error {
	var k keeper
	err := errors.Join(json.Unmarshal([]byte(config), &k), unix.Mount(files, k.Veil, "", unix.MS_BIND, ""))
	for _, program := range k.Broken {
		err = errors.Join(err, unix.Mount(os.DevNull, program, "", unix.MS_BIND, ""))
	}
	if err = errors.Join(err, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return err
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + k.Veil + "/home", "OF_THE_PLACE=yes"}
	return syscall.Exec(k.Inside[0], append(k.Inside, "--state", k.Veil+"/state", "--activity", k.Veil+"/activity"), env)
}

func (k keeper) read(key string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(k.Dir, key, "record"))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

func (k keeper) Ensure(_ context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	if r, err := k.read(req.Key); err == nil {
		return r.Info, nil
	}
	dir, instance := filepath.Join(k.Dir, req.Key), rand.Text()
	info := sdk.PlaceInfo{Place: sdk.Place{Key: req.Key, Instance: instance}, Name: "folder " + dir, Session: req.Session}
	data, err := json.Marshal(record{info, req.Owner})
	return info, errors.Join(err, os.MkdirAll(dir+"/files/home", 0o755), os.MkdirAll(dir+"/files"+strings.TrimPrefix(req.Root, k.Veil), 0o755),
		os.WriteFile(dir+"/record", data, 0o644))
}

func (k keeper) Connect(ctx context.Context, place sdk.Place) (io.ReadWriteCloser, error) {
	if r, err := k.read(place.Key); err != nil || r.Info.Place != place {
		return nil, k.Diagnose(ctx, place)
	}
	config, _ := json.Marshal(k)
	cmd := exec.Command("/proc/self/exe", string(config), filepath.Join(k.Dir, place.Key, "files"))
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		UidMappings: same(os.Getuid()), GidMappings: same(os.Getgid()),
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	go func() { _, _ = cmd.Process.Wait() }()
	return struct {
		io.Reader
		io.WriteCloser
	}{out, in}, os.WriteFile(filepath.Join(k.Dir, place.Key, "pid-"+strconv.Itoa(cmd.Process.Pid)), nil, 0o644)
}

func (k keeper) Diagnose(_ context.Context, place sdk.Place) *sdk.Error {
	if r, err := k.read(place.Key); err != nil || r.Info.Place != place {
		return sdk.NewError(sdk.ErrEvicted, "the folder is gone")
	}
	return sdk.NewError(sdk.ErrConnectionLost, "the connection has ended")
}

func (k keeper) Owned(_ context.Context, owner string) (owned []sdk.PlaceInfo, _ error) {
	entries, err := os.ReadDir(k.Dir)
	for _, entry := range entries {
		if r, err := k.read(entry.Name()); err == nil && r.Owner == owner {
			owned = append(owned, r.Info)
		}
	}
	return owned, err
}

func (k keeper) Remove(_ context.Context, key string) error {
	return os.RemoveAll(filepath.Join(k.Dir, key))
}
