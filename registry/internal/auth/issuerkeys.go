package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
)

const (
	// keyLifetime is how long fetched keys are trusted before the issuer is asked again.
	keyLifetime = time.Minute
	// renewalPatience is how long a request waits for that, before it goes on with the earlier keys.
	renewalPatience = 2 * time.Second
	// fetchInterval keeps a flood of bad tokens from becoming a flood of requests to the issuer.
	fetchInterval  = 250 * time.Millisecond
	issuerTimeout  = 10 * time.Second
	maxKeySetBytes = 1 << 20
)

// issuerKeys follows the signing keys that an issuer publishes. It first fetches
// them for a token, so that a registry starts while the issuer is down. go-oidc's
// own key set would go on trusting a withdrawn key until it met an unknown one.
type issuerKeys struct {
	url    string
	logger *slog.Logger

	// fetching runs one renewal at a time, and so guards lastFetch.
	fetching  singleflight.Group
	lastFetch time.Time
	latest    atomic.Pointer[keySet]
}

// keySet is the result of one fetch. It never changes.
type keySet struct {
	oidc.StaticKeySet
	renewAt time.Time
}

// fresh returns the keys, or nil if they are due to be fetched.
func (k *issuerKeys) fresh() *keySet {
	if keys := k.latest.Load(); keys != nil && time.Now().Before(keys.renewAt) {
		return keys
	}
	return nil
}

// renewAt keeps the keys that are known, and sets when they are fetched again.
func (k *issuerKeys) renewAt(when time.Time) {
	if keys := k.latest.Load(); keys != nil {
		k.latest.Store(&keySet{keys.StaticKeySet, when})
	}
}

// signersOf returns the keys against which a token is to be checked. It fetches
// them if they are due, or if none of them has signed the token. While the issuer
// is away, the keys that it published last stay in use.
func (k *issuerKeys) signersOf(ctx context.Context, token string) (*keySet, error) {
	known := k.latest.Load()
	signed := false
	if known != nil {
		_, err := known.VerifySignature(ctx, token)
		signed = err == nil
	}
	if signed && known == k.fresh() {
		return known, nil
	}
	var impatient <-chan time.Time
	if signed {
		impatient = time.After(renewalPatience)
	}
	select {
	case result := <-k.fetching.DoChan("", k.renew):
		if result.Err == nil || signed {
			return k.latest.Load(), nil
		}
	case <-impatient:
		return known, nil
	case <-ctx.Done():
	}
	return nil, fmt.Errorf("%w: the OIDC issuer's keys cannot be fetched", ErrUnavailable)
}

func (k *issuerKeys) renew() (any, error) {
	time.Sleep(time.Until(k.lastFetch.Add(fetchInterval)))
	k.lastFetch = time.Now()
	keys, err := k.fetch()
	if err != nil {
		k.logger.Warn("cannot get the OIDC issuer's keys", "issuer", k.url, "reason", err)
		if k.fresh() == nil {
			k.renewAt(time.Now().Add(keyLifetime))
		}
		return nil, err
	}
	k.latest.Store(&keySet{keys, time.Now().Add(keyLifetime)})
	return nil, nil
}

func (k *issuerKeys) fetch() (keys oidc.StaticKeySet, err error) {
	client := &http.Client{Timeout: issuerTimeout}
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), client), k.url)
	if err != nil {
		return keys, err
	}
	var discovered oidc.ProviderConfig
	if err := provider.Claims(&discovered); err != nil {
		return keys, err
	}
	response, err := client.Get(discovered.JWKSURL)
	if err != nil {
		return keys, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return keys, fmt.Errorf("%s answers %s", discovered.JWKSURL, response.Status)
	}
	var published struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxKeySetBytes)).Decode(&published); err != nil {
		return keys, fmt.Errorf("%s: %w", discovered.JWKSURL, err)
	}
	for _, text := range published.Keys {
		// An issuer may also publish keys of kinds that are not known here.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}
