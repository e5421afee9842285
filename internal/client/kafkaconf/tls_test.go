package kafkaconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"

	"github.com/kanon/kanon/internal/testkit/certtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// jks returns a store with both a key and a trusted certificate.
func jks(t *testing.T, client, authority *certtest.Identity, password, keyPassword string) string {
	t.Helper()
	store := keystore.New()
	var content bytes.Buffer
	for _, err := range []error{
		store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: authority.Cert.Raw}}),
		store.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{
			PrivateKey:       must(x509.MarshalPKCS8PrivateKey(client.Key)),
			CertificateChain: []keystore.Certificate{{Type: "X509", Content: client.Cert.Raw}},
		}, []byte(keyPassword)),
		store.Store(&content, []byte(password)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return certtest.File(t, content.Bytes())
}

func encryptedKey(i *certtest.Identity) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(i.Key, []byte(secret), nil))})
}

// handshake connects to a server that demands a certificate from authority.
func handshake(config *tls.Config, host string, server, authority *certtest.Identity) error {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{server.Pair()}, ClientCAs: authority.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
	}))
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte("!")) // The client reports any failure.
			conn.Close()
		}
	}()
	config.ServerName = host
	conn, err := tls.Dial("tcp", listener.Addr().String(), config)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

func TestStores(t *testing.T) {
	authority := certtest.NewAuthority(t)
	server, client := authority.Issue(t, "broker"), authority.Issue(t, "client")
	oneLine := func(text []byte) string { return strings.ReplaceAll(string(text), "\n", " ") }
	javaStore := jks(t, client, authority, secret, "other")
	for name, p := range map[string]props{
		"PKCS12": {
			"ssl.truststore.location": authority.TrustStore(t, secret), "ssl.truststore.password": secret,
			"ssl.keystore.location": client.KeyStore(t, secret), "ssl.keystore.password": secret,
		},
		"JKS, with no password for the trust store": {
			"ssl.truststore.location": javaStore,
			"ssl.keystore.location":   javaStore, "ssl.keystore.password": secret, "ssl.key.password": "other",
		},
		"PEM files with an encrypted key": {
			"ssl.truststore.location": certtest.File(t, authority.CertPEM),
			"ssl.keystore.location":   certtest.File(t, slices.Concat(encryptedKey(client), client.CertPEM)), "ssl.key.password": secret,
		},
		"PEM in continued lines": {
			"ssl.truststore.certificates": oneLine(authority.CertPEM),
			"ssl.keystore.key":            oneLine(client.KeyPEM), "ssl.keystore.certificate.chain": oneLine(client.CertPEM),
		},
		"librdkafka": {
			"ssl.ca.location":  certtest.File(t, authority.CertPEM),
			"ssl.key.location": certtest.File(t, client.KeyPEM), "ssl.certificate.location": certtest.File(t, client.CertPEM),
		},
	} {
		config, err := TLS(p)
		if err == nil {
			err = handshake(config, "broker", server, authority)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestHostNameCheck(t *testing.T) {
	authority := certtest.NewAuthority(t)
	server, client := authority.Issue(t, "broker"), authority.Issue(t, "client")
	p := props{"ssl.ca.pem": string(authority.CertPEM), "ssl.key.pem": string(client.KeyPEM), "ssl.certificate.pem": string(client.CertPEM)}
	if handshake(must(TLS(p)), "elsewhere", server, authority) == nil {
		t.Error("another host's certificate was accepted")
	}
	p["ssl.endpoint.identification.algorithm"] = ""
	if err := handshake(must(TLS(p)), "elsewhere", server, authority); err != nil {
		t.Errorf("without the host name check: %v", err)
	}
	if handshake(must(TLS(p)), "broker", certtest.NewAuthority(t).Issue(t, "broker"), authority) == nil {
		t.Error("without the host name check, an unknown authority was accepted")
	}
}

func TestBadStores(t *testing.T) {
	authority := certtest.NewAuthority(t)
	client := authority.Issue(t, "client")
	for want, p := range map[string]props{
		"no such file":                {"ssl.truststore.location": t.TempDir() + "/missing"},
		"must name a file":            {"ssl.key.location": string(client.KeyPEM)},
		"holds no certificate":        {"ssl.ca.pem": string(client.KeyPEM)},
		"holds no private key":        {"ssl.certificate.pem": string(client.CertPEM)},
		"does not match":              {"ssl.key.pem": string(client.KeyPEM), "ssl.certificate.pem": string(authority.CertPEM)},
		"ssl.key.password is not set": {"ssl.key.pem": string(encryptedKey(client))},
		"not a PEM, JKS or":           {"ssl.keystore.location": certtest.File(t, []byte("text"))},
		"its password is wrong":       {"ssl.keystore.location": client.KeyStore(t, "right"), "ssl.keystore.password": secret},
		"wrong or it is damaged":      {"ssl.keystore.location": jks(t, client, authority, "right", "right"), "ssl.keystore.password": secret},
		"does not open its key":       {"ssl.keystore.location": jks(t, client, authority, secret, "other"), "ssl.keystore.password": secret},
		"must include TLSv1.2":        {"ssl.enabled.protocols": "TLSv1.1"},
	} {
		_, err := TLS(p)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "BEGIN") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
