package approvalinbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/filelock"
	"github.com/cordon/cordon/sdk"
)

const (
	// pollInterval is short compared with a person's reaction time. Polling works on every file system.
	pollInterval = 25 * time.Millisecond
	// staleAfter keeps the sweep from removing a file that its writer has created but not yet locked.
	staleAfter = time.Minute
)

// Wait posts req and returns its answer: [sdk.Cancelled] if ctx ends first, and
// [sdk.Unavailable] if nobody answers within timeout. It leaves no file behind.
func (b Inbox) Wait(ctx context.Context, req sdk.ApprovalRequest, timeout time.Duration) (sdk.Verdict, error) {
	if !validID(req.ID) {
		return sdk.Unavailable, sdk.Errorf(sdk.ErrInvalidArgs, "the request ID %q must be 1 to %d letters, digits, - or _", req.ID, maxIDLen)
	}
	f, err := b.post(newRequest(req, time.Now().UTC(), timeout))
	if err != nil {
		return sdk.Unavailable, fmt.Errorf("cannot put the request in the approval inbox: %w", err)
	}
	defer func() { _ = f.Close() }()

	b.await(ctx, req.ID, timeout)
	verdict := b.withdraw(req.ID, f)
	if ctx.Err() != nil {
		return sdk.Cancelled, nil
	}
	return verdict, nil
}

func newRequest(req sdk.ApprovalRequest, now time.Time, timeout time.Duration) Request {
	denials := make([]Denial, len(req.Denials))
	for i, d := range req.Denials {
		denials[i] = Denial{Op: d.Op, Path: d.Path}
	}
	return Request{
		ID: req.ID, Session: req.Session, Tool: req.Tool,
		Command: req.Command, Path: req.Path, Change: req.Change, Workdir: req.Workdir,
		From: req.From, To: req.To, Justification: req.Justification, Denials: denials,
		Prompt: req.Prompt, Created: now, Expires: now.Add(timeout), Grants: req.Grants, Scopes: req.Scopes,
	}
}

// post makes the request appear whole, and returns its file, held for as long as it is open.
func (b Inbox) post(req Request) (*os.File, error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return nil, err
	}
	b.sweep()
	return filelock.Publish(b.path(req.ID, waitingExt), func(f *os.File) error {
		// The first release's `cordon approve` looks for an flock. On NFS the mark is itself an flock,
		// so taking this second one fails, which does no harm.
		_ = filelock.Flock(f, filelock.Exclusive)
		return json.NewEncoder(f).Encode(stored{Request: req, Version: storedVersion})
	})
}

// await returns when the request has left the inbox, or it is time to give up.
func (b Inbox) await(ctx context.Context, id string, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if _, err := os.Lstat(b.path(id, waitingExt)); errors.Is(err, fs.ErrNotExist) {
				return
			}
		}
	}
}

// withdraw closes the request to answers, and returns the one that it got. Only the posted file itself
// counts: another file of the same name is not an answer.
func (b Inbox) withdraw(id string, posted *os.File) sdk.Verdict {
	unanswered := os.Remove(b.path(id, waitingExt)) == nil
	own, ownErr := posted.Stat()
	result := sdk.Unavailable
	for _, verdict := range answers {
		path := b.path(id, string(verdict))
		if info, err := os.Lstat(path); !unanswered && err == nil && ownErr == nil && os.SameFile(own, info) {
			result = verdict
		}
		_ = os.Remove(path)
	}
	return result
}

// sweep removes what waiters that were killed left behind.
func (b Inbox) sweep() {
	entries, _ := os.ReadDir(b.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || time.Since(info.ModTime()) < staleAfter {
			continue
		}
		f, err := os.OpenFile(filepath.Join(b.dir, entry.Name()), os.O_RDONLY|filelock.OpenFlags, 0)
		if err != nil {
			continue
		}
		if !filelock.Held(f) && !filelock.FlockedByWriter(f) {
			_ = os.Remove(f.Name())
		}
		_ = f.Close()
	}
}
