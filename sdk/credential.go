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
	// Name identifies the credential in messages.
	Name        string
	Placeholder string
	Value       Secret
	// Hosts are the only hosts to which the secret may be sent. They are written as in
	// [Network.AllowHosts], and each has a port.
	Hosts []string
	// Headers, if it is not empty, lists the only request headers into which the secret may be put.
	Headers []string
}

// Injection is what a call's proxy needs to add credentials to requests. It is kept out of the
// [Policy], because other plugins see the policy too. See [FeatureCredentials].
type Injection struct {
	Credentials []Credential
	// Authority is a certificate that the command trusts, in DER, and AuthorityKey is its key, in PKCS #8.
	Authority    []byte
	AuthorityKey Secret
}
