package contracts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	protoschema "github.com/kanon/kanon/schemas/protobuf"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/cel"
	"github.com/kanon/kanon/serde/rules/encrypt"
	"github.com/kanon/kanon/serde/rules/jsonata"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

// request gives a peer all its work at once.
type request struct {
	URL string `json:"url"`
	// Descriptors holds the FileDescriptorProto of each Protobuf version.
	Descriptors [][]byte `json:"descriptors"`
	Tasks       []task   `json:"tasks"`
}

// task asks a peer to write Input and Refused under Topic, and to read Frame, which
// Kanon wrote under KanonTopic. So each side gets to create a subject's keys.
type task struct {
	Format     schemas.Type    `json:"format"`
	Topic      string          `json:"topic"`
	KanonTopic string          `json:"kanonTopic"`
	Write      int             `json:"write"`
	Read       int             `json:"read"`
	Input      json.RawMessage `json:"input"`
	Refused    json.RawMessage `json:"refused"`
	Frame      []byte          `json:"frame"`

	scenario scenario
}

// reply holds the outcome of each part of a task, or the peer's error.
type reply struct {
	Frame                          []byte
	Read                           json.RawMessage
	WriteError, ReadError, Refusal string
}

// peerFaults lists the rules that a peer itself cannot run, by the name of the subtest.
var peerFaults = map[string]string{
	"go/avro-transform-write":       "it does not convert a transform's map",
	"go/json-transform-write":       "it does not convert a transform's map",
	"node/protobuf-condition-write": "its CEL cannot read a message, and it takes the error for true",
	"go/protobuf-transform-write":   "it does not convert a transform's map",
	"node/avro-transform-write":     "it does not convert a transform's map",
	"node/json-transform-write":     "it does not convert a transform's map",
	"node/protobuf-transform-write": "it does not convert a transform's map",
	"node/protobuf-upgrade-read":    "it has no migrations for Protobuf",
	"node/protobuf-downgrade-read":  "it has no migrations for Protobuf",
}

func TestRecordsUnderRulesCrossWithConfluentClients(t *testing.T) {
	t.Setenv("LOCAL_SECRET", secret)
	for name, peer := range map[string]func(*testing.T, request) []reply{
		"go": goPeer,
		"python": func(t *testing.T, r request) []reply {
			return scriptPeer(t, exec.CommandContext(t.Context(), peers.Python(t), "testdata/rules_peer.py"), r)
		},
		"node": func(t *testing.T, r request) []reply {
			cmd := exec.CommandContext(t.Context(), "node", "testdata/rules_peer.js")
			cmd.Env = append(os.Environ(), "NODE_PATH="+peers.NodePath(t))
			return scriptPeer(t, cmd, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := must(serde.NewClient(kanontest.Serve(t).URL))
			r := prepare(t, client, name == "python")
			replies := peer(t, r)
			if len(replies) != len(r.Tasks) {
				t.Fatalf("got %d replies to %d tasks", len(replies), len(r.Tasks))
			}
			for i, task := range r.Tasks {
				t.Run(task.Topic+"-write", func(t *testing.T) { checkWrite(t, client, task, replies[i]) })
				t.Run(task.Topic+"-read", func(t *testing.T) { checkRead(t, task, replies[i]) })
			}
		})
	}
}

func skipKnownFault(t *testing.T) {
	t.Helper()
	_, name, _ := strings.Cut(t.Name(), "/")
	if reason, ok := peerFaults[name]; ok {
		t.Skip(reason)
	}
}

// checkWrite has Kanon read what the peer wrote.
func checkWrite(t *testing.T, client *serde.Client, task task, reply reply) {
	skipKnownFault(t)
	if reply.WriteError != "" {
		t.Fatalf("the peer could not write: %s", reply.WriteError)
	}
	if task.scenario.refused != "" && reply.Refusal == "" {
		t.Error("the peer wrote a record that breaks the rule")
	}
	checkHidden(t, task, reply.Frame)
	text, err := kanon(t, client, task.Format, task.Read).read(task.Topic, reply.Frame)
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, text, task.scenario.output)
}

// checkRead looks at the peer's reading of what Kanon wrote.
func checkRead(t *testing.T, task task, reply reply) {
	skipKnownFault(t)
	if reply.ReadError != "" {
		t.Fatalf("the peer could not read: %s", reply.ReadError)
	}
	wantJSON(t, reply.Read, task.scenario.output)
}

func checkHidden(t *testing.T, task task, frame []byte) {
	t.Helper()
	if task.scenario.hidden && bytes.Contains(frame, []byte("ana@")) {
		t.Errorf("%s holds a tagged field in the clear: %q", task.Topic, frame)
	}
}

// prepare registers every scenario in every format, and writes Kanon's records.
func prepare(t *testing.T, client *serde.Client, entersMessages bool) request {
	r := request{URL: client.URL()}
	for major := range 2 {
		file := protodesc.ToFileDescriptorProto(descriptor(major + 1).ParentFile())
		for _, message := range file.GetMessageType() {
			for _, field := range message.GetField() {
				field.JsonName = field.Name // The Node.js runtime needs what protoc would add.
			}
		}
		r.Descriptors = append(r.Descriptors, must(proto.Marshal(file)))
	}
	call(t, http.MethodPut, r.URL+"/config", map[string]string{"compatibility": "NONE"})
	for format := range formats {
		for _, s := range scenarios() {
			text := formats[format]
			if format == schemas.Protobuf && !entersMessages {
				text, s = shallow(text, s)
			}
			topic := strings.ToLower(string(format)) + "-" + s.name
			task := task{Format: format, Topic: topic, KanonTopic: "kanon-" + topic, Write: s.write, Read: s.read, Input: []byte(s.input), scenario: s}
			for _, topic := range []string{task.Topic, task.KanonTopic} {
				register(t, r.URL, topic, format, text, 1, s.rules)
				if s.migrations != nil {
					register(t, r.URL, topic, format, renamed(text), 2, contract.RuleSet{MigrationRules: s.migrations})
				}
			}
			writer := kanon(t, client, format, s.write)
			task.Frame = must(writer.write(task.KanonTopic, task.Input))
			checkHidden(t, task, task.Frame)
			if s.refused != "" {
				task.Refused = []byte(s.refused)
				if _, err := writer.write(task.KanonTopic, task.Refused); !errors.Is(err, rules.ErrFalse) {
					t.Errorf("%s: got %v for a record that breaks the rule", topic, err)
				}
			}
			r.Tasks = append(r.Tasks, task)
		}
	}
	return r
}

