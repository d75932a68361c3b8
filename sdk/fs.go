package sdk

import "context"

// FS is the seam behind the file tools. Paths are absolute, and may still hold
// symbolic links and "..", which resolve as the kernel resolves them.
//
// A confining FS refuses to write wherever [Policy.Decide] gives anything but
// [AccessWrite], and to read where it gives [AccessHidden], with
// [ErrFSSandboxDenied], before any other check.
type FS interface {
	// Traits says which file system the plugin works on, and whether it enforces the policy.
	Traits(ctx context.Context) (Traits, error)
	// Locate returns the canonical form of a path. The last elements of the path need not exist. The
	// host uses the result to remember which files a session has read.
	Locate(ctx context.Context, path string, policy Policy) (string, error)
	// Read returns a range of lines from a text file.
	Read(ctx context.Context, req ReadRequest) (ReadResult, error)
	// Write creates or replaces a file, atomically, making its parents.
	Write(ctx context.Context, req WriteRequest) (WriteResult, error)
	// Edit replaces text in a file, atomically, and changes no other byte.
	Edit(ctx context.Context, req EditRequest) (WriteResult, error)
}

// MaxFileSize is the largest file that can be written or edited.
const MaxFileSize = 64 << 20

// MaxImageSize is the largest image that a read returns. In base64 it is 5 MB, a common limit of model APIs.
const MaxImageSize = 3_750_000

// Version is an opaque token that changes when a file does.
type Version string

// ReadRequest asks for lines Offset to Offset+Limit-1, counted from 1. Both are at least 1.
type ReadRequest struct {
	Path          string
	Offset, Limit int
	Policy        Policy
	// Images asks for a PNG, JPEG, GIF or WebP file to come back whole, as [ReadResult.Image].
	// One past [MaxImageSize] is [ErrFSTooLarge]. See [FeatureImages].
	Images bool
}

// ReadResult is a range of lines from a file. To limit its size, it may hold fewer lines than were asked for.
type ReadResult struct {
	// Path is canonical.
	Path    string
	Version Version
	Lines   []Line
	// More is true if the file has more lines after these.
	More bool
	// TotalLines is the number of lines in the file, when More is false.
	TotalLines int
	// Image is set in place of the lines, if the request allowed it and the file is one.
	Image *Image
}

// Image is the whole of an image file.
type Image struct {
	// MediaType is "image/png", "image/jpeg", "image/gif" or "image/webp".
	MediaType string
	Data      []byte
}

// Line is one line, without its ending or a byte order mark.
type Line struct {
	Text string
	// Omitted is the number of bytes cut from the end of a long line.
	Omitted int
}

// WriteRequest asks for a file to hold Content.
type WriteRequest struct {
	Path string
	// Expected, if set, is the canonical path that a person approved. If Path leads anywhere else the
	// call fails with [ErrFSStaleVersion]. Check this on the same open handles that the write then
	// uses, because a command may replace a folder with a link at any moment.
	Expected string
	Content  []byte
	// Observed is the version that the session last saw, or empty if it has not
	// read the file. An existing file is changed only if that is still its version.
	Observed Version
	Policy   Policy
	// KeepFormat asks to keep the two things about the replaced file that a read does not show: its byte order mark and
	// its line endings. The line endings are not kept if Content has a CRLF of its own. See [FeatureKeepFormat].
	KeepFormat bool
	// Rehearse asks only whether the change would fail. Nothing is changed, and the path is checked
	// against the policy as it would be for a read. See [FeatureRehearse].
	Rehearse bool
}

// EditRequest asks for Old to be replaced with New. Old must occur exactly once, unless All is set,
// which replaces every occurrence.
type EditRequest struct {
	Path     string
	Old, New string
	All      bool
	// Expected, Observed and Rehearse are as in [WriteRequest].
	Expected string
	Observed Version
	Policy   Policy
	Rehearse bool
}

// WriteResult is a finished write or edit.
type WriteResult struct {
	// Path is canonical.
	Path    string
	Version Version
	Created bool
	// Replacements counts what an edit replaced.
	Replacements int
	// KeptCRLF and KeptBOM say what [WriteRequest.KeepFormat] added to the content.
	KeptCRLF, KeptBOM bool
}
