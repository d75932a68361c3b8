package witness

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// maxOwnSockets bounds the memory of a command that binds without end.
const maxOwnSockets = 1 << 14

// sockets is what the witness knows of a command's own.
type sockets struct {
	// ownNetwork says that the command has a network namespace.
	ownNetwork bool
	// own holds the paths, "@" abstract names and ":" loopback ports that the command serves.
	own map[string]bool
	// missed is as [Account.MissedPort].
	missed bool
}

func (s *sockets) add(name string) {
	if s.own == nil || len(s.own) >= maxOwnSockets {
		s.own = map[string]bool{}
	}
	s.own[name] = true
}

// renamed follows a server that binds a temporary name first.
func (s *sockets) renamed(from, to string) {
	if s.own[from] {
		s.add(to)
	}
}

// address is a socket address of a kind that a policy governs. At most one field is set.
type address struct {
	path, abstract string
	ip             netip.AddrPort
}

func (c call) readAddress(at uint64, size int) (address, error) {
	const familySize = 2
	if at == 0 || size <= familySize || size > unix.SizeofSockaddrAny {
		return address{}, nil
	}
	raw := make([]byte, size)
	if err := c.read(at, raw); err != nil {
		return address{}, err
	}
	body := raw[familySize:]
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX && body[0] == 0:
		return address{abstract: strings.ReplaceAll(string(body), "\x00", "@")}, nil
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(body, []byte{0})
		return address{path: string(path)}, nil
	case family == unix.AF_INET && size >= unix.SizeofSockaddrInet4:
		return address{ip: netip.AddrPortFrom(netip.AddrFrom4([4]byte(body[2:])), binary.BigEndian.Uint16(body))}, nil
	case family == unix.AF_INET6 && len(body) >= 22:
		return address{ip: netip.AddrPortFrom(netip.AddrFrom16([16]byte(body[6:])).Unmap(), binary.BigEndian.Uint16(body))}, nil
	}
	return address{}, nil
}

// usesDecoys reports whether IP sockets are forbidden outright, for want of a network namespace.
func (c call) usesDecoys() bool {
	network := c.subject.Policy.Network
	return network.Mode == sdk.NetworkNone && len(network.AllowPorts) == 0 && !c.sockets.ownNetwork
}

// socket hands out a Unix socket in place of a forbidden IP one. This decoy can reach no IP address,
// whatever other threads do, and it lets the command go on to name its destination.
func (c call) socket() answer {
	if !c.usesDecoys() {
		return proceed
	}
	kind := c.int(1) &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	if kind != unix.SOCK_STREAM && kind != unix.SOCK_DGRAM {
		return answer{errno: unix.EPERM}
	}
	decoy, err := unix.Socket(unix.AF_UNIX, c.int(1)|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return result(err)
	}
	defer closeAll(decoy)
	return c.hand(decoy, c.int(1))
}

// setIPOption keeps a decoy from failing before it has shown its destination.
func (c call) setIPOption() answer { return answer{proceed: !c.usesDecoys()} }

func (c call) bind(at uint64, size int) answer {
	to, err := c.readAddress(at, size)
	switch {
	case err != nil:
		return c.unresolved(err)
	case to.path != "":
		f, err := c.resolveText(unix.AT_FDCWD, to.path, keep, "")
		if err != nil {
			return c.unresolved(err)
		}
		if _, errno := (disk{}).Lstat(f.Path); errno != 0 {
			c.sockets.add(f.Path)
		}
		return c.rule(denial.Call{Op: sdk.OpBind, Target: f.Target})
	case to.abstract != "" && c.closesAbstract(to.abstract):
		network := "self/net/"
		if c.sockets.ownNetwork {
			network = c.procPath("net/")
		}
		if !c.servesAbstract(network, to.abstract) {
			c.sockets.add(to.abstract)
		}
	case to.ip.IsValid() && c.usesDecoys():
		if to.ip.Port() == 0 && to.ip.Addr().IsUnspecified() {
			// Clients do this before they send.
			return answer{}
		}
		c.deny(sdk.Denial{Op: sdk.OpBind, Path: to.ip.String()})
		return answer{errno: unix.EACCES}
	}
	return proceed
}

// sendMessage looks at the destination in a struct msghdr, or in the first of several.
func (c call) sendMessage() answer {
	var header [12]byte
	if err := c.read(c.args[1], header[:]); err != nil {
		return c.unresolved(err)
	}
	return c.reach(binary.NativeEndian.Uint64(header[:]), int(binary.NativeEndian.Uint32(header[8:])))
}

