package sdk

import (
	"fmt"
	"io"
)

// Secret is text that a command must never see. Printing or encoding one yields no part of it.
type Secret string

const secretShown = "(secret)"

// Format implements [fmt.Formatter].
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, secretShown) }

// MarshalText implements [encoding.TextMarshaler].
func (Secret) MarshalText() ([]byte, error) { return []byte(secretShown), nil }

// Credential is a secret that the proxy puts into a command's requests, in place of a placeholder.
type Credential struct {
	// Name is what messages call it.
	Name        string
	Placeholder string
	Value       Secret
	// Hosts are where it may go. They are written as in [Network.AllowHosts], and each has a port.
	Hosts []string
	// Headers, unless empty, are the only request headers that it may go into.
	Headers []string
}

// Injection is what a call's proxy needs to add credentials to requests. It is no part of the
// [Policy], which other plugins see too. See [FeatureCredentials].
type Injection struct {
	Credentials []Credential
	// Authority is a certificate that the command trusts, in DER, and AuthorityKey is its key, in PKCS #8.
	Authority    []byte
	AuthorityKey Secret
}
