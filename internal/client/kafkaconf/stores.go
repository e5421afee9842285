package kafkaconf

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// A store's content decides how it is read, as in Java, where the default type
// JKS also opens the PKCS12 files that keytool writes.
func isJKS(store []byte) bool { return bytes.HasPrefix(store, []byte{0xFE, 0xED, 0xFE, 0xED}) }
func isPEM(store []byte) bool { return bytes.Contains(store, []byte("-----BEGIN ")) }

// material returns the value of an inline property, or else the content of the
// file that a location property names, with words for where it came from.
func (s settings) material(inline, location []string) (content []byte, origin string, err error) {
	for _, name := range inline {
		if text := s.Value(name); text != "" {
			return []byte(text), name, nil
		}
	}
	for _, name := range location {
		// To librdkafka, "probe" means the system's certificates.
		if path := s.Value(name); path != "" && path != "probe" {
			if isPEM([]byte(path)) {
				return nil, "", fmt.Errorf("%s must name a file, not hold PEM text", name)
			}
			if content, err = os.ReadFile(path); err != nil {
				return nil, "", fmt.Errorf("%s: %w", name, err)
			}
			return content, fmt.Sprintf("%s (%s)", name, path), nil
		}
	}
	return nil, "", nil
}

// trustStore returns nil where the system's certificates are to be trusted.
func (s settings) trustStore() (*x509.CertPool, error) {
	store, origin, err := s.material(
		[]string{"ssl.truststore.certificates", "ssl.ca.pem"}, []string{"ssl.truststore.location", "ssl.ca.location"})
	s.Value("ssl.truststore.type")
	if origin == "" {
		return nil, err
	}
	var certificates []*x509.Certificate
	switch password := s.Value("ssl.truststore.password"); {
	case isJKS(store):
		certificates, err = trustedInJKS(store, password)
	case isPEM(store):
		certificates, err = certificatesInPEM(store)
	default:
		certificates, err = trustedInPKCS12(store, password)
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the trust store %s: %w", origin, err)
	}
	return poolOf(certificates), nil
}

func (s settings) keyStore() ([]tls.Certificate, error) {
	store, origin, err := s.material(
		[]string{"ssl.keystore.key", "ssl.key.pem"}, []string{"ssl.keystore.location", "ssl.key.location"})
	if err != nil {
		return nil, err
	}
	chain, chainOrigin, err := s.material(
		[]string{"ssl.keystore.certificate.chain", "ssl.certificate.pem"}, []string{"ssl.certificate.location"})
	if err != nil {
		return nil, err
	}
	s.Value("ssl.keystore.type")
	if origin == "" && chainOrigin == "" {
		return nil, nil
	}

	var key any
	var certificates []*x509.Certificate
	switch password, keyPassword := s.Value("ssl.keystore.password"), s.Value("ssl.key.password"); {
	case isJKS(store):
		key, certificates, err = identityInJKS(store, password, cmp.Or(keyPassword, password))
	case isPEM(store) || origin == "":
		key, certificates, err = identityInPEM(append(store, chain...), keyPassword)
	default:
		key, certificates, err = identityInPKCS12(store, password)
	}
	var pair tls.Certificate
	if err == nil {
		pair, err = keyPair(key, certificates)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the key store %s: %w", cmp.Or(origin, chainOrigin), err)
	}
	return []tls.Certificate{pair}, nil
}

// keyPair goes through PEM because only that way does crypto/tls check that
// the key belongs to the certificate.
func keyPair(key any, chain []*x509.Certificate) (tls.Certificate, error) {
	if key == nil {
		return tls.Certificate{}, errors.New("it holds no private key")
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	var chainPEM []byte
	for _, certificate := range chain {
		chainPEM = append(chainPEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return tls.X509KeyPair(chainPEM, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// pemBlock needs no line breaks, which a continued property value has lost.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----((?s).*?)-----END`)

func pemBlocks(text []byte) ([]pem.Block, error) {
	var blocks []pem.Block
	for _, match := range pemBlock.FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(match[2], "Proc-Type:") {
			return nil, errors.New("its key has OpenSSL's old encryption; convert it with 'openssl pkcs8 -topk8'")
		}
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(match[2]), ""))
		if err != nil {
			return nil, fmt.Errorf("%s block: %w", match[1], err)
		}
		blocks = append(blocks, pem.Block{Type: match[1], Bytes: der})
	}
	return blocks, nil
}

func certificatesInPEM(text []byte) ([]*x509.Certificate, error) {
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	var der []byte
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	return x509.ParseCertificates(der)
}

func identityInPEM(text []byte, password string) (key any, chain []*x509.Certificate, err error) {
	blocks, err := pemBlocks(text)
	for _, block := range blocks {
		switch block.Type {
		case "PRIVATE KEY":
			key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			key, err = x509.ParseECPrivateKey(block.Bytes)
		case "ENCRYPTED PRIVATE KEY":
			if password == "" {
				return nil, nil, errors.New("its key is encrypted, and ssl.key.password is not set")
			}
			key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	chain, err = certificatesInPEM(text)
	return key, chain, err
}

// trustedInPKCS12 also takes a key store's chain, as Java does its certificate.
func trustedInPKCS12(store []byte, password string) ([]*x509.Certificate, error) {
	certificates, err := pkcs12.DecodeTrustStore(store, password)
	if err == nil {
		return certificates, nil
	}
	_, certificates, err = identityInPKCS12(store, password)
	return certificates, err
}

func identityInPKCS12(store []byte, password string) (any, []*x509.Certificate, error) {
	key, leaf, issuers, err := pkcs12.DecodeChain(store, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return nil, nil, errors.New("its password is wrong")
	case errors.As(err, new(pkcs12.NotImplementedError)):
		return nil, nil, fmt.Errorf("it is not a usable PKCS12 file (%w)", err)
	case err != nil:
		return nil, nil, errors.New("it is not a PEM, JKS or usable PKCS12 file")
	}
	return key, append([]*x509.Certificate{leaf}, issuers...), nil
}

func trustedInJKS(store []byte, password string) ([]*x509.Certificate, error) {
	// Java reads a trust store without a password and skips its checksum, which
	// the library verifies last, with every entry loaded.
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(store), []byte(password)); err != nil && password != "" {
		return nil, fmt.Errorf("its password is wrong or it is damaged (%w)", err)
	}
	var trusted []keystore.Certificate
	for _, alias := range jks.Aliases() {
		if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, err := jks.GetPrivateKeyEntryCertificateChain(alias); err == nil && len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return parseJKSCertificates(trusted)
}

func identityInJKS(store []byte, password, keyPassword string) (any, []*x509.Certificate, error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(store), []byte(password)); err != nil {
		return nil, nil, fmt.Errorf("its password is wrong or it is damaged (%w)", err)
	}
	for _, alias := range jks.Aliases() {
		if !jks.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return nil, nil, fmt.Errorf("ssl.key.password does not open its key (%w)", err)
		}
		key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		if err != nil {
			return nil, nil, err
		}
		chain, err := parseJKSCertificates(entry.CertificateChain)
		return key, chain, err
	}
	return nil, nil, nil
}

func parseJKSCertificates(certificates []keystore.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, certificate := range certificates {
		der = append(der, certificate.Content...)
	}
	return x509.ParseCertificates(der)
}
