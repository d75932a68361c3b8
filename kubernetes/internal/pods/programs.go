package pods

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/cordon/cordon/sdk"
)

const (
	// programsFolder lies beside the plugin's program, and holds linux-ARCH/NAME.gz for each of [programNames].
	programsFolder = "cordon-pod"
	// imageBuilds is where an image may bring builds, each in a folder named by its digest, so that none need be sent.
	imageBuilds   = "/usr/libexec/cordon-pod"
	unpackProgram = "cordon-unpack"
	installFix    = "install the package cordon-kubernetes, or run `make install-kubernetes`"
)

// programNames are sorted, so that `cat *.gz | sha256sum` gives the digest of a build.
var programNames = []string{"cordon-inside", unpackProgram, "landlock-run", "net-run", "ns-run"}

// architectures gives Go's name for each value of bash's HOSTTYPE.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// programs are the programs that run in a pod.
type programs struct {
	dir string

	mu sync.Mutex
	// builds keep their files open, so that an upgrade cannot mix two of them.
	builds map[string]*build
}

// build is the programs for one architecture, compressed.
type build struct {
	// digest names their folder in the pod.
	digest string
	files  map[string]*io.SectionReader
}

func findPrograms(dir string, protect func(string)) (*programs, error) {
	if dir == "" {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return nil, configError("programs", "cannot find this plugin's own file: %v; set programs to the folder %s", err, programsFolder)
		}
		dir = filepath.Join(filepath.Dir(self), programsFolder)
	}
	for _, arch := range architectures {
		if _, err := os.Stat(filepath.Join(dir, "linux-"+arch, programNames[0]+".gz")); err == nil {
			protect(dir)
			return &programs{dir: dir, builds: map[string]*build{}}, nil
		}
	}
	return nil, configError("programs", "%s does not hold the programs that run in a pod; %s, or set programs to the folder %s that `make build-kubernetes` makes",
		sdk.Visible(dir), installFix, programsFolder)
}

// buildFor returns the programs for a pod whose bash has that HOSTTYPE.
func (p *programs) buildFor(machine string) (*build, error) {
	arch := architectures[machine]
	if arch == "" {
		return nil, sdk.NewError(sdk.ErrImageUnavailable, "Cordon has no programs for the pod's architecture, %s", brief(machine)).
			WithFix("choose amd64 or arm64 nodes, with a nodeSelector in pod_template")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.builds[arch]; b != nil {
		return b, nil
	}
	b, sum := &build{files: map[string]*io.SectionReader{}}, sha256.New()
	for _, name := range programNames {
		file, err := os.Open(filepath.Join(p.dir, "linux-"+arch, name+".gz"))
		var size int64
		if err == nil {
			size, err = io.Copy(sum, file)
		}
		if err != nil {
			return nil, sdk.NewError(sdk.ErrPlaceUnavailable, "cannot read the programs for an %s pod", arch).WithCause(err).WithFix(installFix)
		}
		b.files[name] = io.NewSectionReader(file, 0, size)
	}
	b.digest = hex.EncodeToString(sum.Sum(nil)[:16])
	p.builds[arch] = b
	return b, nil
}

func (b *build) open(name string) io.Reader { return io.NewSectionReader(b.files[name].Outer()) }

// send writes a program's size on a line, and then the program, compressed.
func (b *build) send(to io.Writer, name string) error {
	if _, err := fmt.Fprintln(to, b.files[name].Size()); err != nil {
		return err
	}
	_, err := io.Copy(to, b.open(name))
	return err
}

// sendEscaped writes cordon-unpack for bash's `printf %b`, in pieces. Each follows a line with its size, and an empty one is the last.
func (b *build) sendEscaped(to io.Writer) error {
	unzipped, err := gzip.NewReader(b.open(unpackProgram))
	if err != nil {
		return err
	}
	for {
		plain, err := io.ReadAll(io.LimitReader(unzipped, 16<<10))
		if err != nil {
			return err
		}
		var piece []byte
		for i, c := range plain {
			switch {
			case c == 0 && i+1 < len(plain) && (plain[i+1] < '0' || plain[i+1] > '7'):
				piece = append(piece, `\0`...)
			// Bash uses the bytes 1 and 127 for its own quoting.
			case c <= 1 || c == 127 || c == '\\':
				piece = fmt.Appendf(piece, `\x%02x`, c)
			default:
				piece = append(piece, c)
			}
		}
		if _, err := fmt.Fprintf(to, "%d\n%s", len(piece), piece); err != nil || len(piece) == 0 {
			return err
		}
	}
}
