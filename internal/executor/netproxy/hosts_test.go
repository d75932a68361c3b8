package netproxy

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func mustList(t testing.TB, patterns ...string) allowList {
	t.Helper()
	list, err := parseList(patterns)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func allows(list allowList, hostport string) bool {
	t, err := parseTarget(hostport)
	if err != nil {
		return false
	}
	_, ok := list.find(t)
	return ok
}

func TestMatching(t *testing.T) {
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{"example.com", []string{"example.com:80", "EXAMPLE.Com:443", "example.com.:1"}, []string{
			"a.example.com:80", "badexample.com:80", "example.com.evil.test:80", "example.co:80", "example.com..:80", ".example.com:80",
			"example.com", "example.com:0", "example.com:65536", "example.com:http", "example.com:+80", "example.com\x00.evil.test:80", "a@example.com:80",
		}},
		{"*.example.com", []string{"a.example.com:80", "a.b.Example.com.:80"}, []string{
			"example.com:80", ".example.com:80", "aexample.com:80", "*.example.com:80", "evil.test/.example.com:80",
			"evil.test\x00.example.com:80", "[::1%a.example.com]:80",
		}},
		{"Example.COM.:443", []string{"example.com:443"}, []string{"example.com:80", "example.com:4430"}},
		{"kernel.test", []string{"Kernel.test:80"}, []string{"\u212Aernel.test:80", "kernel。test:80"}},
		{"bücher.test", []string{"xn--bcher-kva.test:80"}, []string{"bucher.test:80"}},
		{"127.0.0.1:80", []string{"127.0.0.1:80", "[::ffff:127.0.0.1]:80"}, []string{
			"127.0.0.1:81", "127.1:80", "2130706433:80", "0x7f.0.0.1:80", "0177.0.0.1:80", "localhost:80", "[::1]:80",
		}},
		{"::1", []string{"[::1]:80", "[0:0::1]:80"}, []string{"[::1%lo]:80", "127.0.0.1:80"}},
		{"[2001:db8::1]:443", []string{"[2001:DB8::1]:443"}, []string{"[2001:db8::1]:80"}},
	} {
		list := mustList(t, c.pattern)
		for _, hostport := range slices.Concat(c.yes, c.no) {
			if got, want := allows(list, hostport), slices.Contains(c.yes, hostport); got != want {
				t.Errorf("%q allows %q: %v, want %v", c.pattern, hostport, got, want)
			}
		}
	}
}

func TestCheckHostNamesTheCause(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                              "1 to 253",
		"*":                             `network = "allow"`,
		"a.*.test":                      "first label",
		"*example.com":                  "first label",
		"https://example.com":           "scheme",
		"10.0.0.0/8":                    "prefix length",
		"example.com:":                  "port",
		"example.com:70000":             "port",
		"a..test":                       "label",
		"a b.test":                      "letters",
		"*.127.0.0.1":                   "no subdomains",
		"127.1":                         "usual form",
		"fe80::1%eth0":                  "zone",
		strings.Repeat("a.", 200) + "a": "1 to 253",
	} {
		if err := CheckHost(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("CheckHost(%q) = %v, want it to mention %q", pattern, err, want)
		}
	}
}

func TestOnlyPublicOrListedAddressesAreReachable(t *testing.T) {
	list := mustList(t, "example.com", "10.1.2.3", "127.0.0.1:8080")
	open := strings.Fields("93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1 64:ff9b::5db8:d822 2002:5db8:d822::1 10.1.2.3 ::ffff:10.1.2.3")
	closed := strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.1.2.4 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8
		224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%lo fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:192.168.0.1
		::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::1`)
	for _, text := range slices.Concat(open, closed) {
		got := len(list.reachable([]netip.Addr{netip.MustParseAddr(text)}, 443)) == 1
		if want := slices.Contains(open, text); got != want {
			t.Errorf("%s is reachable: %v, want %v", text, got, want)
		}
	}
	mixed := []netip.Addr{netip.MustParseAddr("192.168.0.1"), netip.MustParseAddr("127.0.0.1"), {}}
	if got := list.reachable(mixed, 8080); !slices.Equal(got, mixed[1:2]) {
		t.Errorf("of %v, reachable are %v", mixed, got)
	}
}

func TestEnvExemptsLoopbackUnlessListed(t *testing.T) {
	for want, hosts := range map[string][]string{
		"NO_PROXY=localhost,127.0.0.1,::1,0.0.0.0": {"example.com"},
		"no_proxy=localhost,::1,0.0.0.0,all://":    {"127.0.0.1:80"},
		"NO_PROXY=":                                {"LOCALHOST", "127.0.0.1", "[::1]:80", "0.0.0.0"},
		"HTTPS_PROXY=http://127.0.0.1:99":          nil,
		"all_proxy=socks5h://127.0.0.1:99":         nil,
	} {
		if env := Env(99, hosts); !slices.Contains(env, want) {
			t.Errorf("Env(99, %q) = %q, want %q in it", hosts, env, want)
		}
	}
}

// FuzzMatch holds the matcher to a second, plainer reading of the rules.
func FuzzMatch(f *testing.F) {
	f.Add("example.com", "EXAMPLE.com.:80")
	f.Add("*.example.com:443", "a.example.com:443")
	f.Add("*.example.com", "[::1%.example.com]:1")
	f.Add("[::ffff:1.2.3.4]:80", "1.2.3.4:80")
	f.Add("bücher.test", "xn--bcher-kva.test:1")
	f.Fuzz(func(t *testing.T, pattern, hostport string) {
		e, entryErr := parseEntry(pattern)
		to, err := parseTarget(hostport)
		if err != nil {
			return
		}
		if again, err := parseTarget(to.String()); err != nil || again != to {
			t.Fatalf("%q is logged as %q, which reads as %v, %v", hostport, to, again, err)
		}
		if !allows(mustList(t, to.String()), hostport) {
			t.Fatalf("listing the logged %q does not allow %q", to, hostport)
		}
		if entryErr != nil {
			return
		}

		host, _, _ := net.SplitHostPort(hostport)
		want := e.port == 0 || e.port == to.port
		if addr, err := netip.ParseAddr(host); err == nil {
			want = want && addr.Unmap() == e.addr
		} else {
			have, need := strings.Split(strings.TrimSuffix(host, "."), "."), strings.Split(e.name, ".")
			extra := len(have) - len(need)
			want = want && extra >= 0 && (extra > 0) == e.subdomains && slices.EqualFunc(have[extra:], need, strings.EqualFold)
		}
		if got := e.matches(to); got != want {
			t.Fatalf("%q allows %q: %v, want %v", pattern, hostport, got, want)
		}
	})
}

func TestOnlyANameOfLoopbackSendsLoopbackThroughTheProxy(t *testing.T) {
	for host, want := range map[string]bool{"LOCALHOST": true, "127.0.0.1:80": true, "[::1]:80": true, "0.0.0.0:80": false, "*.localhost": false} {
		if got := ProxiesLoopback([]string{"example.com", host}); got != want {
			t.Errorf("%s: %v", host, got)
		}
	}
}
