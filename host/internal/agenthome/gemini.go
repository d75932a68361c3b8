package agenthome

import (
	"cmp"
	"slices"
)

func gemini() Agent {
	return Agent{
		Name: "gemini",
		places: []place{{variable: "GEMINI_CLI_HOME", sub: ".gemini", beside: []string{".agents", ".env"}, entries: slices.Concat(
			[]entry{
				{name: "settings.json", how: saved, initial: "{}", edit: adaptGemini, answers: [][]string{
					{"security", "auth", "selectedType"}, {"ui", "theme"},
				}},
				{name: "trustedFolders.json", how: saved, movedBy: "GEMINI_CLI_TRUSTED_FOLDERS_PATH", answers: [][]string{{"*"}}},
				{name: ".env", foundInPlace: true},
				{name: "trusted_hooks.json", how: saved},
				{name: "policy_integrity.json", how: saved},
				{name: "extension_integrity.json", how: saved},
				{name: "mcp-server-enablement.json", how: saved},
				{name: "google_accounts.json", how: saved, answers: [][]string{{"active"}}},
				// Google's refresh tokens stay valid when they are used, so none of these need travel back.
				{name: "oauth_creds.json", how: login},
				{name: "gemini-credentials.json", how: login},
				{name: "mcp-oauth-tokens.json", how: login},
			},
			fixedEntries("GEMINI.md", "keybindings.json", "agents/", "commands/", "extensions/", "hooks/", "policies/", "skills/"),
			companions(),
		)}},
		elsewhere: []string{".agents", ".env"},
		keys:      []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY_AUTH_MECHANISM"},
		set:       []string{"GEMINI_SANDBOX=false"},
		unset:     []string{"GEMINI_CLI_TRUSTED_FOLDERS_PATH"},
		needs:     geminiNeeds,
	}
}

func adaptGemini(settings object, s site) {
	put(settings, false, "general", "enableAutoUpdate")
	if at(settings, "security", "toolSandboxing") == true {
		put(settings, false, "security", "toolSandboxing")
	}
	if s.offline {
		put(settings, false, "general", "enableAutoUpdateNotification")
		put(settings, false, "privacy", "usageStatisticsEnabled")
	}
}

func geminiNeeds(u user) needs {
	switch text(u.settings("settings.json"), "security", "auth", "selectedType") {
	case "oauth-personal":
		return needs{urls: []string{"https://cloudcode-pa.googleapis.com", "https://oauth2.googleapis.com"}}
	case "vertex-ai":
		return needs{urls: []string{u.getenv("GOOGLE_VERTEX_BASE_URL")}}
	}
	return needs{urls: []string{cmp.Or(u.getenv("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com")}}
}
