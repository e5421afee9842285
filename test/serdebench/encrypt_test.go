package serdebench

import (
	"bytes"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption"
	confluentkms "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption/localkms"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules/encrypt"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/kanon/kanon/test/serdebench/avrotypes"
)

// BenchmarkEncryption writes an order with two encrypted fields and reads it back.
// Each library first reads what the other wrote.
func BenchmarkEncryption(b *testing.B) {
	b.Setenv("LOCAL_SECRET", "a secret")
	plain := avroOrders(b, registryURL(b))
	encryption.Register()
	confluentkms.Register()
	c := *plain
	c.topic = "encrypted"
	c.id = must(must(schemaregistry.NewClient(schemaregistry.NewConfig(c.url))).Register(c.topic+"-value", schemaregistry.SchemaInfo{
		// The tags are inline, since Confluent's client compiles metadata patterns for each record.
		Schema: strings.NewReplacer(`"order_id",`, `"order_id", "confluent:tags": ["PII"],`, `"currency",`, `"currency", "confluent:tags": ["PII"],`).Replace(c.writer),
		RuleSet: &schemaregistry.RuleSet{DomainRules: []schemaregistry.Rule{{
			Name: "seal", Kind: "TRANSFORM", Mode: "WRITEREAD", Type: "ENCRYPT", Tags: []string{"PII"},
			Params: map[string]string{"encrypt.kek.name": "orders", "encrypt.kms.type": "local-kms", "encrypt.kms.key.id": "id"},
		}}},
	}, false))

	options := []serde.Option{serde.UseLatest(), serde.Executors(encrypt.New(must(serde.NewClient(c.url)), localkms.Driver{})...)}
	generated := must(avroWithTwmb[avrotypes.Order](plain, nil).decode(plain.frame)).(*avrotypes.Order)
	// Confluent's serializer encrypts the fields of the caller's value in place.
	value, scratch := c.want.(*avroOrder), new(avroOrder)
	confluent := avroWithConfluent(&c, scratch)
	encodeScratch := confluent.encode
	confluent.encode = func() ([]byte, error) {
		*scratch = *value
		return encodeScratch()
	}
	c.libraries = []avroLibrary{avroWithKanon(&c, "kanon-generated", generated, options...), avroWithKanon(&c, "kanon-reflection", value, options...), confluent}
	for _, writer := range c.libraries {
		frame := must(writer.encode())
		if bytes.Contains(frame, []byte(generated.OrderID)) {
			b.Fatalf("%s did not encrypt", writer.name)
		}
		for _, reader := range c.libraries {
			c.check(b, reader.decode, frame)
		}
	}
	c.compare(b, "round-trip", c.roundTrip)
}
