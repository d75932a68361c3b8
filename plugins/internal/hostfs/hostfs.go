// Package hostfs implements the fs seam on the host's own files, either enforcing the policy or ignoring it.
//
// A path is walked one name at a time from directory handles, with every link read and followed here
// rather than by the kernel. The policy is asked about the names that the walk really took, and the
// operation then uses the last handle, so swapping a folder for a link afterwards redirects nothing.
package hostfs

import (
	"context"
	"errors"
	"hash/maphash"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cordon/cordon/sdk"
)

// maxPath is the kernel's PATH_MAX.
const maxPath = 4096

// service implements [sdk.FS].
type service struct {
	fenced bool
	// Changes to one path take turns, so that the second sees the first as a new version.
	seed  maphash.Seed
	turns [64]sync.Mutex
}

// Fenced returns a file system that enforces each call's policy.
func Fenced() sdk.FS { return &service{fenced: true, seed: maphash.MakeSeed()} }

// Unfenced returns a file system that ignores the policy.
func Unfenced() sdk.FS { return &service{seed: maphash.MakeSeed()} }

// Features returns those that both file systems honour.
func Features() []sdk.Feature {
	return []sdk.Feature{sdk.FeatureCaseFolding, sdk.FeaturePatterns, sdk.FeatureKeepFormat, sdk.FeatureImages, sdk.FeatureRehearse}
}

func (s *service) Traits(context.Context) (sdk.Traits, error) {
	return sdk.Traits{Confines: s.fenced, World: sdk.HostWorld, Features: sdk.NewFeatureSet(Features()...)}, nil
}

// admit checks a request, and returns the [fence] that enforces its policy.
func (s *service) admit(path string, policy sdk.Policy) (fence, error) {
	switch {
	case len(path) >= maxPath:
		return fence{}, sdk.Errorf(sdk.ErrInvalidArgs, "the path is %d bytes long, and the limit is %d", len(path), maxPath-1)
	case strings.ContainsRune(path, 0):
		return fence{}, sdk.NewError(sdk.ErrInvalidArgs, "the path %s holds a NUL character", sdk.Visible(path)).
			WithFix("remove it")
	case !filepath.IsAbs(path):
		return fence{}, sdk.Errorf(sdk.ErrInvalidArgs, "the path %q is not absolute", path)
	case !s.fenced:
		return newFence(sdk.Policy{Mode: sdk.DangerFullAccess}), nil
	}
	if err := policy.Validate(); err != nil {
		return fence{}, err
	}
	return newFence(policy), nil
}

// takeTurn waits for other changes to a canonical path, and returns the end of the turn.
func (s *service) takeTurn(path string) func() {
	turn := &s.turns[maphash.String(s.seed, path)%uint64(len(s.turns))]
	turn.Lock()
	return turn.Unlock
}

// failed gives an error of the operating system's a code and a subject. Coded errors pass through.
func failed(verb, path string, err error) error {
	if _, coded := errors.AsType[*sdk.Error](err); coded || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return sdk.Errorf(sdk.ErrCancelled, "the call was cancelled, and %s is as it was", sdk.Visible(path))
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return sdk.Errorf(sdk.ErrFSFailed, "cannot %s %s: %v; this is the operating system's refusal, not the sandbox's", verb, sdk.Visible(path), err)
}
