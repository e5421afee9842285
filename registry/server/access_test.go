package server_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/issuertest"
	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/crypto/bcrypt"
)

const (
	// secretSchema has ID 1 and secretGUID, under the subject "secret".
	secretSchema = `{"type":"enum","name":"Classified","symbols":["CODEWORD"]}`
	secretGUID   = "f2e454c5-3e1b-4510-48bd-6ddda3a5ded5"
	password     = "correct horse"

	accessFile = `
nodes: [cert:node]
grants:
  - {who: [user:root, cert:root], right: admin, contexts: ["*"], subjects: ["*"], topics: ["*"]}
  - {who: [user:owner], right: admin, subjects: ["orders*"], topics: ["orders*"]}
  - {who: [user:writer, group:writers, cert:writer], right: write, subjects: ["orders*"], topics: ["orders*"]}
  - {who: [user:reader], right: read, subjects: ["orders*"], topics: ["*"]}
`
)

func security(t *testing.T) server.Security {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	must(t, err)
	users := "\ufeff\r\n# users\r"
	for _, user := range []string{"root", "owner", "writer", "reader", "stranger"} {
		users += fmt.Sprintf("%s:%s\r\n", user, hash)
	}
	return server.Security{AccessFile: certtest.File(t, []byte(accessFile)), PasswordFile: certtest.File(t, []byte(users))}
}

func (r running) as(user string) running {
	return r.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func startWithSecret(t *testing.T, config server.Config) running {
	r := start(t, config)
	r.as("root").want("POST /subjects/secret/versions", schemaBody(secretSchema), 200, `"id":1`, secretGUID)
	r.as("root").want("POST /subjects/:.hidden:secret/versions", schemaBody(secretSchema), 200)
	return r
}

func TestEveryRouteDeniesWhatIsNotGranted(t *testing.T) {
	r := startWithSecret(t, server.Config{Security: security(t)})
	root := r.as("root")
	root.want("POST "+keks, plainKEK, 200)
	root.want("POST "+keks+"/plain/deks/secret", material, 200)
	association := `{"resourceName":"t","resourceNamespace":"c","resourceId":"{resourceId}","associations":[{"opType":"CREATE","subject":"secret"}]}`
	root.want("POST /associations", association, 200)
	before := root.want("GET /kanon/v1/backup", "", 200).body
	// These answer anyone who has some right, with nothing of others' in them.
	common := []string{
		"GET /", "POST /", "GET /schemas", "GET /schemas/types", "GET /subjects", "GET /contexts", "GET /config", "GET /mode", "GET /metrics",
		"GET /v1/metadata/id", "GET /v1/metadata/version", "GET /v1/metadata/deployment", "GET /schemas/guids/" + secretGUID + "/ids",
		"GET /associations/resources/{namespace}/{name}", "GET /associations/resources/{resourceId}", "GET /associations/subjects/secret",
		"GET " + keks, "GET " + keks + "/plain", "GET " + keks + "/plain/deks",
		"GET /kanon/v1/readers", "GET /kanon/v1/usage",
		"GET /kanon/v1/least-levels", "GET /kanon/v1/history", "GET /kanon/v1/events", "GET /kanon/v1/openapi.json", "GET /kanon/v1/revision", "GET /kanon/v1/highest-ids",
	}
	body := schemaBody(secretSchema, `"mode":"READONLY"`, `"compatibility":"NONE"`, `"strict":true`, `"changes":[{"subject":"secret","level":"NONE"}]`)
	for _, line := range root.operations() {
		if strings.Contains(line, "/health/") {
			r.want(line, "", 200)
			continue
		}
		body := body
		if line == "PUT /kanon/v1/highest-ids" {
			body = `{".":100}`
		}
		if strings.Contains(line, keks) {
			body = `{"subject":"secret",` + sharedKEK[1:]
		}
		if strings.Contains(line, "/associations:") {
			body = `{"requests":[` + association + `]}`
		} else if strings.Contains(line, "/associations") {
			body = association
		}
		if got := r.want(line, body, 401, "40101"); got.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s has no challenge", line)
		}
		r.as("stranger").want(line, body, 403, "40301")
		got := r.as("owner").call(line, body)
		switch {
		case slices.Contains(common, line):
			if got.status != 200 || strings.Contains(got.body, "secret") || strings.Contains(got.body, "hidden") {
				t.Errorf("%s gives %d %s", line, got.status, got.body)
			}
		case got.status == 207:
			if strings.Contains(got.body, `"subject"`) || strings.Contains(line, "Mutate") && !strings.Contains(got.body, "40301") {
				t.Errorf("%s gives %s", line, got.body)
			}
		case got.status != 403:
			t.Errorf("%s gives %d %s", line, got.status, got.body)
		}
	}
	root.wantExactly("GET /kanon/v1/backup", "", before)
}

