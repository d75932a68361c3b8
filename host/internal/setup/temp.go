package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
)

// Temp returns what the named agents keep in the temp folders while they run unconfined.
// The function gives the path that a variable holds.
func Temp(agents []string, path func(variable string) string) (t policy.AgentTemp) {
	uid := strconv.Itoa(os.Getuid())
	add := func(to *[]string, names ...string) {
		for _, dir := range []string{"/tmp", path("TMPDIR"), path("CLAUDE_CODE_TMPDIR"), path("XDG_RUNTIME_DIR")} {
			for _, name := range names {
				if full := filepath.Join(dir, strings.ReplaceAll(name, "UID", uid)); filepath.IsAbs(dir) && !slices.Contains(*to, full) {
					*to = append(*to, full)
				}
			}
		}
	}
	// A program made with Bun unpacks its native libraries under these names, and loads those that it finds there.
	const libraries = ".bun-UID-*"
	for _, agent := range agents {
		switch agent {
		case "claude":
			add(&t.Loaded, libraries, "claude-UID")
			add(&t.Scratchpads, "claude-UID")
			add(&t.SocketDirs, "cc-socks", "cc-socks-UID", "cc-daemon-UID")
		case "codex":
			add(&t.Loaded, "codex-bwrap-synthetic-mount-targets-UID")
			add(&t.SocketDirs, "codex-daemon-UID")
		case "opencode":
			add(&t.Loaded, libraries)
		}
	}
	return t
}

// Names returns the agents that have a set-up in Cordon's config folder.
func Names(configDir string) (names []string) {
	if configDir == "" {
		return nil
	}
	folders, _ := os.ReadDir(filepath.Join(configDir, agentsDir))
	for _, folder := range folders {
		name, _, _ := strings.Cut(folder.Name(), "-")
		names = append(names, name)
	}
	return names
}
