package policy

import "strings"

// gitSetting is one line of a git config file. Its section and key are in lower case.
type gitSetting struct {
	section, subsection, key, value string
}

// namesPath reports whether the setting leads to another file that git runs or reads config from.
func (s gitSetting) namesPath() bool {
	switch s.section {
	case "core":
		return s.key == "hookspath" || s.key == "worktree" || s.key == "fsmonitor"
	case "include", "includeif":
		return s.key == "path"
	case "submodule":
		return s.key == "path" || s.key == "url"
	}
	return false
}

// parseGitConfig returns the settings that name paths. Asking git would cost
// more than a whole call, and would run it, unconfined, on files that a command wrote.
// Where git would reject the file, it skips the line.
func parseGitConfig(text string) []gitSetting {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\xef\xbb\xbf"), "\r\n", "\n")
	var settings []gitSetting
	var s gitSetting
	for {
		if text = strings.TrimLeft(text, " \t\r\n"); text == "" {
			return settings
		}
		if text[0] == '[' {
			s.section, s.subsection, text = gitSection(text[1:])
			continue
		}
		end := strings.IndexAny(text, "=\n#;")
		if end < 0 || text[end] != '=' {
			_, text, _ = strings.Cut(text, "\n")
			continue
		}
		s.key = strings.ToLower(strings.TrimSpace(text[:end]))
		s.value, text = gitValue(text[end+1:])
		if s.namesPath() && nameable(s.value) && !strings.ContainsRune(s.subsection, 0) {
			settings = append(settings, s)
		}
	}
}

// gitSection parses what follows a "[". A setting may follow on the same line.
func gitSection(text string) (section, subsection, rest string) {
	end := strings.IndexAny(text, "]\"\n")
	if end < 0 {
		return "", "", ""
	}
	section = strings.ToLower(strings.TrimSpace(text[:end]))
	if text[end] != '"' {
		section, subsection, _ = strings.Cut(section, ".")
		return section, subsection, text[end+1:]
	}
	var name []byte
	for end++; end < len(text) && text[end] != '"' && text[end] != '\n'; end++ {
		if text[end] == '\\' && end+1 < len(text) {
			end++
		}
		name = append(name, text[end])
	}
	return section, string(name), strings.TrimPrefix(text[end:], `"]`)
}

// gitValue parses what follows an "=": quotes, escapes, continued lines and a trailing comment.
func gitValue(text string) (value, rest string) {
	var out []byte
	quoted, kept := false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(out[:kept]), rest
		case !quoted && (c == ' ' || c == '\t'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			if at := strings.IndexByte("ntb", text[i]); at >= 0 {
				out = append(out, "\n\t\b"[at])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), ""
}

// gitPointer returns the git folder that the text of a .git file names.
func gitPointer(text string) (string, bool) {
	rest, ok := strings.CutPrefix(text, "gitdir: ")
	rest = gitLine(rest)
	return rest, ok && rest != ""
}

// gitLine returns the path in one of git's one-line files, or "".
func gitLine(text string) string {
	if text = strings.TrimRight(text, "\r\n"); nameable(text) {
		return text
	}
	return ""
}

// nameable reports whether the kernel would accept path.
func nameable(path string) bool {
	return path != "" && len(path) < maxPath && !strings.ContainsRune(path, 0)
}
