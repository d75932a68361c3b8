package audit

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/internal/lull"
	"github.com/cordon/cordon/sdk"
)

// journalVersion is the format of a journal's file.
const journalVersion = 1

// journal keeps a baseline in the state folder for as long as a call runs under it. Other hosts
// with the same root learn from it what is not the user's, and add to it what they have disarmed.
// If the host is killed, the next one finds the file unheld, and finishes the audit.
type journal struct {
	dir, prefix string
	path        string
	file        *os.File
	// read is how much of the file this host knows.
	read int64
	// line is the encoded entry for the policy of the last call that opened the file. The next nearly always has the same.
	line   []byte
	lineOf reach
}

// journalEntry is one line of a journal. The first has the baseline.
type journalEntry struct {
	Version  int      `json:"version,omitempty"`
	Accepted []string `json:"accepted,omitempty"`
	// Rules and Named are the policy of a call. Paths are bytes, since they need not be UTF-8.
	Rules []journalRule `json:"rules,omitempty"`
	Named [][]byte      `json:"named,omitempty"`
	// Findings are another host's.
	Findings []Finding `json:"findings,omitempty"`
}

type journalRule struct {
	Path   []byte     `json:"path"`
	Access sdk.Access `json:"access"`
	Kind   sdk.Kind   `json:"kind"`
	Source sdk.Source `json:"source"`
}

// peer is what another host's journal says.
type peer struct {
	baseline *baseline
	reach    reach
}

func newJournal(stateDir, root string) journal {
	return journal{dir: filepath.Join(stateDir, "audits"), prefix: digest(root) + "-"}
}

func callEntry(policy sdk.Policy, named []string) (entry journalEntry) {
	for _, r := range policy.Rules {
		entry.Rules = append(entry.Rules, journalRule{[]byte(r.Path), r.Access, r.Kind, r.Source})
	}
	for _, path := range named {
		entry.Named = append(entry.Named, []byte(path))
	}
	return entry
}

// open goes on without a file if none can be made. The session learns by other means that the state
// folder is not writable.
func (j *journal) open(b *baseline, policy sdk.Policy, named []string) {
	// Bytes and strings always encode.
	if call := (reach{policies: []sdk.Policy{policy}, named: named}); !call.samePolicies(j.lineOf) {
		j.line, _ = json.Marshal(callEntry(policy, named))
		j.lineOf = call
	}
	first, _ := json.Marshal(journalEntry{Version: journalVersion, Accepted: slices.Collect(maps.Keys(b.accepted))})
	text := slices.Concat(first, []byte{'\n'}, j.line, []byte{'\n'})
	j.read = int64(len(text))
	j.path = filepath.Join(j.dir, j.prefix+rand.Text()[:12]+".json")
	if os.MkdirAll(j.dir, 0o700) == nil {
		j.file, _ = filelock.Publish(j.path, func(f *os.File) error {
			_, err := f.Write(text)
			return err
		})
	}
}

// appendEntry does nothing if the journal has gone.
func appendEntry(path string, entry journalEntry) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = json.NewEncoder(f).Encode(entry), f.Close()
	}
}

// decodeEntries returns the entries on whole lines, and the length of those lines.
func decodeEntries(data []byte) (entries []journalEntry, length int) {
	length = bytes.LastIndexByte(data, '\n') + 1
	for line := range bytes.Lines(data[:length]) {
		var entry journalEntry
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries, length
}

func (j *journal) close() {
	if j.file != nil {
		_ = os.Remove(j.path)
		// The last close frees the file's blocks, which no result need wait for.
		file := j.file
		lull.Await(func() { _ = file.Close() })
		j.file = nil
	}
}

// others returns the paths of this root's other journals.
func (j *journal) others() (paths []string) {
	files, _ := os.ReadDir(j.dir)
	for _, file := range files {
		if path := filepath.Join(j.dir, file.Name()); strings.HasPrefix(file.Name(), j.prefix) && path != j.path {
			paths = append(paths, path)
		}
	}
	return paths
}

// tell hands findings to the other hosts, whose calls may have caused them.
func (j *journal) tell(findings []Finding) {
	for _, path := range j.others() {
		appendEntry(path, journalEntry{Findings: findings})
	}
}

// news returns what other hosts have told this one since it last asked.
func (j *journal) news() (findings []Finding) {
	if j.file == nil {
		return nil
	}
	data, _ := io.ReadAll(io.NewSectionReader(j.file, j.read, math.MaxInt32))
	entries, length := decodeEntries(data)
	j.read += int64(length)
	for _, entry := range entries {
		findings = append(findings, entry.Findings...)
	}
	return findings
}

// readJournal returns a journal's version, and what it says if that is this format.
// A file that a crash left empty has no version, and says nothing of what was the user's.
func readJournal(path string) (p *peer, version int) {
	data, _ := os.ReadFile(path)
	entries, _ := decodeEntries(data)
	if len(entries) == 0 {
		return nil, 0
	}
	if version = entries[0].Version; version != journalVersion {
		return nil, version
	}
	p = &peer{baseline: newBaseline()}
	for _, key := range entries[0].Accepted {
		p.baseline.accepted[key] = true
	}
	for _, entry := range entries {
		policy, named := sdk.Policy{Mode: sdk.WorkspaceWrite}, []string{}
		for _, r := range entry.Rules {
			policy.Rules = append(policy.Rules, sdk.Rule{Path: string(r.Path), Access: r.Access, Kind: r.Kind, Source: r.Source})
		}
		for _, path := range entry.Named {
			named = append(named, string(path))
		}
		p.reach.add(policy, named)
	}
	return p, version
}

// meet adds the journal of each running host to peers, and reports whether any was new.
// It hands each abandoned journal to finish, and then removes it, unless a later Cordon wrote it.
func (j *journal) meet(peers map[string]*peer, finish func(*peer)) (more bool) {
	for _, path := range j.others() {
		if peers[path] != nil {
			continue
		}
		// A host that ends normally removes its journal before it releases it. So a journal that is not
		// held here, and can still be read afterwards, was abandoned.
		held := filelock.HeldAt(path)
		p, version := readJournal(path)
		switch {
		case p != nil && held:
			peers[path], more = p, true
		case p != nil:
			finish(p)
		}
		if !held && version <= journalVersion {
			_ = os.Remove(path)
		}
	}
	return more
}
