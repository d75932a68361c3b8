package secrets

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/lazyre"
)

// variable is a value that only names a variable. Without braces it must look like one, since a password may start with a $.
const variable = `\$\{[\w.]+(?:\?|:?-)?\}|\$[A-Z_][A-Z_0-9]*|\$[a-z]+_\w+`

var (
	// secretWord is in the name of a setting whose value is a secret, and lastWord ends one. Git's signingkey and credential.helper have neither.
	secretWord = lazyre.New(`(?i)token|passw(?:or)?d|smtppass|passphrase|secret|authident|extraheader|sonar\.login|(?:api|access|private)[._-]?key`)
	lastWord   = lazyre.New(`(?:(?i:(?:^|[/._-])(?:pass|pwd?|pat|oauth|authorization)|_auth|[._-]key)|[a-z](?:Pass|Pwd?|Pat|PAT))$`)
	// notSecret is a value that is empty or a switch, or that only names a variable.
	notSecret = lazyre.New(`^["']?(?:|true|false|` + variable + `)["']?\s*$`)
	// issued is a token that its issuer has marked as one, and so is known under any name.
	issued = lazyre.New(`\b(?:(?:gh[pousr]_|npm_|[sr]k_live_)[A-Za-z0-9]{24}|AKIA[A-Z0-9]{16}|` +
		`(?:github_pat_|glpat-|pypi-Ag|sk-ant-|sk-proj-|xox[abp]-)[\w-]{20})[\w-]*`)
	// keyBlock is a private key that is written out over several lines.
	keyBlock = lazyre.New(`(?s)[^\n]*-----BEGIN[A-Z ]* PRIVATE KEY.*?(?:-----END[^\n]*\n?|$)`)

	// password is one in an address. It may have a slash in it, unless it could be a port. A proxy's address needs no scheme.
	password = lazyre.New(`(?i)(\w\\?://|proxy["']?\s*=\s*["']?)[^\s/@"'<>\[]*:([^\s/"'<>]*|\d*[^\d\s/"'<>][^\s"'<>,]*)@`)
	// longUser is a name in a web address that is so long that it is a token.
	longUser  = lazyre.New(`(?i)(https?\\?://)[^\s/:@"'<>]{20,}@`)
	parameter = lazyre.New(`([?&](?:amp;)?)([\w.-]+)=([^\s&"'<]+)`)
)

func isSecretName(name string) bool {
	return secretWord().MatchString(name) || lastWord().MatchString(name) && !strings.EqualFold(name, "askpass")
}

// replace is [regexp.Regexp.ReplaceAllStringFunc] with the groups of each match.
func replace(re *regexp.Regexp, text string, with func(groups []string) string) string {
	return re.ReplaceAllStringFunc(text, func(match string) string { return with(re.FindStringSubmatch(match)) })
}

// redactAddresses keeps the rest of each address, without which a tool would turn to its default registry.
func redactAddresses(text string) string {
	text = replace(password(), text, func(groups []string) string {
		if strings.HasPrefix(groups[2], "$") && notSecret().MatchString(groups[2]) {
			return groups[0]
		}
		return groups[1]
	})
	return replace(parameter(), longUser().ReplaceAllString(text, "$1"), func(groups []string) string {
		if isSecretName(groups[2]) && !notSecret().MatchString(groups[3]) {
			return groups[1] + groups[2] + "="
		}
		return groups[0]
	})
}

var (
	// assignment also finds a setting in a comment, and in an inline table.
	assignment = lazyre.New(`([^\s=:"'#;{},]+)["']?(\s*[=:]\s*|\s+["'])`)
	// A section of git's and a scope of npm's may have any word in their names.
	sectionOrScope = lazyre.New(`^\[.*\]$|^"?@[^:/=]+:registry\b`)
	// property is a line of Java's, in which a space may stand for the equals sign.
	property = lazyre.New(`^([^\s=:#!]+)(?:\s*[=:]\s*|\s+)(.*)`)
)

// secretSetting returns the rest of a line after the first name that is a secret's.
func secretSetting(line string) (value string, found bool) {
	if sectionOrScope().MatchString(line) {
		return "", false
	}
	for _, at := range assignment().FindAllStringSubmatchIndex(line, -1) {
		name := line[at[2]:at[3]]
		// A host may have any word in its name, and [redactAddresses] has seen to the parameters.
		address := strings.HasPrefix(name, "//") && line[at[4]] == ':' || strings.ContainsAny(name, "?&")
		if !address && isSecretName(name) {
			return line[at[1]:], true
		}
	}
	return "", false
}

