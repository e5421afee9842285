package clients

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluent "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	confluentavro "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	confluentjson "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	confluentproto "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

// Trip is the record that crosses in every format.
type Trip struct {
	ID     string `avro:"id" json:"id"`
	Seats  int32  `avro:"seats" json:"seats"`
	Shared bool   `avro:"shared" json:"shared"`
	Stops  []Stop `avro:"stops" json:"stops"`
}

type Stop struct {
	Name     string  `avro:"name" json:"name"`
	Latitude float64 `avro:"latitude" json:"latitude"`
}

const tripJSON = `{"id":"Αθήνα 🚕","seats":-3,"shared":true,"stops":[{"name":"a","latitude":37.5},{"name":"b","latitude":-0.25}]}`

// exchange asks a peer to write the record in each format, and to read Kanon's.
// Its maps have the keys "avro", "protobuf" and "json", which are also the topics.
type exchange struct {
	URL    string          `json:"url"`
	Record json.RawMessage `json:"record"`
	// Schemas are for peers that derive none, and Descriptors is a FileDescriptorSet.
	Schemas     map[string]string `json:"schemas"`
	Descriptors []byte            `json:"descriptors"`
	// Frames were written for the topics "kanon-avro" and so on.
	Frames map[string][]byte `json:"frames"`
}

// reply is what a peer wrote and read in one format.
type reply struct {
	Frame []byte
	Read  json.RawMessage
}

func TestRecordsCrossWithConfluentClients(t *testing.T) {
	for name, peer := range map[string]func(*testing.T, exchange) map[string]reply{
		"go": goPeer,
		"python": func(t *testing.T, e exchange) map[string]reply {
			return scriptPeer(t, exec.CommandContext(t.Context(), peers.Python(t), "testdata/peer.py"), e)
		},
		"node": func(t *testing.T, e exchange) map[string]reply {
			cmd := exec.CommandContext(t.Context(), "node", "testdata/peer.js")
			cmd.Env = append(os.Environ(), "NODE_PATH="+peers.NodePath(t))
			return scriptPeer(t, cmd, e)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := try(serde.NewClient(kanontest.Serve(t).URL)).or(t)
			replies := peer(t, newExchange(t, client))
			for _, format := range []string{"avro", "protobuf", "json"} {
				wantJSON(t, "the peer's reading of Kanon's "+format, string(replies[format].Read), tripJSON)
			}
			generic := try(try(avro.NewDeserializer[map[string]any](client)).or(t).Deserialize(t.Context(), "avro", replies["avro"].Frame)).or(t)
			wantJSON(t, "the peer's Avro", string(try(json.Marshal(generic)).or(t)), tripJSON)
			messages := try(protobuf.NewDeserializer[dynamicpb.Message](client, protobuf.Descriptor(tripDescriptor(t)))).or(t)
			wantJSON(t, "the peer's Protobuf", protojson.Format(try(messages.Deserialize(t.Context(), "protobuf", replies["protobuf"].Frame)).or(t)), tripJSON)
			trip := try(try(jsonschema.NewDeserializer[Trip](client)).or(t).Deserialize(t.Context(), "json", replies["json"].Frame)).or(t)
			wantJSON(t, "the peer's JSON", string(try(json.Marshal(trip)).or(t)), tripJSON)
		})
	}
}

// tripDescriptor is not its file's first message, and imports another file.
func tripDescriptor(t *testing.T) protoreflect.MessageDescriptor {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{"testdata"}}}
	return try(compiler.Compile(t.Context(), "trip.proto")).or(t)[0].Messages().ByName("Trip")
}

func tripValues(t *testing.T) (*Trip, *dynamicpb.Message) {
	trip, message := new(Trip), dynamicpb.NewMessage(tripDescriptor(t))
	return try(trip, json.Unmarshal([]byte(tripJSON), trip)).or(t), try(message, protojson.Unmarshal([]byte(tripJSON), message)).or(t)
}

func newExchange(t *testing.T, client *serde.Client) exchange {
	trip, message := tripValues(t)
	file := message.Descriptor().ParentFile()
	files := []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file.Imports().Get(0)), protodesc.ToFileDescriptorProto(file)}
	messages := try(protobuf.NewSerializer[dynamicpb.Message](client, protobuf.Descriptor(message.Descriptor()))).or(t)
	return exchange{
		URL:         client.URL(),
		Record:      json.RawMessage(tripJSON),
		Schemas:     map[string]string{"avro": try(avro.SchemaOf[Trip]()).or(t), "json": try(jsonschema.SchemaOf[Trip]()).or(t)},
		Descriptors: try(proto.Marshal(&descriptorpb.FileDescriptorSet{File: files})).or(t),
		Frames: map[string][]byte{
			"avro":     try(try(avro.NewSerializer[Trip](client)).or(t).Serialize(t.Context(), "kanon-avro", trip)).or(t),
			"protobuf": try(messages.Serialize(t.Context(), "kanon-protobuf", message)).or(t),
			"json":     try(try(jsonschema.NewSerializer[Trip](client)).or(t).Serialize(t.Context(), "kanon-json", trip)).or(t),
		},
	}
}

func scriptPeer(t *testing.T, cmd *exec.Cmd, e exchange) (replies map[string]reply) {
	if err := json.Unmarshal([]byte(output(t, cmd, string(try(json.Marshal(e)).or(t)))), &replies); err != nil {
		t.Fatal(err)
	}
	return replies
}

func goPeer(t *testing.T, e exchange) map[string]reply {
	client := try(schemaregistry.NewClient(schemaregistry.NewConfig(e.URL))).or(t)
	trip, message := tripValues(t)
	replies := map[string]reply{}
	cross := func(format string, serializer confluent.Serializer, deserializer confluent.Deserializer, value, into any) {
		frame := try(serializer.Serialize(format, value)).or(t)
		if err := deserializer.DeserializeInto("kanon-"+format, e.Frames[format], into); err != nil {
			t.Fatalf("reading %s: %v", format, err)
		}
		if message, ok := into.(proto.Message); ok {
			into = json.RawMessage(protojson.Format(message))
		}
		replies[format] = reply{frame, try(json.Marshal(into)).or(t)}
	}
	cross("avro", try(confluentavro.NewSerializer(client, confluent.ValueSerde, confluentavro.NewSerializerConfig())).or(t),
		try(confluentavro.NewDeserializer(client, confluent.ValueSerde, confluentavro.NewDeserializerConfig())).or(t), trip, new(Trip))
	cross("protobuf", try(confluentproto.NewSerializer(client, confluent.ValueSerde, confluentproto.NewSerializerConfig())).or(t),
		try(confluentproto.NewDeserializer(client, confluent.ValueSerde, confluentproto.NewDeserializerConfig())).or(t), message, dynamicpb.NewMessage(message.Descriptor()))
	cross("json", try(confluentjson.NewSerializer(client, confluent.ValueSerde, confluentjson.NewSerializerConfig())).or(t),
		try(confluentjson.NewDeserializer(client, confluent.ValueSerde, confluentjson.NewDeserializerConfig())).or(t), trip, new(Trip))
	return replies
}
