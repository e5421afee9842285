package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/metrics"
)

const (
	reloadInterval  = 2 * time.Second
	peerDialTimeout = 2 * time.Second
)

// security holds the certificates and rights, as they were last read whole.
type security struct {
	config    *Config
	authority *auth.Authority
	tls       atomic.Pointer[tls.Config]

	reloading sync.Mutex
	// lastFailure keeps one failure from being logged at every reload.
	lastFailure string
	failing     atomic.Bool
}

func newSecurity(config *Config) (s *security, err error) {
	s = &security{config: config}
	s.authority, err = auth.New(auth.Config{
		AccessFile: config.AccessFile, PasswordFile: config.PasswordFile,
		Issuers: config.issuers(), OwnTopics: config.ownTopics(), Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	return s, s.loadTLS()
}

func (c *Config) issuers() (issuers []auth.Issuer) {
	all := c.OIDCIssuers
	if c.OIDCIssuer != "" || c.OIDCAudience != "" && c.AccessFile != "" {
		first := Issuer{URL: c.OIDCIssuer, Audience: c.OIDCAudience, GroupClaims: strings.FieldsFunc(c.OIDCGroupsClaim, func(r rune) bool { return r == ',' })}
		all = append([]Issuer{first}, all...)
	}
	for _, issuer := range all {
		if len(issuer.GroupClaims) == 0 {
			issuer.GroupClaims = []string{"groups"}
		}
		issuers = append(issuers, auth.Issuer(issuer))
	}
	return issuers
}

// export adds the metrics of whatever is reloaded.
func (s *security) export(m *metrics.Metrics) {
	if s.authority != nil || s.config.TLS != nil {
		m.Flag("kanon_reload_failed", "1 if a certificate, the access file or the htpasswd file cannot be read, so that an earlier one is in use.", s.failing.Load)
	}
	if s.config.TLS != nil {
		m.Gauge("kanon_certificate_expiry_timestamp_seconds", "When the listeners' certificate, or the first in its chain, expires.", s.certificateExpiry)
	}
}

// certificateExpiry is 0 for settings that choose their certificates for each connection.
func (s *security) certificateExpiry() (first int64) {
	for _, chain := range s.tls.Load().Certificates {
		for _, encoded := range chain.Certificate {
			certificate, err := x509.ParseCertificate(encoded)
			if err == nil && (first == 0 || certificate.NotAfter.Unix() < first) {
				first = certificate.NotAfter.Unix()
			}
		}
	}
	return first
}

// warnUnlessCertified looks at the address to which the broker sends its clients. They
// check the certificate against that, whatever name they first connected to.
func (s *security) warnUnlessCertified(brokerAddr string) {
	settings := s.tls.Load()
	if settings == nil || len(settings.Certificates) != 1 || settings.Certificates[0].Leaf == nil {
		return
	}
	host, _, _ := net.SplitHostPort(brokerAddr)
	if err := settings.Certificates[0].Leaf.VerifyHostname(host); err != nil {
		s.config.Logger.Warn("Kafka clients will refuse the certificate; set broker-advertise to a name that it lists", "advertised", brokerAddr, "reason", err)
	}
}

func (s *security) loadTLS() error {
	if s.config.TLS == nil {
		return nil
	}
	settings, err := s.config.TLS()
	if err != nil {
		return fmt.Errorf("cannot use the TLS certificate: %w", err)
	}
	s.tls.Store(settings)
	return nil
}

// watch reloads until the function that it returns is called.
func (s *security) watch() (stop func() error) {
	done := make(chan struct{})
	go func() {
		for s.authority != nil || s.config.TLS != nil {
			select {
			case <-time.After(reloadInterval):
				s.reload()
			case <-done:
				return
			}
		}
	}()
	return func() error { close(done); return nil }
}

func (s *security) reload() {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	failure := ""
	if err := errors.Join(s.loadTLS(), s.authority.Reload()); err != nil {
		failure = err.Error()
	}
	if failure != "" && failure != s.lastFailure {
		s.config.Logger.Error("keeping the earlier security settings", "reason", failure)
	}
	s.lastFailure = failure
	s.failing.Store(failure != "")
}

func (s *security) serverTLS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.tls.Load(), nil }}
}

// peerTransport reaches other nodes directly, with this node's certificate.
func (s *security) peerTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: peerDialTimeout}
	return &http.Transport{
		DialContext: dialer.DialContext,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return (&tls.Dialer{NetDialer: dialer, Config: s.tls.Load()}).DialContext(ctx, network, address)
		},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     httpd.IdleTimeout / 2,
	}
}
