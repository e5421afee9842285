package proxy_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

const grants = `
grants:
  - {who: [user:root], right: admin, contexts: ["*"], subjects: ["*"], topics: ["*"]}
  - {who: [user:owner], right: write, subjects: ["orders-*"], topics: ["orders*"]}
  - {who: [user:owner], right: decrypt, subjects: ["orders-*"]}
  - {who: [user:owner], right: read, subjects: [cards]}
  - {who: [user:cashier], right: decrypt, subjects: [orders-value, cards], topics: [orders]}
  - {who: [user:reader], right: read, subjects: ["orders-*"], topics: [orders]}
  - {who: [user:writer], right: write, topics: [orders]}
  - {who: [user:writer], right: read, subjects: ["orders-*"]}
  - {who: [user:bytes], right: read, topics: [orders]}
  - {who: [user:european], right: write, contexts: [.eu], subjects: ["orders-*"], topics: [orders]}
  - {who: [user:european], right: decrypt, contexts: [.eu], subjects: ["orders-*"]}
  - {who: [user:auditor], right: read, contexts: [.eu], subjects: ["orders-*"], topics: [orders]}
  - {who: [user:auditor], right: decrypt, subjects: ["orders-*"]}
`

// secure gives each user of grants their name as a password.
func secure(t *testing.T) func(*server.Config) {
	var passwords strings.Builder
	for _, name := range []string{"root", "owner", "reader", "writer", "bytes", "european", "auditor", "cashier"} {
		fmt.Fprintf(&passwords, "%s:%s\n", name, must(bcrypt.GenerateFromPassword([]byte(name), bcrypt.MinCost)))
	}
	dir := t.TempDir()
	security := server.Security{AccessFile: filepath.Join(dir, "access.yaml"), PasswordFile: filepath.Join(dir, "htpasswd")}
	must(0, os.WriteFile(security.AccessFile, []byte(grants), 0o600))
	must(0, os.WriteFile(security.PasswordFile, []byte(passwords.String()), 0o600))
	return func(c *server.Config) {
		c.Security, c.Keys = security, server.KeysConfig{Drivers: []kms.Driver{localkms.Driver{}}, AllowedKMS: []string{"local-kms://k"}}
		c.Proxy.Properties = map[string]string{"consumer.request.timeout.ms": "20000", "schema.registry.rule.executors._default_.param.secret": "a secret"}
	}
}

// inBothSetUps runs a test on the proxy of a registry, and on a proxy alone that
// reaches the same registry and broker as an admin.
func inBothSetUps(t *testing.T, test func(t *testing.T, s *site)) {
	t.Run("with the registry", func(t *testing.T) { test(t, start(t, secure(t))) })
	t.Run("alone", func(t *testing.T) { test(t, startAlone(t)) })
}

func startAlone(t *testing.T, options ...serde.ClientOption) *site {
	var config server.Config
	s := start(t, secure(t), func(c *server.Config) { config = *c })
	config.Kafka = &server.KafkaConfig{Client: []kgo.Opt{kgo.SeedBrokers(s.BrokerAddr()), kgo.SASL(plain.Auth{User: "root", Pass: "root"}.AsMechanism())}}
	client := must(serde.NewClient(s.URL(), append(options, serde.BasicAuth("root", "root"), serde.NotFoundTTL(0))...))
	alone := must(server.StartProxy(config, client))
	t.Cleanup(func() { must(0, alone.Close()) })
	s.proxyURL = alone.ProxyURL()
	return s
}

