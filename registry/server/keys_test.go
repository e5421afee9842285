package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/kanon/kanon/serde/rules/kms/vaultkms"
)

const (
	keks      = "/dek-registry/v1/keks"
	plainKEK  = `{"name":"plain","kmsType":"local-kms","kmsKeyId":"orders"}`
	sharedKEK = `{"name":"shared","kmsType":"local-kms","kmsKeyId":"orders","shared":true,"kmsProps":{"secret":"CODEWORD","encrypt.alternate.kms.key.ids":"spare"}}`
	material  = `{"encryptedKeyMaterial":"AAAA"}`
)

var localKMS = server.KeysConfig{Drivers: []kms.Driver{localkms.Driver{}}, AllowedKMS: []string{"local-kms://"}}

func (r running) dek(line, body string) (dek keyset.DEK) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.want(line, body, 200).body), &dek))
	return dek
}

func (r running) json(value any) string {
	encoded, err := json.Marshal(value)
	must(r.t, err)
	return string(encoded)
}

func TestKeyScenarios(t *testing.T) {
	scenario.Run(t, start(t, server.Config{}).URL(), "contracts/keys.json")
}

func TestTheKeysTopicIsMadeAtFirstUseAndProtected(t *testing.T) {
	config := server.Config{Broker: server.BrokerConfig{Dir: t.TempDir()}}
	r := start(t, config)
	client := kafkaClient(t, r.BrokerAddr())
	admin := kadm.NewClient(client)
	r.wantExactly("GET "+keks, "", "[]")
	r.want("GET "+keks+"/plain", "", 404, "40470")
	if topics, err := admin.ListTopics(t.Context()); err != nil || topics.Has(server.DefaultKeysTopic) {
		t.Fatalf("after reads alone: %v, %v", topics.Names(), err)
	}
	r.want("POST "+keks, plainKEK, 200)
	created := r.want("POST "+keks+"/plain/deks/orders", material, 200).body

	err := client.ProduceSync(t.Context(), &kgo.Record{Topic: server.DefaultKeysTopic, Key: []byte("k")}).FirstErr()
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a client's write gave %v", err)
	}
	if _, err := admin.DeleteTopic(t.Context(), server.DefaultKeysTopic); err == nil {
		t.Error("a client deleted the topic")
	}

	// Neither a soft delete and its undoing nor a restart moves the key's timestamp.
	r.want("DELETE "+keks+"/plain/deks/orders/versions/latest", "", 204)
	r.want("POST "+keks+"/plain/deks/orders", `{"encryptedKeyMaterial":"BBBB"}`, 409, "soft-deleted")
	r.wantExactly("POST "+keks+"/plain/deks/orders", material, created)
	must(t, r.Close())
	start(t, config).wantExactly("GET "+keks+"/plain/deks/orders", "", created)
}

func TestRacingWritersAgreeOnOneKey(t *testing.T) {
	r := start(t, server.Config{Keys: localKMS})
	r.want("POST "+keks, sharedKEK, 200)
	var winners atomic.Int32
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			if got := r.call("POST "+keks+"/shared/deks/orders", "{}"); got.status == 200 {
				winners.Add(1)
			} else if got.status != 409 {
				t.Errorf("got %d %s", got.status, got.body)
			}
		})
	}
	writers.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d writers were told that theirs is the key", winners.Load())
	}
}

func TestDataKeysFollowContextsAndAliases(t *testing.T) {
	r := start(t, server.Config{Keys: server.KeysConfig{MaxKeys: 2}})
	r.want("POST /contexts/eu"+keks, plainKEK, 200)
	r.want("POST /contexts/eu"+keks+"/plain/deks/a%2Fb", material, 200, `"subject":":.eu:a/b"`)
	r.want("POST "+keks+"/plain/deks/:.:orders", material, 200, `"subject":"orders"`)
	r.want("PUT /config/copy", `{"alias":"other","aliasForDeks":"orders"}`, 200)
	r.want("GET "+keks+"/plain/deks/copy", "", 200, `"subject":"orders"`)
	r.wantExactly("GET "+keks+"?subjectPrefix=:.eu:a", "", `["plain"]`)
	r.wantExactly("GET "+keks+"?subjectPrefix=a", "", `[]`)
	r.want("POST "+keks+"/plain/deks/third", material, 409, "40972", "max-keys")
	r.want("POST "+keks+"/plain/deks/a%0Ab", material, 422, "42271")
	r.want("POST "+keks+"/plain/deks/orders", `{"version":0}`, 422, "42202")
}

