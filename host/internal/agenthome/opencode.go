package agenthome

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func opencode() Agent {
	// opencode installs packages into a settings folder that it can write to, and completes the files that it finds there.
	config := xdg("XDG_CONFIG_HOME", ".config", "opencode",
		entry{name: ".gitignore", initial: "node_modules\n"},
		entry{name: "opencode.jsonc", initial: "{}", edit: adaptOpencode},
		entry{name: "opencode.json", edit: adaptOpencode},
		entry{name: "config.json", edit: adaptOpencode},
		entry{name: "*"},
	)
	config.sealed = true
	return Agent{
		Name: "opencode",
		places: []place{
			config,
			xdg("XDG_DATA_HOME", ".local/share", "opencode",
				entry{name: "auth.json", how: login, tokens: []string{"access", "refresh", "expires"}},
				entry{name: "mcp-auth.json", how: login, tokens: []string{"accessToken", "refreshToken", "expiresAt"}},
			),
			xdg("XDG_STATE_HOME", ".local/state", "opencode", entry{name: "model.json", how: saved, answers: [][]string{{"*"}}}),
			xdg("XDG_CACHE_HOME", ".cache", "opencode",
				entry{name: "models.json", how: saved}, entry{name: "bin/*", how: linked}, entry{name: "packages/*", how: linked},
			),
		},
		elsewhere: []string{".opencode", ".agents", "$OPENCODE_CONFIG", "$OPENCODE_CONFIG_DIR", "$OPENCODE_TUI_CONFIG", "$OPENCODE_DB"},
		keys:      []string{"OPENCODE_API_KEY"},
		set:       []string{"OPENCODE_DISABLE_AUTOUPDATE=1"},
		quiet:     []string{"OPENCODE_DISABLE_MODELS_FETCH=1"},
		unset:     []string{"OPENCODE_DB", "OPENCODE_PLUGIN_META_FILE"},
		needs:     opencodeNeeds,
	}
}

func adaptOpencode(settings object, _ site) {
	if settings["$schema"] == nil {
		settings["$schema"] = "https://opencode.ai/config.json"
	}
}

// usualProviders are those that opencode finds by their keys alone.
func usualProviders() map[string]needs {
	return map[string]needs{
		"anthropic":  {[]string{"ANTHROPIC_API_KEY"}, []string{"https://api.anthropic.com"}},
		"openai":     {[]string{"OPENAI_API_KEY"}, []string{"https://api.openai.com"}},
		"google":     {[]string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"}, []string{"https://generativelanguage.googleapis.com"}},
		"openrouter": {[]string{"OPENROUTER_API_KEY"}, []string{"https://openrouter.ai"}},
		"opencode":   {nil, []string{"https://opencode.ai"}},
	}
}

// opencodeNeeds names the keys of the providers that the user has chosen: opencode would take any of a hundred.
func opencodeNeeds(u user) (n needs) {
	var model string
	var chosen []string
	providers, usual := object{}, usualProviders()
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc", "$OPENCODE_CONFIG"} {
		settings := u.settings(name)
		model = cmp.Or(text(settings, "model"), model)
		more, _ := settings["provider"].(object)
		maps.Copy(providers, more)
		chosen = append(chosen, providerOf(text(settings, "small_model")))
	}
	for i, arg := range u.Argv {
		if value, ok := strings.CutPrefix(arg, "--model="); ok {
			model = value
		} else if i > 0 && (u.Argv[i-1] == "-m" || u.Argv[i-1] == "--model") {
			model = arg
		}
	}
	main := providerOf(model)
	chosen = slices.AppendSeq(append(chosen, main), maps.Keys(providers))
	if model == "" && len(providers) == 0 && len(u.settings("auth.json")) == 0 {
		chosen = slices.Collect(maps.Keys(usual))
	}
	for _, name := range chosen {
		named := variablesIn(providers[name])
		if _, known := usual[name]; !known && name != "" {
			named = append(named, strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"_API_KEY")
		}
		n.keys = slices.Concat(n.keys, named, usual[name].keys)
	}
	n.urls = usual[main].urls
	if url := text(providers, main, "options", "baseURL"); url != "" {
		n.urls = []string{url}
	}
	return n
}

func providerOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}

// variablesIn returns each NAME that a provider's settings have in {env:NAME}, or list under "env".
func variablesIn(value any) (names []string) {
	switch value := value.(type) {
	case string:
		for _, after := range strings.Split(value, "{env:")[1:] {
			name, _, _ := strings.Cut(after, "}")
			names = append(names, name)
		}
	case object:
		listed, _ := value["env"].([]any)
		for _, name := range listed {
			if name, ok := name.(string); ok {
				names = append(names, name)
			}
		}
		for _, inner := range value {
			names = append(names, variablesIn(inner)...)
		}
	}
	return names
}