func TestRightsOnTopicsAndSubjects(t *testing.T) {
	inBothSetUps(t, func(t *testing.T, s *site) {
		root, owner, reader, writer := s.as("root"), s.as("owner"), s.as("reader"), s.as("writer")
		cluster := root.cluster()
		root.createTopic("orders", 1)
		root.createTopic("payroll", 1)
		request := `{"value_schema":` + quote(user) + `,"records":[{"value":{"name":"Ada"}}]}`

		s.want("GET /topics", "", 401)
		reader.want("GET /topics", "", 200, `["orders"]`)
		reader.want("GET /topics/payroll", "", 403)
		reader.want("GET /kanon/v1/topics/_schemas/events", "", 403)
		reader.want("GET "+cluster+"/brokers/1/configs", "", 403)
		reader.want("GET "+cluster+"/topics/orders?includeAuthorizedOperations=true", "", 200, `["READ","DESCRIBE","DESCRIBE_CONFIGS"]`)
		reader.want("POST /topics/orders avro", request, 403, "write right")
		reader.want("POST "+cluster+"/topics/orders/records", `{}`, 403)
		owner.want("DELETE "+cluster+"/topics/orders", "", 403, "admin right")
		owner.want("POST /topics/orders-new json", `{"records":[{}]}`, 404, "create it first")

		// Only someone who may register a schema can bring a new one.
		writer.want("POST /topics/orders avro", request, 403, "register right")
		owner.want("POST /topics/orders avro", request, 200, `"offset":0`)
		writer.want("POST /topics/orders avro", request, 200, `"offset":1`)
		root.want("POST registry/subjects/payroll-value/versions", `{"schema":"\"int\""}`, 200)
		root.want("POST "+cluster+"/topics/orders/records", `{"value":{"subject":"payroll-value","data":1}}`, 200, `"error_code":200`)
		writer.want("POST "+cluster+"/topics/orders/records", `{"value":{"subject":"payroll-value","data":1}}`, 200, `"error_code":40301`)

		// A schema that one caller has fetched is not thereby another's.
		instance := reader.subscribe("r", "a", "avro", "orders")
		reader.want("GET "+instance+"/records", "", 200, `"offset":1`)
		reader.want("GET "+instance+"/records", "", 403)
		s.as("bytes").want("GET "+s.as("bytes").subscribe("b", "a", "avro", "orders")+"/records", "", 403)
		reader.want("POST "+instance+"/subscription", `{"topics":["payroll"]}`, 403)
		reader.want("DELETE "+instance+"/subscription", "", 204)
		reader.want("POST "+instance+"/subscription", `{"topic_pattern":".*"}`, 204)
		reader.want("GET "+instance+"/subscription", "", 200, `["orders"]`)

		for _, line := range []string{`outcome=denied principal=user:reader request="POST /topics/orders"`, `outcome=changed principal=user:root request="POST ` + cluster + `/topics"`} {
			if !strings.Contains(s.log.String(), line) {
				t.Errorf("the audit lacks %s", line)
			}
		}
	})
}

func TestInstancesAndGroupsBelongToTheirMaker(t *testing.T) {
	inBothSetUps(t, func(t *testing.T, s *site) {
		root, owner, reader := s.as("root"), s.as("owner"), s.as("reader")
		root.createTopic("orders", 1)
		owner.produceNumbers("/topics/orders", 0, 2)
		reader.want("POST /consumers/g", `{"name":"early"}`, 200)
		owner.want("POST /consumers/g", "", 403, "someone else")
		reader.want("DELETE /consumers/g/instances/early", "", 204)

		instance := reader.subscribe("g", "a", "json", "orders")
		owner.want("GET "+instance+"/records", "", 404)
		root.want("DELETE "+instance, "", 404)
		reader.readNumbers(instance, "?max_bytes=2")
		reader.want("DELETE "+instance, "", 204)

		// Only Kafka now remembers whose the group is.
		owner.want("POST /consumers/g", "", 403, "someone else")
		instance = reader.subscribe("g", "b", "json", "orders")
		reader.want("GET "+instance+"/offsets", "", 200, `"offset":1,"metadata":""`)
		if got := reader.readNumbers(instance, ""); !slices.Equal(got, []int{1}) {
			t.Errorf("got %v", got)
		}
		owner.want("GET "+root.cluster()+"/consumer-groups/g/lags", "", 200, `"lag":1`)
	})
}

func TestEncryptedFieldsAreShownOnlyToWhoMayDecrypt(t *testing.T) {
	inBothSetUps(t, func(_ *testing.T, s *site) {
		root, owner, reader := s.as("root"), s.as("owner"), s.as("reader")
		root.createTopic("orders", 1)
		schema := `{"type":"record","name":"Order","fields":[{"name":"card","type":"string","confluent:tags":["PII"]},{"name":"cents","type":"int"}]}`
		root.want("POST registry/subjects/orders-value/versions", `{"schema":`+quote(schema)+`,"ruleSet":{"domainRules":[
			{"name":"positive","kind":"CONDITION","mode":"WRITE","type":"CEL","expr":"message.cents > 0"},
			{"name":"seal","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"k"}}]}}`, 200)
		root.want("POST /topics/orders avro", `{"value_schema_id":1,"records":[{"value":{"card":"4111","cents":1}}]}`, 200, `"offset":0`)
		owner.want("POST /topics/orders avro", `{"value_schema":`+quote(schema)+`,"records":[{"value":{"card":"4222","cents":0}}]}`, 400, "positive")
		owner.want("POST /topics/orders avro", `{"value_schema":`+quote(schema)+`,"records":[{"value":{"card":"4222","cents":2}}]}`, 200, `"offset":1`)

		owner.want("GET "+owner.subscribe("o", "a", "avro", "orders")+"/records", "", 200, `"card":"4111"`, `"card":"4222"`)
		sealed := reader.want("GET "+reader.subscribe("r", "a", "avro", "orders")+"/records", "", 200, `"cents":1`, `"cents":2`)
		if strings.Contains(sealed, `"4111"`) || strings.Contains(sealed, `"4222"`) {
			s.t.Errorf("a reader without the right got %s", sealed)
		}
	})
}

