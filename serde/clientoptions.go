package serde

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/kanon/kanon/schemas"
)

// ClientOption adjusts a [Client].
type ClientOption func(*clientConfig)

type clientConfig struct {
	context string
	header  http.Header
	user    *url.Userinfo
	token   func(context.Context) (string, error)
	oauth   *clientcredentials.Config

	base      http.RoundTripper
	tls       *tls.Config
	proxy     *url.URL
	timeout   time.Duration
	randomize bool

	retries       int
	wait, maxWait time.Duration

	cacheSize              int
	latestTTL, notFoundTTL time.Duration
	limits                 schemas.Limits

	observers observers
}

func defaultClientConfig() clientConfig {
	return clientConfig{
		header:      http.Header{},
		timeout:     10 * time.Second,
		retries:     3,
		wait:        time.Second,
		maxWait:     20 * time.Second,
		cacheSize:   1000,
		notFoundTTL: 2 * time.Second,
	}
}

// InContext works inside a schema context, such as ".eu".
func InContext(name string) ClientOption { return func(c *clientConfig) { c.context = name } }

// BasicAuth sends a user name and password, in place of any in the URL.
func BasicAuth(user, password string) ClientOption {
	return func(c *clientConfig) { c.user = url.UserPassword(user, password) }
}

// BearerToken sends a fixed token.
func BearerToken(token string) ClientOption {
	return BearerTokenFunc(func(context.Context) (string, error) { return token, nil })
}

// BearerTokenFunc sends the token that a function gives for each request.
func BearerTokenFunc(token func(context.Context) (string, error)) ClientOption {
	return func(c *clientConfig) { c.token = token }
}

// OAuth gets tokens by the client-credentials grant, and uses each until a fifth
// of its life is left, or five minutes if that is less. A request that the
// registry answers with 401 is sent once more, with a new token.
func OAuth(tokenURL, clientID, clientSecret string, scopes ...string) ClientOption {
	return func(c *clientConfig) {
		c.oauth = &clientcredentials.Config{TokenURL: tokenURL, ClientID: clientID, ClientSecret: clientSecret, Scopes: scopes}
	}
}

// Header adds a header to every request to the registry.
func Header(name, value string) ClientOption {
	return func(c *clientConfig) { c.header.Add(name, value) }
}

// TLS sets the roots and client certificates for https URLs. With it, a URL
// that has no scheme is an https one.
func TLS(config *tls.Config) ClientOption { return func(c *clientConfig) { c.tls = config } }

// Proxy sends requests through an HTTP proxy instead of the environment's.
func Proxy(proxy *url.URL) ClientOption { return func(c *clientConfig) { c.proxy = proxy } }

// Transport sends requests through your own transport, below the retries and
// credentials. It excludes [TLS] and [Proxy].
func Transport(transport http.RoundTripper) ClientOption {
	return func(c *clientConfig) { c.base = transport }
}

// Timeout is how long the registry may stay silent during one attempt; 10
// seconds by default.
func Timeout(timeout time.Duration) ClientOption {
	return func(c *clientConfig) { c.timeout = timeout }
}

// Retries sets how often a request is repeated on one URL before the next is
// tried. Retry n, from 0, first waits a random time of up to wait × 2ⁿ or
// maxWait, whichever is less. The defaults are 3, 1 second and 20 seconds.
//
// If the registry sends Retry-After, the wait is at least that long, up to a
// minute or maxWait; beyond both, the request fails. A delete is repeated only
// if the registry has certainly not carried it out.
func Retries(count int, wait, maxWait time.Duration) ClientOption {
	return func(c *clientConfig) { c.retries, c.wait, c.maxWait = count, wait, maxWait }
}

// RandomizeURLs starts at a random URL instead of the first.
func RandomizeURLs() ClientOption { return func(c *clientConfig) { c.randomize = true } }

// CacheSize bounds each cache of the client and of its serializers and
// deserializers; 1,000 entries by default.
func CacheSize(entries int) ClientOption { return func(c *clientConfig) { c.cacheSize = entries } }

// LatestTTL makes [UseLatest] and [UseLatestWithMetadata] ask again after that
// long, which by default they never do. While the registry is unavailable, the
// earlier answer stays in use.
func LatestTTL(ttl time.Duration) ClientOption { return func(c *clientConfig) { c.latestTTL = ttl } }

// NotFoundTTL is how long a "not found" or a refused schema is remembered; 2
// seconds by default. An unavailable registry is never remembered.
func NotFoundTTL(ttl time.Duration) ClientOption {
	return func(c *clientConfig) { c.notFoundTTL = ttl }
}

// Limits bounds the work that one schema or record can cause.
func Limits(limits schemas.Limits) ClientOption { return func(c *clientConfig) { c.limits = limits } }