func TestRegisteringWithoutDeleting(t *testing.T) {
	config := server.Config{Security: security(t)}
	config.AccessFile = certtest.File(t, []byte(accessFile+"  - {who: [user:stranger], right: register, subjects: [orders], topics: [orders]}"))
	r := start(t, config)
	producer := r.as("stranger")
	producer.want("POST /subjects/orders/versions", schemaBody(userV1), 200)
	producer.want("GET /schemas/ids/1", "", 200)
	for line, body := range map[string]string{
		"DELETE /subjects/orders": "", "DELETE /subjects/orders/versions/1": "", "PUT /config/orders": `{"compatibility":"NONE"}`,
		"POST /subjects/orders/versions?force=true": schemaBody(userV2), "POST /subjects/other/versions": schemaBody(userV1),
	} {
		producer.want(line, body, 403)
	}
	producer.want("POST /subjects/orders/versions", schemaBody(userV2), 409)

	login := func(user string) kgo.Opt { return kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()) }
	_, err := kadm.NewClient(kafkaClient(t, r.BrokerAddr(), login("root"))).CreateTopic(t.Context(), 1, 1, nil, "orders")
	must(t, err)
	client := kafkaClient(t, r.BrokerAddr(), login("stranger"))
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	if _, err := kadm.NewClient(client).DeleteTopic(t.Context(), "orders"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("deleting the topic gave %v", err)
	}
}

func TestEachRightIncludesThoseBelow(t *testing.T) {
	r := start(t, server.Config{Security: security(t)})
	users := []string{"reader", "writer", "owner", "root"}
	for _, step := range []struct{ line, body, least string }{
		{"POST /subjects/orders/versions", schemaBody(userV1), "writer"},
		{"POST /subjects/orders", schemaBody(userV1), "reader"},
		{"GET /schemas/ids/1", "", "reader"},
		{"POST /subjects/orders/versions?force=true", schemaBody(userV2), "owner"},
		{"PUT /config/orders", `{"compatibility":"NONE"}`, "owner"},
		{"DELETE /subjects/orders", "", "writer"},
		{"DELETE /subjects/orders?permanent=true", "", "owner"},
		{"PUT /mode/orders", `{"mode":"IMPORT"}`, "root"},
		{"POST /contexts/eu/subjects/orders/versions", schemaBody(userV1), "root"},
	} {
		for _, user := range users[:slices.Index(users, step.least)] {
			r.as(user).want(step.line, step.body, 403)
		}
		r.as(step.least).want(step.line, step.body, 200)
	}
}

func TestNoWayRoundThroughIDsReferencesOrAliases(t *testing.T) {
	r := startWithSecret(t, server.Config{Security: security(t)})
	root, owner := r.as("root"), r.as("owner")
	referring := schemaBody(`["null","Classified"]`, `"references":[{"name":"Classified","subject":"secret","version":1}]`)
	owner.want("POST /subjects/orders/versions", referring, 403)
	owner.want("POST /compatibility/subjects/orders/versions?verbose=true", referring, 403)
	owner.want("PUT /config/orders-alias", `{"alias":"secret"}`, 403)
	owner.want("GET /schemas/ids/1?subject=orders", "", 403)

	root.want("POST /subjects/orders/versions", referring, 200)
	root.want("PUT /config/orders-alias", `{"alias":"secret"}`, 200)
	root.want("POST /subjects/:.hidden:orders-eu/versions", schemaBody(secretSchema), 200)
	owner.want("GET /subjects/orders/versions/1", "", 200)
	owner.want("GET /subjects/orders/versions/1?format=resolved", "", 403)
	owner.want("POST /kanon/v1/subjects/orders/check", schemaBody(`"null"`), 403)
	owner.want("GET /subjects/orders-alias/versions/1", "", 403)
	owner.want("DELETE /subjects/orders-alias", "", 403)
	owner.want("GET /schemas/ids/1?subject=orders-alias", "", 403)
	owner.want("GET /subjects/orders-eu/versions/1", "", 404)

	// A shared ID shows only the holders that the caller may read.
	owner.want("POST /subjects/orders-copy/versions", schemaBody(secretSchema), 200)
	owner.want("GET /schemas/ids/1?subject=secret", "", 200, `"subject":"orders-copy"`)
	owner.wantExactly("GET /schemas/ids/1/subjects", "", `["orders-copy"]`)
	owner.wantExactly("GET /subjects", "", `["orders","orders-copy"]`)
}

func TestHugePasswordIsNotHashed(t *testing.T) {
	r := start(t, server.Config{Security: security(t)})
	credentials := base64.StdEncoding.EncodeToString([]byte("root:" + strings.Repeat("x", 1025)))
	r.with("Authorization", "Basic "+credentials).want("GET /subjects", "", 401, "longer than 1024 bytes")
}

