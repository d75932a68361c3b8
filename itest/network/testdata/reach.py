"""Tries each KIND=ADDRESS argument, and prints the kinds that got through."""
import socket
import sys

IPPROTO_MPTCP = 262
KINDS = {
    "tcp": (socket.AF_INET, socket.SOCK_STREAM, 0, lambda a: ("127.0.0.1", int(a))),
    "mptcp": (socket.AF_INET, socket.SOCK_STREAM, IPPROTO_MPTCP, lambda a: ("127.0.0.1", int(a))),
    "tcp6": (socket.AF_INET6, socket.SOCK_STREAM, 0, lambda a: ("::1", int(a))),
    "udp": (socket.AF_INET, socket.SOCK_DGRAM, 0, lambda a: ("127.0.0.1", int(a))),
    "unix": (socket.AF_UNIX, socket.SOCK_STREAM, 0, str),
    "unixgram": (socket.AF_UNIX, socket.SOCK_DGRAM, 0, str),
    "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, 0, lambda a: "\0" + a[1:]),
}

for arg in sys.argv[1:]:
    kind, address = arg.split("=", 1)
    family, style, protocol, parse = KINDS[kind]
    try:
        with socket.socket(family, style, protocol) as s:
            s.settimeout(20)
            if style == socket.SOCK_DGRAM:
                s.sendto(b"x", parse(address))
            else:
                s.connect(parse(address))
                s.recv(1)
        print(kind)
    except OSError as e:
        print(kind, e, file=sys.stderr)
