package serdebench

import (
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluentcel "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/cel"
	confluentjsonata "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/jsonata"
	confluentserde "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules/cel"
	"github.com/kanon/kanon/serde/rules/jsonata"
	"github.com/kanon/kanon/test/serdebench/avrotypes"
)

// BenchmarkCondition writes an order under one CEL condition.
func BenchmarkCondition(b *testing.B) {
	plain := avroOrders(b, registryURL(b))
	confluentcel.Register()
	under := func(topic, expr string) avroCase {
		c := *plain
		c.topic = topic
		c.id = must(must(schemaregistry.NewClient(schemaregistry.NewConfig(c.url))).Register(c.topic+"-value", schemaregistry.SchemaInfo{
			Schema:  c.writer,
			RuleSet: &schemaregistry.RuleSet{DomainRules: []schemaregistry.Rule{{Name: "check", Kind: "CONDITION", Mode: "WRITE", Type: "CEL", Expr: expr}}},
		}, false))
		return c
	}
	c := under("checked", "message.priority >= 0 && size(message.currency) == 3")
	// Confluent's client knows a struct's fields only by their Go names.
	theirs := under("theirs", "message.Priority >= 0 && size(message.Currency) == 3")
	options := []serde.Option{serde.UseLatest(), serde.Executors(cel.Executors()...)}
	generated := must(avroWithTwmb[avrotypes.Order](plain, nil).decode(plain.frame)).(*avrotypes.Order)
	value := *c.want.(*avroOrder)
	reflected, confluent := avroWithKanon(&c, "kanon-reflection", &value, options...), avroWithConfluent(&theirs, &value)
	value.Priority = -1
	for _, library := range []avroLibrary{reflected, confluent} {
		if _, err := library.encode(); err == nil {
			b.Fatalf("%s did not run the condition", library.name)
		}
	}
	value = *c.want.(*avroOrder)
	c.libraries = []avroLibrary{avroWithKanon(&c, "kanon-generated", generated, options...), reflected, confluent}
	c.compare(b, "encode", c.encoding)
}

// BenchmarkMigration reads an order whose field priority was once called rank. The
// first rule is the usual one for a rename, for which Kanon has a shortcut. The
// second says the same in a way that it has to evaluate in full.
func BenchmarkMigration(b *testing.B) {
	plain := avroOrders(b, registryURL(b))
	confluentjsonata.Register()
	migrate(b, plain, "rename", "$merge([$sift($, function($v, $k) {$k != 'rank'}), {'priority': $.'rank'}])")
	migrate(b, plain, "general", "$merge([{'priority': $.'rank'}, $sift($, function($v, $k) {$k != 'rank'})])")
}

func migrate(b *testing.B, plain *avroCase, topic, expr string) {
	c := *plain
	c.topic = topic
	client := must(schemaregistry.NewClient(schemaregistry.NewConfig(c.url)))
	must(client.UpdateCompatibility(c.topic+"-value", schemaregistry.None))
	old := must(client.Register(c.topic+"-value", schemaregistry.SchemaInfo{Schema: strings.Replace(c.writer, `"priority"`, `"rank"`, 1)}, false))
	must(client.Register(c.topic+"-value", schemaregistry.SchemaInfo{
		Schema: c.writer,
		RuleSet: &schemaregistry.RuleSet{MigrationRules: []schemaregistry.Rule{{
			Name: "rename", Kind: "TRANSFORM", Mode: "UPGRADE", Type: "JSONATA", Expr: expr,
		}}},
	}, false))
	c.frame = append([]byte{0, 0, 0, 0, byte(old)}, plain.frame[5:]...)

	reading := avrov2.NewDeserializerConfig()
	reading.SubjectNameStrategyType, reading.UseLatestVersion = confluentserde.TopicNameStrategyType, true
	deserializer := must(avrov2.NewDeserializer(client, confluentserde.ValueSerde, reading))
	confluent := avroLibrary{name: "confluent", decode: func(frame []byte) (any, error) {
		into := new(avroOrder)
		return into, deserializer.DeserializeInto(c.topic, frame, into)
	}}
	options := []serde.Option{serde.UseLatest(), serde.Executors(jsonata.Executors()...)}
	c.libraries = []avroLibrary{
		avroWithKanon(&c, "kanon-generated", new(avrotypes.Order), options...), avroWithKanon(&c, "kanon-reflection", new(avroOrder), options...), confluent,
	}
	c.compare(b, "decode", c.decoding)
}
