// Package approvalinbox keeps approval requests in the state folder until a person answers them from another process.
//
// A waiting request is the file approvals/ID.json. Answering renames it to ID.VERDICT and giving up
// removes it. Only one of those can succeed, so an answer counts once and a late one finds nothing.
// Both need write access to the folder, which no confined command has.
package approvalinbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

const (
	waitingExt = "json"
	maxIDLen   = 128
)

// Inbox is the approval inbox of one state folder.
type Inbox struct{ dir string }

// At returns the inbox in stateDir. It creates nothing.
func At(stateDir string) Inbox { return Inbox{dir: filepath.Join(stateDir, "approvals")} }

// Request is a waiting request. Its JSON is that of `cordon approvals --json`.
// Only Prompt is safe to put on a terminal as it is.
type Request struct {
	ID            string    `json:"id"`
	Session       string    `json:"session"`
	Tool          string    `json:"tool"`
	Command       string    `json:"command,omitempty"`
	Path          string    `json:"path,omitempty"`
	Change        string    `json:"change,omitempty"`
	Workdir       string    `json:"workdir"`
	From          sdk.Mode  `json:"from"`
	To            sdk.Mode  `json:"to"`
	Justification string    `json:"justification"`
	Denials       []Denial  `json:"denials"`
	Prompt        string    `json:"prompt"`
	Created       time.Time `json:"created"`
	Expires       time.Time `json:"expires"`
	// Grants and Scopes are as in [sdk.ApprovalRequest].
	Grants []sdk.Grant `json:"grants,omitempty"`
	Scopes []sdk.Scope `json:"scopes,omitempty"`
}

// stored is a request's file.
type stored struct {
	Request
	// Version is absent from requests of the first release, whose waiting process holds only an flock.
	// From version 1 on, the waiting process holds the mark of [filelock.Hold].
	Version int `json:"version"`
}

const storedVersion = 1

// Denial is an operation that the session was refused shortly before it asked.
type Denial struct {
	Op   sdk.Op `json:"op"`
	Path string `json:"path"`
}

// List returns the requests that can still be answered, oldest first. It is never nil without an error.
func (b Inbox) List() ([]Request, error) {
	entries, err := os.ReadDir(b.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the approval inbox: %w", err)
	}
	waiting := []Request{}
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), "."+waitingExt)
		if !ok || !validID(id) || !entry.Type().IsRegular() {
			continue
		}
		req, ok, err := b.load(id)
		if err != nil {
			return nil, err
		}
		if ok {
			waiting = append(waiting, req)
		}
	}
	slices.SortFunc(waiting, func(x, y Request) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
	})
	return waiting, nil
}

// Holds reports whether a request has been posted, and is not yet answered or withdrawn. It is for the request's own host.
func (b Inbox) Holds(id string) bool {
	_, err := os.Lstat(b.path(id, waitingExt))
	return err == nil
}

// Desk returns a private inbox for one front end, whose requests nobody else lists. It creates nothing.
func (b Inbox) Desk(name string) (Inbox, error) {
	if !validID(name) {
		return Inbox{}, sdk.Errorf(sdk.ErrInvalidArgs, "the name %q must be 1 to %d letters, digits, - or _", name, maxIDLen)
	}
	return Inbox{dir: b.path(name, "desk")}, nil
}

// Dir is the inbox's folder.
func (b Inbox) Dir() string { return b.dir }

// Dismiss ends a waiting request with no answer.
func (b Inbox) Dismiss(id string) error {
	if !validID(id) {
		return notWaiting(id)
	}
	return os.Remove(b.path(id, waitingExt))
}

// Remove deletes a desk, with the requests on it.
func (b Inbox) Remove() error { return os.RemoveAll(b.dir) }

// answers are the verdicts that a person can give.
var answers = []sdk.Verdict{sdk.AllowedOnce, sdk.AllowedSession, sdk.AllowedWorkspace, sdk.Rejected}

// Answer ends a waiting request with [sdk.Rejected], or with the verdict of a scope that it offers.
// An ID that is not waiting is an [sdk.ErrInvalidArgs] error.
func (b Inbox) Answer(id string, verdict sdk.Verdict) error {
	if !slices.Contains(answers, verdict) {
		return sdk.NewError(sdk.ErrInvalidArgs, "%q is not an answer", verdict).
			WithFix("use %s or %s", sdk.AllowedOnce, sdk.Rejected)
	}
	if !validID(id) {
		return notWaiting(id)
	}
	req, ok, err := b.load(id)
	if err != nil {
		return err
	}
	if !ok {
		return notWaiting(id)
	}
	if scope := verdict.Scope(); scope != "" && scope != sdk.ScopeOnce && !slices.Contains(req.Scopes, scope) {
		return sdk.NewError(sdk.ErrGrantRefused, "the request %s cannot be allowed for the %s, and is still waiting", id, scope).
			WithFix("`cordon approvals` shows which answers the request accepts")
	}
	err = os.Rename(b.path(id, waitingExt), b.path(id, string(verdict)))
	if errors.Is(err, fs.ErrNotExist) {
		return notWaiting(id)
	}
	if err != nil {
		return sdk.NewError(sdk.ErrInternal, "cannot answer request %s", id).WithCause(err).
			WithFix("answering needs write access to the state folder, so do it outside any sandbox")
	}
	return nil
}

// load reads a request, and reports whether anyone still waits for its answer.
func (b Inbox) load(id string) (Request, bool, error) {
	f, err := os.OpenFile(b.path(id, waitingExt), os.O_RDONLY|filelock.OpenFlags, 0)
	// If a lease refuses the open, nobody is waiting: a waiting process has the file open for writing,
	// which rules out a lease.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
		return Request{}, false, nil
	}
	if err != nil {
		return Request{}, false, fmt.Errorf("cannot read the approval inbox: %w", err)
	}
	defer func() { _ = f.Close() }()
	marked := filelock.Held(f)
	if !marked && !filelock.FlockedByWriter(f) {
		return Request{}, false, nil
	}
	var req stored
	if err := json.NewDecoder(f).Decode(&req); err != nil {
		return Request{}, false, sdk.NewError(sdk.ErrInternal, "the approval request %s is damaged", sdk.Visible(f.Name())).
			WithCause(err).WithFix("remove it")
	}
	return req.Request, (marked || req.Version == 0) && req.ID == id && time.Now().Before(req.Expires), nil
}

func (b Inbox) path(id, ext string) string { return filepath.Join(b.dir, id+"."+ext) }

func notWaiting(id string) error {
	return sdk.NewError(sdk.ErrInvalidArgs,
		"no request %q is waiting: it was answered, withdrawn or timed out, or never existed", id).
		WithFix("`cordon approvals` lists the requests that are waiting")
}

// validID keeps an ID from naming anything but a file in the inbox.
func validID(id string) bool {
	return id != "" && len(id) <= maxIDLen && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	})
}
