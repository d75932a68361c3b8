package agenthome

import (
	"cmp"
	"slices"
)

func claude() Agent {
	answers := [][]string{
		{"hasCompletedOnboarding"}, {"lastOnboardingVersion"}, {"lastReleaseNotesSeen"}, {"theme"}, {"userID"},
		{"oauthAccount"}, {"primaryApiKey"}, {"customApiKeyResponses", "approved"}, {"projects", "*", "hasTrustDialogAccepted"},
	}
	return Agent{
		Name: "claude",
		places: []place{
			{variable: "CLAUDE_CONFIG_DIR", usual: ".claude", entries: slices.Concat(
				[]entry{
					{name: ".claude.json", how: saved, outside: ".claude.json", answers: answers},
					{name: ".config.json", how: saved, answers: answers},
					{name: "settings.json", how: saved, initial: "{}", edit: adaptClaude, answers: [][]string{
						{"theme"}, {"skipDangerousModePermissionPrompt"},
					}},
					{name: ".credentials.json", how: login, tokens: []string{"accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"}},
					{name: "plugins/installed_plugins.json", how: saved},
					{name: "plugins/known_marketplaces.json", how: saved},
					{name: "skills/*", how: linked, except: "synced"},
				},
				fixedEntries("CLAUDE.md", "keybindings.json", "agents/", "commands/", "hooks/", "output-styles/", "rules/", "themes/", "workflows/"),
				companions(),
			)},
			xdg("XDG_CACHE_HOME", ".cache", "claude-cli-nodejs"),
			xdg("XDG_STATE_HOME", ".local/state", "claude"),
		},
		elsewhere: []string{".local/share/claude", ".local/bin/claude", ".config/anthropic", "$CLAUDE_CODE_PLUGIN_CACHE_DIR"},
		keys:      []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
		set:       []string{"DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL=1"},
		quiet:     []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"},
		unset:     []string{"CLAUDE_CODE_TMPDIR", "CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"},
		flags:     []string{"--settings", `{"sandbox":{"enabled":false}}`},
		needs:     claudeNeeds,
	}
}

func adaptClaude(settings object, _ site) {
	// Otherwise Claude Code would register itself with the desktop, as the program that opens its links.
	settings["disableDeepLinkRegistration"] = "disable"
	if at(settings, "sandbox", "enabled") == true {
		put(settings, false, "sandbox", "enabled")
	}
}

func claudeNeeds(u user) needs {
	settings := u.settings("settings.json")
	getenv := func(name string) string { return cmp.Or(text(settings, "env", name), u.getenv(name)) }
	switch {
	case getenv("CLAUDE_CODE_USE_BEDROCK") != "":
		return needs{keys: []string{"AWS_BEARER_TOKEN_BEDROCK"}, urls: []string{getenv("ANTHROPIC_BEDROCK_BASE_URL")}}
	case getenv("CLAUDE_CODE_USE_FOUNDRY") != "":
		return needs{keys: []string{"ANTHROPIC_FOUNDRY_API_KEY"}, urls: []string{getenv("ANTHROPIC_FOUNDRY_BASE_URL")}}
	case getenv("CLAUDE_CODE_USE_VERTEX") != "":
		return needs{urls: []string{getenv("ANTHROPIC_VERTEX_BASE_URL")}}
	}
	urls := []string{cmp.Or(getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")}
	if at(u.settings(".credentials.json"), "claudeAiOauth") != nil {
		urls = append(urls, "https://platform.claude.com")
	}
	return needs{urls: urls}
}
