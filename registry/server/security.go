package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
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
}

func newSecurity(config *Config) (s *security, err error) {
	s = &security{config: config}
	s.authority, err = auth.New(auth.Config{
		AccessFile: config.AccessFile, PasswordFile: config.PasswordFile,
		Issuer: config.OIDCIssuer, Audience: config.OIDCAudience, GroupsClaim: config.OIDCGroupsClaim,
		OwnTopics: config.ownTopics(), Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	return s, s.loadTLS()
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
