//go:build linux || darwin

package snapshotlocal

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
)

// maxIndex bounds the git index that is read into memory. A larger one is compared like any file.
const maxIndex = 32 * mib

// equivalent is [same], except that it sees no change in a git index that was only refreshed. `git status` and editors
// do that all the time, which would otherwise record a change for every call, and cause a conflict in every undo.
func equivalent(store *objects.Store, path string, a, b entry) bool {
	if same(a, b) {
		return true
	}
	small := func(e entry) bool { return e.kind == regular && e.gap == copied && e.size <= maxIndex }
	if !strings.HasSuffix(path, "/index") || !strings.Contains("/"+path, "/.git/") || !small(a) || !small(b) {
		return false
	}
	meaning := func(e entry) []byte {
		data, err := store.Get(e.hash)
		if err != nil {
			return nil
		}
		// The index does not say whether its hashes are SHA-1 or SHA-256.
		if staged := stagedIn(data, 20); staged != nil {
			return staged
		}
		return stagedIn(data, 32)
	}
	staged := meaning(a)
	return staged != nil && bytes.Equal(staged, meaning(b))
}

// cacheExtensions are those that git can make again from the entries and the disk.
var cacheExtensions = []string{"TREE", "UNTR", "FSMN", "EOIE", "IEOT"}

// stagedIn returns an index without its stat data, its caches and its checksum, or nil if it is malformed.
func stagedIn(index []byte, hashSize int) []byte {
	const headerSize, statSize, modeAt, extendedFlag = 12, 40, 24, 0x4000
	if len(index) < headerSize+hashSize || string(index[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	staged, rest := bytes.Clone(index[:headerSize]), index[headerSize:len(index)-hashSize]
	for range count {
		name := statSize + hashSize + 2
		if len(rest) <= name+2 && (len(rest) <= name || version != 4) {
			return nil
		}
		if binary.BigEndian.Uint16(rest[name-2:])&extendedFlag != 0 {
			name += 2
		}
		// Version 4 starts a name with a number, which says how much of the last name to drop.
		for more := version == 4; more && name < len(rest); name++ {
			more = rest[name]&0x80 != 0
		}
		length := bytes.IndexByte(rest[min(name, len(rest)):], 0)
		end := name + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) {
			return nil
		}
		staged, rest = append(append(staged, rest[modeAt:modeAt+4]...), rest[statSize:end]...), rest[end:]
	}
	for len(rest) > 0 {
		if len(rest) < 8 || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return nil
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if !slices.Contains(cacheExtensions, string(rest[:4])) {
			staged = append(staged, rest[:end]...)
		}
		rest = rest[end:]
	}
	return staged
}
