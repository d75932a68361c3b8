package claude

import "testing"

func TestASkillIsClearedOnlyIfItsKeysArePlain(t *testing.T) {
	for skill, want := range map[string]bool{
		"No front matter.\nhooks: x\n": false,
		"\ufeff---\r\nname: é\r\n# hooks: none\r\ndescription: >\r\n  React hooks: use them\r\npaths:\r\n- a\r\n---\r\nhooks: x": false,

		"---\nname: a\nhooks:\n  Stop: []\n---\n":       true,
		"---\nname: a\rhooks: {}\n---\n":                true,
		"---\nname: a\nhooks : {}\n---\n":               true,
		"---\nname: a\n\"\\x68ooks\": {}\n---\n":        true,
		"---\nname: &k hooks\n*k : {}\n---\n":           true,
		"---\nname: &m {hooks: {}}\n<<: *m\n---\n":      true,
		"---\nname: a\n? hooks\n: {}\n---\n":            true,
		"---\n{\nname: a, hooks: {}}\n---\n":            true,
		"---\n  name: a\n  'hooks': {}\n---\n":          true,
		"---\n---\nhooks: {}\n---\n":                    true,
		"---\nname: a\nshell: powershell\n---\n":        true,
		"---\nname: the front matter has no end here\n": true,
	} {
		if got := startsPrograms(skill); got != want {
			t.Errorf("%q: got %t", skill, got)
		}
	}
}
