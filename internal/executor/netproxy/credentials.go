package netproxy

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

// credential is an [sdk.Credential] with its hosts parsed.
type credential struct {
	sdk.Credential
	hosts allowList
}

type credentials []credential

func parseCredentials(in *sdk.Injection) (parsed credentials, err error) {
	if in == nil {
		return nil, nil
	}
	for _, c := range in.Credentials {
		hosts, err := parseList(c.Hosts)
		if err != nil {
			return nil, sdk.Errorf(sdk.ErrInvalidArgs, "the credential %q: %v", c.Name, err)
		}
		if c.Placeholder == "" || c.Value == "" {
			return nil, sdk.Errorf(sdk.ErrInvalidArgs, "the credential %q lacks its placeholder or its value", c.Name)
		}
		parsed = append(parsed, credential{c, hosts})
	}
	return parsed, nil
}

// at returns the credentials that may go to t.
func (all credentials) at(t target) (found credentials) {
	for _, c := range all {
		if _, ok := c.hosts.find(t); ok {
			found = append(found, c)
		}
	}
	return found
}

func (all credentials) mask() (m mask) {
	for _, c := range all {
		m = m.with(string(c.Value))
	}
	return m
}

// inject replaces the placeholders in a request's headers.
func (all credentials) inject(header http.Header) {
	for _, c := range all {
		for name, values := range header {
			if !c.goesInto(name) {
				continue
			}
			for i, value := range values {
				values[i] = c.fill(value)
			}
		}
	}
}

// describing are the beginnings of the names of headers that authenticate nobody, and that servers store or repeat.
var describing = [...]string{
	"Accept", "Access-Control-", "Cache-Control", "Content-", "If-", "Origin", "Range", "Referer", "User-Agent",
	"X-Amz-Meta-", "X-Goog-Meta-", "X-Ms-Meta-",
}

func (c credential) goesInto(name string) bool {
	if len(c.Headers) > 0 {
		return slices.ContainsFunc(c.Headers, func(listed string) bool { return strings.EqualFold(listed, name) })
	}
	return !slices.ContainsFunc(describing[:], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// fill also looks inside the base64 of Basic authentication.
func (c credential) fill(value string) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err == nil && strings.Contains(string(pair), c.Placeholder) {
			filled := strings.ReplaceAll(string(pair), c.Placeholder, string(c.Value))
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(filled))
		}
	}
	return strings.ReplaceAll(value, c.Placeholder, string(c.Value))
}
