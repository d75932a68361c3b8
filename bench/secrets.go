package main

import (
	"os"
	"path/filepath"
)

// withSecrets puts Go's source tree and a .env file in the folder $1, and some of the usual secrets in the home folder.
const withSecrets = `set -e
mkdir -p "$1" ~/.ssh ~/.aws && cp -r --no-preserve=mode "$2/src" "$1" && cd "$1" && git init -q
touch .env ~/.ssh/{config,known_hosts,id,id.pub} ~/.aws/credentials ~/.bash_history
echo _authToken=x >~/.npmrc`

// secrets times what hide_secrets adds: more rules and mounts, the search for .env files, and watching every open.
func (l *lab) secrets() error {
	dir := filepath.Join(l.dir, "secrets")
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := goRoot()
	if err == nil {
		err = l.run(nil, "bash", "-c", withSecrets, "bash", dir, root)
	}
	if err != nil {
		return err
	}
	for _, c := range []struct {
		title, script string
		rounds        int
	}{
		{"Secrets: one MCP call runs `true`, among Go's source tree", "true", 2 * l.rounds},
		{"Secrets: `grep -r` through Go's source tree", "grep -rl Copyright src >/dev/null", max(l.rounds/6, 1)},
	} {
		err := race(c.title, c.rounds,
			l.script("default", "", c.script, nil, "--workspace", dir), l.script("`hide_secrets`", "secrets", c.script, nil, "--workspace", dir))
		if l.stopServers(); err != nil {
			return err
		}
	}
	return nil
}
