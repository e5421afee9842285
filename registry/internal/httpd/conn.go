package httpd

import (
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// sweepInterval is how late a connection may hear that its deadline has passed.
const sweepInterval = time.Second

// Listener accepts connections whose deadlines are cheap. net/http moves a
// connection's deadlines five times in each request, and each move would change a
// timer of the runtime. Here a move only stores a number, and one goroutine looks
// over all connections once a second. TLS goes on top of it.
type Listener struct {
	net.Listener
	mu       sync.Mutex
	conns    map[*conn]struct{}
	sweeping bool
}

// NewListener wraps a TCP listener.
func NewListener(tcp net.Listener) *Listener {
	return &Listener{Listener: tcp, conns: map[*conn]struct{}{}}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	tcp := accepted.(*net.TCPConn)
	return &conn{TCPConn: tcp, listener: l, read: deadline{apply: tcp.SetReadDeadline}, write: deadline{apply: tcp.SetWriteDeadline}}, nil
}

// sweep goes on for as long as there are connections, also after Close.
func (l *Listener) sweep() {
	l.mu.Lock()
	conns := slices.Collect(maps.Keys(l.conns))
	l.sweeping = len(conns) > 0
	if l.sweeping {
		time.AfterFunc(sweepInterval, l.sweep)
	}
	l.mu.Unlock()

	now := time.Now()
	for _, c := range conns {
		c.read.enforce(now)
		c.write.enforce(now)
	}
}

type conn struct {
	*net.TCPConn
	listener    *Listener
	read, write deadline
	// enrolled runs on the connection's own goroutine. Were Accept to wait for the
	// listener's lock, a crowd of new clients would wait with it.
	enrolled sync.Once
}

func (c *conn) enroll() {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[c] = struct{}{}
	if !l.sweeping {
		l.sweeping = true
		time.AfterFunc(sweepInterval, l.sweep)
	}
}

func (c *conn) Close() error {
	c.enrolled.Do(func() {}) // A closed connection must not enroll later.
	c.listener.mu.Lock()
	delete(c.listener.conns, c)
	c.listener.mu.Unlock()
	return c.TCPConn.Close()
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.enrolled.Do(c.enroll)
	return c.read.set(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.enrolled.Do(c.enroll)
	return c.write.set(t)
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// deadline is one direction's deadline, which reaches the socket only once it has passed.
type deadline struct {
	apply func(time.Time) error

	mu      sync.Mutex
	at      time.Time
	applied bool
}

// longAgo tells a deadline that is meant to interrupt a call now, as net/http and
// [interrupt] set one, without a look at the clock.
var longAgo = time.Unix(1000, 0)

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = t
	switch {
	case !t.IsZero() && t.Before(longAgo):
		d.applied = true
		return d.apply(t)
	case d.applied:
		d.applied = false
		return d.apply(time.Time{})
	}
	return nil
}

func (d *deadline) enforce(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.applied && !d.at.IsZero() && now.After(d.at) {
		d.applied = true
		_ = d.apply(d.at) // It fails only on a closed connection.
	}
}
