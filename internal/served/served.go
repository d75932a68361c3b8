// Package served tells whether a server is behind a Unix socket, without disturbing it.
package served

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxStale bounds the memory of stale sockets.
const maxStale = 4096

// stale holds the sockets that were found without a server, by path. A socket's file never gets a second server.
var stale = struct {
	sync.Mutex
	files map[string]fs.FileInfo
}{files: map[string]fs.FileInfo{}}

// At reports whether the user could reach a live socket at path. It is true when in doubt.
func At(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	stale.Lock()
	defer stale.Unlock()
	if Same(stale.files[path], info) {
		return false
	}
	// Connecting a datagram socket sends nothing, and a live stream socket answers with the wrong type.
	probe, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: path})
	if err == nil {
		_ = probe.Close()
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		// An owner who may not write to a socket can change that.
		return (!errors.Is(err, fs.ErrPermission) || info.Mode()&0o200 == 0) && !errors.Is(err, fs.ErrNotExist)
	}
	if len(stale.files) == maxStale {
		clear(stale.files)
	}
	// A file that is being bound exists for a moment before it is served.
	if time.Since(info.ModTime()) > time.Second {
		stale.files[path] = info
	}
	return false
}

// Same reports whether two stat results, of which the first may be nil, are for the same socket. The
// inode alone does not show that, because a new socket often reuses the last one's.
func Same(was, now fs.FileInfo) bool {
	return was != nil && os.SameFile(was, now) && was.ModTime().Equal(now.ModTime())
}
