package denial

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// Ledger collects a command's denials. It keeps each once, keeps at most [sdk.MaxDenials], and leaves
// out the attempts that programs make in passing and can do without.
type Ledger struct {
	// ConfigHome is the command's user configuration folder, where Go keeps its telemetry.
	ConfigHome string
	entries    []entry
}

type entry struct {
	sdk.Denial
	// probe marks an attempt that programs often survive. It is reported only if the command fails.
	probe bool
}

// Program is the process that made a call.
type Program struct {
	// Path is its executable, and Args are the arguments after its name.
	Path string
	Args []string
}

func (p Program) isOneOf(names ...string) bool { return slices.Contains(names, filepath.Base(p.Path)) }

// Add records a denial. program is asked only when it matters.
func (l *Ledger) Add(d sdk.Denial, program func() Program) {
	follows := func(earlier entry) bool {
		return earlier.Op == sdk.OpMkdir && d.Op == sdk.OpCreate && sdk.Within(filepath.Dir(d.Path), earlier.Path)
	}
	if slices.ContainsFunc(l.entries, follows) {
		return
	}
	added := entry{d, isNamespaceProbe(d, program)}
	// Probes have a limit of their own, so that they cannot crowd out the other denials.
	alike := 0
	for _, e := range l.entries {
		if e.probe == added.probe {
			alike++
		}
	}
	if alike < sdk.MaxDenials && !slices.Contains(l.entries, added) && !l.inPassing(d, program) {
		l.entries = append(l.entries, added)
	}
}

// Denials returns the denials to report, which depend on whether the command failed.
func (l *Ledger) Denials(succeeded bool) (denials []sdk.Denial) {
	for _, e := range l.entries {
		if (!succeeded || !e.probe) && len(denials) < sdk.MaxDenials && !slices.Contains(denials, e.Denial) {
			denials = append(denials, e.Denial)
		}
	}
	return denials
}

// isNamespaceProbe recognises a program that tries to make a namespace, and has a fallback if it
// cannot. A launcher has no fallback, so it counts only if it merely runs true.
func isNamespaceProbe(d sdk.Denial, program func() Program) bool {
	mapsIDs := sdk.Within(d.Path, "/proc") && slices.Contains([]string{"uid_map", "gid_map", "setgroups"}, filepath.Base(d.Path))
	if d.Op != sdk.OpMount && !mapsIDs {
		return false
	}
	p := program()
	return !p.isOneOf(launchers...) || len(p.Args) > 0 && filepath.Base(p.Args[len(p.Args)-1]) == "true"
}

var (
	// processKnobs are files in /proc through which a program tunes itself.
	processKnobs = []string{"comm", "oom_score_adj"}
	// lookupSockets are tried by the C library, which falls back to plain files or stays silent.
	lookupSockets = []string{"/run/nscd", "/var/run/nscd", "/run/systemd/userdb"}
	// logSockets are tried by programs that log on the side, and by the loggers, which do nothing else.
	logSockets = []string{"/run/systemd/journal", "/dev/log"}
	loggers    = []string{"logger", "systemd-cat"}
	// launchers exist to run a program in namespaces.
	launchers = []string{"unshare", "nsenter", "bwrap", "podman", "buildah", "rootlesskit", "runc", "crun"}
	// literalTools change only the files that they are told to, and so try nothing in passing.
	literalTools = strings.Fields(
		"bash dash sh zsh busybox coreutils tee choom cp mv rm rmdir mkdir touch install ln chmod sed tar unzip rsync git")
)

func (l *Ledger) inPassing(d sdk.Denial, program func() Program) bool {
	in := func(dir string) bool { return sdk.Within(d.Path, dir) }
	telemetry := filepath.Join(l.ConfigHome, "go", "telemetry")
	switch {
	case d.Op == sdk.OpRead:
		return false
	case d.Op == sdk.OpConnect:
		return slices.ContainsFunc(lookupSockets, in) || slices.ContainsFunc(logSockets, in) && !program().isOneOf(loggers...)
	case d.Op == sdk.OpLink && strings.Contains(d.Path, "/objects/"):
		// A local clone links objects when it can, and copies them when it cannot.
		return program().isOneOf("git")
	case d.Op == sdk.OpWrite && strings.Contains(d.Path, "/modules-2/metadata-") && filepath.Ext(d.Path) == ".bin":
		// Gradle opens the indexes of its read-only cache for writing first, and then for reading.
		return program().isOneOf("java")
	case d.Path == "/dev/tty":
		return true
	case strings.Contains(d.Path+"/", "/__pycache__/"):
		return (d.Op == sdk.OpMkdir || d.Op == sdk.OpCreate) && cachesBytecode(program())
	case strings.HasSuffix(d.Path, ".git/opencode"):
		// opencode notes the project's id there at each start, and works it out again if it cannot.
		return strings.Contains(filepath.Base(program().Path), "opencode")
	case strings.Contains(d.Path+"/", "/dconf/"), d.Op == sdk.OpMkdir && filepath.Base(d.Path) == ".cache":
		// When gsettings reads a desktop setting, it also asks to be told of changes, and works without that.
		p := program()
		return p.isOneOf("gsettings") && len(p.Args) > 0 && p.Args[0] == "get"
	case in("/proc") && filepath.Base(d.Path) == "mem":
		// gdb writes to a process through ptrace instead.
		return strings.Contains(filepath.Base(program().Path), "gdb")
	case in("/proc") && filepath.Base(d.Path) == "coredump_filter":
		// Claude Code has the shell of every command set it.
		return true
	case in("/proc"):
		return slices.Contains(processKnobs, filepath.Base(d.Path)) && !program().isOneOf(literalTools...)
	case in(telemetry), d.Op == sdk.OpMkdir && sdk.Within(telemetry, d.Path) && isGoTool(program()):
		return countsUsage(program())
	}
	return false
}

// cachesBytecode reports whether a program may be caching Python bytecode in passing. It is false for a
// program whose job is to write there. Any other program may have Python built in.
func cachesBytecode(p Program) bool {
	return !p.isOneOf(literalTools...) && !slices.Contains(p.Args, "compileall") && !slices.Contains(p.Args, "py_compile")
}

// countsUsage reports whether a program may be updating Go's telemetry counters in passing. It is false
// for a program whose job is to change the telemetry settings.
func countsUsage(p Program) bool {
	return !p.isOneOf(literalTools...) && (len(p.Args) < 2 || p.Args[0] != "telemetry")
}

func isGoTool(p Program) bool {
	return p.isOneOf("go", "gofmt", "gopls") || strings.Contains(p.Path, "/pkg/tool/")
}
