package httpd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Bounds on slow clients and on stopping.
const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = time.Minute
	writeTimeout      = 2 * time.Minute
	// IdleTimeout is how long a connection is kept for a further request.
	IdleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10

	drainTimeout = 10 * time.Second
	// firstRequestGrace is how long a new connection may take to send a request once the server stops.
	firstRequestGrace = 100 * time.Millisecond
)

// Server is a handler on a listener.
type Server struct {
	handler *Handler
	web     *http.Server
}

// NewServer returns a server that defends the handler against slow clients.
func NewServer(h *Handler) *Server {
	web := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: readHeaderTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: IdleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(h.config.Logger.Handler(), slog.LevelWarn),
	}
	closeUnusedOnShutdown(web)
	return &Server{h, web}
}

// Serve accepts connections, and returns nil after Close.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close ends the streams, and gives other requests some time to finish.
func (s *Server) Close() error {
	s.handler.Drain()
	s.handler.stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.web.Shutdown(ctx) != nil {
		return s.web.Close()
	}
	return nil
}

// closeUnusedOnShutdown spares Shutdown its wait of five seconds for connections
// that a client has opened ahead of need.
func closeUnusedOnShutdown(web *http.Server) {
	var unused sync.Map
	web.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else if state != http.StateIdle {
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
