package secrets

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryStore(t *testing.T) {
	page, err := os.ReadFile("../../../docs/secrets.md")
	if err != nil {
		t.Fatal(err)
	}
	stores := List(Places{Getenv: func(name string) string { return map[string]string{"HOME": "/h"}[name] }})
	for _, store := range stores {
		name := strings.TrimPrefix(store.Path, "/h/")
		for _, shared := range []string{".config/", ".local/share/", ".cache/"} {
			name = strings.TrimPrefix(name, shared)
		}
		if !strings.HasPrefix(name, "Library/") && !strings.Contains(string(page), name+"`") {
			t.Errorf("docs/secrets.md lacks %s", name)
		}
	}
	if len(stores) == 0 {
		t.Error("the list is empty")
	}
}

func TestWithNoHomeTheAccountsSecretsAreListed(t *testing.T) {
	stores := List(Places{Account: "/h", Getenv: func(name string) string { return map[string]string{"HOME": "relative"}[name] }})
	if !slices.ContainsFunc(stores, func(s Store) bool { return s.Path == "/h/.config/gh" }) ||
		slices.ContainsFunc(stores, func(s Store) bool { return !strings.HasPrefix(s.Path, "/h/") }) {
		t.Errorf("%v", stores)
	}
}
