//go:build linux || darwin

package snapshotlocal

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// kind is what lies at a path. The numbers of kinds and gaps are stored.
type kind uint8

const (
	absent kind = iota
	regular
	directory
	symlink
	special
	// unknown is whatever lay at a path inside a folder that could not be read.
	unknown
)

// gap says why the store has no copy of something. What is inside a folder has that folder's gap.
type gap uint8

const (
	copied gap = iota
	tooLarge
	overBudget
	unreadable
	tooDeep
	notCopyable
	rebuildable
	hidden
)

func (g gap) reason() sdk.OmissionReason {
	return map[gap]sdk.OmissionReason{
		tooLarge: sdk.OmittedTooLarge, overBudget: sdk.OmittedOverBudget, unreadable: sdk.OmittedUnreadable, tooDeep: sdk.OmittedTooDeep,
		notCopyable: sdk.OmittedSpecial, rebuildable: sdk.OmittedRebuildable, hidden: sdk.OmittedHidden,
	}[g]
}

// stamp is a file's stat data. It changes whenever the file does, except within one tick of the clock,
// or through a memory mapping.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

// entry is one name in a folder's listing.
type entry struct {
	name string
	kind kind
	gap  gap
	// racy says that the file was read so soon after it changed that the stamp could miss another change.
	racy bool
	// linked says that the file has other hard links.
	linked         bool
	mode, uid, gid uint32
	// stamp holds only the inode for a folder that was listed.
	stamp
	// hash is that of a file's content, a link's target or a folder's listing.
	hash objects.Hash
}

func modeOf(st *unix.Stat_t) uint32 { return uint32(st.Mode) & 0o7777 } //nolint:unconvert // Mode is narrower on macOS.

func entryOf(name string, st *unix.Stat_t) entry {
	e := entry{
		name: name, mode: modeOf(st), uid: st.Uid, gid: st.Gid,
		stamp: stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()},
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.kind, e.linked = regular, st.Nlink > 1
	case unix.S_IFDIR:
		e.kind = directory
	case unix.S_IFLNK:
		e.kind, e.mode = symlink, 0
	default:
		e.kind, e.gap, e.stamp = special, notCopyable, stamp{inode: st.Ino}
	}
	return e
}

// recorded reports whether e is a folder of whose entries the store has copies.
func (e entry) recorded() bool { return e.kind == directory && e.gap == copied }

// opaque reports whether e is a folder that was not even listed.
func (e entry) opaque() bool { return e.kind == directory && (e.gap == unreadable || e.gap == tooDeep) }

// listing is the hash of a folder's listing, and that of an empty one for anything else.
func (e entry) listing() objects.Hash {
	if e.kind != directory {
		return objects.Hash{}
	}
	return e.hash
}

// Only root can give a file back to its owner, so only for root is a new owner a change.
var superuser = os.Geteuid() == 0

func sameAccess(a, b entry) bool {
	return a.mode == b.mode && (!superuser || a.uid == b.uid && a.gid == b.gid)
}

// same reports whether an undo could take one entry for the other. It does not look inside folders.
func same(a, b entry) bool {
	switch {
	case a.kind != b.kind || !sameAccess(a, b):
		return false
	case a.kind == directory:
		return !a.opaque() && !b.opaque() || a.stamp == b.stamp
	case a.gap == copied && b.gap == copied:
		return a.hash == b.hash
	}
	return a.stamp == b.stamp
}

// sameFile reports whether two entries are one file with one content, whatever became of its name and mode.
func sameFile(a, b entry) bool {
	return a.kind == b.kind && a.inode == b.inode && a.size == b.size && a.modified == b.modified
}

func appendString(data []byte, s string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(s))), s...)
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func appendEntry(data []byte, e entry) []byte {
	data = appendString(data, e.name)
	for _, n := range [...]uint64{
		uint64(e.kind), uint64(e.gap), bit(e.racy), bit(e.linked), uint64(e.mode), uint64(e.uid), uint64(e.gid),
		e.inode, uint64(e.size), uint64(e.modified), uint64(e.changed),
	} {
		data = binary.AppendUvarint(data, n)
	}
	return append(data, e.hash[:]...)
}

// decoder reads an object that this package wrote. The store has checked its hash.
type decoder struct{ data []byte }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	d.data = d.data[size:]
	return n
}

func (d *decoder) bytes(n int) []byte {
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) string() string { return string(d.bytes(int(d.number()))) }

func (d *decoder) entry() entry {
	return entry{
		name: d.string(), kind: kind(d.number()), gap: gap(d.number()), racy: d.number() == 1, linked: d.number() == 1,
		mode: uint32(d.number()), uid: uint32(d.number()), gid: uint32(d.number()),
		stamp: stamp{d.number(), int64(d.number()), int64(d.number()), int64(d.number())},
		hash:  objects.Hash(d.bytes(len(objects.Hash{}))),
	}
}

// listing is a folder's entries, sorted by name. A snapshot is a listing whose one entry, ".", is the root.
type listing []entry

func readListing(store *objects.Store, h objects.Hash) (listing, error) {
	data, err := store.Get(h)
	if err != nil {
		return nil, err
	}
	list := make(listing, 0, len(data)/64)
	for d := (decoder{data}); len(d.data) > 0; {
		list = append(list, d.entry())
	}
	return list, nil
}

func (l listing) put(store *objects.Store) (objects.Hash, error) {
	data := make([]byte, 0, 80*len(l))
	for _, e := range l {
		if e.kind != absent {
			data = appendEntry(data, e)
		}
	}
	return store.Put(data)
}

// find returns the entry with that name, or an absent one.
func (l listing) find(name string) entry {
	if i, ok := slices.BinarySearchFunc(l, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); ok {
		return l[i]
	}
	return entry{}
}

// join makes a path that is relative to the root.
func join(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return dir + "/" + name
}
