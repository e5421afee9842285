package avro_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/serde/avro"
	released "github.com/kanon/kanon/testdata/releases/generated-1"
)

// The imported package is what the first release's "kanon gen" wrote.
func TestCodeGeneratedByTheFirstReleaseWorks(t *testing.T) {
	client, ctx := start(t), t.Context()
	text := new(released.Everything).AvroSchema()
	codec := must(must(format.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})).Codec(""))
	serializer, deserializer := must(avro.NewSerializer[released.Everything](client)), must(avro.NewDeserializer[released.Everything](client))
	prefix := []byte{0, 0, 0, 0, 1}
	must(client.SR().CreateSchema(ctx, "t-value", sr.Schema{Schema: text}))

	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		body := must(codec.Sample(random))
		value := must(deserializer.Deserialize(ctx, "t", append(prefix[:5:5], body...)))
		again, framed := bytes.CutPrefix(must(serializer.Serialize(ctx, "t", value)), prefix)
		var want, got any
		must(0, json.Unmarshal(must(codec.AppendJSON(nil, body, schemas.JSONOptions{})), &want))
		must(0, json.Unmarshal(must(codec.AppendJSON(nil, again, schemas.JSONOptions{})), &got))
		if !framed || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v came back as %v", want, got)
		}
	}
}
