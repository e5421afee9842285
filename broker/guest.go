package broker

import (
	"context"
	"fmt"
	"net"
)

// DialFor returns a kgo.Dialer for a gateway in this process that acts for a user
// whose rights it has checked itself. Unlike those of Dial, its connections count
// as an outside admin's: they cannot change the protected topics, and the groups
// that they make belong to that user.
func (b *Broker) DialFor(user string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		client, server := net.Pipe()
		if !b.start(newConn(b, guest{server, user, dialled(address)}, false).serve) {
			return nil, fmt.Errorf("the broker has stopped: %w", net.ErrClosed)
		}
		return client, nil
	}
}

// guest is the broker's end of a connection of DialFor, and its Principal.
type guest struct {
	net.Conn
	user  string
	local dialled
}

func (g guest) Name() string           { return g.user }
func (guest) Allow(string, Right) bool { return true }
func (guest) Visible(string) bool      { return true }

// LocalAddr makes the broker describe itself by the address that the gateway knows.
func (g guest) LocalAddr() net.Addr { return g.local }

type dialled string

func (dialled) Network() string  { return "pipe" }
func (d dialled) String() string { return string(d) }