func TestDeletingForGoodSaysWhatIsLost(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST "+keks, plainKEK, 200)
	r.want("POST "+keks+"/plain/deks/orders", material, 200)
	const loss = "with version 1 of the AES256_GCM data key of subject"
	r.want("DELETE "+keks+"/plain/deks/orders?permanent=true", "", 404, "40471", loss)
	r.want("DELETE "+keks+"/plain/deks/orders", "", 204)
	got := r.want("DELETE "+keks+"/plain/deks/orders?permanent=true", "", 204)
	if !strings.Contains(got.header.Get("Warning"), loss) || !strings.Contains(r.log.String(), loss) {
		t.Errorf("the header is %q, and the log:\n%s", got.header.Get("Warning"), r.log)
	}
}

// decryptingSecurity lets the reader decrypt one of the subjects that it may read.
func decryptingSecurity(t *testing.T) server.Security {
	secured := security(t)
	secured.AccessFile = certtest.File(t, []byte(accessFile+"  - {who: [user:reader], right: decrypt, subjects: [orders-value]}\n"))
	return secured
}

func TestRightsOnKeys(t *testing.T) {
	r := start(t, server.Config{Security: decryptingSecurity(t), Keys: localKMS})
	users := []string{"reader", "writer", "owner", "root"}
	for _, step := range []struct {
		line, body string
		least      int
	}{
		{"POST " + keks, plainKEK, 1},
		{"POST " + keks, sharedKEK, 3},
		{"PUT " + keks + "/plain", `{"doc":"x"}`, 3},
		{"POST " + keks + "/shared/test", "", 3},
		{"GET /kanon/v1/keys", "", 3},
		{"POST " + keks + "/plain/deks/orders", material, 1},
		{"POST " + keks + "/plain/deks/secret", material, 3},
		{"GET " + keks + "/plain/deks/orders", "", 0},
		{"POST " + keks + "/plain/deks/orders?rewrap=true", material, 2},
		{"DELETE " + keks + "/plain/deks/orders", "", 1},
		{"DELETE " + keks + "/plain/deks/orders?permanent=true", "", 2},
		{"POST " + keks + "/shared/deks/orders-value", "{}", 1},
		{"POST " + keks + "/shared/deks/orders-key", "{}", 1},
	} {
		for _, user := range users[:step.least] {
			r.as(user).want(step.line, step.body, 403)
		}
		if got := r.as(users[step.least]).call(step.line, step.body); got.status > 204 || strings.Contains(got.body, `"keyMaterial"`) {
			t.Fatalf("%s: %d %s", step.line, got.status, got.body)
		}
	}
	root, owner, reader := r.as("root"), r.as("owner"), r.as("reader")
	root.want("GET "+keks+"/shared", "", 200, "CODEWORD")
	owner.want("GET "+keks+"/shared", "", 200, `"kmsProps":{"encrypt.alternate.kms.key.ids":"spare"}`)
	reader.wantExactly("GET "+keks+"/plain/deks", "", "[]")

	granted, other := "GET "+keks+"/shared/deks/orders-value", "GET "+keks+"/shared/deks/orders-key"
	if len(reader.dek(granted, "").Plain) != 34 || reader.dek(other, "").Plain != nil || root.dek(granted, "").Plain != nil {
		t.Error("the plain key does not follow the decrypt right")
	}
	// Neither an alias nor a copy of its wrapped form leads to another subject's plain key.
	copied := fmt.Sprintf(`{"encryptedKeyMaterial":%q,"version":2}`, owner.dek(other, "").Wrapped)
	owner.want("POST "+keks+"/shared/deks/orders-value", copied, 403)
	owner.want("PUT /config/orders-value", `{"aliasForDeks":"orders-key"}`, 200)
	if reader.dek(granted, "").Plain != nil {
		t.Error("an alias led to another subject's plain key")
	}
}

func TestRewrappingUnderASharedKEKKeepsTheKey(t *testing.T) {
	r := start(t, server.Config{Keys: localKMS})
	r.want("POST "+keks, sharedKEK, 200)
	before := r.dek("POST "+keks+"/shared/deks/orders", `{"algorithm":"AES256_SIV"}`)
	after := r.dek("POST "+keks+"/shared/deks/orders?rewrap=true", `{"algorithm":"AES256_SIV"}`)
	if len(before.Plain) != 66 || string(after.Plain) != string(before.Plain) || after.Wrapped == before.Wrapped || after.Timestamp != before.Timestamp {
		t.Errorf("%+v became %+v", before, after)
	}
	r.want("POST "+keks+"/shared/deks/other", material, 403, "40370")
}

