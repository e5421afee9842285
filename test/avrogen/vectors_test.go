package avrogen

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

type vector struct {
	Name, Type, Schema, Hex string
	References              []vector
}

func (v vector) source() *schemas.Source {
	source := &schemas.Source{Text: v.Schema}
	for _, reference := range v.References {
		source.References = append(source.References, schemas.Reference{Name: reference.Name, Source: reference.source()})
	}
	return source
}

// The records of Confluent's Python serializer must come back byte for byte,
// apart from the order of a map's entries.
func TestGenericValuesKeepTheVectors(t *testing.T) {
	file := must(os.Open(fixture.Path(t, "conformance", "wire.jsonl")))
	defer file.Close()
	for lines := json.NewDecoder(file); lines.More(); {
		var v vector
		if err := lines.Decode(&v); err != nil {
			t.Fatal(err)
		}
		if v.Type != "AVRO" {
			continue
		}
		t.Run(v.Name, func(t *testing.T) {
			schema := must(avro.Format{}.Parse(*v.source(), schemas.ParseOptions{})).(*avro.Schema)
			want := must(hex.DecodeString(v.Hex))[5:]
			var value any
			if err := must(avrocodec.NewDecoder[any](schema, schema, nil)).Decode(want, &value); err != nil {
				t.Fatal(err)
			}
			got, err := must(avrocodec.NewEncoder[any](schema, nil)).Append(nil, &value)
			if strings.Contains(v.Schema, `"map"`) {
				slices.Sort(got)
				slices.Sort(want)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%v gives %x, %v; want %x", value, got, err, want)
			}
		})
	}
}
