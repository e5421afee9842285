package main

import (
	"encoding/json"
	"log"
	"strings"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"

	"user/chosen"
	"user/readable"
)

const defaults = `{"id":"6ba7b810-9dad-11d1-80b4-00c04fd430c8","price":"1.50","tax":null,"born":"2024-02-29","seen":"1970-01-01T00:00:01.5Z",` +
	`"opens":"01:00:00.25","state":"OLD","note":"none","either":{"long":7},"part":{"weight":0.5,"tags":["a"]}}`

func sameJSON(value any, want string) {
	if got := string(must(json.Marshal(value))); got != want {
		log.Fatalf("%T is\n%s, want\n%s", value, got, want)
	}
}

// checkOptions sends the defaults through JSON, and from one set of Go types to another.
func checkOptions() {
	sameJSON(readable.NewRow(), defaults)
	var row readable.Row
	if err := json.Unmarshal([]byte(strings.Replace(defaults, `"1.50"`, "1.5", 1)), &row); err != nil {
		log.Fatal(err)
	}
	shorter := strings.Replace(defaults, "1.50", "1.5", 1)
	frame := must(must(avro.NewSerializer[any](client, serde.Schema(row.AvroSchema()))).Serialize(ctx, "rows", new(any(&row))))
	line := must(must(avro.NewDeserializer[chosen.Line](client)).Deserialize(ctx, "rows", frame))
	if line.Key.Version() != 1 || line.Price.IntPart() != 1 {
		log.Fatalf("got %v", line)
	}
	sameJSON(line, shorter)
	sameJSON(chosen.NewLine(), shorter)

	// The same types without their methods go by reflection, as after a change of schema.
	type plain chosen.Line
	reflected := must(must(avro.NewDeserializer[plain](client)).Deserialize(ctx, "rows", frame))
	sameJSON(reflected, shorter)
	for _, value := range []any{line, reflected} {
		again := must(must(avro.NewSerializer[any](client, serde.Schema(row.AvroSchema()))).Serialize(ctx, "rows", &value))
		if string(again) != string(frame) {
			log.Fatalf("%T gives %x, want %x", value, again, frame)
		}
	}
}
