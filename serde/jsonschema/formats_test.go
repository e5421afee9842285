package jsonschema_test

import (
	"testing"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/jsonschema"
)

func TestStrictFormats(t *testing.T) {
	client, err := serde.NewClient(registrytest.Start(t).URL)
	if err != nil {
		t.Fatal(err)
	}
	schema := serde.Schema(`{"type":"string","format":"uuid"}`)
	for strict, options := range map[bool][]serde.Option{false: {schema}, true: {schema, jsonschema.StrictFormats()}} {
		serializer, err := jsonschema.NewSerializer[string](client, options...)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := serializer.Serialize(t.Context(), "ids", new("no uuid")); (err != nil) != strict {
			t.Errorf("strict %t: got %v", strict, err)
		}
	}
}
