//go:build unix

package deploy

import (
	"slices"
	"strings"
	"testing"
)

const proxied = "policy {\n network = \"proxy\"\n}\n"

func credentialBlock(name, env, hosts string) string {
	return "credential \"" + name + "\" {\n env = " + env + "\n hosts = " + hosts + "\n}\n"
}

func TestMistakesInCredentialsAndPublishedPorts(t *testing.T) {
	t.Setenv("DEMO", "the-real-value")
	good := credentialBlock("a", `"DEMO"`, `["localhost:3000"]`)
	for text, want := range map[string]string{
		good: `Set network = "proxy"`,
		proxied + "profile \"p\" {\n policy {\n network = \"none\"\n }\n" + good + "}": `cannot work with network = "none"`,
		proxied + good + good: "A second credential",
		proxied + credentialBlock("a", `env("DEMO")`, `["a.b"]`):                      "not its value",
		proxied + credentialBlock("a", `"${env("DEMO")}"`, `["a.b"]`):                 "not its value",
		proxied + credentialBlock("a", `"$DEMO"`, `["a.b"]`):                          "not the name of a variable",
		proxied + credentialBlock("a", `"DEMO"`, `[]`):                                "at least one",
		proxied + credentialBlock("a", `"DEMO"`, `["*"]`):                             "first label",
		proxied + credentialBlock("a", `"DEMO"`, `["https://a.b"]`):                   "scheme",
		proxied + credentialBlock("a", `"DEMO"`, "[\"a.b\"]\n headers = [\"A: b\"]"):  "not the name of a header",
		proxied + "credential \"a\" {\n env = \"DEMO\"\n}":                            `"hosts" is required`,
		"policy {\n network = \"proxy\"\n publish_ports = [3000]\n}\n" + good:         "a command's own server",
		proxied + good + "profile \"p\" {\n policy {\n publish_ports = [3000]\n }\n}": "a command's own server",
		"policy {\n publish_ports = [80]\n}":                                          "from 1024",
		"policy {\n publish_ports = [61080]\n}":                                       "to 60999",
		"policy {\n publish_ports = [3000]\n allow_ports = [3000]\n}":                 "in both",
	} {
		_, err := newMachine(t).load(shellBlock+text, "")
		if wantProblem(t, err, want); err != nil && strings.Contains(err.Error(), "the-real-value") {
			t.Errorf("the value is in %v", err)
		}
	}
}

func TestCredentialsInProfiles(t *testing.T) {
	text := shellBlock + proxied + credentialBlock("a", `"A"`, `["API.example.com.", "::1", "*.example.org:8443"]`) +
		"profile \"closed\" {\n policy {\n network = \"none\"\n env_allow = [\"A\", \"B\"]\n }\n}\n" +
		"profile \"other\" {\n" + credentialBlock("a", `"B"`, `["b.example"]`) + "}\n"
	for profile, want := range map[string]struct{ hosts, guarded []string }{
		"":       {[]string{"api.example.com:443", "[::1]:443", "*.example.org:8443"}, []string{"A", "B"}},
		"other":  {[]string{"b.example:443"}, []string{"A", "B"}},
		"closed": {nil, []string{"A"}},
	} {
		got := newMachine(t).mustLoad(text, profile).Policy
		var hosts []string
		for _, c := range got.Credentials {
			hosts = append(hosts, c.Hosts...)
		}
		if !slices.Equal(hosts, want.hosts) || !slices.Equal(got.Guarded, want.guarded) {
			t.Errorf("profile %q: %+v, guarding %v", profile, got.Credentials, got.Guarded)
		}
	}
}
