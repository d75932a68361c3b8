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
		{redactLines, "«token = \"\"\"\nx\n\"\"\"\n»a = 1\n«npmAuthToken:\r\n\r\n  x\r\n»b: 1\n«npmAuthIdent: >-\n  x\n»password =\nc = 1\n"},
		{redactLines, "[github]\n«\toauth = x\n»[core]\n\taskPass = /bin/a\n[http]\n\tproxy = «me:x@»proxy:80\n\tsslKey = /a\n"},
		{redactLines, "a = https://«me:x/y+z@»r.example/\nb = https://«x:@»r.example/\nc = postgres://«me:x@»db/\nd = https://r.example/?a=b&token=«x»\n"},
		{redactLines, "a = https://token.example:8443/@a\nb = http://[::1]:80/@a\nc = https://me:${TOKEN}@r.example\nd = ssh://git@a:22/\n"},
		{redactLines, "npmAuthToken: \"${NPM_TOKEN:-}\"\ntoken = \"$npm_token\"\n«password = $ecret1\n»«clé.password=x\n»"},
		{redactNpmrc, "«; npm_" + strings.Repeat("x", 36) + "\n»«//token=x\n»//r.example/secret/:always-auth=true\n"},
		{redactProperties, "gpr.user=me\n«gpr.key=x\n»«nexusPass=x\n»«mavenPassword x\n»«GITHUB_PAT : x\n»«bintrayKey=x\n»signing.keyId=A\nbypass=a\ncompat=a\n"},
		{redactXML, "«<password >x</password>»«<password\r\n>x</password\r\n>»«<db.pass>x</db.pass>»«<sonar.login>x</sonar.login>»<id>a</id>"},
		{redactXML, "<server><!-- «<password>x</password>» --></server><url>jdbc:a://h/d?user=a&amp;password=«x»</url>"},
		{redactXML, "<a><!-- b --><c>d</c><!-- e --></a>«<password>x</password>»<!-- f --><g>h</g><!-- i --></j>"},
		{redactJSON, `{"url": "https://a.example:1/@b?c=d"}`},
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
	for _, text := range []string{
		`{"primaryApiKey": "x"}`, `{"env": {"GITHUB_TOKEN": "x"}}`, `{"cut short": "x`,
		`{"env": {"DB": "postgres://me:x@db/"}}`, `{"env": {"STRIPE_SECRET_KEY": "x"}}`, `{"args": ["--api-key=x"]}`,
	} {
		if got := redactJSON(text); got != "{}\n" {
			t.Errorf("%q became %q", text, got)
		}
	}
}
