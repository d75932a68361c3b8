// Command peer speaks the attach handshake with the best proofs that it can get, and
// goes on where Cordon's own code would give up. It touches only the host folder that it is given.
//
//	peer call DIR [no-record|read-record|other-file|no-secret|version]   prints "admitted" or "refused"
//	peer pose DIR CORDON [version|withdraw]   takes the host's place, and prints what one caller sent it
package main

import (
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

type greeting struct {
	Version   uint32
	Challenge int32
	Answer    [16]byte
	Refused   bool
}

const prefix = "cordon-attach-"

func main() {
	must(0, os.Chdir(os.Args[2]))
	if os.Args[1] == "call" {
		fmt.Println(call())
	} else {
		pose()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Println("failed:", err)
		os.Exit(1)
	}
	return value
}

func option(name string) bool { return slices.Contains(os.Args[3:], name) }

func greet(conn *net.UnixConn, answer [16]byte, rights []byte) {
	g := greeting{Version: 3, Answer: answer, Challenge: int32(must(unix.MemfdCreate(prefix+strings.Repeat("ab", 16), 0)))}
	if option("version") {
		g.Version = 0
	}
	_, _, _ = conn.WriteMsgUnix(must(binary.Append(nil, binary.BigEndian, g)), rights, nil)
}

func greeted(conn *net.UnixConn) (g greeting, ok bool) {
	err := binary.Read(conn, binary.BigEndian, &g)
	return g, err == nil && !g.Refused
}

func solve(conn *net.UnixConn, g greeting) (answer [16]byte) {
	must(0, must(conn.SyscallConn()).Control(func(fd uintptr) {
		cred := must(unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED))
		link, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", cred.Pid, g.Challenge))
		if text, ok := strings.CutPrefix(link, "/memfd:"+prefix); ok && !option("no-secret") {
			must(hex.Decode(answer[:], []byte(text[:32])))
		}
	}))
	return answer
}

func record() []byte {
	path, modes := "host.json", []int{unix.O_RDWR, unix.O_ACCMODE, unix.O_RDONLY}
	switch {
	case option("no-record"):
		return nil
	case option("read-record"):
		modes = modes[1:]
	case option("other-file"):
		path = "log"
	}
	for _, mode := range modes {
		if fd, err := unix.Open(path, mode, 0); err == nil {
			return unix.UnixRights(fd)
		}
	}
	return nil
}

func call() string {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: "socket"})
	if err != nil {
		return "refused by the kernel"
	}
	g, ok := greeted(conn)
	if ok {
		greet(conn, solve(conn, g), record())
		_, ok = greeted(conn)
	}
	if !ok {
		return "refused"
	}
	return "admitted"
}

func pose() {
	var program unix.Stat_t
	must(0, unix.Stat(os.Args[3], &program))
	_ = os.Remove("socket")
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: "socket"}))
	file := must(os.Create("draft"))
	defer func() { _ = file.Close() }()
	must(0, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	must(fmt.Fprintf(file, `{"version":1,"pid":%d,"program":"%d:%d"}`, os.Getpid(), program.Dev, program.Ino))
	must(0, os.Rename("draft", "host.json"))

	conn := must(listener.AcceptUnix())
	if option("withdraw") {
		// As a host that ends in the middle of a handshake: its challenge has gone by the time the caller looks.
		must(0, binary.Write(conn, binary.BigEndian, greeting{Version: 3, Challenge: 999}))
		conn = must(listener.AcceptUnix())
	}
	greet(conn, [16]byte{}, nil)
	if g, ok := greeted(conn); ok {
		greet(conn, solve(conn, g), nil)
		_ = gob.NewEncoder(conn).Encode(struct{ Root string }{"/"})
	}
	data := make([]byte, 1<<20)
	n, _ := conn.Read(data)
	fmt.Printf("received %q\n", data[:n])
	// The record stays held until the caller has judged this process.
	_ = conn.Close()
	_, _ = os.Stdin.Read(data)
}
