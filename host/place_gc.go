package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

func placeKey(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:16])
}

// storedKey is the key of a stored session's own place. A session that is removed and made again gets another.
func storedKey(owner string, h sessionlog.Header) string {
	return placeKey(fmt.Sprint(owner, "\x00", h.ID, "\x00", h.Created.UnixNano()))
}

func (s *Store) placesDir() string { return filepath.Join(s.dir, "places") }

// ownerLink is a symbolic link whose text is the state folder's [sdk.PlaceRequest.Owner]. Its name has the format's version.
func (s *Store) ownerLink() string { return filepath.Join(s.placesDir(), "owner-1") }

// UsesPlaces reports whether any session of this state folder has had a place of its own, such as a pod.
func (s *Store) UsesPlaces() bool {
	_, err := os.Lstat(s.ownerLink())
	return err == nil
}

// placeOwner is random, since two machines may have one name, and must not take each other's places for orphans.
func (r *Runtime) placeOwner() (string, error) {
	if known := r.owner.Load(); known != nil {
		return *known, nil
	}
	err := os.MkdirAll(r.store.placesDir(), 0o700)
	if err == nil {
		err = os.Symlink(placeKey(rand.Text()), r.store.ownerLink())
	}
	owner := ""
	if err == nil || errors.Is(err, fs.ErrExist) {
		owner, err = os.Readlink(r.store.ownerLink())
	}
	if err != nil {
		return "", errPlacesDir(err)
	}
	r.owner.Store(&owner)
	return owner, nil
}

func errPlacesDir(cause error) error {
	return sdk.NewError(sdk.ErrSessionUnavailable, "the state folder cannot keep a record of the session's place").WithCause(cause).
		WithFix("point CORDON_STATE_DIR at a writable folder")
}

const markSuffix = ".live"

func (s *Store) placeMark(key string) string { return filepath.Join(s.placesDir(), key+markSuffix) }

// markPlace shows that a process is using a place, until the file is closed.
func (s *Store) markPlace(key string) (*os.File, error) {
	file, err := filelock.Publish(s.placeMark(key), func(*os.File) error { return nil })
	if err != nil {
		return nil, errPlacesDir(err)
	}
	return file, nil
}

// placeOf returns the key in a stored session's log, or "" if the session has no place. A subagent's log has its parent's key.
func (s *Store) placeOf(id string) (string, error) {
	header, err := s.logs().Header(id)
	if err != nil || header.Version < sessionlog.PlacesSince {
		return "", err
	}
	for event, err := range s.logs().Events(id) {
		if err != nil {
			return "", err
		}
		payload, _ := sessionlog.Decode(event.Type, event.Data)
		if place, ok := payload.(*sessionlog.PlaceSet); ok {
			return place.Key, nil
		}
	}
	return "", nil
}

// storedPlaces returns the keys that stored sessions have, and the IDs of the sessions whose key cannot be read.
func (s *Store) storedPlaces() (keys, damaged map[string]bool, _ error) {
	logs, err := s.logs().List()
	keys, damaged = map[string]bool{}, map[string]bool{}
	for id := range logs {
		if key, err := s.placeOf(id); err != nil {
			damaged[id] = true
		} else if key != "" {
			keys[key] = true
		}
	}
	return keys, damaged, err
}

// Remove is [Store.Remove]. If the deployment gives sessions places, it also deletes the session's place,
// with its files, unless another session shares that place, as a subagent's does.
func (r *Runtime) Remove(ctx context.Context, id string) error {
	key, unreadable := r.store.placeOf(id)
	if err := r.store.Remove(id); err != nil || r.places == nil || key == "" && unreadable == nil {
		return err
	}
	shared, _, err := r.store.storedPlaces()
	if err = cmp.Or(unreadable, err); err == nil && !shared[key] {
		err = r.places.Remove(ctx, key)
	}
	if err != nil {
		return sdk.NewError(sdk.CodeOf(err), "the session %s is removed, but its place is not", id).WithCause(err).
			WithFix("the place ends once it has been idle, and `cordon gc` removes it sooner")
	}
	return nil
}

// RemoveOrphans deletes the places that were made for this state folder and whose sessions are gone, and returns them.
// It goes on after a failure. Under a deployment that gives sessions no places there are none.
func (r *Runtime) RemoveOrphans(ctx context.Context, dryRun bool) ([]sdk.PlaceInfo, error) {
	if r.places == nil || !r.store.UsesPlaces() {
		return nil, nil
	}
	owner, err := r.placeOwner()
	if err != nil {
		return nil, err
	}
	// The places are listed before the sessions. A session is recorded before its place is made, so no
	// new place can then look like an orphan.
	places, err := r.places.Owned(ctx, owner)
	if err != nil {
		return nil, err
	}
	keys, damaged, err := r.store.storedPlaces()
	if err != nil {
		return nil, err
	}
	marks, err := os.ReadDir(r.store.placesDir())
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		key, isMark := strings.CutSuffix(mark.Name(), markSuffix)
		if isMark && filelock.HeldAt(r.store.placeMark(key)) {
			keys[key] = true
		} else if isMark && !dryRun {
			_ = os.Remove(r.store.placeMark(key))
		}
	}

	var removed []sdk.PlaceInfo
	var errs []error
	for _, place := range places {
		if keys[place.Key] || damaged[place.Session] {
			continue
		}
		if !dryRun {
			if err := r.places.Remove(ctx, place.Key); err != nil {
				errs = append(errs, err)
				continue
			}
		}
		removed = append(removed, place)
	}
	return removed, errors.Join(errs...)
}
