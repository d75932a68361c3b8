package netproxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"

	"github.com/cordon/cordon/sdk"
)

const (
	// backdated allows for a client whose clock is behind.
	backdated = 24 * time.Hour
	// lifetime outlasts any session. An authority really ends when its process does, because its key is
	// only ever in memory.
	lifetime = 365 * 24 * time.Hour
)

// NewAuthority makes a certificate authority for an [sdk.Injection].
func NewAuthority() (certificate []byte, key sdk.Secret, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	template := &x509.Certificate{
		// Clients find an issuer by its name, so two authorities must not share one.
		Subject:   pkix.Name{CommonName: "Cordon session " + rand.Text()},
		NotBefore: time.Now().Add(-backdated), NotAfter: time.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	return certificate, sdk.Secret(encoded), err
}

// issue makes the certificate with which the proxy answers for the routes' hosts.
func issue(in *sdk.Injection, routes []route) (*tls.Certificate, error) {
	authority, err := x509.ParseCertificate(in.Authority)
	if err != nil {
		return nil, err
	}
	signer, err := x509.ParsePKCS8PrivateKey([]byte(in.AuthorityKey))
	if err != nil {
		return nil, err
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Cordon's proxy"},
		NotBefore: authority.NotBefore, NotAfter: authority.NotAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, r := range routes {
		if r.addr.IsValid() {
			template.IPAddresses = append(template.IPAddresses, r.addr.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, r.name)
		}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, authority, private.Public(), signer)
	return &tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: private}, err
}