// redactLines is for the formats that start each setting on a line of its own: INI, TOML and YAML.
func redactLines(content string) string { return redactSettings(content, secretSetting) }

// redactProperties is for Gradle's, where each build names its own settings, and any key is a secret one.
func redactProperties(content string) string {
	return redactSettings(content, func(line string) (string, bool) {
		if p := property().FindStringSubmatch(line); p != nil && (isSecretName(p[1]) || strings.HasSuffix(strings.ToLower(p[1]), "key")) {
			return p[2], true
		}
		return secretSetting(line)
	})
}

func redactSettings(content string, secret func(line string) (value string, found bool)) string {
	var kept strings.Builder
	lines := slices.Collect(strings.Lines(keyBlock().ReplaceAllString(content, "")))
	for i := 0; i < len(lines); i++ {
		line := redactAddresses(lines[i])
		value, found := secret(strings.TrimPrefix(strings.TrimSpace(line), "\ufeff"))
		more := 0
		if found {
			more = continuation(value, lines[i:])
		}
		if more == 0 && (!found || notSecret().MatchString(value)) && !issued().MatchString(line) {
			kept.WriteString(line)
		}
		i += more
	}
	return kept.String()
}

// continuation counts the lines after the first over which a value goes on.
func continuation(value string, lines []string) (more int) {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	switch quotes := value[:min(len(value), 3)]; {
	case (quotes == `"""` || quotes == "'''") && strings.Count(value, quotes) == 1:
		for more+1 < len(lines) && (more == 0 || !strings.Contains(lines[more], quotes)) {
			more++
		}
	case strings.Trim(value, "|>+-[") == "":
		for i := 1; i < len(lines); i++ {
			if strings.TrimSpace(lines[i]) == "" {
				continue
			}
			if indent(lines[i]) <= indent(lines[0]) {
				break
			}
			more = i
		}
	default:
		for more+1 < len(lines) && strings.HasSuffix(strings.TrimSpace(lines[more]), `\`) {
			more++
		}
	}
	return more
}

// redactNpmrc also drops each line that is not a setting, section or comment, since one may be a pasted token.
func redactNpmrc(content string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(redactLines(content))), func(line string) bool {
		text := strings.TrimPrefix(strings.TrimSpace(line), "\ufeff")
		return text != "" && !strings.Contains(text, "=") && !strings.ContainsAny(text[:1], "#;[")
	})
	return strings.Join(lines, "")
}

var (
	// leaf is an element with no other in it, unless in a comment.
	leaf = lazyre.New(`(?s)(<([\w.:-]+)(?:\s[^>]*[^/>]|\s?)>)((?:<!\[CDATA\[.*?\]\]>|<!--.*?-->|[^<])*)</[^>]*>`)
	// httpHeaders is where a server's entry keeps a token that is sent as a header.
	httpHeaders = lazyre.New(`(?s)<httpHeaders\s*>.*?</httpHeaders\s*>`)
)

// redactXML is for Maven's settings.
func redactXML(content string) string {
	content = redactElements(httpHeaders().ReplaceAllString(content, ""))
	return issued().ReplaceAllString(redactAddresses(content), "")
}

// redactElements goes from one opening tag to the next, since a match may cover other elements that are commented out.
func redactElements(content string) string {
	var kept strings.Builder
	for {
		at := leaf().FindStringSubmatchIndex(content)
		if at == nil {
			return kept.String() + content
		}
		if isSecretName(content[at[4]:at[5]]) && !notSecret().MatchString(strings.TrimSpace(content[at[6]:at[7]])) {
			kept.WriteString(content[:at[0]])
			content = content[at[1]:]
			continue
		}
		kept.WriteString(content[:at[3]])
		content = content[at[3]:]
	}
}

// redactJSON keeps nothing of a file that has a secret in it, or that is not JSON.
// The file may be megabytes long and change between any two calls, so regular expressions see only its addresses.
func redactJSON(content string) string {
	lower := strings.ToLower(content)
	signs := []string{
		`token"`, `password"`, `secret"`, `apikey"`, `api-key"`, `_key"`, `_pat"`, `_pass"`, `"authorization`, `"github-oauth"`, `"bearer`,
		`token=`, `password=`, `secret=`, `key=`, `"ghp_`, `"github_pat_`, `"glpat-`, `"sk-`,
	}
	holds := slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(lower, sign) })
	for text := range strings.SplitSeq(content, `"`) {
		holds = holds || strings.Contains(text, "://") && redactAddresses(text) != text
	}
	if holds || !json.Valid([]byte(content)) {
		return "{}\n"
	}
	return content
}
