package sandboxlocal

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"strconv"

	"github.com/cordon/cordon/sdk"
)

// sandboxExec is on the sealed system volume, so it needs neither a search nor protection.
const sandboxExec = "/usr/bin/sandbox-exec"

// seatbelt confines with a macOS sandbox profile. It has not been run on macOS: golden files hold its profiles.
type seatbelt struct{}

func findSeatbelt(machine) candidate {
	if runtime.GOOS != "darwin" {
		return candidate{nameSeatbelt, seatbelt{}, errors.New("it needs macOS")}
	}
	return candidate{nameSeatbelt, seatbelt{}, nil}
}

func (seatbelt) confine(argv []string, policy sdk.Policy) (sdk.Confinement, error) {
	c := sdk.Confinement{
		Backend: nameSeatbelt,
		// Missing names are denied too, but a folder that holds one can be renamed into place.
		Enforces: []sdk.Feature{sdk.FeatureProtect, sdk.FeatureHide, sdk.FeatureDevices,
			sdk.FeatureNetworkNone, sdk.FeatureNetworkProxy, sdk.FeatureNetworkPorts,
			sdk.FeatureClosedSockets, sdk.FeatureSpecialFiles},
		DenialSignatures: []string{"operation not permitted"},
		FailureRules:     []sdk.FailureRule{{Signatures: []string{"sandbox-exec: "}}},
	}
	// A command may run sandbox-exec itself, as SwiftPM does, and so print the same message. This step
	// reports that the command has started, which tells the two cases apart.
	status := inherit(&c, sdk.DescriptorStatus, "ran")
	announce := []string{"/bin/sh", "-c", "echo ran >&" + status + ` && exec "$@" ` + status + ">&-", "cordon"}
	ports := slices.Clone(policy.Network.AllowPorts)
	if policy.Network.Mode == sdk.NetworkProxy {
		port, err := freePort()
		if err != nil {
			return sdk.Confinement{}, sdk.Errorf(sdk.ErrSandboxUnavailable, "cannot find a port for the proxy: %v", err)
		}
		// If something takes the port first, the spawner cannot listen on it and refuses the call.
		inherit(&c, sdk.DescriptorProxy, strconv.Itoa(int(port)))
		ports = append(ports, port)
	}
	if policy.Network.Restricted() && policy.Mode == sdk.WorkspaceWrite {
		c.Gaps = []sdk.Gap{sdk.GapUnixSockets}
	}
	c.Argv = slices.Concat([]string{sandboxExec, "-p", seatbeltProfile(policy, ports), "--"}, announce, argv)
	return c, nil
}

func freePort() (uint16, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), l.Close()
}

func (s seatbelt) probe(ctx context.Context) (string, error) {
	return sandboxExec + " confined a test command",
		probeConfinement(ctx, runLikeACommand, []string{sandboxExec, "-p", seatbeltProfile(probePolicy, nil), "--"})
}

func (seatbelt) fix(error) string {
	if runtime.GOOS != "darwin" {
		return "take it out of runners"
	}
	return "Seatbelt profiles do not nest, so start Cordon outside any other sandbox"
}
