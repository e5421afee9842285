package httpd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const (
	// forwardedHeader marks a request that must not be forwarded again. On an
	// answer it says that the node did nothing, as it does not lead.
	forwardedHeader = "Kanon-Forwarded"

	codeForwardingFailed = 50003

	// forwardPatience bounds the search for a leader and the wait for its answer.
	forwardPatience = 30 * time.Second
	forwardPause    = 25 * time.Millisecond
	// deposedGrace is how long a node may still answer once another one leads.
	deposedGrace = 2 * time.Second
)

// errNotTaken says that a write did not reach a leader, so it can be sent again.
var errNotTaken = errors.New("it does not take writes")

// forward has the leader make a write, following the leadership if it moves.
func (c *Call) forward(leader string) (any, error) {
	if c.Request.Header.Get(forwardedHeader) != "" {
		c.w.Header().Set(forwardedHeader, "not-leader")
		return nil, Errorf(http.StatusServiceUnavailable, "This node is not the leader.")
	}
	ctx, cancel := context.WithTimeout(c.Context(), forwardPatience)
	defer cancel()
	for {
		answer, err := c.send(ctx, leader)
		if err == nil {
			return answer, nil
		}
		if !errors.Is(err, errNotTaken) || !pause(ctx) {
			return nil, Errorf(codeForwardingFailed, "Error while forwarding the request to the leader %s: %v.", leader, err)
		}
		answer, err = c.endpoint.Handle(c)
		elsewhere, ok := errors.AsType[*registry.NotLeaderError](err)
		if !ok {
			return answer, err
		}
		leader = elsewhere.URL
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(forwardPause):
		return true
	case <-ctx.Done():
		return false
	}
}

// send returns the leader's answer once this node can serve what was written.
func (c *Call) send(ctx context.Context, leader string) (any, error) {
	if leader == "" {
		return nil, errNotTaken
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go c.abandonIfDeposed(ctx, leader, cancel)
	// The transport may go on reading the body after the call has ended, so it gets a copy.
	request, err := http.NewRequestWithContext(ctx, c.Request.Method, leader+c.target(), strings.NewReader(string(c.Body)))
	if err != nil {
		return nil, err
	}
	for _, name := range [...]string{"Content-Type", "Accept", "Authorization"} {
		request.Header[name] = c.Request.Header[name]
	}
	request.Header.Set(requestIDHeader, c.RequestID())
	request.Header.Set(forwardedHeader, "true")
	request.Header.Set(forwardedForHeader, c.ClientAddr())
	if c.Principal != nil {
		request.Header.Set(auth.ForwardedFor, c.Principal.Name)
	}
	response, err := c.handler.config.Peers.RoundTrip(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w: %w", errNotTaken, err)
	} else if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if response.Header.Get(forwardedHeader) != "" {
		return nil, errNotTaken
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		if err := c.endpoint.family.CatchUp(c.Context()); err != nil {
			return nil, fmt.Errorf("the leader made the write, but this node cannot read it yet: %w", err)
		}
	}
	for _, name := range [...]string{"Retry-After", "Www-Authenticate"} {
		c.w.Header()[name] = response.Header[name]
	}
	return Response{response.StatusCode, Text(body)}, nil
}

// target is the request's path and query, without this node's PathPrefix.
func (c *Call) target() string {
	u := url.URL{Path: unescape(c.path), RawPath: c.path, RawQuery: c.Request.URL.RawQuery}
	return u.RequestURI()
}

// abandonIfDeposed ends the wait for a leader that hangs while another has taken over.
func (c *Call) abandonIfDeposed(ctx context.Context, leader string, cancel context.CancelCauseFunc) {
	for replaced := time.Duration(0); pause(ctx); {
		if now := c.handler.config.Leader(); now == leader || now == "" {
			continue
		}
		replaced += forwardPause
		if replaced >= deposedGrace {
			cancel(errors.New("it was replaced before it answered, so the write may or may not have been made"))
		}
	}
}
