package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kanon/kanon/registry/internal/rest"
)

// Bounds on slow clients and on stopping.
const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = time.Minute
	writeTimeout      = 2 * time.Minute
	idleTimeout       = 2 * time.Minute
	maxHeaderBytes    = 64 << 10

	handoverTimeout = 10 * time.Second
	// handoverGrace lets other nodes hear of the new leader before this one is gone.
	handoverGrace = 250 * time.Millisecond
	drainTimeout  = 10 * time.Second
	// firstRequestGrace is how long a new connection may take to send a request once the server stops.
	firstRequestGrace = 100 * time.Millisecond
)

func (s *Server) listenHTTP() (net.Listener, error) {
	listener, err := s.listen("HTTP", s.config.Listen)
	if err != nil {
		return nil, err
	}
	if s.url = "http://" + reachableAddr(listener); s.config.TLS != nil {
		s.url = "https://" + reachableAddr(listener)
	}
	return listener, nil
}

func (s *Server) serveHTTP(listener net.Listener) error {
	peers := s.security.peerTransport()
	api := rest.New(rest.Config{
		Registry: s.registry, Cluster: s.store, Auth: s.security.authority, Peers: peers, Logger: s.config.Logger, Group: s.config.group(),
		MaxBodyBytes: s.config.MaxRequestBytes, IncompatibleCode: s.config.IncompatibleCode, LegacyAnswers: s.config.LegacyAnswers,
	})
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(rest.Forbid("Changes from another origin are refused."))
	handler := sameOrigin.Handler(s.withPages(api))
	if isLoopback(listener) && s.security.authority == nil {
		handler = s.onlyKnownHosts(handler)
	}
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: readHeaderTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	closeUnusedOnShutdown(web)
	go s.run(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	s.onClose(func() error {
		defer peers.CloseIdleConnections()
		api.Drain()
		s.handOver()
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			return web.Close()
		}
		return nil
	})
	return nil
}

// closeUnusedOnShutdown spares Shutdown its wait of five seconds for connections
// that a client has opened ahead of need.
func closeUnusedOnShutdown(web *http.Server) {
	var unused sync.Map
	web.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	web.RegisterOnShutdown(func() {
		time.Sleep(firstRequestGrace)
		for conn := range unused.Range {
			conn.(net.Conn).Close()
		}
	})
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

// onlyKnownHosts keeps out web pages that point their own name at loopback.
func (s *Server) onlyKnownHosts(next http.Handler) http.Handler {
	allowed := slices.Clone(s.config.AllowedHosts)
	if advertised, err := url.Parse(s.advertisedURL()); err == nil {
		allowed = append(allowed, advertised.Hostname())
	}
	refuse := rest.Forbid("This Host name is not allowed; name it in allowed-hosts.")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		listed := slices.ContainsFunc(allowed, func(name string) bool { return name == "*" || strings.EqualFold(name, host) })
		if listed || isLoopbackName(host) {
			next.ServeHTTP(w, r)
		} else {
			refuse.ServeHTTP(w, r)
		}
	})
}

func isLoopbackName(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
