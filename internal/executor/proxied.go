package executor

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/sdk"
)

// announceToJava adds the proxy to the options that every JVM reads. The command's own options are withheld
// from the runner and travel in its arguments, which were made before the proxy had a port.
func (l *run) announceToJava() {
	if l.network.port == 0 {
		return
	}
	const variable = "JAVA_TOOL_OPTIONS="
	options := netproxy.JavaOptions(l.network.port, l.cmd.Policy.Network.AllowHosts)
	i := slices.IndexFunc(l.tail[:len(l.tail)-l.words], func(word string) bool { return strings.HasPrefix(word, variable) })
	if i < 0 {
		l.network.env = append(l.network.env, variable+options)
		return
	}
	whole := l.confinement.Argv[len(l.confinement.Argv)-len(l.tail):]
	if whole[i] == l.tail[i] {
		l.tail[i] += " " + options
		whole[i] = l.tail[i]
	}
}

// proxyGaps names what is open when the proxy listens on the host's own loopback, or leaves names to another proxy.
func proxyGaps(cmd sdk.Command, c sdk.Confinement) (gaps []sdk.Gap) {
	if cmd.Injection != nil && hasDescriptor(c, sdk.DescriptorProxy) {
		gaps = append(gaps, sdk.GapCredentials)
	}
	if n := cmd.Policy.Network; n.Mode == sdk.NetworkProxy && !cmd.Policy.RequireFull && netproxy.Delegates(n.AllowHosts, os.Getenv) {
		gaps = append(gaps, sdk.GapOuterProxy)
	}
	return gaps
}
