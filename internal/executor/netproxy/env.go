package netproxy

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Env returns the variables that announce a proxy for allowHosts on a port of
// the command's loopback. Put them last, so that they replace the host's own.
//
// Loopback is exempt, so that a command reaches the servers that it starts,
// except for a loopback name or address that the list holds: that means the host's.
func Env(port uint16, allowHosts []string) []string {
	address := "127.0.0.1:" + strconv.Itoa(int(port))
	var env []string
	for _, v := range [][2]string{
		{"http_proxy", "http://" + address},
		{"https_proxy", "http://" + address},
		{"all_proxy", "socks5h://" + address},
	} {
		// Programs disagree on which case they read.
		env = append(env, v[0]+"="+v[1], strings.ToUpper(v[0])+"="+v[1])
	}
	direct := exempt(allowHosts)
	return append(env,
		"NO_PROXY="+strings.Join(direct, ","),
		// Python's httpx fails at the sight of a SOCKS URL unless it has an optional module, although it would use the
		// other two variables. From 0.26 on, this entry, which matches no host, makes it drop all_proxy and nothing else.
		"no_proxy="+strings.Join(append(direct, "all://"), ","),
		// This is for an older httpx. Python takes any spelling that comes later in the
		// environment to unset all_proxy, and this is the one that bash keeps after it.
		"aLl_proxy=",
		// Node's own fetch and http ignore the others without it.
		"NODE_USE_ENV_PROXY=1",
	)
}

// exempt includes 0.0.0.0, which many servers print as their address.
func exempt(allowHosts []string) []string {
	hosts := []string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}
	for _, pattern := range allowHosts {
		e, err := parseEntry(pattern)
		if err != nil {
			continue // New refuses the list.
		}
		hosts = slices.DeleteFunc(hosts, func(host string) bool {
			addr, err := netip.ParseAddr(host)
			return host == e.name || err == nil && addr == e.addr
		})
	}
	return hosts
}

// JavaOptions returns what tells a JVM the same as [Env], since it reads none of those variables.
func JavaOptions(port uint16, allowHosts []string) string {
	var options []string
	for _, scheme := range [...]string{"http", "https"} {
		options = append(options, "-D"+scheme+".proxyHost=127.0.0.1", "-D"+scheme+".proxyPort="+strconv.Itoa(int(port)))
	}
	// Java adds every name of loopback to any list that is not empty.
	direct := "localhost|127.*|[::1]"
	if ProxiesLoopback(allowHosts) {
		direct = ""
	}
	// The transports of Maven 3.9 and Maven 4 read these properties only when told to.
	return strings.Join(append(options, "-Dhttp.nonProxyHosts="+direct,
		"-Daether.connector.http.useSystemProperties=true", "-Daether.transport.apache.useSystemProperties=true"), " ")
}
