//go:build linux || darwin

package snapshotlocal

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cordon/cordon/plugins/internal/snapshotlocal/objects"
	"github.com/cordon/cordon/sdk"
)

// recordVersion is that of the files in open/ and sessions/.
const recordVersion = 1

// callID names a call among all that share a store.
type callID struct {
	Session string `json:"session"`
	Call    int64  `json:"call"`
}

// hexHash is a hash in JSON.
type hexHash objects.Hash

func (h hexHash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

func (h *hexHash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("not a hash")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// record is what is stored of a call: in open/ while it runs, and in sessions/ afterwards.
type record struct {
	Version int `json:"version"`
	callID
	Label      string    `json:"label"`
	Began      time.Time `json:"began"`
	Undoes     int64     `json:"undoes,omitzero"`
	Unfinished bool      `json:"unfinished,omitzero"`
	// Before is the snapshot at the call's start. Once the call has ended, only its listings are kept.
	Before hexHash `json:"before,omitzero"`

	// While the call runs: the process that began it, and the calls that have run within it.
	Owner     string   `json:"owner,omitzero"`
	NoCommand bool     `json:"no_command,omitzero"`
	Inner     []callID `json:"inner,omitzero"`

	// These fields are set once the call has ended.
	Ended       time.Time `json:"ended,omitzero"`
	Changes     hexHash   `json:"changes,omitzero"`
	Interrupted bool      `json:"interrupted,omitzero"`
	Ceded       []cession `json:"ceded,omitzero"`
}

// cession is the changes during a call that belong to one that ran within it.
type cession struct {
	Call    int64   `json:"call"`
	Changes hexHash `json:"changes"`
}

// ceded returns what a call left to others.
func (w *workspace) ceded(r record) (all changes) {
	for _, to := range r.Ceded {
		list, _ := readChanges(w.store, objects.Hash(to.Changes))
		all = append(all, list...)
	}
	return all
}

func (w *workspace) openPath(id callID) string {
	return filepath.Join(w.dir, "open", fmt.Sprintf("%s.%d", id.Session, id.Call))
}

func (w *workspace) recordPath(id callID) string {
	return filepath.Join(w.dir, "sessions", id.Session, strconv.FormatInt(id.Call, 10))
}

func readRecord(path string) (r record, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if r.Version != recordVersion {
		return r, fmt.Errorf("%s has version %d, and this Cordon reads version %d", path, r.Version, recordVersion)
	}
	return r, nil
}

// readRecords returns those in a folder, in the order of their calls. It leaves out what a kill left half written.
func readRecords(dir string) (records []record) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if r, err := readRecord(filepath.Join(dir, entry.Name())); err == nil && entry.Name() != draftName {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.Call, b.Call) })
	return records
}

// create writes the record to a file that does not exist yet.
func (r record) create(path string) error {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	if err == nil {
		if err = os.WriteFile(path, data, 0o600); err != nil {
			_ = os.Remove(path)
		}
	}
	return err
}

const draftName = ".new"

// replace writes the record whole or not at all.
func (r record) replace(path string) error {
	draft := filepath.Join(filepath.Dir(path), draftName)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = r.create(draft)
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (r record) public(list, ceded changes) sdk.Record {
	out := sdk.Record{
		Call: r.Call, Label: r.Label, Time: r.Began, Ended: r.Ended,
		Undoes: r.Undoes, Unfinished: r.Unfinished, Interrupted: r.Interrupted,
	}
	list.summarise(&out, ceded)
	return out
}

// load returns a finished call's record, and its changes.
func (w *workspace) load(id callID) (record, changes, error) {
	r, err := readRecord(w.recordPath(id))
	if err != nil {
		return r, nil, err
	}
	list, err := readChanges(w.store, objects.Hash(r.Changes))
	return r, list, err
}
