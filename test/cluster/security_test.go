//go:build unix

package cluster

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

const password = "correct-horse"

// securedKafka is a broker with a listener for each way of connecting.
type securedKafka struct {
	*kafkatest.Broker
	admin     *kadm.Client
	authority *certtest.Identity
}

func startSecuredKafka(t *testing.T) *securedKafka {
	authority := certtest.NewAuthority(t)
	const module = "org.apache.kafka.common.security."
	cluster := kafkatest.Start(t, kafkatest.Options{
		Listeners: map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
		Settings: map[string]string{
			"ssl.keystore.location": authority.Issue(t, "broker").KeyStore(t, password), "ssl.keystore.password": password,
			"ssl.truststore.location": authority.TrustStore(t, password), "ssl.truststore.password": password,
			"listener.name.mutual.ssl.client.auth":              "required",
			"sasl.enabled.mechanisms":                           "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_kanon="` + password + `";`,
			"listener.name.sasl.scram-sha-256.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			"listener.name.sasl.scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			"listener.name.sasl.oauthbearer.sasl.jaas.config":   module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
			"authorizer.class.name":                             "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                                       "User:ANONYMOUS;User:CN=client",
		},
	})
	k := &securedKafka{Broker: cluster.Brokers[0], admin: kadm.NewClient(cluster.Client(t)), authority: authority}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		user := kadm.UpsertSCRAM{User: "kanon", Mechanism: mechanism, Iterations: 4096, Password: password}
		if altered, err := k.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{user}); err != nil || !altered.Ok() {
			t.Fatal(err, altered.Error())
		}
	}
	// These are the rights that docs/operations.md lists.
	k.grant(t, kadm.NewACLs().Topics("schemas-").Operations(kadm.OpCreate, kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs))
	k.grant(t, kadm.NewACLs().Groups("schemas-").Operations(kadm.OpRead))
	k.grant(t, kadm.NewACLs().TransactionalIDs("kanon-schemas-granted").Operations(kadm.OpWrite))
	return k
}

func (k *securedKafka) grant(t *testing.T, rights *kadm.ACLBuilder) {
	t.Helper()
	if _, err := k.admin.CreateACLs(t.Context(), rights.Allow("User:kanon").ResourcePatternType(kadm.ACLPatternPrefixed)); err != nil {
		t.Fatal(err)
	}
}

func (k *securedKafka) node(t *testing.T, listener, name string, props ...string) *node {
	props = append(props, "ssl.truststore.location="+certtest.File(t, k.authority.CertPEM))
	return newNode(t, "--bootstrap-server", k.Listeners[listener], "--topic", name, "--group", name,
		"--command-config", certtest.File(t, []byte(strings.Join(props, "\n"))))
}

func saslLogin(mechanism, password string) []string {
	return []string{
		"security.protocol=SASL_SSL", "sasl.mechanism=" + mechanism,
		`sasl.jaas.config=LoginModule required username="kanon" password="` + password + `";`,
	}
}

// startIssuer grants the unsigned tokens that Kafka's default validator takes.
func startIssuer(t *testing.T) string {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if secret != password {
			http.Error(w, "unknown client", http.StatusUnauthorized)
			return
		}
		encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
		claims := fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, id, now-1, now+3600)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":3600}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(issuer.Close)
	return issuer.URL
}

func mustRegister(t *testing.T, n *node) {
	t.Helper()
	n.start(t)
	if a := n.register("orders", 1); a.status != http.StatusOK {
		t.Errorf("the first write gave %+v", a)
	}
	if strings.Contains(n.Output(), password) {
		t.Error("the log holds the password")
	}
}

