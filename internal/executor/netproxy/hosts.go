package netproxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxNameLen  = 253
	maxLabelLen = 63
)

// target is a destination in canonical form: a name or an address, and a port.
type target struct {
	name string
	addr netip.Addr
	port uint16
}

func (t target) String() string {
	if t.addr.IsValid() {
		return netip.AddrPortFrom(t.addr, t.port).String()
	}
	return t.name + ":" + strconv.Itoa(int(t.port))
}

// entry is one element of allow_hosts. Port zero stands for any port.
type entry struct {
	target
	subdomains bool
	text       string
}

func (e entry) matches(t target) bool {
	switch {
	case e.port != 0 && e.port != t.port:
		return false
	case e.subdomains:
		return strings.HasSuffix(t.name, "."+e.name)
	default:
		return e.name == t.name && e.addr == t.addr
	}
}

type allowList []entry

func parseList(patterns []string) (allowList, error) {
	list := make(allowList, len(patterns))
	for i, pattern := range patterns {
		var err error
		if list[i], err = parseEntry(pattern); err != nil {
			return nil, fmt.Errorf("%q is not a host to allow: %w; write example.com, *.example.com or an IP address, with an optional :port", pattern, err)
		}
	}
	return list, nil
}

// find returns the first entry that allows t, as the deployer wrote it.
func (l allowList) find(t target) (string, bool) {
	for _, e := range l {
		if e.matches(t) {
			return e.text, true
		}
	}
	return "", false
}

// CheckHost returns an error, with the fix, if pattern cannot be an element of allow_hosts.
func CheckHost(pattern string) error {
	_, err := parseList([]string{pattern})
	return err
}

func parseEntry(pattern string) (entry, error) {
	if strings.Contains(pattern, "/") {
		return entry{}, errors.New("it has a scheme, a path or a prefix length")
	}
	e := entry{text: pattern}
	host, port, err := splitEntry(pattern)
	if err != nil {
		return entry{}, err
	}
	host, e.subdomains = strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") {
		return entry{}, errors.New(`* can only be the first label of a longer name (network = "allow" opens every host)`)
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return entry{}, err
		}
	}
	if e.target, err = parseHost(host); err != nil {
		return entry{}, err
	}
	if e.subdomains && e.addr.IsValid() {
		return entry{}, errors.New("an address has no subdomains")
	}
	e.port = port
	return e, nil
}

// splitEntry takes off the port, which an IPv6 address can only have in brackets.
func splitEntry(pattern string) (string, uint16, error) {
	if strings.HasPrefix(pattern, "[") && strings.HasSuffix(pattern, "]") {
		return pattern[1 : len(pattern)-1], 0, nil
	}
	if !strings.HasPrefix(pattern, "[") && strings.Count(pattern, ":") != 1 {
		return pattern, 0, nil
	}
	return splitPort(pattern)
}

func splitPort(hostport string) (string, uint16, error) {
	host, text, err := net.SplitHostPort(hostport)
	if err != nil {
		return "", 0, errors.New("it is not of the form host:port")
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", 0, errors.New("the port is not a number from 1 to 65535")
	}
	return host, uint16(port), nil
}

// parseTarget reads the host:port that a client asked for.
func parseTarget(hostport string) (target, error) {
	host, port, err := splitPort(hostport)
	if err != nil {
		return target{}, err
	}
	t, err := parseHost(host)
	t.port = port
	return t, err
}

// parseHost accepts only spellings that every resolver reads in the same way.
func parseHost(host string) (target, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Zone() != "" {
			return target{}, errors.New("the address has a zone")
		}
		return target{addr: addr.Unmap()}, nil
	}
	host = strings.TrimSuffix(host, ".")
	if host == "" || len(host) > maxNameLen {
		return target{}, fmt.Errorf("the name is not 1 to %d characters long", maxNameLen)
	}
	// Check the characters before converting to lower case, which would turn the Kelvin sign into a k.
	if strings.ContainsFunc(host, func(r rune) bool { return !nameRune(r) }) {
		return target{}, errors.New("the name holds something other than letters, digits, dots, - and _")
	}
	host = strings.ToLower(host)
	labels := strings.Split(host, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabelLen {
			return target{}, fmt.Errorf("a label of the name is not 1 to %d characters long", maxLabelLen)
		}
	}
	if numeric(labels[len(labels)-1]) {
		return target{}, errors.New("it ends in a number but is not an IP address in the usual form")
	}
	return target{name: host}, nil
}

func nameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
}

// numeric reports whether C's resolver could read the label as part of an address, as in 127.1 or 0x7f000001.
func numeric(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
