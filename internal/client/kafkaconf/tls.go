package kafkaconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/base/properties"
)

// TLS returns what the ssl.* properties describe, reading their files anew:
// the key store as Certificates, and the trust store as RootCAs and ClientCAs.
func TLS(props map[string]string) (*tls.Config, error) {
	return settings{properties.New(props)}.tls()
}

func (s settings) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if config.RootCAs, err = s.trustStore(); err != nil {
		return nil, err
	}
	config.ClientCAs = config.RootCAs
	if config.Certificates, err = s.keyStore(); err != nil {
		return nil, err
	}
	if protocols := s.Value("ssl.enabled.protocols"); protocols != "" {
		allows12, allows13 := strings.Contains(protocols, "TLSv1.2"), strings.Contains(protocols, "TLSv1.3")
		switch {
		case !allows12 && !allows13:
			return nil, fmt.Errorf("ssl.enabled.protocols must include TLSv1.2 or TLSv1.3, not only %q", protocols)
		case !allows12:
			config.MinVersion = tls.VersionTLS13
		case !allows13:
			config.MaxVersion = tls.VersionTLS12
		}
	}

	const identification = "ssl.endpoint.identification.algorithm"
	_, algorithm, given := s.Lookup(identification)
	switch {
	case strings.EqualFold(s.Value("enable.ssl.certificate.verification"), "false"):
		config.InsecureSkipVerify = true
	case given && (algorithm == "" || strings.EqualFold(algorithm, "none")):
		config.InsecureSkipVerify = true
		config.VerifyConnection = verifyChainOnly(config.RootCAs)
	}
	return config, nil
}

// verifyChainOnly accepts a trusted certificate whichever host it names.
func verifyChainOnly(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the peer sent no certificate")
		}
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{
			Roots: roots, Intermediates: poolOf(state.PeerCertificates[1:]),
		})
		return err
	}
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
