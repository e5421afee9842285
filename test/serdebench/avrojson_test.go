package serdebench

import (
	"testing"

	twmb "github.com/twmb/avro"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// BenchmarkAvroToJSON prints a body in Avro's JSON encoding, into a buffer that
// is used again. twmb/avro has no direct way, so it decodes and then encodes.
func BenchmarkAvroToJSON(b *testing.B) {
	for _, name := range []string{"position", "order", "wide"} {
		text, record := payload(b, name+".avsc"), name+".avro.json"
		if name == "position" {
			record = name + ".json"
		}
		codec := must(must(avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})).Codec(""))
		body := must(codec.AppendBody(nil, []byte(payload(b, record)), schemas.JSONOptions{}))
		var out []byte
		b.Run(name+"/kanon", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				out = must(codec.AppendJSON(out[:0], body, schemas.JSONOptions{}))
			}
		})
		b.Run(name+"/twmb", func(b *testing.B) {
			b.ReportAllocs()
			schema := twmb.MustParse(text)
			var value any
			for b.Loop() {
				must(schema.Decode(body, &value, twmb.AliasInput()))
				out = must(schema.AppendEncodeJSON(out[:0], value, twmb.TaggedUnions()))
			}
		})
		b.Run(name+"/validate-only", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := codec.Validate(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
