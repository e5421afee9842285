// Package issuertest signs bearer tokens for tests.
package issuertest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/kanon/kanon/internal/testkit/certtest"
)

// Audience is that of an Issuer's tokens.
const Audience = "kanon"

const keyID = "key"

// Issuer is an OIDC issuer on loopback.
type Issuer struct {
	URL string
	// Failing holds a path, as a string, that is answered with an error.
	Failing atomic.Value
	signer  atomic.Pointer[certtest.Identity]
}

// Start starts an issuer that stops with the test.
func Start(t testing.TB) *Issuer {
	issuer := new(Issuer)
	issuer.Rotate(t)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if issuer.Failing.Load() == r.URL.Path {
			http.Error(w, "away", http.StatusBadGateway)
			return
		}
		routes := &oidctest.Server{
			PublicKeys: []oidctest.PublicKey{{PublicKey: issuer.signer.Load().Key.Public(), KeyID: keyID, Algorithm: oidc.ES256}},
			Algorithms: []string{oidc.ES256},
		}
		routes.SetIssuer("http://" + r.Host)
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	issuer.URL = web.URL
	return issuer
}

// Rotate withdraws the signing key, and publishes a new one.
func (i *Issuer) Rotate(t testing.TB) { i.signer.Store(certtest.NewAuthority(t)) }

// Token signs the claims. Unless they say otherwise, it is for Audience and lasts an hour.
func (i *Issuer) Token(t testing.TB, claims map[string]any) string {
	t.Helper()
	all := map[string]any{"iss": i.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	text, err := json.Marshal(all)
	if err != nil {
		t.Fatal(err)
	}
	return oidctest.SignIDToken(i.signer.Load().Key, keyID, oidc.ES256, string(text))
}
