// Package gitindex reads git's index, as gitformat-index(5) gives it, and sets the skip-worktree bit of its entries.
package gitindex

import (
	"bytes"
	"encoding/binary"
)

const (
	headerSize      = 12
	modeOffset      = 24
	statSize        = 40
	flagExtended    = 0x4000
	nameLengthMask  = 0xfff
	compressedNames = 4
)

// Reader reads the entries of an index in order.
type Reader struct {
	// Body is the index without its checksum, and At the offset of what is read next.
	Body []byte
	At   int
	// Count is the number of entries that the header gives.
	Count uint32

	version  uint32
	hashSize int
	name     []byte
}

// NewReader is false for a file that git would refuse outright. hashSize is the length of an object's name.
func NewReader(index []byte, hashSize int) (*Reader, bool) {
	if len(index) < headerSize+hashSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	r := &Reader{
		Body: index[:len(index)-hashSize], At: headerSize, hashSize: hashSize,
		version: binary.BigEndian.Uint32(index[4:]), Count: binary.BigEndian.Uint32(index[8:]),
	}
	return r, r.version >= 2 && r.version <= compressedNames
}

// Entry is one path in an index.
type Entry struct {
	// Name holds until the next entry is read.
	Name []byte
	Mode uint32
	// Fresh says that the name shares no stored prefix with the previous entry's name.
	Fresh bool

	// stat is what comes before the flags, and spelling is the name as it is stored, without padding.
	stat, spelling  []byte
	flags, extended uint16
}

// Next reads one entry. It is false if that is damaged.
func (r *Reader) Next() (e Entry, ok bool) {
	rest, size := r.Body[r.At:], statSize+r.hashSize+2
	if len(rest) < size+2 {
		return Entry{}, false
	}
	e.stat, e.Mode, e.flags = rest[:size-2], binary.BigEndian.Uint32(rest[modeOffset:]), binary.BigEndian.Uint16(rest[size-2:])
	if e.flags&flagExtended != 0 {
		e.extended = binary.BigEndian.Uint16(rest[size:])
		size += 2
	}
	start, kept := size, 0
	if r.version == compressedNames {
		// The number of bytes to drop from the last name, in git's own kind of varint.
		drop := -1
		for more := true; more; size++ {
			if size >= len(rest) || drop > len(r.name) {
				return Entry{}, false
			}
			drop, more = (drop+1)<<7|int(rest[size]&0x7f), rest[size]&0x80 != 0
		}
		kept = len(r.name) - drop
	}
	length := bytes.IndexByte(rest[size:], 0)
	if kept < 0 || length < 0 || min(kept+length, nameLengthMask) != int(e.flags&nameLengthMask) {
		return Entry{}, false
	}
	r.name = append(r.name[:kept], rest[size:size+length]...)
	size += length + 1
	e.Name, e.Fresh, e.spelling = r.name, kept == 0, rest[start:size]
	r.At += r.padded(size)
	return e, r.At <= len(r.Body)
}

func (r *Reader) padded(size int) int {
	if r.version == compressedNames {
		return size
	}
	return (size + 7) &^ 7
}
