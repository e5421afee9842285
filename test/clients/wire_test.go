package clients

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// vector is a record as JSON and as the frame that Confluent's serializer wrote.
type vector struct {
	Name, Schema, Message, JSON, Hex string
	Type                             schemas.Type
	ID                               int
	References                       []vectorReference
}

type vectorReference struct {
	serde.Reference
	Schema     string
	References []vectorReference
}

func TestWireVectors(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(try(os.ReadFile(fixture.Path(t, "conformance", "wire.jsonl"))).or(t)), []byte("\n"))
	server := kanontest.Serve(t)
	for _, line := range lines {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		t.Run(v.Name, func(t *testing.T) {
			t.Parallel()
			// Vectors share IDs, so each has a context of its own.
			client := try(serde.NewClient(server.URL + "/contexts/." + v.Name)).or(t)
			v.load(t, client)
			frame := try(hex.DecodeString(v.Hex)).or(t)
			v.checkCodec(t, client, frame)
			v.checkTyped(t, client, frame)
			v.checkConsole(t, client.URL(), server.Broker, frame)
		})
	}
}

// load imports the vector's schema under its ID, as the subject of a topic with its name.
func (v vector) load(t *testing.T, client *serde.Client) {
	send := func(method, path string, body map[string]any) {
		if err := client.SR().Do(t.Context(), method, path, body, nil); err != nil {
			t.Fatalf("%s %s: %v", method, path, err)
		}
	}
	nextID := 1 << 30
	var register func(r vectorReference, id int)
	register = func(r vectorReference, id int) {
		references := []serde.Reference{}
		for _, inner := range r.References {
			nextID++
			register(inner, nextID)
			references = append(references, inner.Reference)
		}
		send(http.MethodPost, "/subjects/"+url.PathEscape(r.Subject)+"/versions",
			map[string]any{"schemaType": v.Type, "schema": r.Schema, "references": references, "id": id, "version": r.Version})
	}
	send(http.MethodPut, "/mode", map[string]any{"mode": "IMPORT"})
	register(vectorReference{serde.Reference{Subject: v.Name + "-value", Version: 1}, v.Schema, v.References}, v.ID)
	send(http.MethodPut, "/mode", map[string]any{"mode": "READWRITE"})
}

// printed is the text that the console consumer gives: a top-level union loses its wrapper.
func (v vector) printed(t *testing.T) string {
	var wrapper map[string]json.RawMessage
	if v.Type == schemas.Avro && v.Schema[0] == '[' && json.Unmarshal([]byte(v.JSON), &wrapper) == nil {
		for _, branch := range wrapper {
			return string(branch)
		}
		t.Fatal("the union's wrapper is empty")
	}
	return v.JSON
}

func (v vector) checkCodec(t *testing.T, client *serde.Client, frame []byte) {
	parsed := try(serde.ParseFrame(frame)).or(t)
	schema := try(try(client.SchemaOf(t.Context(), parsed, "")).or(t).Parse(try(formats.For(v.Type)).or(t))).or(t)
	codec, body, err := schema.Select(parsed.Payload)
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, "the codec's text", string(try(codec.AppendJSON(nil, body, schemas.JSONOptions{})).or(t)), v.printed(t))
	codec = try(schema.Codec(v.Message)).or(t)
	wantFrame(t, "the codec", try(codec.AppendBody(bytes.Clone(codec.Selector()), []byte(v.JSON), schemas.JSONOptions{})).or(t), parsed.Payload)
}

// checkTyped reads the frame into a generic value, and writes that value again.
func (v vector) checkTyped(t *testing.T, client *serde.Client, frame []byte) {
	switch v.Type {
	case schemas.Avro:
		value := try(try(avro.NewDeserializer[any](client)).or(t).Deserialize(t.Context(), v.Name, frame)).or(t)
		rewrite(t, try(avro.NewSerializer[any](client, serde.UseLatest())).or(t), v.Name, value, frame)
	case schemas.Protobuf:
		value := try(try(protobuf.NewDeserializer[dynamicpb.Message](client)).or(t).Deserialize(t.Context(), v.Name, frame)).or(t)
		wantJSON(t, "the message", protojson.MarshalOptions{EmitDefaultValues: true}.Format(value), v.JSON)
		rewrite(t, try(protobuf.NewSerializer[dynamicpb.Message](client, serde.UseLatest(), protobuf.Message(v.Message))).or(t), v.Name, value, frame)
	default:
		value := try(try(jsonschema.NewDeserializer[json.RawMessage](client)).or(t).Deserialize(t.Context(), v.Name, frame)).or(t)
		wantJSON(t, "the document", string(*value), v.JSON)
		rewrite(t, try(jsonschema.NewSerializer[json.RawMessage](client, serde.UseLatest())).or(t), v.Name, value, frame)
	}
}

func rewrite[T any](t *testing.T, serializer *serde.Serializer[T], topic string, value *T, frame []byte) {
	t.Helper()
	wantFrame(t, "the serializer", try(serializer.Serialize(t.Context(), topic, value)).or(t), frame)
}

func (v vector) checkConsole(t *testing.T, registry, broker string, frame []byte) {
	output(t, tool(t, "produce", registry, broker, v.Name, fmt.Sprint("value.schema.id=", v.ID), "value.schema.full.name="+v.Message), v.JSON+"\n")
	client := kafka(t, broker, v.Name)
	wantFrame(t, "the console producer", nextRecord(t, client).Value, frame)
	try(client.ProduceSync(t.Context(), &kgo.Record{Topic: v.Name, Value: frame}).First()).or(t)
	wantJSON(t, "the console consumer", consume(t, registry, broker, v.Name, 2)[1], v.printed(t))
}

func wantFrame(t *testing.T, writer string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("%s wrote\n%x, want\n%x", writer, got, want)
	}
}
