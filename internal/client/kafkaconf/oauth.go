package kafkaconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kanon/kanon/internal/base/oauthtoken"
	"github.com/kanon/kanon/internal/base/textfile"
)

const tokenTimeout = 10 * time.Second

func (s settings) oauth(login map[string]string) (sasl.Mechanism, error) {
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(s.Value("sasl.oauthbearer.extensions"), ",") {
		if name, value, found := strings.Cut(strings.TrimSpace(pair), "="); found {
			extensions[name] = value
		}
	}
	for option, value := range login {
		if name, found := strings.CutPrefix(option, "extension_"); found {
			extensions[name] = value
		}
	}
	tokens, err := s.tokens(login)
	if err != nil {
		return nil, err
	}
	return &bearer{tokens: tokens, extensions: extensions}, nil
}

// bearer is SASL OAUTHBEARER that stops sending a token once a broker has refused it.
type bearer struct {
	tokens     *oauthtoken.Cache
	extensions map[string]string
	// unconfirmed is a token without a lifetime whose last login has not succeeded.
	// Some brokers refuse with an error code alone, of which a session never
	// hears, so a login that does not finish is the only sign of its expiry.
	unconfirmed atomic.Pointer[oauth2.Token]
}

func (*bearer) Name() string { return "OAUTHBEARER" }

func (b *bearer) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	suspect := b.unconfirmed.Swap(nil)
	if suspect != nil {
		b.tokens.Discard(suspect.AccessToken)
	}
	token, err := b.tokens.Token()
	if err != nil {
		return nil, nil, err
	}
	if token.Expiry.IsZero() {
		b.unconfirmed.Store(token)
	}
	session, first, err := oauth.Auth{Token: token.AccessToken, Extensions: b.extensions}.AsMechanism().Authenticate(ctx, host)
	return bearerSession{session, b, token}, first, err
}

type bearerSession struct {
	sasl.Session
	mechanism *bearer
	token     *oauth2.Token
}

// Challenge receives nothing if the broker accepts the token, and else its reason.
func (s bearerSession) Challenge(reason []byte) (bool, []byte, error) {
	if len(reason) > 0 {
		s.mechanism.tokens.Discard(s.token.AccessToken)
	} else {
		s.mechanism.unconfirmed.CompareAndSwap(s.token, nil)
	}
	return s.Session.Challenge(reason)
}

// tokens reads a file: URL for each connection, and asks any other URL with the
// client-credentials grant.
func (s settings) tokens(login map[string]string) (*oauthtoken.Cache, error) {
	// These only choose, in other clients, what is done here.
	s.Value("sasl.oauthbearer.method")
	s.Value("sasl.login.callback.handler.class")

	endpoint, err := url.Parse(s.Value("sasl.oauthbearer.token.endpoint.url"))
	if err != nil || endpoint.Scheme == "" {
		return nil, errors.New("SASL OAUTHBEARER needs a URL in sasl.oauthbearer.token.endpoint.url")
	}
	if endpoint.Scheme == "file" {
		return oauthtoken.NewCache(func() (*oauth2.Token, error) {
			text, err := textfile.Read(cmp.Or(endpoint.Path, endpoint.Opaque))
			// Expiring at once, the token is not reused: the file may be rewritten at any time.
			return &oauth2.Token{AccessToken: strings.TrimSpace(text), Expiry: time.Now()}, err
		}), nil
	}
	grant := clientcredentials.Config{
		TokenURL: endpoint.String(),
		ClientID: cmp.Or(s.Value("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"), login["clientId"]),
		ClientSecret: cmp.Or(s.Value("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
			login["clientSecret"]),
		Scopes: strings.Fields(cmp.Or(s.Value("sasl.oauthbearer.scope"), login["scope"])),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, errors.New("SASL OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config, " +
			"or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret")
	}
	// The token endpoint has TLS settings of its own, among the login's options.
	login["ssl.ca.location"] = s.Value("https.ca.location")
	config, err := TLS(login)
	if err != nil {
		return nil, fmt.Errorf("for the token endpoint: %w", err)
	}
	client := &http.Client{Timeout: tokenTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, client)
	return oauthtoken.NewCache(func() (*oauth2.Token, error) {
		token, err := grant.Token(ctx)
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its body may repeat the request.
			return nil, fmt.Errorf("the token endpoint at %s answered %s", endpoint.Host, refusal.Response.Status)
		} else if err != nil {
			return nil, fmt.Errorf("asking for an OAuth token: %w", err)
		}
		return token, nil
	}), nil
}
