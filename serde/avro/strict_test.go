package avro_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

func TestStrictRefusesWhatOtherReadersFailOnOrNeverSee(t *testing.T) {
	client := start(t)
	schema := serde.Schema(`{"type":"record","name":"Tag","fields":[
		{"name":"id","type":{"type":"string","logicalType":"uuid"}},
		{"name":"notes","type":{"type":"map","values":{"type":"array","items":["null","string"]}},"default":{}},
		{"name":"colour","type":"string","default":"red"}]}`)
	const id = "123e4567-e89b-12d3-a456-426614174000"
	must(write(t, client, object{"id": id, "notes": object{"é": []any{nil, "ü"}}}, schema, avro.Strict()))
	for want, value := range map[string]object{
		`field id: "" is not a UUID`:    {"id": ""},
		`[1]: the string "\xff" is not`: {"id": id, "notes": object{"a": []any{nil, "\xff"}}},
		`field notes: the key "\xff"`:   {"id": id, "notes": object{"\xff": []any{}}},
		`Tag has no field "color"`:      {"id": id, "color": "blue"},
	} {
		must(write(t, client, value, schema))
		if _, err := write(t, client, value, schema, avro.Strict()); !errors.Is(err, serde.ErrBadRecord) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	type misspelt struct {
		ID     string `avro:"id"`
		Colour string `avro:"color"`
	}
	must(avro.NewSerializer[misspelt](client, schema))
	if _, err := avro.NewSerializer[misspelt](client, schema, avro.Strict()); !strings.Contains(fmt.Sprint(err), `no field "color"`) {
		t.Errorf("a misspelt tag gave %v", err)
	}
	type partial struct {
		ID   string `avro:"id"`
		Mine int    `avro:"-"`
	}
	must(write(t, client, partial{ID: id}, schema, avro.Strict()))
}
