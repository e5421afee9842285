package server_test

import (
	"testing"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/issuertest"
	"github.com/kanon/kanon/registry/server"
)

func TestAWithdrawnKeyIsNoLongerTrusted(t *testing.T) {
	r, issuer := startWithIssuer(t)
	bearer := func() running {
		return r.with("Authorization", "Bearer "+issuer.Token(t, map[string]any{"sub": "job", "groups": "writers"}))
	}
	old, oldUnseen := bearer(), bearer()
	old.want("GET /subjects", "", 200)

	issuer.Failing.Store("/keys")
	r.Reload()
	old.want("GET /subjects", "", 200)

	issuer.Failing.Store("")
	issuer.Rotate(t)
	r.Reload()
	old.want("GET /subjects", "", 401)
	oldUnseen.want("GET /subjects", "", 401)
	second := bearer()
	second.want("GET /subjects", "", 200)

	// A token under a new key has the keys fetched at once.
	issuer.Rotate(t)
	bearer().want("GET /subjects", "", 200)
	second.want("GET /subjects", "", 401)
}

func TestSeveralIssuersAndTheirClaims(t *testing.T) {
	staff, builds, stranger := issuertest.Start(t), issuertest.Start(t), issuertest.Start(t)
	r := start(t, server.Config{Security: server.Security{
		OIDCIssuer: staff.URL, OIDCAudience: issuertest.Audience, OIDCGroupsClaim: "realm_access.roles,https://a.example/teams",
		OIDCIssuers: []server.Issuer{{Name: "ci", URL: builds.URL, Audience: "builds", GroupClaims: []string{"scope"}}},
		AccessFile: certtest.File(t, []byte(`
groups:
  orders: [group:payments, token:alice, "group@ci:orders.write"]
  payments: [group:orders, token:bob]
grants: [{who: [group:orders], right: write, subjects: [orders]}]`)),
	}})
	type claims = map[string]any
	for _, c := range []struct {
		issuer *issuertest.Issuer
		claims claims
		status int
	}{
		{staff, claims{"sub": "alice"}, 200},
		{staff, claims{"sub": "bob"}, 200},
		{staff, claims{"sub": "eve"}, 403},
		{staff, claims{"sub": "eve", "realm_access": claims{"roles": []string{"x", "orders"}}}, 200},
		{staff, claims{"sub": "eve", "https://a.example/teams": "payments"}, 200},
		{staff, claims{"sub": "eve", "https://a.example/teams": "no payments"}, 403},
		{builds, claims{"sub": "job", "aud": "builds", "scope": "openid orders.write"}, 200},
		{builds, claims{"sub": "alice", "aud": "builds", "scope": "orders"}, 403},
		{builds, claims{"sub": "job", "scope": "orders.write"}, 401},
		{builds, claims{"sub": "alice", "iss": staff.URL}, 401},
		{stranger, claims{"sub": "alice"}, 401},
	} {
		r.with("Authorization", "Bearer "+c.issuer.Token(t, c.claims)).want("POST /subjects/orders/versions", schemaBody(userV1), c.status)
	}
}