func register(t *testing.T, url, topic string, format schemas.Type, text string, major int, set contract.RuleSet) {
	t.Helper()
	call(t, http.MethodPost, url+"/subjects/"+topic+"-value/versions", map[string]any{
		"schemaType": format, "schema": text, "ruleSet": set, "metadata": contract.Metadata{Properties: majorOf(major)},
	})
}

func majorOf(major int) map[string]string { return map[string]string{"major": strconv.Itoa(major)} }

func call(t *testing.T, method, url string, body any) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s", method, url, response.Status)
	}
}

func descriptor(major int) protoreflect.MessageDescriptor {
	text := formats[schemas.Protobuf]
	if major == 2 {
		text = renamed(text)
	}
	return must(protoschema.Descriptor(must(protoschema.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})), ""))
}

// Order and Renamed are the Go types of the two versions.
type (
	Order struct {
		ID    string  `avro:"id" json:"id"`
		Qty   int     `avro:"qty" json:"qty"`
		Buyer string  `avro:"buyer" json:"buyer"`
		To    Address `avro:"to" json:"to"`
	}
	Renamed struct {
		ID    string  `avro:"id" json:"id"`
		Count int     `avro:"count" json:"count"`
		Buyer string  `avro:"buyer" json:"buyer"`
		To    Address `avro:"to" json:"to"`
	}
	Address struct {
		Street string `avro:"street" json:"street"`
	}
)

// newValue returns a pointer to an empty record of a version.
func newValue(format schemas.Type, major int) any {
	switch {
	case format == schemas.Protobuf:
		return dynamicpb.NewMessage(descriptor(major))
	case major == 2:
		return new(Renamed)
	}
	return new(Order)
}

func fromJSON(text []byte, into any) error {
	if message, ok := into.(proto.Message); ok {
		return protojson.Unmarshal(text, message)
	}
	return json.Unmarshal(text, into)
}

func toJSON(value any) ([]byte, error) {
	if message, ok := value.(proto.Message); ok {
		return protojson.Marshal(message)
	}
	return json.Marshal(value)
}

// textSerde writes and reads JSON text through one of Kanon's typed serdes.
type textSerde struct {
	write, read func(topic string, data []byte) ([]byte, error)
}

func kanon(t *testing.T, client *serde.Client, format schemas.Type, major int) textSerde {
	options := []serde.Option{
		serde.UseLatestWithMetadata(majorOf(major)), serde.SkipCompatibilityCheck(),
		serde.Executors(cel.Executors()...), serde.Executors(jsonata.Executors()...), serde.Executors(encrypt.New(client, localkms.Driver{})...),
	}
	switch {
	case format == schemas.Protobuf:
		messages := descriptor(major)
		options = append(options, protobuf.Descriptor(messages))
		return typed(t, must(protobuf.NewSerializer[dynamicpb.Message](client, options...)), must(protobuf.NewDeserializer[dynamicpb.Message](client, options...)),
			func() *dynamicpb.Message { return dynamicpb.NewMessage(messages) })
	case major == 2:
		return structs[Renamed](t, client, format, append(options, serde.Schema(renamed(formats[format]))))
	}
	return structs[Order](t, client, format, append(options, serde.Schema(formats[format])))
}

func structs[T any](t *testing.T, client *serde.Client, format schemas.Type, options []serde.Option) textSerde {
	empty := func() *T { return new(T) }
	if format == schemas.Avro {
		return typed(t, must(avro.NewSerializer[T](client, options...)), must(avro.NewDeserializer[T](client, options...)), empty)
	}
	return typed(t, must(jsonschema.NewSerializer[T](client, options...)), must(jsonschema.NewDeserializer[T](client, options...)), empty)
}

func typed[T any](t *testing.T, serializer *serde.Serializer[T], deserializer *serde.Deserializer[T], empty func() *T) textSerde {
	return textSerde{
		write: func(topic string, text []byte) ([]byte, error) {
			value := empty()
			if err := fromJSON(text, value); err != nil {
				return nil, err
			}
			frame, err := serializer.Serialize(t.Context(), topic, value)
			wantJSON(t, must(toJSON(value)), string(text)) // Rules leave the caller's value alone.
			return frame, err
		},
		read: func(topic string, frame []byte) ([]byte, error) {
			value, err := deserializer.Deserialize(t.Context(), topic, frame)
			if err != nil {
				return nil, err
			}
			return toJSON(value)
		},
	}
}

func scriptPeer(t *testing.T, cmd *exec.Cmd, r request) (replies []reply) {
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(r))), &stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &replies)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return replies
}

func wantJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	var a, b any
	if err := errors.Join(json.Unmarshal(got, &a), json.Unmarshal([]byte(want), &b)); err != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// must stops the run on an error in a test's set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("setting a test up: %w", err))
	}
	return value
}
