package recordjson_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// BenchmarkOrder measures what kanon produce, kanon consume and the REST Proxy do
// with each record.
func BenchmarkOrder(b *testing.B) {
	registry := serde.BindRegistry(must(serde.NewClient(registrytest.Start(b).URL)))
	encoder := recordjson.NewEncoder(registry, binding.Settings{}, recordjson.WriterOptions{})
	decoder := must(recordjson.NewDecoder(registry, binding.Settings{}, recordjson.Options{}))
	for _, c := range []struct {
		format       schemas.Type
		schema, text string
	}{
		{schemas.Avro, "order.avsc", "order.avro.json"},
		{schemas.Protobuf, "order.proto", "order.json"},
		{schemas.JSON, "order.schema.json", "order.json"},
	} {
		var line bytes.Buffer
		if err := json.Compact(&line, []byte(fixture.Read(b, "bench", c.text))); err != nil {
			b.Fatal(err)
		}
		record, in := &kgo.Record{Topic: string(c.format)}, &recordjson.Input{Text: line.Bytes()}
		target := must(encoder.Target(b.Context(), recordjson.Choice{Topic: record.Topic, Type: c.format, Schema: fixture.Read(b, "bench", c.schema)}))
		if err := target.Set(b.Context(), record, in); err != nil {
			b.Fatal(err)
		}
		b.Run(record.Topic+"/write", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := target.Set(b.Context(), record, in); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(record.Topic+"/print", func(b *testing.B) {
			b.ReportAllocs()
			var text []byte
			for b.Loop() {
				text = must(decoder.AppendJSON(b.Context(), text[:0], record))
			}
		})
	}
}
