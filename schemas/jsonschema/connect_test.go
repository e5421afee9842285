package jsonschema_test

import (
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
)

func TestSamplesFitConnectsTypes(t *testing.T) {
	schema, err := jsonschema.Format{}.Parse(schemas.Source{Text: `{"type":"object","properties":{
		"tiny":{"type":"integer","connect.index":0,"connect.type":"int8"},
		"blob":{"type":"string","connect.index":1,"connect.type":"bytes"},
		"price":{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.index":2,"connect.type":"bytes","connect.parameters":{"scale":"1"}},
		"photo_url":{"connect.index":3,"oneOf":[{"type":"null"},{"type":"string","connect.type":"bytes"}]}}}`}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	codec, _ := schema.Codec("")
	random, seen := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 50 {
		text, err := codec.Sample(random)
		// These Go types refuse what Connect's do: 128 as an int8, and bad base64.
		var record struct {
			Tiny  *int8
			Blob  []byte
			Price json.Number
			Photo []byte `json:"photo_url"`
		}
		if err == nil {
			err = json.Unmarshal(text, &record)
		}
		price, ok := new(big.Rat).SetString(string(record.Price))
		if err != nil || record.Tiny == nil || record.Blob == nil || !ok || !price.Mul(price, big.NewRat(10, 1)).IsInt() {
			t.Fatalf("%s does not fit: %v", text, err)
		}
		seen[string(text)] = true
	}
	if len(seen) < 40 {
		t.Errorf("only %d of 50 samples differ", len(seen))
	}
}
