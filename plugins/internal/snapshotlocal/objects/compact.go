package objects

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
)

// Compact drops every object but those to keep. A pack is removed only once what it held is safe
// elsewhere, so a kill or a full disk loses nothing. Call [Store.Flush] first.
func (s *Store) Compact(keep map[Hash]bool) error {
	kept, live := map[Hash]place{}, map[uint32]int64{}
	for h, p := range s.places {
		if keep[h] {
			kept[h] = p
			live[p.pack] += int64(p.size)
		}
	}
	// A pack whose objects are nearly all kept is not worth copying.
	moving := slices.DeleteFunc(slices.Collect(maps.Keys(kept)), func(h Hash) bool {
		return live[kept[h].pack] >= s.ends[kept[h].pack]-s.ends[kept[h].pack]/16
	})
	slices.SortFunc(moving, func(a, b Hash) int {
		return cmp.Or(cmp.Compare(kept[a].pack, kept[b].pack), cmp.Compare(kept[a].offset, kept[b].offset))
	})
	var err error
	for next := s.last + 1; len(moving) > 0 && err == nil; next++ {
		moving, err = s.repack(next, moving, kept)
	}
	s.closePacks()
	// Even after a failure, keep the objects that were moved, and remove the packs that hold nothing to
	// keep. On a full disk, that is what makes room.
	if failed := s.rewrite(kept); failed != nil {
		s.Close()
		return errors.Join(err, failed)
	}
	// The new index must outlive a power cut before the old packs go.
	if dir, err := os.Open(s.dir); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	for n := range s.packSizes() {
		if s.ends[n] == 0 {
			err = errors.Join(err, os.Remove(s.packPath(n)))
		}
	}
	return err
}

// repack fills the new pack n with the first of the objects, notes their places, and returns the rest.
func (s *Store) repack(n uint32, moving []Hash, places map[Hash]place) ([]Hash, error) {
	pack, err := os.OpenFile(s.packPath(n), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	moved, buffer := map[Hash]place{}, make([]byte, 64<<10)
	for end := uint32(0); len(moving) > 0 && end < packSize && err == nil; moving = moving[1:] {
		from := places[moving[0]]
		var source *os.File
		if source, err = s.open(from.pack, 0); err == nil {
			section := io.NewSectionReader(source, int64(from.offset), int64(from.size))
			_, err = io.CopyBuffer(io.NewOffsetWriter(pack, int64(end)), section, buffer)
		}
		moved[moving[0]] = place{n, end, from.size}
		end += from.size
	}
	if err = errors.Join(err, pack.Sync(), pack.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(pack.Name()))
	}
	maps.Copy(places, moved)
	return moving, nil
}
