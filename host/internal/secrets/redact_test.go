package secrets

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	// What lies between « and » must go, and nothing else.
	for _, c := range []struct {
		redact func(string) string
		text   string
	}{
		{redactNpmrc, "\ufeffregistry=https://r.example/\r\n«//r.example/:_authToken=x\r\n»always-auth=true\r\n; a comment\r\n"},
		{redactNpmrc, "«\ufeff_auth = eDp5\n»«//r.example/:_password=\"eA==\"\n»«# //old.example/:_authToken=x\n»«npm_pasted\n»auth-type=web"},
		{redactNpmrc, "//r.example/:_authToken=${NPM_TOKEN}\n@token:registry=https://r.example/\nkeyfile=/a/b\n"},
		{redactNpmrc, "proxy=http://«me:p@ss@»proxy.example:8080/a@b\n«key=\"-----BEGIN PRIVATE KEY-----\\nx\\n-----END PRIVATE KEY-----\"\n»a=b"},
		{redactLines, "[global]\nindex-url = https://«__token__:x@»r.example/simple\nextra-index-url =\n  https://«0123456789abcdefghijklm@»b.example\n"},
		{redactLines, "[registry]\n«token = \"x\"\n»global-credential-providers = [\"cargo:token\"]\n«a = { index = \"b\", token = \"x\" }\n»"},
		{redactLines, "[user]\n\tsigningkey = ABC\n[credential]\n\thelper = store\n[url \"ssh://git@a.example/\"]\n\tinsteadOf = https://me@a.example/\n"},
		{redactLines, "[url \"https://«oauth2:x@»a.example/\"]\n\tinsteadOf = https://a.example/\n[http]\n«\textraHeader = Authorization: x\n»"},
		{redactLines, "[secrets]\n\tproviders = git secrets --aws-provider\n"},
		{redactLines, "«signing.password=a\\\n  b\n»«ossApiKey=x\n»org.gradle.daemon=false\nurl=https\\://«a:b@»c\n«signingKey=-----BEGIN PGP PRIVATE KEY BLOCK-----\\\nx\\\n-----END PGP PRIVATE KEY BLOCK-----\n»"},
		{redactLines, "npmRegistryServer: \"https://r.example\"\n«npmAuthToken: x\n»npmAlwaysAuth: true\n«\"//r.example/:_authToken\" \"x\"\n»"},
		{redactLines, "GOPROXY=https://«a:b@»r.example,direct\nGOPRIVATE=a.example\n"},
		{redactXML, "<server><id>a</id>«<password>x</password>»«<passphrase>\n<![CDATA[</x>]]></passphrase>»<password>${env.P}</password><password/></server>"},
		{redactXML, "<configuration>«<httpHeaders><property><value>x</value></property></httpHeaders>»</configuration>«<sonar.token>x</sonar.token>»"},
		{redactXML, "<mirror><url>https://«a:b@»r.example</url></mirror>"},
		{redactJSON, `{"lastInputTokens": 1, "projects": {}}`},
	} {
		var want strings.Builder
		for part := range strings.SplitSeq(c.text, "»") {
			kept, _, _ := strings.Cut(part, "«")
			want.WriteString(kept)
		}
		if got := c.redact(strings.NewReplacer("«", "", "»", "").Replace(c.text)); got != want.String() {
			t.Errorf("%q\nbecame %q", c.text, got)
		}
	}
	for _, text := range []string{`{"primaryApiKey": "x"}`, `{"env": {"GITHUB_TOKEN": "x"}}`, `{"cut short": "x`} {
		if got := redactJSON(text); got != "{}\n" {
			t.Errorf("%q became %q", text, got)
		}
	}
}