func TestDecryptingNeedsTheRightOnTheSubjectOfTheKey(t *testing.T) {
	inBothSetUps(t, func(t *testing.T, s *site) {
		root, owner := s.as("root"), s.as("owner")
		root.createTopic("orders", 1)
		root.register("orders-value", `{"type":"record","name":"Order","fields":[{"name":"card","type":"string","confluent:tags":["PII"]}]}`, `"ruleSet":{"domainRules":[
			{"name":"seal","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"k"}}]}`)
		root.want("PUT registry/config/orders-value", `{"aliasForDeks":"cards"}`, 200)
		root.want("POST /topics/orders avro", `{"value_schema_id":1,"records":[{"value":{"card":"4111"}}]}`, 200, `"offset":0`)

		cashier := s.as("cashier")
		cashier.want("GET "+cashier.subscribe("c", "a", "avro", "orders")+"/records", "", 200, `"card":"4111"`)
		if sealed := owner.want("GET "+owner.subscribe("o", "a", "avro", "orders")+"/records", "", 200, `"card"`); strings.Contains(sealed, `"4111"`) {
			t.Errorf("the right to read the key's subject gave %s", sealed)
		}
	})
}

func TestAProxyInAContextAsksForRightsInThatContext(t *testing.T) {
	s := startAlone(t, serde.InContext(".eu"))
	root, european, auditor := s.as("root"), s.as("european"), s.as("auditor")
	root.createTopic("orders", 1)
	schema := quote(`{"type":"record","name":"Order","fields":[{"name":"card","type":"string","confluent:tags":["PII"]}]}`)
	root.want("POST registry/subjects/:.eu:orders-value/versions", `{"schema":`+schema+`,"ruleSet":{"domainRules":[
		{"name":"seal","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"k"}}]}}`, 200)

	// The rights of owner are on the namesake in the default context.
	for _, named := range []string{`"value_schema_id":1`, `"value_schema":` + schema} {
		request := `{` + named + `,"records":[{"value":{"card":"4111"}}]}`
		s.as("owner").want("POST /topics/orders avro", request, 403, ":.eu:orders-value")
		european.want("POST /topics/orders avro", request, 200)
	}
	european.want("GET "+european.subscribe("e", "a", "avro", "orders")+"/records", "", 200, `"card":"4111"`)
	sealed := auditor.want("GET "+auditor.subscribe("a", "a", "avro", "orders")+"/records", "", 200, `"card"`)
	if strings.Contains(sealed, `"4111"`) {
		t.Errorf("the right to decrypt in the default context gave %s", sealed)
	}
}

// register returns the GUID of a new version.
func (s *site) register(subject, schema string, members ...string) string {
	s.t.Helper()
	var version struct{ GUID string }
	body := `{` + strings.Join(append(members, `"schema":`+quote(schema)), ",") + `}`
	must(0, json.Unmarshal([]byte(s.want("POST registry/subjects/"+subject+"/versions", body, 200)), &version))
	return version.GUID
}

// produceByGUID writes the Avro number 1, and names its schema in a header.
func (s *site) produceByGUID(topic, guid string) {
	s.t.Helper()
	header := must(hex.DecodeString("01" + strings.ReplaceAll(guid, "-", "")))
	record := &kgo.Record{Topic: topic, Value: []byte{2}, Headers: []kgo.RecordHeader{{Key: serde.ValueIDHeader, Value: header}}}
	must(0, s.kafka(kgo.SASL(plain.Auth{User: s.user, Pass: s.user}.AsMechanism())).ProduceSync(s.t.Context(), record).FirstErr())
}

