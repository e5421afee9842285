package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
)

// listen opens a listener, under TLS if that is set up.
func (s *Server) listen(protocol, address string) (net.Listener, error) {
	listener, err := s.bind(protocol, address)
	if err != nil {
		return nil, err
	}
	return s.underTLS(listener), nil
}

// bind opens a TCP listener that closes with the server.
func (s *Server) bind(protocol, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", protocol, address, err)
	}
	s.onClose(func() error {
		listener.Close() // Whoever served on it may have closed it.
		return nil
	})
	if !isLoopback(listener) && s.security.authority == nil {
		s.config.Logger.Warn("listening beyond loopback without access control: whoever can connect can change everything", "protocol", protocol, "address", address)
	}
	return listener, nil
}

func (s *Server) underTLS(listener net.Listener) net.Listener {
	if s.config.TLS == nil {
		return listener
	}
	return tls.NewListener(listener, s.security.serverTLS())
}

func isLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// reachableAddr names a wildcard listener by the machine's host name.
func reachableAddr(listener net.Listener) string {
	addr := listener.Addr().(*net.TCPAddr)
	if host, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		return net.JoinHostPort(host, strconv.Itoa(addr.Port))
	}
	return addr.String()
}
