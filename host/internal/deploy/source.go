package deploy

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon/examples"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/sdk"
)

// maxSize is the limit on a deployment file.
const maxSize = 1 << 20

// source is the text of a deployment file, and where it came from.
type source struct {
	// path is empty for the built-in file.
	path string
	text []byte
	eval *hcl.EvalContext
}

func (s *source) name() string { return cmp.Or(s.path, "(built-in deploy.hcl)") }

// dir is what relative paths start from.
func (s *source) dir() string { return filepath.Dir(cmp.Or(s.path, "/")) }

// DefaultPath returns where the deployment file is looked for when none is named.
func DefaultPath() (string, error) {
	// A relative value is ignored, because it would let the current folder, often a cloned repository,
	// choose its own sandbox.
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		dir, err := home.Dir()
		if err != nil {
			return "", invalid("there is no config folder").WithCause(err).
				WithFix("set HOME or XDG_CONFIG_HOME to an absolute path")
		}
		base = filepath.Join(dir, ".config")
	}
	return filepath.Join(base, "cordon", "deploy.hcl"), nil
}

func builtIn() *source { return &source{text: []byte(examples.Deploy), eval: newEvalContext()} }

func findSource(src Source, defaultPath string) (*source, error) {
	switch {
	case src.Exact && src.Path == "":
		return builtIn(), nil
	case src.Exact:
		return readSource(src.Path, "this session last ran with that file, so restore it, or name another with --config")
	case src.Path != "":
		return readSource(src.Path, "check the path, or write a new file with `cordon init`")
	}
	if fromEnv := os.Getenv("CORDON_CONFIG"); fromEnv != "" {
		return readSource(fromEnv, "it is named by CORDON_CONFIG; correct or unset that")
	}
	// The built-in file may allow more than the user's, so it is used only if the user's file is certainly absent.
	if defaultPath == "" || absent(defaultPath) {
		return builtIn(), nil
	}
	return readSource(defaultPath, "repair it, or name another with --config")
}

// absent is false for a path behind a dangling link, as when its volume is not mounted.
func absent(path string) bool {
	missing := func(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
	if _, err := os.Lstat(path); !missing(err) {
		return false
	}
	dir := filepath.Dir(path)
	_, err := os.Stat(dir)
	return err == nil || dir != path && absent(dir)
}

func readSource(path, fix string) (*source, error) {
	fail := func(cause error) (*source, error) {
		if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
			cause = pathErr.Err
		}
		return nil, invalid("cannot read the deployment file %s", sdk.Visible(path)).WithCause(cause).WithFix("%s", fix)
	}
	expanded, err := expandHome(path)
	if err != nil {
		return fail(err)
	}
	abs, err := filepath.Abs(expanded)
	if err != nil {
		return fail(err)
	}
	// O_NONBLOCK, so that a FIFO is refused rather than waited for.
	file, err := os.OpenFile(abs, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fail(err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return fail(errors.New("it is not a regular file"))
	}
	raw, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return fail(err)
	}
	if len(raw) > maxSize {
		return nil, invalid("the deployment file %s is over the limit of 1 MiB", sdk.Visible(abs)).
			WithFix("check that it is the right file, or shorten it")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return fail(err)
	}
	// HCL would keep a CR inside a here-document, and so inside a hook's command. It would also
	// run a comment on past a lone CR, and silently drop what an editor shows as the next line.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	return &source{path: abs, text: []byte(lines), eval: newEvalContext()}, nil
}

func defaultPluginDirs() []string {
	exe, err := os.Executable()
	if err != nil {
		return nil
	}
	if real, err := filepath.EvalSymlinks(exe); err == nil {
		exe = real
	}
	dir := filepath.Dir(exe)
	return []string{dir, filepath.Join(dir, "..", "libexec", "cordon")}
}
