package auth

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/issuertest"
)

func kafkaAccessWithIssuer(t *testing.T) (broker.Access, *issuertest.Issuer) {
	issuer := issuertest.Start(t)
	authority, err := New(Config{
		AccessFile: certtest.File(t, []byte(`grants: [{who: [group:writers], right: write, topics: [orders]}]`)),
		Issuers:    []Issuer{{URL: issuer.URL, Audience: issuertest.Audience, GroupClaims: []string{"groups"}}}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	return authority.KafkaAccess(), issuer
}

func TestEachKafkaConnectionHasItsOwnTokensGroups(t *testing.T) {
	access, issuer := kafkaAccessWithIssuer(t)
	connections := map[string]broker.Principal{}
	for _, group := range []string{"before", "writers", "after"} {
		principal, err := access.Token(t.Context(), issuer.Token(t, map[string]any{"sub": "job", "groups": group}))
		if err != nil {
			t.Fatal(err)
		}
		connections[group] = principal
	}
	for group, principal := range connections {
		if got := principal.Allow("orders", broker.Write); got != (group == "writers") {
			t.Errorf("a token of the group %s may write: %v", group, got)
		}
	}
}

func TestAKafkaConnectionOutlivesItsToken(t *testing.T) {
	access, issuer := kafkaAccessWithIssuer(t)
	principal, err := access.Token(t.Context(), issuer.Token(t, map[string]any{"sub": "job", "groups": "writers"}))
	if err != nil {
		t.Fatal(err)
	}
	expired := time.Now().Add(2 * time.Hour)
	synctest.Test(t, func(t *testing.T) {
		if time.Sleep(time.Until(expired)); !principal.Allow("orders", broker.Write) {
			t.Error("the connection has lost its right")
		}
	})
}
