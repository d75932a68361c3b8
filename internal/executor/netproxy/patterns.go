package netproxy

import (
	"net/netip"
	"slices"
	"strings"
)

// Pattern is an element of allow_hosts, for those who add to the list.
type Pattern struct{ entry }

// ParsePattern fails as [CheckHost] does.
func ParsePattern(text string) (Pattern, error) {
	list, err := parseList([]string{text})
	if err != nil {
		return Pattern{}, err
	}
	return Pattern{list[0]}, nil
}

// String is the pattern's one spelling: in ASCII and lower case, with no trailing dot.
func (p Pattern) String() string {
	text := p.target.String()
	if p.port == 0 {
		text = strings.TrimSuffix(text, ":0")
	}
	if p.subdomains {
		return "*." + text
	}
	return text
}

// Name is the host's name, or "" for an address or a wildcard.
func (p Pattern) Name() string {
	if p.subdomains {
		return ""
	}
	return p.name
}

// Port is zero for any port.
func (p Pattern) Port() uint16 { return p.port }

// Local reports whether the pattern is localhost, 127.0.0.1 or ::1.
func (p Pattern) Local() bool {
	return p.Name() == "localhost" || p.addr == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || p.addr == netip.IPv6Loopback()
}

// In reports whether allowHosts allows every destination that the pattern does.
func (p Pattern) In(allowHosts []string) bool {
	return slices.ContainsFunc(allowHosts, func(text string) bool {
		e, err := parseEntry(text)
		t := p.target
		if p.subdomains {
			t.name = "*." + t.name
		}
		return err == nil && e.matches(t)
	})
}

// ProxiesLoopback reports whether allowHosts makes clients send some name of loopback through the proxy.
func ProxiesLoopback(allowHosts []string) bool {
	return slices.ContainsFunc(allowHosts, func(text string) bool {
		p, err := ParsePattern(text)
		return err == nil && p.Local()
	})
}
