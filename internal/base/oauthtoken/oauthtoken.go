// Package oauthtoken keeps an OAuth access token for as long as it can be used.
package oauthtoken

import (
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// A token is renewed when a fifth of its life is left, but at most longestMargin early.
	marginShare   = 5
	longestMargin = 5 * time.Minute
	// retryDelay separates attempts to renew a token that is still valid.
	retryDelay = 5 * time.Second
)

// Cache holds one token. It is safe for concurrent use, and callers that need a
// token at the same time share one request for it.
type Cache struct {
	fetch func() (*oauth2.Token, error)

	mu      sync.Mutex
	token   *oauth2.Token
	renewAt time.Time
}

// NewCache returns a cache that calls fetch whenever it needs a new token.
func NewCache(fetch func() (*oauth2.Token, error)) *Cache { return &Cache{fetch: fetch} }

// Token returns the token to send. One that came without a lifetime is kept
// until it is discarded. While the issuer fails, the old token stays in use up
// to its expiry.
func (c *Cache) Token() (*oauth2.Token, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != nil && (c.token.Expiry.IsZero() || time.Now().Before(c.renewAt)) {
		return c.token, nil
	}
	fresh, err := c.fetch()
	switch {
	case err == nil:
		c.token = fresh
		c.renewAt = fresh.Expiry.Add(-min(time.Until(fresh.Expiry)/marginShare, longestMargin))
	case c.token != nil && time.Until(c.token.Expiry) > 0:
		c.renewAt = time.Now().Add(min(retryDelay, time.Until(c.token.Expiry)))
	default:
		return nil, err
	}
	return c.token, nil
}

// Discard drops an access token that a server has refused, unless another
// caller has replaced it already.
func (c *Cache) Discard(accessToken string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != nil && c.token.AccessToken == accessToken {
		c.token = nil
	}
}
