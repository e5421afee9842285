package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func TestRecordsCrossBetweenConsoleAndLibrary(t *testing.T) {
	t.Parallel()
	server := kanontest.Serve(t)
	client := try(serde.NewClient(server.URL)).or(t)
	trip, message := tripValues(t)
	asJSON := func(trip *Trip) string { return string(try(json.Marshal(trip)).or(t)) }
	typed := protobuf.Descriptor(message.Descriptor())
	crossConsole(t, server, "avro", try(avro.NewSerializer[Trip](client)).or(t), try(avro.NewDeserializer[Trip](client)).or(t), trip, asJSON)
	crossConsole(t, server, "json", try(jsonschema.NewSerializer[Trip](client)).or(t), try(jsonschema.NewDeserializer[Trip](client)).or(t), trip, asJSON)
	crossConsole(t, server, "protobuf", try(protobuf.NewSerializer[dynamicpb.Message](client, typed, serde.IDInHeader())).or(t),
		try(protobuf.NewDeserializer[dynamicpb.Message](client, typed)).or(t), message,
		func(m *dynamicpb.Message) string { return protojson.Format(m) }, "value.schema.full.name=crossing.Trip")
}

// crossConsole writes one record with each, and reads both with each.
func crossConsole[T any](t *testing.T, server *kanontest.Server, topic string, serializer *serde.Serializer[T], deserializer *serde.Deserializer[T],
	value *T, asJSON func(*T) string, properties ...string) {
	client, record := kafka(t, server.Broker, topic), &kgo.Record{Topic: topic}
	try(0, serializer.SerializeRecord(t.Context(), record, value)).or(t)
	try(client.ProduceSync(t.Context(), record).First()).or(t)
	output(t, tool(t, "produce", server.URL, server.Broker, topic, properties...), tripJSON)
	for _, line := range consume(t, server.URL, server.Broker, topic, 2) {
		wantJSON(t, topic+" in the console", line, tripJSON)
		wantJSON(t, topic+" in the library", asJSON(try(deserializer.DeserializeRecord(t.Context(), nextRecord(t, client))).or(t)), tripJSON)
	}
}

type (
	Booked struct {
		Ride string `avro:"ride"`
	}
	Paid struct {
		Cents int64 `avro:"cents"`
	}
	// grown is either event with a further field, which has no default.
	grown struct {
		Ride  string `avro:"ride"`
		Cents int64  `avro:"cents"`
	}
)

func eventSchema(name string, fields ...string) serde.Option {
	types := map[string]string{"ride": "string", "cents": "long"}
	var list []map[string]string
	for _, field := range fields {
		list = append(list, map[string]string{"name": field, "type": types[field]})
	}
	text, _ := json.Marshal(map[string]any{"type": "record", "name": name, "fields": list})
	return serde.Schema(string(text))
}

func write[T any](t *testing.T, client *serde.Client, value T, options ...serde.Option) ([]byte, error) {
	return try(avro.NewSerializer[T](client, options...)).or(t).Serialize(t.Context(), "events", &value)
}

func TestTwoEventTypesOnOneTopic(t *testing.T) {
	t.Parallel()
	client := try(serde.NewClient(kanontest.Serve(t).URL)).or(t)
	booked, paid := eventSchema("rides.Booked", "ride"), eventSchema("rides.Paid", "cents")
	try(write(t, client, Booked{"r"}, booked)).or(t)
	if _, err := write(t, client, Paid{5}, paid); !errors.Is(err, serde.ErrIncompatible) {
		t.Errorf("a second type under the topic's subject gave %v", err)
	}

	events := try(serde.NewEvents(try(avro.NewDeserializer[Booked](client, booked)).or(t), try(avro.NewDeserializer[Paid](client, paid)).or(t))).or(t)
	wantEvent := func(frame []byte, want any) {
		t.Helper()
		if got := try(events.Deserialize(t.Context(), "events", frame)).or(t); !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, want %+v", got, want)
		}
	}
	for prefix, strategy := range map[string]serde.Option{"": serde.Strategy(serde.RecordName), "events-": serde.Strategy(serde.TopicRecordName)} {
		wantEvent(try(write(t, client, Booked{"r"}, booked, strategy)).or(t), &Booked{"r"})
		wantEvent(try(write(t, client, Paid{5}, paid, strategy)).or(t), &Paid{5})

		// The same change passes under one type's level, and not under the other's.
		try(0, client.SR().SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatForward}, prefix+"rides.Paid")[0].Err).or(t)
		wantEvent(try(write(t, client, grown{"r", 7}, eventSchema("rides.Paid", "ride", "cents"), strategy)).or(t), &Paid{7})
		if _, err := write(t, client, grown{"r", 7}, eventSchema("rides.Booked", "ride", "cents"), strategy); !errors.Is(err, serde.ErrIncompatible) {
			t.Errorf("a new field without a default under BACKWARD gave %v", err)
		}
	}

	// A union of references keeps both types under one subject.
	union := try(client.SR().CreateSchema(t.Context(), "union-value", sr.Schema{Schema: `["rides.Booked","rides.Paid"]`, References: []sr.SchemaReference{
		{Name: "rides.Booked", Subject: "rides.Booked", Version: 1}, {Name: "rides.Paid", Subject: "rides.Paid", Version: 1},
	}})).or(t)
	wantEvent(try(write(t, client, Paid{9}, paid, serde.UseID(union.ID))).or(t), &Paid{9})
	wantEvent(try(write(t, client, Booked{"u"}, booked, serde.UseID(union.ID))).or(t), &Booked{"u"})
}

// TestProgramOutsideTheCheckout takes the steps of docs/serde.md, with the
// checkout's last commit.
func TestProgramOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	const module = "github.com/kanon/kanon"
	server, dir := kanontest.Serve(t), t.TempDir()
	run := func(dir string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPRIVATE="+path.Dir(module), "GIT_ALLOW_PROTOCOL=file", "GOWORK=off", "GOFLAGS=-mod=mod", "GIT_CONFIG_COUNT=1",
			fmt.Sprintf("GIT_CONFIG_KEY_0=url.file://%s.insteadOf", kanontest.Root(t)), "GIT_CONFIG_VALUE_0=https://"+module)
		return output(t, cmd, "")
	}
	try(0, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "outside")))).or(t)
	run(dir, "go", "mod", "init", "example.com/outside")
	run(dir, "go", "get", module+"@"+run(kanontest.Root(t), "git", "rev-parse", "HEAD")[:12])
	if got := run(dir, "go", "run", ".", server.URL, server.Broker); got != "{37.9838 23.7275}\n" {
		t.Errorf("the program printed %q", got)
	}
}
