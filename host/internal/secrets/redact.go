package secrets

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/lazyre"
)

// secretName matches the name of a setting whose value is a secret. Git's signingkey and credential.helper are not.
const secretName = `(?:[\w.@/:-]*(?:token|password|passwd|smtppass|passphrase|secret|_auth\b|authident|extraheader|` +
	`(?:api|access|private|secret)[._-]?key)[\w.-]*)`

var (
	// secretSetting also finds one in a comment, and in an inline table.
	secretSetting = lazyre.New(`(?i)(?:^|[\s#;{,"'/:])` + secretName + `["']?(?:\s*[=:]\s*|\s+["'])(.*)`)
	// notSecret is a value that is empty or a switch, or that only names a variable.
	notSecret      = lazyre.New(`^["']?(?:|true|false|\$\{?[\w.]+\??\}?)["']?\s*$`)
	sectionOrScope = lazyre.New(`^\[.*\]$|^"?@[^:/=]+:registry\b`)
	// keyBlock is a private key that is written out over several lines.
	keyBlock = lazyre.New(`(?s)[^\n]*-----BEGIN[A-Z ]* PRIVATE KEY.*?(?:-----END[^\n]*\n?|$)`)
	// userInfo is a password in a web address, or a name so long that it is a token.
	userInfo = lazyre.New(`(?i)((?:https?|socks5h?)\\?://)(?:[^\s/@"'<>]*:[^\s/"'<>]+|[^\s/@"'<>]{20,})@`)
)

// redactLines is for the formats that have one setting to a line: INI, TOML, YAML and Java's properties.
func redactLines(content string) string {
	var kept strings.Builder
	continued := false
	for line := range strings.Lines(keyBlock().ReplaceAllString(content, "")) {
		text := strings.TrimPrefix(strings.TrimSpace(userInfo().ReplaceAllString(line, "$1")), "\ufeff")
		setting := secretSetting().FindStringSubmatch(text)
		// A section of git's and a scope of npm's may have any word in their names.
		if continued || setting != nil && !notSecret().MatchString(setting[1]) && !sectionOrScope().MatchString(text) {
			continued = strings.HasSuffix(text, `\`)
			continue
		}
		kept.WriteString(userInfo().ReplaceAllString(line, "$1"))
	}
	return kept.String()
}

// redactNpmrc also drops each line that is no setting, section or comment. npm ignores those, and one may be a pasted token.
func redactNpmrc(content string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(redactLines(content))), func(line string) bool {
		text := strings.TrimPrefix(strings.TrimSpace(line), "\ufeff")
		return text != "" && !strings.Contains(text, "=") && !strings.ContainsAny(text[:1], "#;[")
	})
	return strings.Join(lines, "")
}

var (
	secretElement = lazyre.New(`(?is)<` + secretName + `(?:\s[^>]*[^/>])?>((?:<!\[CDATA\[.*?\]\]>|<!--.*?-->|[^<])*)</[^>]*>`)
	// httpHeaders is where a server's entry keeps a token that is sent as a header.
	httpHeaders = lazyre.New(`(?s)<httpHeaders>.*?</httpHeaders>`)
)

// redactXML is for Maven's settings.
func redactXML(content string) string {
	content = secretElement().ReplaceAllStringFunc(content, func(element string) string {
		if notSecret().MatchString(strings.TrimSpace(secretElement().FindStringSubmatch(element)[1])) {
			return element
		}
		return ""
	})
	return userInfo().ReplaceAllString(httpHeaders().ReplaceAllString(content, ""), "$1")
}

// redactJSON keeps nothing of a file that has a secret in it, or that is not JSON.
// The file may be megabytes long and change between any two calls, so it is searched with no regular expression.
func redactJSON(content string) string {
	lower := strings.ToLower(content)
	names := []string{`token"`, `password"`, `secret"`, `apikey"`, `api_key"`, `api-key"`, `access_key"`, `"authorization"`, `"github-oauth"`, `"bearer"`}
	if !json.Valid([]byte(content)) || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(lower, name) }) {
		return "{}\n"
	}
	return content
}