func TestAuditHasChangesAndDenialsButNoSecrets(t *testing.T) {
	r := start(t, server.Config{Security: security(t)})
	for range 2 {
		r.as("writer").want("POST /subjects/orders/versions", schemaBody(userV1), 200)
	}
	r.as("reader").want("DELETE /subjects/orders", "", 403)
	r.with("Authorization", "Bearer hunter2").want("GET /subjects", "", 401)
	r.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("root:hunter2"))).want("GET /subjects", "", 401)
	log := r.log.String()
	for part, count := range map[string]int{
		`outcome=changed principal=user:writer request="POST /subjects/orders/versions"`: 1,
		`outcome=denied principal=user:reader request="DELETE /subjects/orders"`:         1,
		`outcome=denied principal=unknown`:                                               2,
		"hunter2":                                                                        0, password: 0, "Basic ": 0,
	} {
		if strings.Count(log, part) != count {
			t.Errorf("want %d of %q in:\n%s", count, part, log)
		}
	}
}

func TestReloadTakesGoodFilesAndKeepsOutBadOnes(t *testing.T) {
	config := server.Config{Security: security(t)}
	r := start(t, config)
	rewrite := func(path, text string) {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		r.Reload()
	}
	rewrite(config.AccessFile, `grants: [{who: [anonymous], right: read, subjects: ["*"]}]`)
	r.want("GET /subjects", "", 200)
	r.want("POST /subjects/a/versions", schemaBody(userV1), 401)
	r.as("root").want("POST /subjects/a/versions", schemaBody(userV1), 403)

	rewrite(config.AccessFile, `grants: [{who: [root], right: admin, subjects: ["*"]}]`)
	if r.want("GET /subjects", "", 200); !strings.Contains(r.log.String(), `grant 1: \"root\" must be`) {
		t.Error(r.log)
	}
	rewrite(config.PasswordFile, "no hash")
	rewrite(config.AccessFile, accessFile)
	r.want("GET /subjects", "", 401)
	r.as("root").want("GET /subjects", "", 200)
	rewrite(config.AccessFile, "grants: 1")
	rewrite(config.PasswordFile, "")
	r.as("root").want("GET /subjects", "", 401)
}

// startWithIssuer starts a server that takes the issuer's tokens.
func startWithIssuer(t *testing.T) (running, *issuertest.Issuer) {
	config, issuer := server.Config{Security: security(t)}, issuertest.Start(t)
	config.OIDCIssuer, config.OIDCAudience = issuer.URL, issuertest.Audience
	return start(t, config), issuer
}

func TestBearerTokens(t *testing.T) {
	r, issuer := startWithIssuer(t)
	for _, c := range []struct {
		claim  string
		value  any
		status int
	}{
		{"groups", []string{"writers"}, 200}, {"groups", "writers", 200}, {"groups", []string{"others"}, 403},
		{"aud", "another", 401}, {"iss", issuer.URL + "/other", 401}, {"exp", 1, 401},
	} {
		// A token's subject is not the user of the same name.
		claims := map[string]any{"sub": "root", "groups": "writers"}
		claims[c.claim] = c.value
		r.with("Authorization", "Bearer "+issuer.Token(t, claims)).want("POST /subjects/orders/versions", schemaBody(userV1), c.status)
	}
	otherKey := issuertest.Start(t).Token(t, map[string]any{"iss": issuer.URL, "sub": "root", "groups": "writers"})
	r.with("Authorization", "Bearer "+otherKey).want("GET /subjects", "", 401)
}

func TestAnIssuerThatIsAwayIsNoFaultOfTheToken(t *testing.T) {
	r, issuer := startWithIssuer(t)
	r = r.with("Authorization", "Bearer "+issuer.Token(t, map[string]any{"sub": "job", "groups": "writers"}))
	for _, path := range []string{"/.well-known/openid-configuration", "/keys"} {
		issuer.Failing.Store(path)
		r.want("GET /subjects", "", 503)
		r.want("GET /ui/", "", 503)
	}
	issuer.Failing.Store("")
	r.want("GET /subjects", "", 200)
}

func tlsOf(authority *certtest.Identity, own ...*certtest.Identity) *tls.Config {
	config := &tls.Config{RootCAs: authority.Pool(), ClientCAs: authority.Pool(), ClientAuth: tls.VerifyClientCertIfGiven}
	for _, identity := range own {
		config.Certificates = append(config.Certificates, identity.Pair())
	}
	return config
}

func (r running) over(config *tls.Config) running {
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	return r
}

