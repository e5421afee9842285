package server

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/readers"
	"github.com/kanon/kanon/registry/internal/rest"
	"github.com/kanon/kanon/registry/internal/ui"
)

const (
	handoverTimeout = 10 * time.Second
	// handoverGrace lets other nodes hear of the new leader before this one is gone.
	handoverGrace = 250 * time.Millisecond
)

func (s *Server) listenHTTP() (listener net.Listener, err error) {
	listener, s.url, err = s.listenWeb("HTTP", s.config.Listen)
	return listener, err
}

// listenWeb opens a listener for HTTP, and returns its base URL. Messages call it name.
func (s *Server) listenWeb(name, address string) (_ net.Listener, url string, _ error) {
	listener, err := s.bind(name, address)
	if err != nil {
		return nil, "", err
	}
	scheme := "http://"
	if s.config.TLS != nil {
		scheme = "https://"
	}
	return s.underTLS(httpd.NewListener(listener)), scheme + reachableAddr(listener), nil
}

// pathPrefix leaves out what would need escaping in a URL or a page.
var pathPrefix = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// checkProxySettings checks what concerns reverse proxies and browsers, and parses the trusted proxies.
func (c *Config) checkProxySettings() (trusted []netip.Prefix, err error) {
	if !pathPrefix.MatchString(c.PathPrefix) {
		return nil, fmt.Errorf("the path prefix %q must look like /registry, with only letters, digits and . _ ~ - between slashes", c.PathPrefix)
	}
	for _, origin := range c.AllowedOrigins {
		if err := httpd.CheckOrigin(origin); err != nil {
			return nil, err
		}
	}
	for _, text := range c.TrustedProxies {
		network, err := netip.ParsePrefix(text)
		if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
			network, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("the trusted proxy %q must be an IP address or a range such as 10.0.0.0/8", text)
		}
		trusted = append(trusted, network)
	}
	return trusted, nil
}

// httpConfig returns the rules for the requests of a listener. It needs no registry.
func (s *Server) httpConfig(listener net.Listener) httpd.Config {
	allowedHosts := slices.Clone(s.config.AllowedHosts)
	if advertised, err := url.Parse(s.advertisedURL()); err == nil {
		allowedHosts = append(allowedHosts, advertised.Hostname())
	}
	return httpd.Config{
		Auth: s.security.authority, Metrics: s.metrics, Bodies: s.bodies, Logger: s.config.Logger, StoreAuthors: s.history != nil,
		LoopbackHostsOnly: isLoopback(listener) && s.security.authority == nil, AllowedHosts: allowedHosts,
		AllowedOrigins: s.config.AllowedOrigins, TrustedProxies: s.trustedProxies,
	}
}

// serveHandler answers a listener's requests until the server closes.
func (s *Server) serveHandler(listener net.Listener, handler *httpd.Handler) {
	web := httpd.NewServer(handler)
	go s.run(func() error { return web.Serve(listener) })
	s.onClose(web.Close)
}

// serveRegistry mounts the families of routes that make up the registry.
func (s *Server) serveRegistry(listener net.Listener) error {
	s.metrics.WatchRegistry(s.registry.Stats, s.store.Status)
	peers := s.security.peerTransport()
	s.onClose(func() error { peers.CloseIdleConnections(); return nil })

	config := s.httpConfig(listener)
	config.Peers, config.Leader = peers, func() string { return s.store.Status().Leader }
	config.PathPrefix = s.config.PathPrefix
	handler := httpd.New(config)
	kafka := s.lazyKafkaClient()
	usage := s.startUsage(kafka)
	declared := readers.New(s.registry, s.store, sidestate.OwnTopic(readerset.DefaultTopic, s.config.Topic), s.config.Logger)
	if err := s.declareDemoReaders(declared); err != nil {
		return err
	}
	rest.Mount(handler, rest.Config{
		Registry: s.registry, Usage: usage, Cluster: s.store, Group: s.config.group(), Pages: ui.Home,
		IncompatibleCode: s.config.IncompatibleCode, LegacyAnswers: s.config.LegacyAnswers,
	})
	s.keys.Mount(handler)
	declared.Mount(handler, rest.BodyTypes(), rest.MediaTypes())
	usage.Mount(handler, rest.MediaTypes())
	if s.history != nil {
		s.history.Mount(handler, rest.MediaTypes())
	}
	ui.Mount(handler, ui.Config{
		Registry: s.registry, History: s.history, Keys: s.keys, Usage: usage, Store: s.store, ElectionGroup: s.electionGroup(),
		Kafka: kafka, HideTopics: s.hidesTopics, OwnTopics: s.config.ownTopics(), BrokerAddr: s.brokerAddr,
	})

	s.serveHandler(listener, handler)
	// This runs before the listener closes, so requests are answered during the handover.
	s.onClose(func() error {
		handler.Drain()
		s.handOver()
		return nil
	})
	return s.serveProxyOf(handler)
}

func (s *Server) handOver() {
	if s.config.Kafka == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), handoverTimeout)
	defer cancel()
	led := s.store.Status().Leading
	if err := s.store.Resign(ctx); err != nil {
		s.config.Logger.Warn("could not hand over leadership", "reason", err)
	} else if led {
		time.Sleep(handoverGrace)
	}
}