// reach rules on connecting or sending to an address.
func (c call) reach(at uint64, size int) answer {
	network := c.subject.Policy.Network
	if !network.Restricted() && !network.ClosesServices() && !c.hides {
		return proceed
	}
	to, err := c.readAddress(at, size)
	c.noteConnection(to)
	switch {
	case err != nil:
		return c.unresolved(err)
	case to.path != "":
		return c.reachPath(to.path)
	case to.abstract != "":
		return c.reachAbstract(to.abstract)
	case to.ip.IsValid() && network.Restricted():
		return c.reachIP(to.ip)
	}
	return proceed
}

func (c call) closesAbstract(name string) bool {
	network := c.subject.Policy.Network
	return network.Restricted() || network.IsService(name)
}

func (c call) reachAbstract(name string) answer {
	switch {
	case !c.closesAbstract(name) || c.sockets.own[name]:
		return proceed
	case c.servesAbstract("self/net/", name), c.shared && !isKernelsChoice(name) && c.servesAbstract(c.procPath("net/"), name):
		return c.refuseConnect(name)
	case c.subject.Policy.Network.Restricted():
		// The kernel may have chosen this name for a socket in the command's own network.
		return proceed
	}
	// Refuse the call here, because the service could start between this check and the kernel's connect.
	return answer{errno: unix.ECONNREFUSED}
}

// isKernelsChoice reports whether an abstract name is like those that the kernel gives a socket which asks for none.
func isKernelsChoice(name string) bool {
	return len(name) == len("@00000") && strings.Trim(name[1:], "0123456789abcdef") == ""
}

func (c call) refuseConnect(destination string) answer {
	c.deny(sdk.Denial{Op: sdk.OpConnect, Path: destination})
	return answer{errno: unix.EACCES}
}

func (c call) reachPath(path string) answer {
	f, err := c.resolveText(unix.AT_FDCWD, path, follow, "")
	if err != nil {
		return c.unresolved(err)
	}
	network := c.subject.Policy.Network
	if c.sockets.own[f.Path] || slices.Contains(network.AllowSockets, f.Path) {
		return proceed
	}
	hidden := c.rules.Decide(f.Path).Access == sdk.AccessHidden
	if (network.Restricted() || hidden || c.isService(f.Path)) && isServed(f.Path) {
		return c.refuseConnect(f.Path)
	}
	return proceed
}

// isService reports whether path is a service's socket under any name: a hard link or a second mount gives it another.
func (c call) isService(path string) bool {
	network := c.subject.Policy.Network
	if network.IsService(path) {
		return true
	}
	socket, err := os.Lstat(path)
	if err != nil {
		return false
	}
	isSame := func(name string) bool {
		info, err := os.Lstat(name)
		return err == nil && os.SameFile(socket, info) && network.IsService(name) && !c.sockets.own[name]
	}
	return slices.ContainsFunc(network.ClosedSockets, isSame) ||
		slices.ContainsFunc(network.ClosedSocketPatterns, func(pattern string) bool {
			dir, last := filepath.Split(pattern)
			if !filepath.IsAbs(pattern) || !strings.Contains(last, "*") {
				return filepath.IsAbs(pattern) && isSame(pattern)
			}
			return slices.ContainsFunc(disk{}.Names(dir, maxOwnSockets), func(name string) bool {
				return network.IsService(dir+name) && isSame(dir+name)
			})
		})
}

func (c call) reachIP(to netip.AddrPort) answer {
	local := to.Addr().IsLoopback() || to.Addr().IsUnspecified()
	if dialing := c.subject.Dialing[to.Port()]; local && dialing != nil {
		if socket, err := c.borrowSocket(c.int(0)); err == nil {
			dialing(socket)
		}
		return proceed
	}
	own := ":" + strconv.Itoa(int(to.Port()))
	if local && c.sockets.ownNetwork && !c.subject.Reserved(to.Port()) && (c.sockets.own[own] || c.servesPort(c.procPath("net/"), to.Port())) {
		c.sockets.add(own)
		return proceed
	}
	// Port 0 only asks for a route, and a loopback port that nobody serves is closed anyway.
	futile := to.Port() == 0 || local && (slices.Contains(c.subject.Policy.Network.AllowPorts, to.Port()) || !c.servesPort("self/net/", to.Port()))
	c.sockets.missed = c.sockets.missed || local && to.Port() != 0
	switch {
	case c.usesDecoys() && futile:
		return answer{errno: unix.ECONNREFUSED}
	case c.usesDecoys():
		return c.refuseConnect(to.String())
	case !futile:
		c.deny(sdk.Denial{Op: sdk.OpConnect, Path: to.String()})
	}
	return proceed
}
