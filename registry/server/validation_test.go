package server_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/kanon/kanon/internal/testkit/rawbatch"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func framed(id byte, payload string) []byte { return append([]byte{0, 0, 0, 0, id}, payload...) }

// produceAfterTombstone sends a compressed batch of a tombstone and the record. It
// makes its own request, because franz-go's producer drops the broker's reasons.
func produceAfterTombstone(t *testing.T, client *kgo.Client, record *kgo.Record) error {
	second := kmsg.Record{Key: record.Key, Value: record.Value}
	for _, header := range record.Headers {
		second.Headers = append(second.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
	}
	batch := rawbatch.Encode(0, []kmsg.Record{{}, second}, func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(kgo.CodecSnappy), snappy.Encode(nil, b.Records)
	})
	request := kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: record.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}}
	response, err := request.RequestWith(t.Context(), client)
	must(t, err)
	answer := response.Topics[0].Partitions[0]
	err = kerr.ErrorForCode(answer.ErrorCode)
	for _, refused := range answer.ErrorRecords {
		err = fmt.Errorf("%w record %d: %s", err, refused.RelativeOffset, *refused.ErrorMessage)
	}
	return err
}

func TestBrokerValidatesRecords(t *testing.T) {
	r := start(t, server.Config{})
	const proto = `syntax = "proto3"; package p; message A { string a = 1; } message B { string b = 1; }`
	r.want("POST /subjects/avro-value/versions", schemaBody(secretSchema), 200, `"id":1`)
	r.want("POST /subjects/proto-p.B/versions", schemaBody(proto, `"schemaType":"PROTOBUF"`), 200, `"id":2`)
	r.want("POST /subjects/json-key/versions", schemaBody(`{"properties":{"n":{"type":"integer"}}}`, `"schemaType":"JSON"`), 200, `"id":3`)
	r.want("POST /subjects/ids-value/versions", schemaBody(secretSchema), 200)
	r.want("POST /subjects/ids-value/versions?force=true", schemaBody(`"int"`), 200, `"id":4`)
	r.want("DELETE /subjects/ids-value/versions/2", "", 200)
	guid, err := hex.DecodeString("01" + strings.ReplaceAll(secretGUID, "-", ""))
	must(t, err)
	inHeader := []kgo.RecordHeader{{Key: serde.ValueIDHeader, Value: guid}}

	client, err := serde.NewClient(r.URL())
	must(t, err)
	alone, err := server.StartBroker(server.Config{Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"}}, client)
	must(t, err)
	defer alone.Close()

	for name, broker := range map[string]string{"bundled": r.BrokerAddr(), "alone": alone.BrokerAddr()} {
		t.Run(name, func(t *testing.T) {
			client := kafkaClient(t, broker)
			admin := kadm.NewClient(client)
			for topic, settings := range map[string]map[string]*string{
				"ids":   {"confluent.value.schema.validation": new("true")},
				"avro":  {"kanon.value.validation": new("payload")},
				"json":  {"kanon.key.validation": new("payload")},
				"proto": {"kanon.value.validation": new("payload"), "confluent.value.subject.name.strategy": new("io.confluent.kafka.serializers.subject.TopicRecordNameStrategy")},
			} {
				_, err := admin.CreateTopic(t.Context(), 1, 1, settings, topic)
				must(t, err)
			}
			for _, c := range []struct {
				record kgo.Record
				reason string
			}{
				{kgo.Record{Topic: "ids", Value: framed(1, "anything")}, ""},
				{kgo.Record{Topic: "ids"}, ""},
				{kgo.Record{Topic: "ids", Value: []byte("text")}, "unknown magic byte"},
				{kgo.Record{Topic: "ids", Value: framed(3, "{}")}, `schema ID 3 is not registered under the subject "ids-value"`},
				{kgo.Record{Topic: "ids", Value: framed(4, "\x00")}, "schema ID 4 is not registered under"},
				{kgo.Record{Topic: "avro", Value: framed(1, "\x00")}, ""},
				{kgo.Record{Topic: "avro", Value: []byte{0}, Headers: inHeader}, ""},
				{kgo.Record{Topic: "avro", Value: []byte{2}, Headers: inHeader}, "does not fit schema " + secretGUID},
				{kgo.Record{Topic: "avro", Value: framed(1, "\x00x")}, "does not fit schema ID 1"},
				{kgo.Record{Topic: "avro", Value: framed(99, "\x00")}, "schema ID 99 is not registered"},
				{kgo.Record{Topic: "json", Key: framed(3, `{"n":1}`), Value: []byte("unchecked")}, ""},
				{kgo.Record{Topic: "json", Key: framed(3, `{"n":"x"}`)}, "field n"},
				{kgo.Record{Topic: "proto", Value: framed(2, "\x02\x02\x0a\x01x")}, ""},
				{kgo.Record{Topic: "proto", Value: framed(2, "\x02\x02\x0a\x05x")}, "does not fit schema ID 2"},
				{kgo.Record{Topic: "proto", Value: framed(2, "\x00\x0a\x01x")}, `under the subject "proto-p.A"`},
			} {
				err := produceAfterTombstone(t, client, &c.record)
				if c.reason == "" && err != nil || c.reason != "" && (!errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), "record 1: ") || !strings.Contains(err.Error(), c.reason)) {
					t.Errorf("%s, %q, %q: got %v, want %q", c.record.Topic, c.record.Key, c.record.Value, err, c.reason)
				}
			}
		})
	}
}

