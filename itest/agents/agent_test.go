//go:build agents && linux

package agents

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/itest/harness"
	"github.com/cordon/cordon/sdk"
)

// dummyKey is every agent's API key.
const dummyKey = "dummy-key-of-the-scripted-model"

// agent is a real agent on a scratch machine, as a new user has it: pointed at a model, and trusting the workspace.
type agent struct {
	*harness.Env
	t     *testing.T
	name  string
	model *model
}

// newAgent prepares "claude", "codex", "gemini" or "opencode" for the unprivileged user, or for the current one if that is not root.
func newAgent(t *testing.T, name string) *agent {
	users := harness.Users()
	return newAgentOn(t, name, "", users[len(users)-1])
}

func newAgentOn(t *testing.T, name, backend string, uid int) *agent {
	t.Helper()
	tools := cmp.Or(os.Getenv("CORDON_TEST_AGENTS"), "/opt/cordon-agents") + "/bin"
	harness.Need(t, tools+"/"+name)
	a := &agent{Env: harness.NewOn(t, backend, uid), t: t, name: name, model: newModel(t)}
	a.Configure(sdk.SeamSnapshot)
	a.Setenv("PATH", tools+":/usr/local/bin:/usr/bin:/bin")
	a.Setenv("SHELL", "/bin/bash")
	a.Sh("git init -q -b main . && git commit -q --allow-empty -m first")

	switch url := a.model.URL; name {
	case "claude":
		a.Setenv("ANTHROPIC_BASE_URL", url)
		a.Setenv("ANTHROPIC_API_KEY", dummyKey)
		a.Setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
		a.Write(a.Home+"/.claude.json", encode(object{
			"hasCompletedOnboarding": true, "projects": object{a.W: object{"hasTrustDialogAccepted": true}},
			"customApiKeyResponses": object{"approved": []string{dummyKey[len(dummyKey)-20:]}},
		}))
	case "codex":
		a.Setenv("OPENAI_API_KEY", dummyKey)
		a.Write(a.Home+"/.codex/config.toml", fmt.Sprintf(`# The user's own settings.
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, url, a.W))
	case "gemini":
		a.Setenv("GOOGLE_GEMINI_BASE_URL", url)
		a.Setenv("GEMINI_API_KEY", dummyKey)
		a.Write(a.Home+"/.gemini/trustedFolders.json", encode(object{a.W: "TRUST_FOLDER"}))
		a.Write(a.Home+"/.gemini/settings.json", `{
  // The user's own settings.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "model": {"name": "gemini-2.5-pro"},
  "general": {"enableAutoUpdate": false},
  "privacy": {"usageStatisticsEnabled": false}
}
`)
	case "opencode":
		a.Setenv("OPENAI_API_KEY", dummyKey)
		a.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
		a.Setenv("npm_config_offline", "true")
		a.Write(a.Home+"/.config/opencode/opencode.jsonc", fmt.Sprintf(`{
  "$schema": "https://opencode.ai/config.json",
  // The user's own settings.
  "model": "scripted/model",
  "autoupdate": false,
  "provider": {"scripted": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "%s/v1", "apiKey": "{env:OPENAI_API_KEY}"},
    "models": {"model": {}},
  }},
}
`, url))
	}
	return a
}

// headless is the command line that follows a script with nobody at the keyboard.
func (a *agent) headless(s *script, flags ...string) []string {
	argv := map[string][]string{
		"claude": {"claude", "-p", s.Prompt}, "codex": {"codex", "exec", s.Prompt},
		"gemini": {"gemini", "-p", s.Prompt}, "opencode": {"opencode", "run", s.Prompt},
	}
	return append(argv[a.name], flags...)
}

// follow runs the agent headless, and returns the result of each step.
func (a *agent) follow(steps ...step) []string {
	a.t.Helper()
	s := a.model.script(steps...)
	return a.finish(s, a.headless(s)...)
}

// finish runs a command line that must bring a script to its end.
func (a *agent) finish(s *script, argv ...string) []string {
	a.t.Helper()
	began := time.Now()
	r := a.Finish(a.Program("env", argv...))
	results := s.Results()
	a.t.Logf("%s took %s: %s\nresults:\n%s", a.name, time.Since(began), r, strings.Join(results, "\n--\n"))
	if !s.Done() {
		a.t.Fatalf("%s stopped after %d of %d steps", a.name, len(results), len(s.steps))
	}
	return results
}

// wantIn fails the test unless text holds every one of the parts.
func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
