package claude

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// When a file tool uses a path, Claude Code loads the skills of each folder between the project and that path, and keeps
// them. A skill's front matter can name hooks, which run outside the sandbox. Only the project's own skills are protected.
const (
	skillsFolder = ".claude/skills"
	skillFile    = "SKILL.md"
	// maxSkill is how much of a skill is read.
	maxSkill = 1 << 20
)

// activeSkills returns the files of those skills that a tool's use of path would load, and that could start a program.
func activeSkills(project, path string, writes bool) (found []string) {
	real := leadsTo(path)
	for _, start := range slices.Compact([]string{path, real}) {
		for dir := filepath.Dir(start); dir != filepath.Dir(dir) && !sdk.Within(project, dir); dir = filepath.Dir(dir) {
			skills := filepath.Join(dir, skillsFolder)
			// The text that the tool is about to write may be loaded too.
			if writes && strings.EqualFold(filepath.Base(real), skillFile) && sdk.Within(real, leadsTo(skills)) {
				found = append(found, path)
			}
			entries, _ := os.ReadDir(skills)
			for _, entry := range entries {
				skill, name := filepath.Join(skills, entry.Name()), filepath.Join(entry.Name(), skillFile)
				if plugin := filepath.Join(skill, ".claude-plugin"); exists(plugin) {
					found = append(found, plugin)
				}
				file := filepath.Join(skills, name)
				text := readSkill(file)
				// A worktree has a copy of each of the project's own skills.
				foreign := startsPrograms(string(text)) && !bytes.Equal(text, readSkill(filepath.Join(project, skillsFolder, name)))
				if foreign || writes && isSame(file, real) {
					found = append(found, file)
				}
			}
		}
	}
	return found
}

func leadsTo(path string) string { return policy.Locate("/", path).Path }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isSame reports whether path is another name for real, which need not exist.
func isSame(path, real string) bool {
	first, errA := os.Stat(path)
	second, errB := os.Stat(real)
	return leadsTo(path) == real || errA == nil && errB == nil && os.SameFile(first, second)
}

// readSkill returns nothing for a file that is not there. Anything that is not an ordinary file, or is
// too long, is treated as front matter that never ends, and so as unsafe.
func readSkill(path string) []byte {
	file, err := regular.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() <= maxSkill {
		if text, err := io.ReadAll(io.LimitReader(file, maxSkill)); err == nil {
			return text
		}
	}
	return []byte("---\n" + path)
}

// startsPrograms reports whether a skill's front matter may name hooks or a shell. YAML has many ways to spell a key,
// so it is cleared only if each of its keys is a plain word at the start of a line.
func startsPrograms(skill string) bool {
	front, has := strings.CutPrefix(strings.TrimLeft(skill, "\ufeff \t\r\n"), "---")
	if !has {
		return false
	}
	keyed := false
	for line := range strings.FieldsFuncSeq(front, func(r rune) bool { return strings.ContainsRune("\n\r\u0085\u2028\u2029", r) }) {
		line = strings.TrimRight(line, " \t")
		text := strings.TrimLeft(line, " \t")
		key := strings.ToLower(plainKey().FindString(text))
		switch {
		case line == "---":
			return !keyed
		case key == "hooks:" || key == "shell:":
			return true
		case text == "" || text[0] == '#':
		case key != "" && text == line:
			keyed = true
		case !keyed || text == line && !strings.HasPrefix(line, "- "):
			return true
		}
	}
	return true
}

var plainKey = lazyre.New(`^[A-Za-z][\w-]*:`)
