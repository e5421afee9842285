package serdebench

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluent "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	confluentpb "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/test/serdebench/benchpb"
)

// These are the generated types without vtprotobuf's methods.
type (
	plainPosition benchpb.Position
	plainOrder    benchpb.Order
	plainWide     benchpb.Wide
)

func (m *plainPosition) ProtoReflect() protoreflect.Message {
	return (*benchpb.Position)(m).ProtoReflect()
}
func (m *plainOrder) ProtoReflect() protoreflect.Message { return (*benchpb.Order)(m).ProtoReflect() }
func (m *plainWide) ProtoReflect() protoreflect.Message  { return (*benchpb.Wide)(m).ProtoReflect() }
func (m *plainPosition) Reset()                          { (*benchpb.Position)(m).Reset() }
func (m *plainOrder) Reset()                             { (*benchpb.Order)(m).Reset() }
func (m *plainWide) Reset()                              { (*benchpb.Wide)(m).Reset() }

// protobufRow is one library on one payload. Decoding makes a new message.
type protobufRow struct {
	name   string
	encode func() ([]byte, error)
	decode func([]byte) (proto.Message, error)
	want   proto.Message
}

func protobufValue[T any, P protobuf.Pointer[T]](tb testing.TB, name string) P {
	value := P(new(T))
	if err := protojson.Unmarshal([]byte(payload(tb, name+".json")), value); err != nil {
		tb.Fatal(err)
	}
	return value
}

func protobufKanonRow[T any, P protobuf.Pointer[T]](tb testing.TB, url, name, library string) protobufRow {
	client, ctx, value := must(serde.NewClient(url)), tb.Context(), protobufValue[T, P](tb, name)
	writer, reader := must(protobuf.NewSerializer[T, P](client)), must(protobuf.NewDeserializer[T, P](client))
	return protobufRow{
		name + "/" + library,
		func() ([]byte, error) { return writer.Serialize(ctx, name, value) },
		func(data []byte) (proto.Message, error) {
			m, err := reader.Deserialize(ctx, name, data)
			return P(m), err
		},
		value,
	}
}

func protobufRows[Plain, T any, PlainP protobuf.Pointer[Plain], P protobuf.Pointer[T]](tb testing.TB, url, name string) []protobufRow {
	value := protobufValue[T, P](tb, name)
	client := must(schemaregistry.NewClient(schemaregistry.NewConfig(url)))
	config := confluentpb.NewSerializerConfig()
	config.CacheSchemas = true
	writer := must(confluentpb.NewSerializer(client, confluent.ValueSerde, config))
	reader := must(confluentpb.NewDeserializer(client, confluent.ValueSerde, confluentpb.NewDeserializerConfig()))
	return []protobufRow{
		{
			name + "/bare",
			func() ([]byte, error) { return proto.Marshal(value) },
			func(data []byte) (proto.Message, error) {
				m := P(new(T))
				return m, proto.Unmarshal(data, m)
			},
			value,
		},
		protobufKanonRow[Plain, PlainP](tb, url, name, "kanon"),
		protobufKanonRow[T, P](tb, url, name, "kanon-vtprotobuf"),
		{
			name + "/confluent",
			func() ([]byte, error) { return writer.Serialize(name, value) },
			func(data []byte) (proto.Message, error) {
				m := P(new(T))
				return m, reader.DeserializeInto(name, data, m)
			},
			value,
		},
	}
}

func allProtobufRows(tb testing.TB) []protobufRow {
	url := registryURL(tb)
	rows := protobufRows[plainOrder, benchpb.Order](tb, url, "order")
	rows = append(rows, protobufRows[plainPosition, benchpb.Position](tb, url, "position")...)
	return append(rows, protobufRows[plainWide, benchpb.Wide](tb, url, "wide")...)
}

// BenchmarkProtobuf has the bare runtime, without any framing, among the peers.
// TestProtobufLibrariesReadEachOther checks the results.
func BenchmarkProtobuf(b *testing.B) {
	for rows := range slices.Chunk(allProtobufRows(b), 4) {
		var encoders, decoders []contender
		for _, row := range rows {
			data := must(row.encode())
			encoders = append(encoders, contender{name: path.Base(row.name), work: func() { must(row.encode()) }})
			decoders = append(decoders, contender{name: path.Base(row.name), work: func() { must(row.decode(data)) }})
		}
		compare(b, path.Dir(rows[0].name)+"/encode", encoders...)
		compare(b, path.Dir(rows[0].name)+"/decode", decoders...)
	}
}

func TestProtobufLibrariesReadEachOther(t *testing.T) {
	rows := allProtobufRows(t)
	for _, writer := range rows {
		for _, reader := range rows {
			if !proto.Equal(writer.want, reader.want) || strings.HasSuffix(writer.name, "bare") != strings.HasSuffix(reader.name, "bare") {
				continue
			}
			data := must(writer.encode())
			got, err := reader.decode(data)
			if clear(data); err != nil || !proto.Equal(got, writer.want) {
				t.Errorf("%s to %s: %v, %v", writer.name, reader.name, got, err)
			}
		}
	}
}

// FuzzProtobufFastPath holds vtprotobuf's path to the runtime's verdict and value.
func FuzzProtobufFastPath(f *testing.F) {
	url := registryURL(f)
	fast := protobufKanonRow[benchpb.Order](f, url, "order", "")
	frame := must(fast.encode())
	must(fast.decode(frame))
	head := frame[:6:6]
	for _, body := range []string{string(frame[6:]), "\x0a\x01\xff", "\x08\x01", "\x62\x03\x08\x01\xff", "\x62\x04\x08\x01\x18\x00", strings.Repeat("\xfb\x01", 20000)} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		want := new(benchpb.Order)
		wantErr := proto.Unmarshal(body, want)
		got, err := fast.decode(append(head, body...))
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, and the runtime %v", err, wantErr)
		}
		// The runtime respells the tags of unknown fields, so compare without them.
		known := func(m proto.Message) []byte {
			order := new(benchpb.Order)
			if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(must(proto.Marshal(m)), order); err != nil {
				t.Fatal(err)
			}
			return must(proto.MarshalOptions{Deterministic: true}.Marshal(order))
		}
		if err == nil && !bytes.Equal(known(got), known(want)) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestProtobufFastPathRefusesBadText(t *testing.T) {
	writer := must(protobuf.NewSerializer[benchpb.Order](must(serde.NewClient(registryURL(t)))))
	_, err := writer.Serialize(t.Context(), "t", &benchpb.Order{Items: []*benchpb.LineItem{{Sku: "\xff"}}})
	if !errors.Is(err, serde.ErrBadRecord) || !strings.Contains(err.Error(), "items[0].sku") {
		t.Errorf("got %v", err)
	}
}
