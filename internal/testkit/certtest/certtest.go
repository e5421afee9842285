// Package certtest makes certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// Identity is a key with its certificate.
type Identity struct {
	Key  *ecdsa.PrivateKey
	Cert *x509.Certificate
	// KeyPEM is in PKCS8 form.
	KeyPEM, CertPEM []byte
}

// NewAuthority returns a self-signed identity that can issue others.
func NewAuthority(t testing.TB) *Identity {
	t.Helper()
	return sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue returns an identity for a client, or for a server at 127.0.0.1 or name.
func (i *Identity) Issue(t testing.TB, name string) *Identity {
	t.Helper()
	return sign(t, i, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func sign(t testing.TB, issuer *Identity, template *x509.Certificate) *Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	if issuer == nil {
		issuer = &Identity{Key: key, Cert: template}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Cert, key.Public(), issuer.Key)
	check(t, err)
	cert, err := x509.ParseCertificate(certDER)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	return &Identity{
		Key: key, Cert: cert,
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
	}
}

// Pair returns the identity as crypto/tls wants it.
func (i *Identity) Pair() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{i.Cert.Raw}, PrivateKey: i.Key, Leaf: i.Cert}
}

// Pool returns a pool that trusts only this identity.
func (i *Identity) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(i.Cert)
	return pool
}

// KeyStore writes the identity to a PKCS12 file and returns its path.
func (i *Identity) KeyStore(t testing.TB, password string) string {
	t.Helper()
	store, err := pkcs12.Modern.Encode(i.Key, i.Cert, nil, password)
	check(t, err)
	return File(t, store)
}

// TrustStore does the same for the certificate alone.
func (i *Identity) TrustStore(t testing.TB, password string) string {
	t.Helper()
	store, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{i.Cert}, password)
	check(t, err)
	return File(t, store)
}

// File writes content to a temporary file and returns its path.
func File(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
