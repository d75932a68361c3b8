package client

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/protocol/wire"
)

// newHello makes the key that only this host and one plugin process will ever hold.
// P-256 is fast, and every language's TLS has it.
func newHello() (wire.Hello, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return wire.Hello{}, fmt.Errorf("making a plugin's key: %w", err)
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: wire.ServerName},
		DNSNames: []string{wire.ServerName},
		// The key lasts only as long as the process, so the certificate is always valid. Real dates
		// would only let a wrong clock break the connection.
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return wire.Hello{}, fmt.Errorf("making a plugin's certificate: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return wire.Hello{}, fmt.Errorf("encoding a plugin's key: %w", err)
	}
	return wire.Hello{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}, nil
}
