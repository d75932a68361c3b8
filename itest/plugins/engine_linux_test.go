package plugins

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// makeImage packs this machine's bash and BusyBox, with their libraries. Nothing is pulled.
const makeImage = `set -e; cd "$O"; mkdir -p image/bin image/tmp image/etc
for p in bash busybox; do
	cp "$(type -P $p)" image/bin/
	for lib in $(ldd image/bin/$p 2>/dev/null | grep -o '/[^ ]*'); do cp -L --parents "$lib" image; done
done
for applet in $(busybox --list); do [ -e "image/bin/$applet" ] || ln -s busybox "image/bin/$applet"; done
echo container >image/etc/where
tar -C image -c . | podman import --quiet - localhost/cordon-test`

// startContainer runs the container "cordon" with the workspace in it, in a store of
// the test's own, and makes examples/container.hcl the deployment.
func startContainer(t *testing.T) *harness.Env {
	harness.Slow(t)
	podman := harness.Need(t, "podman")
	harness.Need(t, "busybox")
	if os.Getuid() == 0 {
		// The engine's mounts would give other tests' calls under bwrap the gap "mounts".
		harness.OwnMounts(t)
	}
	e := harness.New(t)
	e.WriteMode(e.Dir+"/engine/podman", fmt.Sprintf(
		"#!/bin/sh\nexec %s --root %[2]s/store --runroot %[2]s/run --tmpdir %[2]s/tmp --storage-driver vfs --runtime runc --cgroup-manager cgroupfs --events-backend none \"$@\"\n",
		podman, e.Dir), 0o755)
	e.Setenv("PATH", e.Dir+"/engine:"+os.Getenv("PATH"))

	t.Cleanup(func() {
		e.Finish(e.Program("bash", "-c", "podman rm --all --force --time 0; podman rmi --all --force"))
	})
	start := makeImage + `
podman run --detach --name cordon --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 \
	--volume "$W:$W" localhost/cordon-test bash -c 'while :; do sleep 1000; done'`
	if r := e.Finish(e.Program("bash", "-c", start)); r.Code != 0 {
		harness.Unavailable(t, "podman cannot run a container here: %v", r)
	}
	e.Config(e.Read(harness.Repo(t) + "/examples/container.hcl"))
	return e
}

// runsInside reports whether a process of the container has text in its command line.
func runsInside(e *harness.Env, text string) bool {
	return strings.Contains(e.Sh("podman exec cordon ps -o args"), text)
}

func containerBlock(seam sdk.Seam, name, container string) string {
	return fmt.Sprintf("plugin %q %q {\n config {\n container = %q\n }\n}\n", seam, name, container)
}
