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

	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const (
	mechanismPlain  = "PLAIN"
	mechanismBearer = "OAUTHBEARER"
)

// session is who is on a connection.
type session struct {
	inProcess, authenticated bool
	principal                Principal
	// mechanism is set between a SASL handshake and its credentials, which
	// after a handshake of version 0 come bare, outside any request.
	mechanism string
	bareSASL  bool
	usedSASL  bool
	expires   time.Time
	// refused ends the connection after the present reply.
	refused error
}

// handshake finishes any TLS handshake and finds out whether SASL is needed. Until
// the client is authenticated, one deadline covers all that it sends.
func (c *conn) handshake() error {
	err := c.socket.SetDeadline(c.deadline(c.settings.StallTimeout))
	if err != nil {
		return err
	}
	if guest, ok := c.socket.(guest); ok {
		c.principal, c.authenticated = guest, true
		return nil
	}
	var state *tls.ConnectionState
	if secure, ok := c.socket.(*tls.Conn); ok {
		err := secure.HandshakeContext(c.ctx)
		if err != nil {
			return err
		}
		state = new(secure.ConnectionState())
	}
	c.authenticated = c.unrestricted()
	if !c.authenticated {
		c.principal, c.authenticated = c.config.Access.Certificate(state)
	}
	return nil
}

func (c *conn) unrestricted() bool { return c.inProcess || c.config.Access == nil }

// checkSession refuses a request that the session is not ready for.
func (c *conn) checkSession(key kmsg.Key) error {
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
	c.refused = c.authenticate(string(request.SASLAuthBytes))
	if c.refused == nil {
		response.SessionLifetimeMillis = c.settings.SessionLifetime.Milliseconds()
	}
	response.ErrorCode, response.ErrorMessage = fault.Code(c.refused), fault.Message(c.refused)
}

func (c *conn) authenticateBare(message []byte) error {
	err := c.authenticate(string(message))
	if err != nil {
		return err
	}
	return c.write(make([]byte, 4))
}

func (c *conn) authenticate(message string) error {
	mechanism := c.mechanism
	c.mechanism, c.bareSASL = "", false
	if mechanism == "" {
		return fault.New(kerr.IllegalSaslState, "credentials came before a SASL handshake")
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.settings.StallTimeout)
	defer cancel()
	principal, err := checkCredentials(ctx, c.config.Access, mechanism, message)
	if errors.Is(err, ErrAccessUnavailable) {
		return errors.Join(err, c.socket.Close())
	}
	if err != nil || c.usedSASL && principal.Name() != c.principal.Name() {
		return fault.New(kerr.SaslAuthenticationFailed, "Authentication failed: the %s credentials were not accepted", mechanism)
	}
	c.principal, c.authenticated, c.usedSASL = principal, true, true
	if c.settings.SessionLifetime > 0 {
		c.expires = time.Now().Add(c.settings.SessionLifetime)
	}
	return nil
}

// checkCredentials reads the client's message of RFC 4616 or RFC 7628.
func checkCredentials(ctx context.Context, access Access, mechanism, message string) (Principal, error) {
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
	return nil, errors.New("the SASL message is malformed")
}
