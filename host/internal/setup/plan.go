package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/sdk"
)

// Plan is a set-up or its removal, worked out and not yet written.
type Plan struct {
	// Guessed says that an earlier set-up had no receipt, so the values that it replaced are not known.
	Guessed bool

	pins Pins
	// files are the agent's settings and launchers, and records the receipt and the backups.
	files, records drafts
	// folders are removed afterwards if they are empty.
	folders  []string
	removing bool
}

// Difference is one file's part in a plan. A text is nil for a file that does not exist.
type Difference struct {
	Path          string
	Before, After *string
}

// Differences returns what the plan does to the agent's settings and launchers.
func (p *Plan) Differences() (found []Difference) {
	text := func(c content) *string {
		if !c.exists {
			return nil
		}
		return new(string(c.text))
	}
	for _, d := range p.files.changed() {
		found = append(found, Difference{d.path, text(d.was), text(d.will)})
	}
	return found
}

// Dir is the folder of the receipt and the backups.
func (p *Plan) Dir() string { return p.pins.Dir }

// Create adds a new file to the plan that is not part of the set-up, and stays when that is removed.
func (p *Plan) Create(path, text string) error {
	d, err := p.records.open(path)
	if err == nil && !d.was.exists {
		d.will = content{exists: true, text: []byte(text), mode: 0o644}
	}
	return err
}

// Commit writes the plan. The receipt is written first and removed last, so that a crash leaves no edit
// without a receipt.
func (p *Plan) Commit() error {
	defer removeEmpty(append(p.folders, p.pins.Dir, filepath.Dir(p.pins.Dir)))
	if p.removing {
		return slices.Concat(p.files, p.records).changed().commit()
	}
	return slices.Concat(p.records, p.files).changed().commit()
}

// Install plans a set-up, which replaces any earlier one.
func Install(a Agent, way Way, pins Pins) (*Plan, error) {
	if err := pins.vet(); err != nil {
		return nil, err
	}
	p := &Plan{pins: pins.of(a)}
	changes, err := way.Changes(p.pins)
	if err != nil {
		return nil, err
	}
	old, err := p.earlier(a)
	if err != nil {
		return nil, err
	}
	next := receipt{Version: receiptVersion, Way: way.Name, Pins: pins, Files: byFile(changes), Folders: old.Folders}
	next.Loaded = a.loaded(pins.Machine)
	for _, e := range old.Files {
		if i := slices.IndexFunc(next.Files, e.sameChanges); i >= 0 && !p.Guessed && len(e.faults()) == 0 {
			next.Files[i] = e
		} else if err := p.reverse(e); err != nil {
			return nil, err
		}
	}
	for i := range next.Files {
		if e := &next.Files[i]; e.After == "" {
			if err := p.apply(e); err != nil {
				return nil, err
			}
			next.Folders = append(next.Folders, missingFolders(e.Path)...)
		}
	}
	slices.Sort(next.Folders)
	next.Folders = slices.Compact(next.Folders)
	p.folders = next.Folders
	text, err := json.MarshalIndent(next, "", "  ")
	if err != nil {
		return nil, err
	}
	return p, p.record(receiptName, content{exists: true, text: append(text, '\n'), mode: 0o600})
}

// Remove plans taking a set-up out.
func Remove(a Agent, m Machine) (*Plan, error) {
	p := &Plan{pins: Pins{Machine: m}.of(a), removing: true}
	old, err := p.earlier(a)
	if err != nil {
		return nil, err
	}
	for _, e := range old.Files {
		if err := p.reverse(e); err != nil {
			return nil, err
		}
	}
	p.folders = old.Folders
	return p, p.record(receiptName, content{})
}

func (p *Plan) record(name string, c content) error {
	d, err := p.records.open(filepath.Join(p.pins.Dir, name))
	if err == nil {
		d.will = c
	}
	return err
}

func byFile(changes []Change) (entries []entry) {
	for _, c := range changes {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.Path == c.File.Path })
		if i < 0 {
			i, entries = len(entries), append(entries, entry{File: c.File})
		}
		entries[i].Edits = append(entries[i].Edits, edit{Change: c})
	}
	return entries
}

func (e entry) sameChanges(other entry) bool {
	return e.File == other.File && slices.EqualFunc(e.Edits, other.Edits, func(a, b edit) bool { return a.equal(b.Change) })
}