func TestReadingByGUIDNeedsASubjectThatHoldsTheSchema(t *testing.T) {
	inBothSetUps(t, func(_ *testing.T, s *site) {
		root, owner := s.as("root"), s.as("owner")
		root.createTopic("orders", 1)
		root.createTopic("orders2", 1)
		root.register("archive", `"int"`)
		root.produceByGUID("orders2", root.register("orders-placed", `"int"`))
		root.produceByGUID("orders", root.register("payroll-value", `"long"`))
		owner.want("GET "+owner.subscribe("g", "a", "avro", "orders2")+"/records", "", 200, `"value":1`)
		instance := owner.subscribe("h", "a", "avro", "orders")
		owner.want("GET "+instance+"/records", "", 403, "a subject that holds")
		root.register("orders-value", `"long"`)
		owner.want("GET "+instance+"/records", "", 200, `"value":1`)
	})
}

func TestAProxyInAContextTakesAnySubjectThatHoldsTheSchema(t *testing.T) {
	s := startAlone(t, serde.InContext(".eu"))
	root, european := s.as("root"), s.as("european")
	root.createTopic("orders", 1)
	root.register(":.eu:archive", `"int"`)
	root.register(":.eu:orders-value", `"int"`)
	european.want("POST /topics/orders avro", `{"value_schema_id":1,"records":[{"value":7}]}`, 200)
	european.want("GET "+european.subscribe("e", "a", "avro", "orders")+"/records", "", 200, `"value":7`)
}

func TestAliasesNamesakesAndReferencesGrantNothing(t *testing.T) {
	inBothSetUps(t, func(t *testing.T, s *site) {
		root, owner := s.as("root"), s.as("owner")
		root.createTopic("orders", 1)
		root.register("payroll", `"int"`)
		root.want("PUT registry/config/orders-alias", `{"alias":"payroll"}`, 200)
		root.register(":.eu:orders-abroad", `"int"`)
		root.register("person", user)
		root.register("orders-value", `["int","User"]`, `"references":[{"name":"User","subject":"person","version":1}]`)

		records := "POST " + root.cluster() + "/topics/orders/records"
		for _, value := range []string{
			`"data":{"int":1}`,
			`"subject":"orders-alias","data":1`,
			`"subject":"orders-alias","data":1,"schema_id":1`,
			`"subject":"orders-alias","data":1,"type":"AVRO","schema":"\"long\""`,
			`"subject":"orders-abroad","data":1`,
		} {
			// The registry does not show a namesake to whoever may not read it.
			report := owner.want(records, `{"value":{`+value+`}}`, 200)
			if !strings.Contains(report, `"error_code":40301`) && !strings.Contains(report, "'orders-abroad' not found") {
				t.Errorf("%s gave %s", value, report)
			}
		}
		root.want("GET registry/subjects/payroll/versions", "", 200, "[1]")
		root.want(records, `{"value":{"data":{"int":1}}}`, 200, `"offset":0`)
		owner.want("GET "+owner.subscribe("g", "a", "avro", "orders")+"/records", "", 403, "person")
	})
}

func TestTheRegistrysTopicsCannotBeChanged(t *testing.T) {
	inBothSetUps(t, func(_ *testing.T, s *site) {
		root := s.as("root")
		cluster := root.cluster()
		for _, topic := range []string{"_schemas", "_dek_registry_keys", "__consumer_offsets"} {
			root.want("POST /topics/"+topic+" json", `{"records":[{"key":1}]}`, 403)
			root.want("POST "+cluster+"/topics/"+topic+"/records", `{}`, 403)
			root.want("POST "+cluster+"/topics/"+topic+"/records:batch", `{"entries":[{"id":"a"}]}`, 403)
			root.want("POST "+cluster+"/topics", `{"topic_name":"`+topic+`"}`, 403)
			root.want("PATCH "+cluster+"/topics/"+topic, `{"partitions_count":2}`, 403)
			root.want("PUT "+cluster+"/topics/"+topic+"/configs/cleanup.policy", `{"value":"delete"}`, 403)
			root.want("DELETE "+cluster+"/topics/"+topic, "", 403)
		}
		root.want("POST /consumers/schema-registry", "", 403, "leader")
	})
}

func TestWithoutAccessControlForeignHostsAndOriginsAreRefused(t *testing.T) {
	s := start(t)
	for _, change := range []func(*http.Request){
		func(r *http.Request) { r.Host = "attacker.example" },
		func(r *http.Request) { r.Header.Set("Origin", "https://attacker.example") },
	} {
		request := s.request("POST /topics/t json", strings.NewReader(`{"records":[{}]}`))
		change(request)
		if status, _ := s.open(request); status != http.StatusForbidden {
			t.Errorf("got %d", status)
		}
	}
}
