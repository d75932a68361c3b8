package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// listedPath is one entry of a list of paths in a policy block.
type listedPath struct {
	field
	// written is the entry's text, and path what it came to: absolute, or relative to the workspace.
	written, path string
}

// notice records something that loads but is likely not what was meant.
func (d *decoder) notice(at hcl.Range, format string, args ...any) {
	d.notices = append(d.notices, sdk.Visible(fmt.Sprintf("%s:%d: ", d.name(), at.Start.Line)+fmt.Sprintf(format, args...)))
}

// pathEntry returns a reader of one entry, which resolve turns into a path.
func (d *decoder) pathEntry(resolve func(string) (string, error)) func(field) (string, bool) {
	return func(f field) (string, bool) {
		return d.checked(func(entry string) (string, error) {
			if err := policy.CheckPath(entry); err != nil {
				return "", err
			}
			path, err := resolve(entry)
			if err == nil {
				d.listed = append(d.listed, listedPath{f, entry, path})
			} else if slip, found := policy.FindSlip(entry); found {
				err = invalid("%q %s", entry, slip.What).WithFix("%s", slip.Fix)
			}
			return path, err
		})(f)
	}
}

// pathOrPattern reads one entry of hide or protect.
func (d *decoder) pathOrPattern(f field) (string, bool) {
	entry, ok := d.checked(func(entry string) (string, error) { return entry, policy.CheckPattern(entry) })(f)
	if !ok {
		return "", false
	}
	if !policy.IsPattern(entry) {
		return d.pathEntry(expandHome)(f)
	}
	if slip, found := policy.FindPatternSlip(entry); found {
		d.notice(f.expr.Range(), "the %s pattern %q %s; %s", f.name, entry, slip.What, slip.Fix)
	}
	return entry, true
}

// noteSlips gives a notice for each entry that names nothing and looks mistyped.
func (d *decoder) noteSlips(root string) {
	for _, entry := range d.listed {
		if _, found := policy.FindSlip(entry.written); !found {
			continue
		}
		path := entry.path
		if !filepath.IsAbs(path) {
			path = join(root, path)
		}
		// The part of the path that exists is taken to be intended, however odd it looks. Only the rest
		// of the entry is checked.
		there := path
		for ; there != filepath.Dir(there); there = filepath.Dir(there) {
			if _, err := os.Lstat(there); err == nil {
				break
			}
		}
		rest := strings.TrimPrefix(path, there)
		if len(rest) > len(entry.written) {
			rest = entry.written
		}
		if slip, found := policy.FindSlip(rest); found {
			d.notice(entry.expr.Range(), "the %s entry %q names nothing that exists, and %s; %s",
				entry.name, entry.written, slip.What, slip.Fix)
		}
	}
}
