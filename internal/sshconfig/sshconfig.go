// Package sshconfig finds the files that OpenSSH's configuration includes.
package sshconfig

import (
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/lazyre"
)

var (
	includeLine = lazyre.New(`(?im)^[ \t]*include[ \t=]+(.*)$`)
	word        = lazyre.New(`(?:"[^"]*"|'[^']*'|\\.|\S)+`)
)

// Included returns the existing paths that a file's Include lines name, whatever Host or Match they are under.
// A relative one starts from dir, and "~" is home. It also returns the folders that ssh must list in order to find them.
func Included(content, dir, home string) (paths, listed []string) {
	for _, line := range includeLine().FindAllStringSubmatch(content, -1) {
		for _, pattern := range word().FindAllString(line[1], -1) {
			if pattern[0] == '#' {
				break
			}
			pattern = strings.NewReplacer(`"`, "", `'`, "").Replace(pattern)
			if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
				pattern = filepath.Join(home, rest)
			} else if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(dir, pattern)
			}
			matches, _ := filepath.Glob(pattern)
			paths = append(paths, matches...)
			if strings.ContainsAny(filepath.Base(pattern), "*?[") {
				listed = append(listed, filepath.Dir(pattern))
			}
		}
	}
	return paths, listed
}