func TestSecuredKafka(t *testing.T) {
	k := startSecuredKafka(t)
	client := k.authority.Issue(t, "client")
	for name, c := range map[string]struct {
		listener string
		props    []string
	}{
		"TLS":           {"TLS", []string{"security.protocol=SSL"}},
		"mutual-TLS":    {"MUTUAL", []string{"security.protocol=SSL", "ssl.keystore.location=" + client.KeyStore(t, password), "ssl.keystore.password=" + password}},
		"PLAIN":         {"SASL", saslLogin("PLAIN", password)},
		"SCRAM-SHA-256": {"SASL", saslLogin("SCRAM-SHA-256", password)},
		"SCRAM-SHA-512": {"SASL", saslLogin("SCRAM-SHA-512", password)},
		"OAUTHBEARER": {"SASL", []string{
			"security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url=" + startIssuer(t),
			`sasl.jaas.config=LoginModule required clientId="kanon" clientSecret="` + password + `";`,
		}},
	} {
		t.Run(name, func(t *testing.T) { mustRegister(t, k.node(t, c.listener, "schemas-granted-"+name, c.props...)) })
	}

	t.Run("a wrong password ends the start", func(t *testing.T) {
		output, err := exec.Command(kanontest.Binary(t), k.node(t, "SASL", "schemas-refused", saslLogin("PLAIN", "wrong-horse")...).args...).CombinedOutput()
		if err == nil || !bytes.Contains(output, []byte("SASL_AUTHENTICATION_FAILED")) || bytes.Contains(output, []byte("wrong-horse")) {
			t.Errorf("%v\n%s", err, output)
		}
	})

	t.Run("writes wait for the right to fence", func(t *testing.T) {
		n := k.node(t, "SASL", "schemas-later", saslLogin("PLAIN", password)...)
		n.start(t)
		if a := n.register("orders", 1); !strings.Contains(a.body, "transactional ID kanon-schemas-later") {
			t.Errorf("without the right, a write gave %+v", a)
		}
		k.grant(t, kadm.NewACLs().TransactionalIDs("kanon-schemas-later").Operations(kadm.OpWrite))
		eventually(t, "a write", n.takesWrites)
	})

	t.Run("without rights to the keys topic, all else is served", func(t *testing.T) {
		n := k.node(t, "SASL", "schemas-granted-no-keys", saslLogin("PLAIN", password)...)
		mustRegister(t, n)
		if a := n.call(http.MethodGet, keks+"/k", nil); a.status != http.StatusInternalServerError || !strings.Contains(a.body, "_dek_registry_keys") {
			t.Errorf("reading a key gave %+v", a)
		}
		if output, err := exec.Command(kanontest.Binary(t), "backup", "--registry", n.url).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})

	t.Run("schema-registry.properties", func(t *testing.T) { testPropertiesFile(t, k) })
}

func testPropertiesFile(t *testing.T, k *securedKafka) {
	const name = "schemas-granted-properties"
	listen := kanontest.FreeAddr(t)
	lines := []string{
		"listeners=http://" + listen, "host.name=localhost", "schema.registry.group.id=" + name,
		"kafkastore.bootstrap.servers=SASL_SSL://" + k.Listeners["SASL"], "kafkastore.topic=" + name,
		"kafkastore.ssl.truststore.location=" + k.authority.TrustStore(t, password), "kafkastore.ssl.truststore.password=" + password,
		"schema.compatibility.level=full", "leader.eligibility=true", "schema.cache.size=1000",
	}
	for _, line := range saslLogin("SCRAM-SHA-512", password) {
		lines = append(lines, "kafkastore."+line)
	}
	n := &node{url: "http://" + listen, args: []string{"serve", "--config", certtest.File(t, []byte(strings.Join(lines, "\r\n")))}}
	mustRegister(t, n)
	if a := n.call(http.MethodGet, "/config", nil); !strings.Contains(a.body, `"FULL"`) {
		t.Errorf("the default level is %+v", a)
	}
	if !strings.Contains(n.Output(), "schema.cache.size") {
		t.Error("the setting without effect is not named")
	}
	groups, err := k.admin.DescribeGroups(t.Context(), name)
	if err != nil || len(groups[name].Members) != 1 {
		t.Fatalf("the group is %+v, %v", groups, err)
	}
	if metadata, _ := groups[name].Members[0].Join.Raw(); !bytes.Contains(metadata, []byte(`"host":"localhost"`)) {
		t.Errorf("the node joined as %s", metadata)
	}
}
