// Package objects stores byte strings under their hashes.
//
// Objects are appended to pack files, since a file for each would make the first snapshot of a
// workspace slower than copying it. The file "index" says where each one is, and is appended to only
// after the packs, so a kill or a full disk leaves at most some bytes that nothing refers to.
// Only [Store.Compact] syncs: what a power cut tore is dropped when the index is next loaded.
//
// Processes that share a store must take turns, each from [Store.Refresh] to [Store.Flush].
// Within a turn, Has, Get, Put, PutFrom and CopyTo are safe for concurrent use.
package objects

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/cordon/cordon/internal/atomicfile"
)

// Hash is the first 160 bits of an object's SHA-256. The zero value stands for the empty object.
type Hash [20]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash {
	if len(data) == 0 {
		return Hash{}
	}
	sum := sha256.Sum256(data)
	return Hash(sum[:len(Hash{})])
}

// SumOf copies r to w, and returns the hash and the size of what it read.
func SumOf(w io.Writer, r io.Reader) (Hash, int64, error) {
	digest := sha256.New()
	n, err := io.Copy(io.MultiWriter(w, digest), r)
	if n == 0 {
		return Hash{}, 0, err
	}
	return Hash(digest.Sum(nil)[:len(Hash{})]), n, err
}

const (
	// MaxSize is that of one object.
	MaxSize = 2 << 30
	// packSize is the size past which a pack takes no more objects.
	packSize = 32 << 20
	// header starts the index, and gives the version of the whole store's format.
	header = "cordon-snapshots 1\n"
	// rowSize is that of a hash and a place in the index.
	rowSize = len(Hash{}) + 12
)

// ErrDamaged means that an object is missing, or is not what was stored.
var ErrDamaged = errors.New("its copy in the store is missing or damaged")

type place struct{ pack, offset, size uint32 }

// Store is the objects in one folder.
type Store struct {
	dir string

	mu sync.Mutex
	// index is nil until the store is loaded. Its first loaded bytes are in places.
	index  *os.File
	loaded int64
	places map[Hash]place
	// ends is where the last object of each pack ends.
	ends map[uint32]int64
	// last is the highest number of a pack, and tail that of the pack which this turn appends to.
	last, tail uint32
	size       int64
	// pending are the index's rows for what this turn has stored.
	pending []byte
	files   map[uint32]*os.File
	// damaged says that an object was read back wrong, and shrunk that it has since been dropped.
	damaged, shrunk bool
}

// New returns the store in dir. It touches no file.
func New(dir string) *Store { return &Store{dir: dir, files: map[uint32]*os.File{}} }

func (s *Store) indexPath() string { return filepath.Join(s.dir, "index") }

func (s *Store) packPath(n uint32) string {
	return filepath.Join(s.dir, "packs", strconv.FormatUint(uint64(n), 10))
}

// Refresh begins a turn. fresh says that objects may have gone since this process's last turn.
func (s *Store) Refresh() (fresh bool, err error) {
	now, err := os.Stat(s.indexPath())
	if s.index != nil && err == nil && !s.shrunk {
		if was, err := s.index.Stat(); err == nil && os.SameFile(was, now) {
			return false, s.readRows(now.Size(), func(place) bool { return true })
		}
	}
	s.shrunk = false
	if err = s.load(); err != nil {
		s.Close()
	}
	return true, err
}

