package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/rules/encrypt"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
)

// produceEncrypted writes a user called Ada to the topic "orders", encrypted under a KEK.
func produceEncrypted(r running, kek string, client *serde.Client, kafka *kgo.Client) {
	type User struct {
		Name string `avro:"name"`
	}
	r.want("POST /subjects/orders-value/versions", schemaBody(userV1, `"metadata":{"tags":{"User.name":["PII"]}}`,
		`"ruleSet":{"domainRules":[{"name":"seal","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"`+kek+`"}}]}`), 200)
	serializer, err := avro.NewSerializer[User](client, serde.UseLatest(),
		serde.Executors(encrypt.New(client, localkms.Driver{})...), serde.RuleSettings(map[string]string{"secret": "CODEWORD"}))
	must(r.t, err)
	value, err := serializer.Serialize(r.t.Context(), "orders", &User{"Ada under " + kek})
	must(r.t, err)
	must(r.t, kafka.ProduceSync(r.t.Context(), &kgo.Record{Topic: "orders", Value: value}).FirstErr())
}

func TestPagesDecryptOnlyForThoseWhoWereGrantedThat(t *testing.T) {
	r := start(t, server.Config{Security: decryptingSecurity(t), Keys: localKMS})
	root := r.as("root")
	client, err := serde.NewClient(r.URL(), serde.BasicAuth("root", password))
	must(t, err)
	kafka := kafkaClient(t, r.BrokerAddr(), kgo.SASL(plain.Auth{User: "root", Pass: password}.AsMechanism()), kgo.AllowAutoTopicCreation())
	root.want("POST "+keks, sharedKEK, 200)
	root.want("POST "+keks, plainKEK, 200)
	produceEncrypted(root, "shared", client, kafka)
	produceEncrypted(root, "plain", client, kafka)

	// The reader comes first, so that a key kept from its visit would show.
	page := r.as("reader").want("GET /ui/topic?name=orders", "", http.StatusOK, "Ada under shared", "is not shared with the registry")
	if strings.Contains(page.body, "Ada under plain") {
		t.Error("a KEK that is not shared was used")
	}
	if page := root.want("GET /ui/topic?name=orders", "", http.StatusOK, "needs the decrypt right"); strings.Contains(page.body, "Ada under") {
		t.Error("an admin was shown the plain text")
	}
}

func TestPagesDecryptNothingWithoutAccessControl(t *testing.T) {
	r := start(t, server.Config{Keys: localKMS})
	client, err := serde.NewClient(r.URL())
	must(t, err)
	r.want("POST "+keks, sharedKEK, 200)
	produceEncrypted(r, "shared", client, kafkaClient(t, r.BrokerAddr(), kgo.AllowAutoTopicCreation()))
	if page := r.want("GET /ui/topic?name=orders", "", http.StatusOK, "needs the decrypt right"); strings.Contains(page.body, "Ada under") {
		t.Error("the plain text was shown")
	}
}
