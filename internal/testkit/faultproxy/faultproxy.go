// Package faultproxy stands between a Kafka client and a broker on loopback,
// so that a test can delay and lose requests.
package faultproxy

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Action is what becomes of a request.
type Action int

const (
	// Pass forwards the request and its reply.
	Pass Action = iota
	// Hold keeps the request until the next rule, even if its client gives up.
	Hold
	// Reset closes the connection in place of forwarding the request.
	Reset
	// LoseReply forwards the request and closes the client's connection.
	LoseReply
)

// Rule chooses an action for a request. Its calls do not overlap.
type Rule func(key kmsg.Key, request []byte) Action

// Always treats every request alike.
func Always(action Action) Rule {
	return func(kmsg.Key, []byte) Action { return action }
}

// Link is one client's network. It passes everything until it is given a rule.
type Link struct {
	mu      sync.Mutex
	rule    Rule
	changed chan struct{}
}

// New returns a link that ends with the test.
func New(t testing.TB) *Link {
	l := &Link{rule: Always(Pass), changed: make(chan struct{})}
	t.Cleanup(func() { l.Set(Always(Reset)) })
	return l
}

// Set replaces the rule, also for the requests that are held.
func (l *Link) Set(rule Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.rule, l.changed = rule, make(chan struct{})
}

// Heal passes everything again.
func (l *Link) Heal() { l.Set(Always(Pass)) }

// CutAt passes requests until one matches, and holds that and all later ones.
// The channel is closed at that moment.
func (l *Link) CutAt(matches func(key kmsg.Key, request []byte) bool) <-chan struct{} {
	caught, action := make(chan struct{}), Pass
	l.Set(func(key kmsg.Key, request []byte) Action {
		if action == Pass && matches(key, request) {
			action = Hold
			close(caught)
		}
		return action
	})
	return caught
}

// To returns an address that leads to a broker over the link.
func (l *Link) To(t testing.TB, broker string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client, broker)
		}
	}()
	return listener.Addr().String()
}

func (l *Link) relay(client net.Conn, broker string) {
	defer client.Close()
	server, err := net.Dial("tcp", broker)
	if err != nil {
		return
	}
	// Half a close lets the broker act on what it has been sent.
	defer server.(*net.TCPConn).CloseWrite() //nolint:errcheck // The broker may be gone.
	go func() {
		_, _ = io.Copy(client, server) // Either side may go at any time.
		client.Close()
		server.Close()
	}()
	for {
		request, err := readRequest(client)
		if err != nil {
			return
		}
		switch l.decide(request) {
		case Reset:
			return
		case LoseReply:
			client.Close()
		}
		if _, err := server.Write(request); err != nil {
			return
		}
	}
}

const sizeBytes = 4

func readRequest(client io.Reader) ([]byte, error) {
	request := make([]byte, sizeBytes)
	if _, err := io.ReadFull(client, request); err != nil {
		return nil, err
	}
	request = append(request, make([]byte, binary.BigEndian.Uint32(request))...)
	_, err := io.ReadFull(client, request[sizeBytes:])
	return request, err
}

func (l *Link) decide(request []byte) Action {
	for {
		l.mu.Lock()
		action, changed := l.rule(kmsg.Key(binary.BigEndian.Uint16(request[sizeBytes:])), request), l.changed
		l.mu.Unlock()
		if action != Hold {
			return action
		}
		<-changed
	}
}
