package setup

import (
	_ "embed"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/setup/document"
	"github.com/cordon/cordon/sdk"
)

func opencodeOwn() Way {
	return Way{Name: OwnTools, Changes: opencodeOwnChanges, Check: opencodePure, Notes: []string{
		opencodeAsks, fileRaces, ownNetwork,
		"opencode's formatters and language servers are turned off, since they would run the project's programs outside the sandbox.",
	}}
}

// opencodeShell is the start of opencode's shell. With no argument it is a terminal that the user has opened.
const opencodeShell = `[ $# -gt 0 ] || exec "${SHELL:-/bin/sh}"
[ "$1" != -c ] || shift
`

//go:embed opencode_plugin.ts
var opencodePlugin string

// opencodeLaunchers is what the plugin must know of the set-up.
type opencodeLaunchers struct {
	Shell string `json:"shell"`
	Hook  string `json:"hook"`
	// Guards are the keys of the permissions that deny opencode's tools until the plugin has loaded.
	Guards []string `json:"guards"`
}

func opencodeOwnChanges(p Pins) ([]Change, error) {
	settings := opencodeSettings(p.Machine)
	if settings.Get(new(string), "permission") {
		return nil, sdk.NewError(sdk.ErrInvalidConfig, `"permission" in %s is one word, which leaves no place for Cordon's rules`, sdk.Visible(settings.Path)).
			WithFix(`write it as {"*": THAT_WORD}, which means the same`)
	}
	// These are patterns, so that they follow the user's own rules for each tool and do not replace them.
	l := opencodeLaunchers{
		Shell: filepath.Join(p.Dir, "shell"), Hook: filepath.Join(p.Dir, "hook"), Guards: []string{"bas?", "edi?", "rea?", "gre?", "glo?"},
	}
	plugin := Header("//") + strings.Replace(opencodePlugin, "LAUNCHERS", string(document.Encode(l)), 1)
	changes := []Change{
		p.launcher(l.Shell, opencodeShell, "opencode-shell", `"$@"`),
		p.launcher(l.Hook, "", "opencode-hook", `"$@"`),
		Write(filepath.Join(opencodeFolder(p.Machine), "plugins", "cordon.ts"), plugin, 0o644),
	}
	for _, guard := range l.Guards {
		changes = append(changes, settings.Set("deny", "permission", guard))
	}
	return changes, nil
}
