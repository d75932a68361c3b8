package proxykit

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/cordon/cordon/internal/executor/netproxy"
	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

const maxBundleSize = 16 << 20

// bundleVariables each name a file of certificates to trust. The first is OpenSSL's, which Go and Python read too.
var bundleVariables = [...]string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	// npm ignores Node's variable once any of its config files names a cafile.
	"npm_config_cafile", "NPM_CONFIG_CAFILE",
}

// systemBundles are where systems keep theirs.
var systemBundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Trust is a session's certificate authority, and how commands come to trust it.
type Trust struct {
	Authority []byte
	Key       sdk.Secret
	// Env names the bundle to each kind of client, and JavaOption to a JVM.
	Env        []string
	JavaOption string
}

// Trust returns the session's authority. Its bundles replace those that clients would
// use, so they also hold the system's certificates, and those that getenv's variables name.
func (k *Kit) Trust(getenv func(string) string) (*Trust, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.ready(); err != nil || k.trust != nil {
		return k.trust, err
	}
	authority, key, err := netproxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	var text []byte
	var entries []pkcs12.TrustStoreEntry
	for i, der := range append(trusted(getenv), authority) {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: der}, FriendlyName: strconv.Itoa(i)})
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	bundle, javaStore := filepath.Join(k.dir, "bundle.pem"), filepath.Join(k.dir, "bundle.p12")
	if err := errors.Join(err, os.WriteFile(bundle, text, 0o600), os.WriteFile(javaStore, store, 0o600)); err != nil {
		return nil, err
	}
	k.trust = &Trust{Authority: authority, Key: key, JavaOption: "-Djavax.net.ssl.trustStore=" + javaQuoted(javaStore)}
	for _, name := range bundleVariables {
		k.trust.Env = append(k.trust.Env, name+"="+bundle)
	}
	return k.trust, nil
}

// javaQuoted quotes for JAVA_TOOL_OPTIONS, which has both kinds of quotes and no escapes.
func javaQuoted(text string) string { return `"` + strings.ReplaceAll(text, `"`, `"'"'"`) + `"` }

// trusted returns each certificate once. It takes nothing else from a file, which may hold a key too.
func trusted(getenv func(string) string) (certificates [][]byte) {
	var paths []string
	for _, name := range bundleVariables {
		paths = append(paths, getenv(name))
	}
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if i := slices.IndexFunc(systemBundles[:], exists); i >= 0 {
		paths = append(paths, systemBundles[i])
	}
	slices.Sort(paths)
	seen := map[string]bool{}
	for _, path := range slices.Compact(paths) {
		text, _ := regular.Read(path, maxBundleSize) // A client passes over a file that it cannot read, too.
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				certificates = append(certificates, block.Bytes)
			}
		}
	}
	return certificates
}
