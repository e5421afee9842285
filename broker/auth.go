package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/fault"
	"github.com/kanon/kanon/broker/internal/partition"
)

const (
	mechanismPlain  = "PLAIN"
	mechanismBearer = "OAUTHBEARER"
)

// session is who is on a connection.
type session struct {
	inProcess, authenticated bool
	principal                string
	// mechanism is set between a SASL handshake and its credentials, which
	// after a handshake of version 0 come bare, outside any request.
	mechanism string
	bareSASL  bool
	usedSASL  bool
	expires   time.Time
	// refused ends the connection after the present reply.
	refused error
}

// greet finishes any TLS handshake and finds out whether SASL is needed. Until
// the client is authenticated, one deadline covers all that it sends.
func (c *conn) greet() error {
	if err := c.socket.SetDeadline(c.deadline(c.settings.StallTimeout)); err != nil {
		return err
	}
	var state *tls.ConnectionState
	if secure, ok := c.socket.(*tls.Conn); ok {
		if err := secure.HandshakeContext(c.ctx); err != nil {
			return err
		}
		state = new(secure.ConnectionState())
	}
	if c.authenticated = c.unrestricted(); !c.authenticated {
		c.principal, c.authenticated = c.config.Access.Certificate(state)
	}
	return nil
}

func (c *conn) unrestricted() bool { return c.inProcess || c.config.Access == nil }

// admits refuses a request that the session is not ready for.
func (c *conn) admits(key kmsg.Key) error {
	switch {
	case key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate:
		return nil
	case !c.authenticated || c.mechanism != "":
		return violation("a %s request came before SASL authentication", key.Name())
	case !c.expires.IsZero() && time.Now().After(c.expires):
		return errors.New("the SASL session has expired")
	}
	return nil
}

func (c *conn) saslHandshake(request *kmsg.SASLHandshakeRequest, response *kmsg.SASLHandshakeResponse) {
	if c.unrestricted() {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return
	}
	response.SupportedMechanisms = []string{mechanismPlain, mechanismBearer}
	if !slices.Contains(response.SupportedMechanisms, request.Mechanism) {
		response.ErrorCode, c.refused = kerr.UnsupportedSaslMechanism.Code, kerr.UnsupportedSaslMechanism
		return
	}
	c.mechanism, c.bareSASL = request.Mechanism, request.Version == 0
}

func (c *conn) saslAuthenticate(request *kmsg.SASLAuthenticateRequest, response *kmsg.SASLAuthenticateResponse) {
	if c.refused = c.authenticate(string(request.SASLAuthBytes)); c.refused == nil {
		response.SessionLifetimeMillis = c.settings.SessionLifetime.Milliseconds()
	}
	response.ErrorCode, response.ErrorMessage = fault.Code(c.refused), fault.Message(c.refused)
}

func (c *conn) authenticateBare(message []byte) error {
	if err := c.authenticate(string(message)); err != nil {
		return err
	}
	return c.write(make([]byte, 4))
}

func (c *conn) authenticate(message string) error {
	mechanism := c.mechanism
	if c.mechanism, c.bareSASL = "", false; mechanism == "" {
		return fault.New(kerr.IllegalSaslState, "credentials came before a SASL handshake")
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.settings.StallTimeout)
	defer cancel()
	principal, err := checkCredentials(ctx, c.config.Access, mechanism, message)
	if err != nil || c.usedSASL && principal != c.principal {
		return fault.New(kerr.SaslAuthenticationFailed, "Authentication failed: the %s credentials were not accepted", mechanism)
	}
	c.principal, c.authenticated, c.usedSASL = principal, true, true
	if c.settings.SessionLifetime > 0 {
		c.expires = time.Now().Add(c.settings.SessionLifetime)
	}
	return nil
}

// checkCredentials reads the client's message of RFC 4616 or RFC 7628.
func checkCredentials(ctx context.Context, access Access, mechanism, message string) (principal string, err error) {
	if mechanism == mechanismPlain {
		if parts := strings.Split(message, "\x00"); len(parts) == 3 && (parts[0] == "" || parts[0] == parts[1]) {
			return access.Password(ctx, parts[1], parts[2])
		}
	} else {
		for pair := range strings.SplitSeq(message, "\x01") {
			if scheme, token, _ := strings.Cut(pair, " "); strings.EqualFold(scheme, "auth=Bearer") {
				return access.Token(ctx, strings.TrimSpace(token))
			}
		}
	}
	return "", errors.New("the SASL message is malformed")
}

// authorize refuses what the connection may not do to a topic.
func (c *conn) authorize(topic string, right Right) error {
	switch {
	case !c.unrestricted() && !c.config.Access.Allow(c.principal, topic, right):
		return fault.New(kerr.TopicAuthorizationFailed, "%q has no %s right on topic %q", c.principal, right, topic)
	case !c.inProcess && right != Read && c.protected(topic):
		return fault.New(kerr.TopicAuthorizationFailed, "topic %q can be changed only by the server that holds it", topic)
	}
	return nil
}

func (c *conn) visible(topic string) bool {
	return c.unrestricted() || c.config.Access.Visible(c.principal, topic)
}

// target is a topic that a request names, or why it cannot be used.
type target struct {
	*catalog.Topic
	err error
}

// topicFor finds a topic on which the connection has a right.
func (c *conn) topicFor(name string, right Right) target {
	if err := c.authorize(name, right); err != nil {
		return target{err: err}
	}
	return c.findTopic(name, true)
}

// visibleTopic finds a topic that the connection may see.
func (c *conn) visibleTopic(name string) target { return c.findTopic(name, c.visible(name)) }

func (c *conn) findTopic(name string, allowed bool) target {
	if !allowed {
		return target{err: kerr.TopicAuthorizationFailed}
	}
	if t := c.topics.Get(name); t != nil {
		return target{Topic: t}
	}
	return target{err: catalog.Unknown(name)}
}

// partition returns a partition's log, if the client has the right leader epoch or none.
func (t target) partition(index, leaderEpoch int32) (*partition.Log, error) {
	log := t.Log(index)
	switch {
	case t.err != nil:
		return nil, t.err
	case log == nil:
		return nil, kerr.UnknownTopicOrPartition
	case leaderEpoch > 0:
		return nil, kerr.UnknownLeaderEpoch
	}
	return log, nil
}
