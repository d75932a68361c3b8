package netproxy

import "net/netip"

// reachable returns those of an allowed name's addresses that may be dialled: public ones, and others
// that allow_hosts lists by address.
func (l allowList) reachable(addrs []netip.Addr, port uint16) []netip.Addr {
	var usable []netip.Addr
	for _, addr := range addrs {
		addr = addr.Unmap()
		if _, listed := l.find(target{addr: addr, port: port}); addr.IsValid() && (listed || public(addr)) {
			usable = append(usable, addr)
		}
	}
	return usable
}

// public reports whether addr leads beyond this machine and its own networks.
func public(addr netip.Addr) bool {
	addr = addr.Unmap()
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Zone() != "" {
		return false
	}
	if addr.Is4() {
		b := addr.As4()
		shared := b[0] == 100 && b[1]&0xc0 == 64          // 100.64.0.0/10: carriers, overlay networks
		protocol := b[0] == 192 && b[1] == 0 && b[2] == 0 // 192.0.0.0/24
		return b[0] != 0 && b[0] < 240 && !shared && !protocol
	}
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}: // NAT64 leads to the IPv4 address at its end.
		return public(netip.AddrFrom4([4]byte(b[12:])))
	case b[0] == 0x20 && b[1] == 0x02: // So does 6to4, to the one after its prefix.
		return public(netip.AddrFrom4([4]byte(b[2:6])))
	default:
		return b[0]&0xe0 == 0x20 // Only 2000::/3 is routed on the Internet.
	}
}