func TestOnlyAnAllowedKMSIsCalled(t *testing.T) {
	var calls atomic.Int32
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		http.Error(w, `{"errors":["no such key"]}`, http.StatusBadRequest)
	}))
	defer vault.Close()
	r := start(t, server.Config{Keys: server.KeysConfig{Drivers: []kms.Driver{vaultkms.Driver{}}, AllowedKMS: []string{"hcvault://" + vault.URL + "/transit"}}})
	create := func(path, alternate string) string {
		return fmt.Sprintf(`{"name":"k","kmsType":"hcvault","kmsKeyId":%q,"shared":true,"kmsProps":{"token.id":"t","encrypt.alternate.kms.key.ids":%q}}`, vault.URL+path, alternate)
	}
	for _, path := range []string{"/other/keys/k", "/transit2/keys/k", "/transit/../other/keys/k", "/transit/%2e%2e/other/keys/k"} {
		r.want("POST "+keks+"?testSharing=true", create(path, vault.URL+"/spare/keys/k"), 403, "40370", "kms-allow")
	}
	if calls.Load() != 0 {
		t.Errorf("the KMS was called %d times", calls.Load())
	}
	r.want("POST "+keks+"?testSharing=true", create("/transit/keys/k", ""), 500, "50070", "no such key")
	r.wantExactly("GET "+keks, "", "[]")
}

func TestImportKeepsTimestampsAndReplacesNoKey(t *testing.T) {
	r := start(t, server.Config{})
	list := keyset.List{
		KEKs: []keyset.KEK{{Name: "k", KMSType: "local-kms", KMSKeyID: "id", KMSProps: map[string]string{}, Timestamp: 1000}},
		DEKs: []keyset.DEK{{DEKID: keyset.DEKID{KEK: "k", Subject: "s", Version: 1, Algorithm: keyset.AES128GCM}, Wrapped: "AAAA", Timestamp: 2000, Deleted: true}},
	}
	want := r.json(list)
	r.want("POST /kanon/v1/keys", r.json(list.Records()), 204)
	r.want("POST /kanon/v1/keys", r.json(list.Records()), 204)
	r.want("POST /kanon/v1/keys", r.json([]keyset.Record{{Key: list.DEKs[0].Record().Key}}), 422, "tombstone")
	list.DEKs[0].Wrapped = "BBBB"
	r.want("POST /kanon/v1/keys", r.json(list.Records()), 409, "other key material")
	r.wantExactly("GET /kanon/v1/keys", "", want)
}

func TestRegisteringDerivesTheKEKName(t *testing.T) {
	r := start(t, server.Config{})
	body := schemaBody(userV1, `"metadata":{"tags":{"User.name":["PII"]}}`, `"ruleSet":{"domainRules":[{"name":"seal","kind":"TRANSFORM","mode":"WRITEREAD",
		"type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kms.key.id":"arn:aws:kms:eu-west-1:1:key/a"}}]}`)
	r.want("POST /subjects/users/versions", body, 200)
	r.want("POST /subjects/users", body, 200, `"encrypt.kek.name":"aws-kms-eu-west-1-1-key-a"`, `"encrypt.kms.type":"aws-kms"`)
}

func TestAStandbyTakesOnlyCopiesOfKeys(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST "+keks, plainKEK, 200)
	dek := r.dek("POST "+keks+"/plain/deks/orders", material)
	role := kanonapi.Record{Key: new(`{"keytype":"MODE","subject":"` + kanonapi.StandbyScope + `","magic":0}`), Value: new(`{"mode":"READONLY"}`)}
	r.want("POST /kanon/v1/restore", r.json(kanonapi.RestoreRequest{Records: []kanonapi.Record{role}}), 200)
	r.want("POST "+keks+"/plain/deks/other", material, 422, "standby")
	r.want("DELETE "+keks+"/plain/deks/orders", "", 422, "standby")

	dek.Wrapped = "BBBB"
	r.want("POST /kanon/v1/keys", r.json([]keyset.Record{dek.Record()}), 204)
	r.want("GET "+keks+"/plain/deks/orders", "", 200, "BBBB")
	r.want("POST /kanon/v1/keys", r.json([]keyset.Record{{Key: dek.Record().Key}}), 204)
	r.want("GET "+keks+"/plain/deks/orders?deleted=true", "", 404)
}
