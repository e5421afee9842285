package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
)

const issuerTimeout = 10 * time.Second

// keysNotFetched starts go-oidc's error for that case, which has no type.
const keysNotFetched = "failed to verify signature: fetching keys"

// tokenVerifier checks bearer tokens against an OIDC issuer. It finds the issuer
// at first use, so that a registry starts while the issuer is down.
type tokenVerifier struct {
	config      Config
	discovering singleflight.Group
	verifier    atomic.Pointer[oidc.IDTokenVerifier]
}

type bearer struct {
	name    string
	groups  []string
	expires time.Time
}

func (t *tokenVerifier) discover() (any, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), &http.Client{Timeout: issuerTimeout}), t.config.Issuer)
	if err != nil {
		return nil, t.unavailable(err)
	}
	t.verifier.Store(provider.Verifier(&oidc.Config{ClientID: t.config.Audience}))
	return nil, nil
}

func (t *tokenVerifier) unavailable(cause error) error {
	t.config.Logger.Warn("cannot get the OIDC issuer's keys", "reason", cause)
	return fmt.Errorf("%w: the OIDC issuer's keys cannot be fetched", ErrUnavailable)
}

// verify never quotes the token in its error.
func (t *tokenVerifier) verify(ctx context.Context, raw string) (bearer, error) {
	if t == nil {
		return bearer{}, errors.New("this registry takes no bearer tokens")
	}
	if t.verifier.Load() == nil {
		if _, err, _ := t.discovering.Do("", t.discover); err != nil {
			return bearer{}, err
		}
	}
	token, err := t.verifier.Load().Verify(ctx, raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return bearer{}, errors.New("the bearer token has expired")
	} else if err != nil && strings.HasPrefix(err.Error(), keysNotFetched) {
		return bearer{}, t.unavailable(err)
	}
	var claims map[string]any
	if err != nil || token.Claims(&claims) != nil || token.Subject == "" {
		return bearer{}, errors.New("the bearer token's signature, issuer, audience or subject is not accepted")
	}
	result := bearer{name: tokenPrefix + token.Subject, expires: token.Expiry}
	groups, isList := claims[t.config.GroupsClaim].([]any)
	if !isList {
		groups = []any{claims[t.config.GroupsClaim]}
	}
	for _, group := range groups {
		if name, ok := group.(string); ok {
			result.groups = append(result.groups, groupPrefix+name)
		}
	}
	return result, nil
}
