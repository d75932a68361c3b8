package agenthome

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func codex() Agent {
	tokens := []string{"id_token", "access_token", "refresh_token", "last_refresh", "expires_at"}
	return Agent{
		Name: "codex",
		places: []place{{variable: "CODEX_HOME", usual: ".codex", entries: slices.Concat(
			[]entry{
				{name: "config.toml", how: saved, initial: "\n", edit: adaptCodex, answers: [][]string{
					{"projects", "*", "trust_level"}, {"hooks", "state", "*"}, {"notice"}, {"tui", "model_availability_nux"},
				}},
				{name: "auth.json", how: login, tokens: tokens},
				{name: ".credentials.json", how: login, tokens: tokens},
				{name: "skills/*", how: linked, except: ".system"},
				{name: "plugins/cache/*", how: linked},
			},
			fixedEntries("AGENTS.md", "AGENTS.override.md", ".env", "hooks.json", "environments.toml", "*.config.toml",
				"agents/", "hooks/", "prompts/", "rules/", "themes/"),
			companions(),
		)}},
		elsewhere: []string{".agents", "$CODEX_SQLITE_HOME"},
		keys:      []string{"OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
		unset:     []string{"CODEX_SQLITE_HOME"},
		flags:     []string{"-c", `sandbox_mode="danger-full-access"`},
		needs:     codexNeeds,
	}
}

func adaptCodex(settings object, s site) {
	// Codex's sandbox needs a mount namespace, which no confined program can make.
	settings["sandbox_mode"] = "danger-full-access"
	settings["check_for_update_on_startup"] = false
	// A daemon would end with the call that started it, even while another call was using it.
	put(settings, false, "features", "daemon_auto_start")
	for _, key := range []string{"default_permissions", "sqlite_home", "log_dir"} {
		delete(settings, key)
	}
	if s.offline {
		put(settings, false, "analytics", "enabled")
	}
	if s.offline && settings["plugins"] == nil {
		// Otherwise Codex would fetch the list of plugins at each start.
		put(settings, false, "features", "plugins")
	}
	// Codex trusts a hook by the path of the file that holds it, and skips any other in silence.
	trusted, _ := at(settings, "hooks", "state").(object)
	for key, state := range maps.Clone(trusted) {
		for _, dir := range []string{s.theirs, canonical(s.theirs)} {
			if rest, ok := strings.CutPrefix(key, dir+"/"); ok {
				trusted[s.ours+"/"+rest] = state
			}
		}
	}
}

// codexSettings returns the user's settings, with each `-c KEY=VALUE` of the command line applied.
func codexSettings(u user) object {
	settings := object{}
	maps.Copy(settings, u.settings("config.toml"))
	for i, arg := range u.Argv {
		key, text, ok := strings.Cut(arg, "=")
		if !ok || i == 0 || u.Argv[i-1] != "-c" && u.Argv[i-1] != "--config" {
			continue
		}
		// A value that is not TOML is taken as it is.
		value, parsed := decode("flag.toml", []byte("value="+text))["value"]
		if !parsed {
			value = text
		}
		put(settings, value, strings.Split(key, ".")...)
	}
	return settings
}

func codexNeeds(u user) (n needs) {
	settings := codexSettings(u)
	providers, _ := settings["model_providers"].(object)
	for name := range providers {
		n.keys = append(n.keys, text(providers, name, "env_key"))
	}
	switch url := cmp.Or(text(providers, text(settings, "model_provider"), "base_url"), text(settings, "openai_base_url")); {
	case url != "":
		n.urls = []string{url}
	case at(u.settings("auth.json"), "tokens") != nil:
		n.urls = []string{"https://chatgpt.com", "https://auth.openai.com"}
	default:
		n.urls = []string{"https://api.openai.com"}
	}
	return n
}
