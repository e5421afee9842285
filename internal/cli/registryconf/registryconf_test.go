package registryconf

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/certtest"
)

func save(t *testing.T, lines ...string) string {
	t.Helper()
	return certtest.File(t, []byte(strings.Join(lines, "\n")))
}

func TestRead(t *testing.T) {
	got, err := Read(save(t,
		"listeners=http://0.0.0.0:8085, http://[::1]:8086", "host.name=sr-1",
		"kafkastore.bootstrap.servers=SASL_PLAINTEXT://a:9093,PLAINTEXT://a:9092,b:9093",
		"kafkastore.security.protocol=SASL_PLAINTEXT", "kafkastore.sasl.mechanism=PLAIN",
		`kafkastore.sasl.jaas.config=M required username="u" password="p";`,
		"kafkastore.topic=_s", "kafkastore.topic.replication.factor=2", "kafkastore.timeout.ms=500", "kafkastore.linger.ms=1",
		"schema.registry.group.id=g", "master.eligibility=False", "avro.compatibility.level=full",
		"kafkagroup.session.timeout.ms=12000", "kafkagroup.heartbeat.interval.ms=1500",
		"debug=false", "authentication.method=NONE",
		"resource.extension.class=io.confluent.kafka.schemaregistry.rulehandler.RuleSetResourceExtension"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"listen": "0.0.0.0:8085", "bootstrap-server": "a:9093,b:9093",
		"topic": "_s", "replication-factor": "2", "write-timeout": "5s", "group": "g", "leader-eligible": "false",
		"compatibility": "FULL", "session-timeout": "12s", "heartbeat-interval": "1.5s",
	}
	if !maps.Equal(got.Flags, want) || got.Host != "sr-1" {
		t.Errorf("flags: %q, want %q; host: %q", got.Flags, want, got.Host)
	}
	if got := slices.Sorted(maps.Keys(got.Kafka)); !slices.Equal(got, []string{"sasl.jaas.config", "sasl.mechanism", "security.protocol"}) {
		t.Errorf("client properties: %q", got)
	}
	wantIgnored := []string{"authentication.method", "debug", "kafkastore.linger.ms", "listeners=http://[::1]:8086", "resource.extension.class"}
	if !slices.Equal(got.Ignored, wantIgnored) {
		t.Errorf("ignored: %q, want %q", got.Ignored, wantIgnored)
	}
}

func TestDefaultListener(t *testing.T) {
	for text, want := range map[string]string{"kafkastore.bootstrap.servers=a:1": "0.0.0.0:8081", "port=8085": "127.0.0.1:8085"} {
		if got, err := Read(save(t, text)); err != nil || got.Flags["listen"] != want {
			t.Errorf("%s: got %q, %v; want %s", text, got.Flags, err, want)
		}
	}
}

func TestHTTPSListener(t *testing.T) {
	authority := certtest.NewAuthority(t)
	node := authority.Issue(t, "node")
	path := save(t,
		"listeners=http://:8081,EXTERNAL://:8443", "listener.protocol.map=EXTERNAL:https", "host.name=::1",
		"ssl.keystore.location=overridden", "ssl.keystore.password=p", "listener.name.external.ssl.keystore.location="+node.KeyStore(t, "p"),
		"ssl.truststore.location="+authority.TrustStore(t, "q"), "ssl.truststore.password=q", "ssl.client.auth=true", "ssl.provider=x")
	got, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got.Flags["listen"] != ":8443" || got.Host != "::1" || !slices.Equal(got.Ignored, []string{"listeners=http://:8081", "ssl.provider"}) {
		t.Errorf("got %q", got)
	}
	config, err := ListenerTLS(path)
	if err != nil {
		t.Fatal(err)
	}
	if config.ClientAuth != tls.RequireAndVerifyClientCert || !config.ClientCAs.Equal(authority.Pool()) || !config.Certificates[0].Leaf.Equal(node.Cert) {
		t.Errorf("the listener's settings are %+v", config)
	}
	if config, err := ListenerTLS(save(t, "port=8081")); config != nil || err != nil {
		t.Errorf("a plain listener has %+v, %v", config, err)
	}
}

func TestRefusals(t *testing.T) {
	https := "listeners=https://:1\nssl.keystore.password=p\nssl.keystore.location=" + certtest.NewAuthority(t).KeyStore(t, "p") + "\n"
	for text, want := range map[string]string{
		"authentication.method=BASIC":                                 "authentication.method would have no effect",
		"rest.servlet.initializor.classes=a.Bearer":                   "could leave the server open",
		"schema.registry.resource.extension.class=com.example.Keeper": "could leave the server open",
		"# only a comment":                                            "holds no settings",
		"config.providers=file":                                       "config.providers is not supported",
		"kafkastore.connection.url=zk:2181":                           "ZooKeeper",
		"kafkastore.bootstrap.servers=SSL://a:1":                      "no broker for kafkastore.security.protocol",
		"kafkastore.security.protocol=SASL_SSL":                       "sasl.mechanism must be",
		"leader.eligibility=maybe":                                    `leader.eligibility must be true or false, not "maybe"`,
		"kafkagroup.session.timeout.ms=10s":                           "number of milliseconds",
		"listeners=0.0.0.0:8081":                                      "listeners must look like",
		"listeners=https://:1":                                        "needs ssl.keystore.location",
		https + "ssl.client.authentication=REQUIRED":                  "need ssl.truststore.location",
		https + "ssl.client.authentication=need":                      "must be NONE, REQUESTED or REQUIRED",
	} {
		if _, err := Read(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