func TestBrokerEnforcesWriteConditions(t *testing.T) {
	r := start(t, server.Config{})
	const adult = `"ruleSet":{"domainRules":[{"name":"adult","kind":"CONDITION","mode":"WRITE","type":"CEL","expr":"message.age >= 18"}]}`
	client := kafkaClient(t, r.BrokerAddr())
	for topic, depth := range map[string]string{"ruled": "rules", "lax": "payload"} {
		r.want("POST /subjects/"+topic+"-value/versions", schemaBody(`{"type":"record","name":"P","fields":[{"name":"age","type":"int"}]}`, adult), 200, `"id":1`)
		_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, map[string]*string{"kanon.value.validation": &depth}, topic)
		must(t, err)
	}
	const aged17, aged18 = "\x22", "\x24"
	must(t, produceAfterTombstone(t, client, &kgo.Record{Topic: "ruled", Value: framed(1, aged18)}))
	must(t, produceAfterTombstone(t, client, &kgo.Record{Topic: "lax", Value: framed(1, aged17)}))
	for _, headers := range [][]kgo.RecordHeader{nil, {{Key: "__rule.name", Value: []byte("adult")}}} {
		err := produceAfterTombstone(t, client, &kgo.Record{Topic: "ruled", Value: framed(1, aged17), Headers: headers})
		if !errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), `rule "adult"`) {
			t.Errorf("with the headers %q, got %v", headers, err)
		}
	}
}

func TestASlowBatchIsRefusedAtItsBudget(t *testing.T) {
	r := start(t, server.Config{Broker: server.BrokerConfig{Settings: map[string]string{"kanon.validation.batch.max.ms": "1"}}})
	r.want("POST /subjects/t-value/versions", schemaBody(`{"items":{"not":{"pattern":"^(?=a)(a+)+$"}}}`, `"schemaType":"JSON"`), 200, `"id":1`)
	client := kafkaClient(t, r.BrokerAddr())
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, map[string]*string{"kanon.value.validation": new("payload")}, "t")
	must(t, err)
	// Each string takes about a million steps, and is valid in the end.
	slow := "[" + strings.Repeat(`"`+strings.Repeat("a", 20)+`!",`, 5000) + "1]"
	err = produceAfterTombstone(t, client, &kgo.Record{Topic: "t", Value: framed(1, slow)})
	if !errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), "kanon.validation.batch.max.ms") {
		t.Errorf("got %v", err)
	}
}

func TestValidationFollowsAnIDThatIsImportedAnew(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/t-value/versions", schemaBody(`"boolean"`), 200, `"id":1`)
	client := kafkaClient(t, r.BrokerAddr())
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, map[string]*string{"kanon.value.validation": new("payload")}, "t")
	must(t, err)
	must(t, produceAfterTombstone(t, client, &kgo.Record{Topic: "t", Value: framed(1, "\x01")}))
	r.want("DELETE /subjects/t-value", "", 200)
	r.want("DELETE /subjects/t-value?permanent=true", "", 200)
	r.want("PUT /mode/t-value", `{"mode":"IMPORT"}`, 200)
	r.want("POST /subjects/t-value/versions", schemaBody(`"string"`, `"id":1,"version":1`), 200)
	must(t, produceAfterTombstone(t, client, &kgo.Record{Topic: "t", Value: framed(1, "\x02a")}))
}

func TestValidationReadsAGUIDWithTheReferencesOfTheDefaultContext(t *testing.T) {
	r := start(t, server.Config{})
	client, err := serde.NewClient(r.URL(), serde.NotFoundTTL(0))
	must(t, err)
	alone, err := server.StartBroker(server.Config{Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"}}, client)
	must(t, err)
	defer alone.Close()

	whole := schemaBody(`{"$ref":"part"}`, `"schemaType":"JSON","references":[{"name":"part","subject":"part","version":1}]`)
	r.want("POST /subjects/part/versions", schemaBody(`{"type":"integer"}`, `"schemaType":"JSON"`), 200)
	r.want("POST /subjects/:.eu:part/versions", schemaBody(`{"type":"string"}`, `"schemaType":"JSON"`), 200)
	r.want("POST /subjects/:.eu:t-value/versions", whole, 200)
	registered, err := client.SchemaByVersion(t.Context(), ":.eu:t-value", 1)
	must(t, err)
	guid, err := hex.DecodeString("01" + strings.ReplaceAll(registered.GUID, "-", ""))
	must(t, err)

	brokers := map[string]*kgo.Client{"bundled": kafkaClient(t, r.BrokerAddr()), "alone": kafkaClient(t, alone.BrokerAddr())}
	for _, kafka := range brokers {
		_, err := kadm.NewClient(kafka).CreateTopic(t.Context(), 1, 1, map[string]*string{"kanon.value.validation": new("payload")}, "t")
		must(t, err)
	}
	want := func(value string, wanted error) {
		for name, kafka := range brokers {
			record := &kgo.Record{Topic: "t", Value: []byte(value), Headers: []kgo.RecordHeader{{Key: serde.ValueIDHeader, Value: guid}}}
			if err := produceAfterTombstone(t, kafka, record); !errors.Is(err, wanted) {
				t.Errorf("%s, %s: got %v, want %v", name, value, err, wanted)
			}
		}
	}
	want(`"text"`, kerr.InvalidRecord)
	r.want("POST /subjects/t-value/versions", whole, 200)
	want(`1`, nil)
	want(`"text"`, kerr.InvalidRecord)
}
