package agenthome

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/regular"
)

// loan is a login of the user's, and its copy in a home. A refresh token may work only once, so whichever
// side renews the login, the other must learn of it, or the user is logged out.
type loan struct {
	home *Home
	// theirs is the user's file, and ours the copy, relative to the home's own part.
	theirs, ours string
	// tokens are the keys that travel back, if any do.
	tokens []string
}

const (
	// settleEvery is how long one side may go on with a token that the other has used up.
	settleEvery = time.Second
	// maxToken bounds a token's length.
	maxToken = 16 << 10
)

func (f filling) lend(e entry, theirs, ours string) error {
	// The path is resolved once, so that a link which changes later leads the loan nowhere else.
	l := &loan{home: f.Home, theirs: canonical(theirs), ours: ours}
	content, err := f.readTheirs(theirs)
	if err != nil || content == nil {
		return errors.Join(err, l.end())
	}
	if holdsAny(decode(ours, content), e.tokens) {
		l.tokens, f.rules.SharesLogin = e.tokens, true
	}
	f.loans = append(f.loans, l)
	if f.own.read(ours) == nil {
		return l.give(content)
	}
	return l.settle()
}

// note is the name of the file that holds the hash of the user's login, as the home last had it.
func (l *loan) note() string { return strings.ReplaceAll(l.ours, "/", "-") + ".sha256" }

func hash(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

func (l *loan) give(content []byte) error {
	if err := l.home.own.write(l.ours, content, 0o600); err != nil {
		return err
	}
	return l.home.notes.write(l.note(), hash(content), 0o600)
}

// end removes the copy. A login that was made in the home, by a user who has none outside, is not a copy, and stays.
func (l *loan) end() error {
	if l.home.notes.read(l.note()) == nil {
		return nil
	}
	return errors.Join(l.home.own.remove(l.ours), l.home.notes.remove(l.note()))
}

// settle brings the side that is behind up to date. If both have changed, the user's file wins.
func (l *loan) settle() error {
	theirs, err := regular.Read(l.theirs, maxFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.end()
	case err != nil || len(theirs) == 0:
		// An empty file is one that an agent is about to fill.
		return err
	case !bytes.Equal(hash(theirs), l.home.notes.read(l.note())):
		return l.give(theirs)
	}
	ours := l.home.own.read(l.ours)
	if bytes.Equal(ours, theirs) {
		return nil
	}
	renewed, err := edited(l.ours, theirs, func(login object) { renew(login, decode(l.ours, ours), l.tokens) })
	if err != nil || bytes.Equal(renewed, theirs) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(l.theirs))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := (folder{root}).write(filepath.Base(l.theirs), renewed, 0o600); err != nil {
		return err
	}
	return l.home.notes.write(l.note(), hash(renewed), 0o600)
}

// renew replaces the tokens that login has with those at the same keys of from. It adds no key, and changes no other:
// some kinds of login name a program, or an address from which settings are fetched.
func renew(login, from object, tokens []string) {
	// Another account's tokens are not a renewal, and would not work with the rest of the entry.
	for _, key := range []string{"account_id", "accountId", "enterpriseUrl", "serverUrl"} {
		if was := text(login, key); was != "" && was != text(from, key) {
			return
		}
	}
	for key, old := range login {
		if inner, ok := old.(object); ok {
			other, _ := from[key].(object)
			renew(inner, other, tokens)
		} else if slices.Contains(tokens, key) && canReplace(old, from[key]) {
			login[key] = from[key]
		}
	}
}

func canReplace(old, fresh any) bool {
	switch fresh := fresh.(type) {
	case json.Number:
		_, ok := old.(json.Number)
		return ok && len(fresh) <= maxToken
	case string:
		_, ok := old.(string)
		odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'`$\\{}", r) }
		return ok && fresh != "" && len(fresh) <= maxToken && !strings.ContainsFunc(fresh, odd)
	}
	return false
}

func holdsAny(login object, tokens []string) bool {
	for key, value := range login {
		if inner, _ := value.(object); value != nil && slices.Contains(tokens, key) || holdsAny(inner, tokens) {
			return true
		}
	}
	return false
}

func (h *Home) settle() (err error) {
	for _, l := range h.loans {
		err = errors.Join(err, l.settle())
	}
	return err
}

// Follow keeps the logins in step until ctx ends. [Home.Close] tries once more, and reports a failure.
func (h *Home) Follow(ctx context.Context) {
	if len(h.loans) == 0 {
		return
	}
	ticker := time.NewTicker(settleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = h.inTurn(h.settle)
		}
	}
}
