//go:build everyday

package proxy

import (
	"cmp"
	"flag"
	"os"
	"testing"

	"github.com/cordon/cordon/itest/harness"
)

var heavy = flag.Bool("heavy", false, "also run the tools that are slow to install or to start")

const (
	java = `echo 'class Get { public static void main(String[] a) throws Exception {
			var c = new java.net.URL(a[0]).openConnection(); c.setRequestProperty("X-Api-Key", a[1]); c.getInputStream().transferTo(System.out);
			var r = java.net.http.HttpRequest.newBuilder(java.net.URI.create(a[0])).header("X-Api-Key", a[1]).build();
			var s = java.net.http.HttpClient.newHttpClient().send(r, java.net.http.HttpResponse.BodyHandlers.ofString());
			System.out.print(s.body() + System.getProperty("own", "lost"));
		}}' >Get.java; java Get.java "$URL/hello" "$DEMO"`
	maven = `echo "<settings><localRepository>$W/m2</localRepository>
			<mirrors><mirror><id>site</id><mirrorOf>*</mirrorOf><url>$URL/maven</url></mirror></mirrors>
			<servers><server><id>site</id><username>me</username><password>$DEMO</password></server></servers></settings>" >settings.xml
		echo '<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><packaging>pom</packaging>
			<parent><groupId>demo</groupId><artifactId>alpha</artifactId><version>1</version></parent></project>' >pom.xml
		mvn -q -B -s settings.xml validate >&2; ls m2/demo/alpha/1/*.pom`
	gradle = `touch settings.gradle; echo 'configurations { c }; dependencies { c "demo:alpha:1@txt" }
		repositories { maven { url = System.getenv("URL") + "/maven"; allowInsecureProtocol = true
			credentials { username = "me"; password = System.getenv("DEMO") } } }
		print configurations.c.singleFile.text' >build.gradle; gradle -q --no-daemon help >out; head -1 out`
	httpx = ` -c 'import httpx, os; print(httpx.get(os.environ["URL"] + "/hello", headers={"X-Api-Key": os.environ["DEMO"]}).text, end="")'`
	// sorted passes the variables on in the order of their names, as uv does.
	sorted      = `mapfile -d '' all < <(env -0 | LC_ALL=C sort -z); env -i "${all[@]}" `
	npm         = `npm view --no-update-notifier --fetch-retries=0 --registry "$URL/" "--${URL#*:}/:_authToken=$DEMO" pkg version`
	fetchInNode = `"$TOOLS/clients/bin/node" --no-warnings -e 'fetch(process.env.URL + "/hello", {headers: {"X-Api-Key": process.env.DEMO}})
		.then(r => r.text()).then(text => process.stdout.write(text))'`
)

func TestSlowClientsNeedNoSetUp(t *testing.T) {
	tools := cmp.Or(os.Getenv("CORDON_TEST_TOOLS"), "/nonexistent")
	const pom, jvm = "m2/demo/alpha/1/alpha-1.pom\n", `export JAVA_HOME=$TOOLS/jvm/lib/jvm PATH=$TOOLS/jvm/bin:$PATH; `
	for _, client := range []struct {
		name, tool, script, want string
		heavy                    bool
	}{
		{"java", "java", java, "hello\nhello\nkept", false},
		{"maven", "mvn", maven, pom, false},
		{"npm", "npm", npm, "1.2.3\n", false},
		{"httpx of Debian", "/usr/bin/httpx", "/usr/bin/python3" + httpx, "hello\n", true},
		{"httpx of conda-forge", tools + "/clients/bin/python", sorted + `"$TOOLS/clients/bin/python"` + httpx, "hello\n", false},
		{"node", tools + "/clients/bin/node", fetchInNode, "hello\n", false},
		{"maven 3.9", tools + "/jvm/bin/mvn", jvm + maven, pom, true},
		{"gradle", tools + "/jvm/bin/gradle", jvm + gradle, "hello\n", true},
	} {
		for _, way := range []string{"a credential", "plain HTTP"} {
			t.Run(client.name+" with "+way, func(t *testing.T) {
				if client.heavy && !*heavy {
					t.Skip("this needs -heavy, and the tools of scripts/everyday-tools.sh --heavy")
				}
				harness.Need(t, client.tool)
				e := harness.New(t)
				// The trust store's path goes through Java's own quoting.
				e.Setenv("CORDON_STATE_DIR", e.Dir+`/the user's "state"`)
				if way == "a credential" {
					e.Setenv("URL", "https://api.test:"+withAPI(t, e).port)
				} else {
					e.Policy(`network = "proxy"`, `allow_hosts = ["api.test", "`+siteAddress+`"]`)
					e.Setenv("URL", "http://api.test:"+newSite(t, e, siteAddress, false).port+"/open")
					e.Setenv("DEMO", "unused")
				}
				e.Setenv("TOOLS", tools)
				const company = "-Dhttps.proxyHost=company.test -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=changeit "
				e.Setenv("JAVA_TOOL_OPTIONS", company+"-Down=kept -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home="+e.Home)
				e.Write(e.O+"/www/pkg", `{"name": "pkg", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"name": "pkg", "version": "1.2.3"}}}`)
				e.Write(e.O+"/www/maven/demo/alpha/1/alpha-1.txt", "hello\n")
				e.Write(e.O+"/www/maven/demo/alpha/1/alpha-1.pom", `<project><modelVersion>4.0.0</modelVersion>
					<groupId>demo</groupId><artifactId>alpha</artifactId><version>1</version><packaging>pom</packaging></project>`)
				if facts := e.JSON("set -e; " + client.script); facts.ExitCode != 0 || facts.Stdout.Text != client.want {
					t.Errorf("%+v", facts)
				}
			})
		}
	}
}