func (s *Store) load() (err error) {
	s.Close()
	s.places, s.ends, s.last, s.size, s.loaded = map[Hash]place{}, map[uint32]int64{}, 0, 0, int64(len(header))
	if err := os.MkdirAll(filepath.Join(s.dir, "packs"), 0o700); err != nil {
		return err
	}
	if s.index, err = os.OpenFile(s.indexPath(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	start := make([]byte, len(header))
	if n, _ := s.index.ReadAt(start, 0); n < len(header) {
		_, err := s.index.WriteAt([]byte(header), 0)
		return err
	} else if string(start) != header {
		return fmt.Errorf("%s starts with %q, so it is damaged or a newer Cordon wrote it", s.indexPath(), start)
	}
	info, err := s.index.Stat()
	if err != nil {
		return err
	}
	sizes, torn := s.packSizes(), false
	err = s.readRows(info.Size(), func(p place) bool {
		whole := p.size > 0 && int64(p.offset)+int64(p.size) <= sizes[p.pack]
		torn = torn || !whole
		return whole
	})
	if err == nil && torn {
		// Rewrite the index now. Otherwise the next object would be written over the missing data, and
		// make the torn rows look valid.
		err = s.rewrite(s.places)
	}
	return err
}

func (s *Store) packSizes() map[uint32]int64 {
	sizes := map[uint32]int64{}
	entries, _ := os.ReadDir(filepath.Join(s.dir, "packs"))
	for _, entry := range entries {
		n, bad := strconv.ParseUint(entry.Name(), 10, 32)
		if info, err := entry.Info(); bad == nil && err == nil {
			sizes[uint32(n)] = info.Size()
		}
	}
	return sizes
}

// readRows takes in the index's whole rows, up to end.
func (s *Store) readRows(end int64, whole func(place) bool) error {
	rows := make([]byte, max(end-s.loaded, 0)/int64(rowSize)*int64(rowSize))
	if len(rows) == 0 {
		return nil
	}
	if _, err := s.index.ReadAt(rows, s.loaded); err != nil {
		return err
	}
	s.loaded += int64(len(rows))
	for ; len(rows) > 0; rows = rows[rowSize:] {
		numbers := rows[len(Hash{}):]
		p := place{binary.LittleEndian.Uint32(numbers), binary.LittleEndian.Uint32(numbers[4:]), binary.LittleEndian.Uint32(numbers[8:])}
		if whole(p) {
			s.note(Hash(rows), p)
		}
	}
	return nil
}

func appendRow(rows []byte, h Hash, p place) []byte {
	rows = append(rows, h[:]...)
	for _, n := range [...]uint32{p.pack, p.offset, p.size} {
		rows = binary.LittleEndian.AppendUint32(rows, n)
	}
	return rows
}

func (s *Store) note(h Hash, p place) {
	s.places[h], s.last = p, max(s.last, p.pack)
	if end := int64(p.offset) + int64(p.size); end > s.ends[p.pack] {
		s.size += end - s.ends[p.pack]
		s.ends[p.pack] = end
	}
}

// Size is how many bytes the packs and the index take.
func (s *Store) Size() int64 { return s.size + s.loaded }

// SizeOf is how much of [Store.Size] an object accounts for.
func (s *Store) SizeOf(h Hash) int64 {
	if p, ok := s.places[h]; ok {
		return int64(p.size) + int64(rowSize)
	}
	return 0
}

// Has reports whether the object is stored.
func (s *Store) Has(h Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.places[h]
	return ok || h == Hash{}
}

// Put stores data.
func (s *Store) Put(data []byte) (Hash, error) {
	h := Sum(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.places[h]; ok || len(data) == 0 {
		return h, nil
	}
	if s.tail == 0 {
		s.tail = s.last
	}
	if s.tail == 0 || s.ends[s.tail] >= packSize {
		s.tail = s.last + 1
	}
	p := place{s.tail, uint32(s.ends[s.tail]), uint32(len(data))}
	pack, err := s.open(p.pack, os.O_CREATE)
	if err == nil {
		_, err = pack.WriteAt(data, int64(p.offset))
	}
	if err == nil {
		s.note(h, p)
		s.pending = appendRow(s.pending, h, p)
	}
	return h, err
}

// PutFrom stores what r holds, which is at most [MaxSize], in a pack of its own. It holds little of it in memory.
func (s *Store) PutFrom(r io.Reader) (Hash, int64, error) {
	s.mu.Lock()
	if s.tail == 0 {
		s.tail = max(s.last, 1)
	}
	s.last = max(s.last, s.tail) + 1
	n := s.last
	s.mu.Unlock()
	pack, err := os.OpenFile(s.packPath(n), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return Hash{}, 0, err
	}
	h, size, err := SumOf(pack, r)
	err = errors.Join(err, pack.Close())
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.places[h]; known || err != nil || size == 0 {
		_ = os.Remove(s.packPath(n))
		return h, size, err
	}
	p := place{n, 0, uint32(size)}
	s.note(h, p)
	s.pending = appendRow(s.pending, h, p)
	return h, size, nil
}

// open returns a pack, which stays open until the turn ends. The caller holds the lock.
func (s *Store) open(n uint32, flag int) (pack *os.File, err error) {
	if pack = s.files[n]; pack == nil {
		if pack, err = os.OpenFile(s.packPath(n), os.O_RDWR|flag, 0o600); err == nil {
			s.files[n] = pack
		}
	}
	return pack, err
}

// CopyTo writes an object to w. If it returns [ErrDamaged], what it wrote is wrong.
func (s *Store) CopyTo(w io.Writer, h Hash) error {
	return s.read(h, func(r *io.SectionReader) (Hash, error) {
		sum, _, err := SumOf(w, r)
		return sum, err
	})
}

// Get returns an object.
func (s *Store) Get(h Hash) (data []byte, err error) {
	err = s.read(h, func(r *io.SectionReader) (Hash, error) {
		data = make([]byte, r.Size())
		n, err := r.ReadAt(data, 0)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return Sum(data[:n]), err
	})
	return data, err
}

func (s *Store) read(h Hash, use func(*io.SectionReader) (Hash, error)) error {
	if h == (Hash{}) {
		return nil
	}
	s.mu.Lock()
	p, known := s.places[h]
	pack, err := s.open(p.pack, 0)
	s.mu.Unlock()
	if !known {
		return ErrDamaged
	}
	var sum Hash
	if err == nil {
		sum, err = use(io.NewSectionReader(pack, int64(p.offset), int64(p.size)))
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && sum != h {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.places, h)
		s.damaged = true
		return ErrDamaged
	}
	return err
}

// Flush makes what this turn has stored known to other processes. The turn may go on afterwards.
// Objects that were found damaged are dropped, so that they are stored again when they are next met.
func (s *Store) Flush() (err error) {
	s.closePacks()
	switch {
	case s.damaged:
		if err = s.rewrite(s.places); err != nil {
			s.Close()
		}
		s.shrunk = true
	case len(s.pending) > 0:
		if _, err = s.index.WriteAt(s.pending, s.loaded); err != nil {
			s.Close()
		}
		s.loaded, s.pending = s.loaded+int64(len(s.pending)), nil
	}
	return err
}

func (s *Store) closePacks() {
	for _, pack := range s.files {
		_ = pack.Close()
	}
	clear(s.files)
	s.tail = 0
}

// Close forgets what was not flushed. The next turn loads the store again.
func (s *Store) Close() {
	s.closePacks()
	if s.index != nil {
		_ = s.index.Close()
	}
	s.index, s.pending, s.damaged = nil, nil, false
}

// rewrite replaces the index with one that has those places, and loads it.
func (s *Store) rewrite(places map[Hash]place) error {
	rows := bytes.Clone([]byte(header))
	for h, p := range places {
		rows = appendRow(rows, h, p)
	}
	if err := atomicfile.Replace(s.indexPath(), s.indexPath()+".new", atomicfile.Synced(rows)); err != nil {
		return err
	}
	return s.load()
}