// earlier returns the receipt of the set-up that is in place. If there is no receipt, it reconstructs
// one from the marks in the files.
func (p *Plan) earlier(a Agent) (*receipt, error) {
	r, err := readReceipt(p.pins.Dir)
	if r != nil || err != nil && !errors.Is(err, errDamaged) {
		return r, err
	}
	r = &receipt{Files: traces(a, p.pins)}
	p.Guessed = len(r.Files) > 0
	return r, nil
}

// traces returns the changes of each way that has left its mark.
func traces(a Agent, pins Pins) (found []entry) {
	for _, way := range a.Ways {
		changes, _ := way.Changes(pins)
		if slices.ContainsFunc(changes, pins.left) {
			// A key that is only ever replaced was the user's, and its value may have been too.
			found = append(found, byFile(slices.DeleteFunc(changes, func(c Change) bool { return c.Op == opReplace }))...)
		}
	}
	return found
}

// left reports whether the place of a change has the mark of a set-up in it.
func (p Pins) left(c Change) bool {
	if c.Op == opWrite {
		now, _ := read(c.File.Path)
		return p.marks(now.text)
	}
	var now json.RawMessage
	return p.marks(c.Value) && c.File.Get(&now, c.Key...) && p.marks(now)
}

func (f File) parse(c content) (document.Document, error) {
	doc, err := document.Parse(c.text, f.Syntax)
	if err != nil {
		return nil, f.unfit(err)
	}
	return doc, nil
}

func (f File) unfit(cause error) error {
	return fileError("edit", f.Path, errors.New(sdk.Visible(cause.Error()))).WithFix("no file was changed; correct it, and try again")
}

func (p *Plan) apply(e *entry) error {
	d, err := p.files.open(e.Path)
	if err != nil {
		return err
	}
	before := d.will
	if e.whole() {
		d.will = content{exists: true, text: []byte(text(e.Edits[0].Value)), mode: e.Edits[0].Mode}
	} else if d.will, err = e.edit(before); err != nil {
		return err
	}
	e.Before, e.After, e.Mode = digest(before.text), digest(d.will.text), before.mode
	if !before.exists {
		return nil
	}
	e.Backup = fmt.Sprintf("backup-%.8s-%s", digest([]byte(e.Path)), filepath.Base(e.Path))
	return p.record(e.Backup, content{exists: true, text: before.text, mode: 0o600})
}

func (e *entry) edit(c content) (content, error) {
	doc, err := e.parse(c)
	if err != nil {
		return c, err
	}
	for i := range e.Edits {
		if e.Edits[i], err = e.Edits[i].apply(doc); err != nil {
			return c, e.unfit(err)
		}
	}
	if !slices.ContainsFunc(e.Edits, func(e edit) bool { return !e.Idle }) {
		return c, nil
	}
	if !c.exists {
		c.exists, c.mode = true, 0o600
	}
	c.text = doc.Bytes()
	return c, nil
}

// reverse gives a file its old bytes if nobody has edited it since, and otherwise takes out only what is ours.
func (p *Plan) reverse(e entry) error {
	d, err := p.files.open(e.Path)
	if err != nil {
		return err
	}
	var original content
	if e.Backup != "" {
		// A backup that is lost or damaged fails the test of its digest.
		original, _ = read(filepath.Join(p.pins.Dir, e.Backup))
		if err := p.record(e.Backup, content{}); err != nil {
			return err
		}
	}
	untouched := digest(d.will.text) == e.After
	switch {
	case !d.will.exists:
	case e.whole() && (untouched || p.pins.marks(d.will.text)):
		if d.will = original; original.exists {
			d.will.mode = e.Mode
		}
	case e.whole():
	case untouched && e.Backup == "":
		d.will = content{}
	case untouched && digest(original.text) == e.Before:
		d.will.text = original.text
	default:
		d.will.text, err = e.takeOut(d.will, p.pins)
	}
	return err
}

func (e entry) takeOut(c content, pins Pins) ([]byte, error) {
	doc, err := e.parse(c)
	if err != nil {
		return nil, err
	}
	before := doc.Get(nil)
	for _, made := range slices.Backward(e.Edits) {
		if err := made.reverse(doc, pins); err != nil {
			return nil, e.unfit(err)
		}
	}
	if document.Equal(before, doc.Get(nil)) {
		return c.text, nil
	}
	return doc.Bytes(), nil
}