func TestCertificatesAreReloaded(t *testing.T) {
	first, second := certtest.NewAuthority(t), certtest.NewAuthority(t)
	var current atomic.Pointer[tls.Config]
	current.Store(tlsOf(first, first.Issue(t, "node")))
	r := start(t, server.Config{Security: server.Security{TLS: func() (*tls.Config, error) { return current.Load(), nil }}})
	r.over(tlsOf(first)).want("GET /subjects", "", 200)
	current.Store(tlsOf(second, second.Issue(t, "node")))
	r.Reload()
	r.over(tlsOf(second)).want("GET /subjects", "", 200)
}

func TestABrokerAddressOutsideTheCertificateIsWarnedOf(t *testing.T) {
	authority := certtest.NewAuthority(t)
	settings := tlsOf(authority, authority.Issue(t, "node"))
	for advertised, warns := range map[string]bool{"": false, "127.0.0.2:1": true} {
		config := server.Config{Broker: server.BrokerConfig{Advertise: advertised}}
		config.TLS = func() (*tls.Config, error) { return settings, nil }
		if log := start(t, config).log.String(); strings.Contains(log, "broker-advertise") != warns {
			t.Errorf("with the address %q, the log is %q", advertised, log)
		}
	}
}

func TestForwardedWritesKeepTheirPrincipal(t *testing.T) {
	kafka, err := server.StartBroker(server.Config{Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"}}, nil)
	must(t, err)
	t.Cleanup(func() { must(t, kafka.Close()) })
	authority := certtest.NewAuthority(t)
	settings := tlsOf(authority, authority.Issue(t, "node"))
	node := func(neverLead bool) running {
		config := server.Config{Security: security(t), Kafka: &server.KafkaConfig{
			Client: []kgo.Opt{kgo.SeedBrokers(kafka.BrokerAddr())}, NeverLead: neverLead, HeartbeatInterval: 100 * time.Millisecond,
		}}
		config.TLS = func() (*tls.Config, error) { return settings, nil }
		return start(t, config).over(tlsOf(authority))
	}
	leader, follower := node(false), node(true)
	writer := tlsOf(authority, authority.Issue(t, "writer"))

	follower.over(writer).want("POST /subjects/orders%2Fa/versions", schemaBody(userV1), 200, `"id":1`)
	follower.as("writer").want("POST /subjects/orders-b/versions", schemaBody(userV2), 200, `"id":2`)
	follower.as("reader").wantExactly("GET /subjects", "", `["orders-b","orders/a"]`)
	for _, principal := range []string{"cert:writer", "user:writer"} {
		if !strings.Contains(leader.log.String(), "outcome=changed principal="+principal) {
			t.Errorf("no change by %s in:\n%s", principal, leader.log)
		}
	}
	for _, r := range []running{leader, leader.over(writer), follower.over(writer)} {
		r.with("Kanon-Forwarded-For", "cert:root").want("PUT /config", `{"compatibility":"NONE"}`, 401, "not listed under nodes")
	}
}

func TestBrokerSharesUsersAndRights(t *testing.T) {
	authority, ctx := certtest.NewAuthority(t), t.Context()
	config, settings := server.Config{Security: security(t)}, tlsOf(authority, authority.Issue(t, "node"))
	config.TLS = func() (*tls.Config, error) { return settings, nil }
	r := start(t, config)
	connect := func(user, password string) *kgo.Client {
		return kafkaClient(t, r.BrokerAddr(), kgo.DialTLSConfig(tlsOf(authority)), kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()),
			kgo.RequestRetries(0), kgo.ConsumeTopics("_schemas"))
	}
	create := func(client *kgo.Client, topic string) error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, topic)
		return err
	}
	produce := func(client *kgo.Client) error {
		return client.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr()
	}
	root, owner, writer, reader := connect("root", password), connect("owner", password), connect("writer", password), connect("reader", password)
	r.over(tlsOf(authority)).as("root").want("POST /subjects/secret/versions", schemaBody(secretSchema), 200)

	must(t, create(owner, "orders"))
	must(t, produce(writer))
	must(t, produce(kafkaClient(t, r.BrokerAddr(), kgo.DialTLSConfig(tlsOf(authority, authority.Issue(t, "writer"))))))
	must(t, root.PollFetches(ctx).Err())
	for what, err := range map[string]error{
		"a writer creates": create(writer, "orders-2"), "an owner creates elsewhere": create(owner, "payments"),
		"a reader produces": produce(reader), "a reader of all topics reads _schemas": reader.PollFetches(ctx).Err(),
	} {
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if line := `outcome=allowed principal=user:owner request="Kafka admin" topic=orders`; !strings.Contains(r.log.String(), line) {
		t.Errorf("no %s in:\n%s", line, r.log)
	}
	if err := connect("root", "wrong").Ping(ctx); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password: %v", err)
	}
	if _, err := kadm.NewClient(kafkaClient(t, r.BrokerAddr(), kgo.DialTLSConfig(tlsOf(authority)), kgo.RequestRetries(0))).ListTopics(ctx); err == nil {
		t.Error("a client without credentials got an answer")
	}
}
