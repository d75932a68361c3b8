package policy

import (
	"net/url"
	"slices"
	"strings"
)

// namesProxy reports whether a variable's name is that of a proxy's URL, as are https_proxy and npm_config_proxy.
func namesProxy(name string) bool {
	const suffix = "_proxy"
	kind := len(name) - len(suffix)
	return kind > 0 && strings.EqualFold(name[kind:], suffix) && !strings.EqualFold(name[:kind], "no")
}

// withoutOuterProxy is for a command that cannot reach the proxy which Cordon's environment names. It leaves out the
// variables that hold that proxy's URL, so that a client falls back to Cordon's own, and blanks its password in the rest.
func (s *survey) withoutOuterProxy(list []string) []string {
	var urls []string
	var swaps [][2]string
	for _, environ := range [...][]string{s.host.Environ, s.call.Environ} {
		for _, variable := range environ {
			if name, value, _ := strings.Cut(variable, "="); namesProxy(name) && strings.Contains(value, ":") {
				urls, swaps = append(urls, value), append(swaps, passwordSwaps(value)...)
			}
		}
	}
	if len(urls) == 0 {
		return list
	}
	return swapped(without(list, func(name, value string) bool {
		return slices.Contains(urls, value) && isClientsProxy(name)
	}), swaps)
}

// isClientsProxy tells a setting that a client would follow from an application's own, such as API_PROXY.
func isClientsProxy(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "config_proxy", "pip_proxy"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// passwordSwaps blank the password of a proxy's URL, which need not be one that parses.
func passwordSwaps(proxy string) (swaps [][2]string) {
	if _, rest, found := strings.Cut(proxy, "://"); found {
		proxy = rest
	}
	_, written, _ := strings.Cut(proxy[:max(strings.LastIndexByte(proxy, '@'), 0)], ":")
	decoded, _ := url.PathUnescape(written)
	const blank = "withheld"
	for _, password := range [...]string{written, decoded} {
		switch {
		case len(password) >= ShortestSecret:
			swaps = append(swaps, [2]string{password, blank})
		case password != "":
			swaps = append(swaps, [2]string{":" + password + "@", ":" + blank + "@"}, [2]string{"Password=" + password, "Password=" + blank})
		}
	}
	return swaps
}
