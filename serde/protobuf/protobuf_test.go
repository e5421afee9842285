package protobuf_test

import (
	"bytes"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
)

func newClient(t *testing.T) *serde.Client { return check(serde.NewClient(registrytest.Start(t).URL)) }

var shop = map[string]string{
	"shop/money.proto": `syntax = "proto3"; package shop; message Money { int64 minor_units = 1; }`,
	"shop/line.proto":  `syntax = "proto3"; package shop; import "shop/money.proto"; message Line { Money price = 1; }`,
	"shop/cart.proto": `syntax = "proto3"; package shop;
		import "shop/line.proto"; import "shop/money.proto"; import "google/protobuf/timestamp.proto";
		message First {}
		message Cart {
			map<string, string> notes = 1;
			message Paid { repeated Line lines = 1; Money total = 2; google.protobuf.Timestamp at = 3; }
			message Lost { string why = 1; }
		}`,
}

func paid(t *testing.T) *dynamicpb.Message {
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(shop)}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	m := dynamicpb.NewMessage(check(compiler.Compile(t.Context(), "shop/cart.proto"))[0].Messages().ByName("Cart").Messages().ByName("Paid"))
	if err := protojson.Unmarshal([]byte(`{"lines":[{"price":{"minorUnits":5}}],"at":"2026-01-02T03:04:05Z"}`), m); err != nil {
		t.Fatal(err)
	}
	return m
}

func sameBytes(a, b proto.Message) bool {
	stable := proto.MarshalOptions{Deterministic: true}
	return bytes.Equal(check(stable.Marshal(a)), check(stable.Marshal(b)))
}

func TestImportsBecomeReferences(t *testing.T) {
	client, value := newClient(t), paid(t)
	reader := check(protobuf.NewDeserializer[dynamicpb.Message](client))
	serialize := func(topic string, options ...serde.Option) ([]byte, error) {
		options = append(options, protobuf.Descriptor(value.Descriptor()))
		return check(protobuf.NewSerializer[dynamicpb.Message](client, options...)).Serialize(t.Context(), topic, value)
	}
	if _, err := serialize("early", protobuf.LookUpReferences()); err == nil {
		t.Error("an import that is not registered was found")
	}
	for _, c := range []struct {
		topic  string
		option serde.Option
	}{
		{"a", protobuf.SendDescriptors()},
		{"b", protobuf.LookUpReferences()},
		{"c", protobuf.ReferenceSubjects(protobuf.QualifiedSubject)},
		{"d", serde.Normalize()},
		{"e", protobuf.RegisterBuiltIns()},
	} {
		data, err := serialize(c.topic, c.option)
		if err != nil {
			t.Fatalf("%s: %v", c.topic, err)
		}
		got := check(reader.Deserialize(t.Context(), c.topic, data))
		if string(data[5:8]) != "\x04\x02\x00" || got.Descriptor().FullName() != "shop.Cart.Paid" || !sameBytes(got, value) {
			t.Errorf("%s: %x is read as %s %v", c.topic, data, got.Descriptor().FullName(), got)
		}
	}
	want := []string{"a-value", "b-value", "c-value", "d-value", "e-value", "google/protobuf/timestamp.proto", "shop.line", "shop.money", "shop/line.proto", "shop/money.proto"}
	if got := check(client.SR().Subjects(t.Context())); !slices.Equal(got, want) {
		t.Errorf("the subjects are %v", got)
	}
	if text := check(client.SchemaByVersion(t.Context(), "b-value", 1)).Source.Text; !strings.Contains(text, "  map<string, string> notes = 1;\n") {
		t.Errorf("confluent-kafka-go needs maps written as maps, not:\n%s", text)
	}
}

func TestGeneratedRoundTripAndTombstone(t *testing.T) {
	client, ctx := newClient(t), t.Context()
	writer, reader := check(protobuf.NewSerializer[interval.Interval](client)), check(protobuf.NewDeserializer[interval.Interval](client))
	data := check(writer.Serialize(ctx, "t", &interval.Interval{}))
	if string(data) != "\x00\x00\x00\x00\x01\x00" || check(reader.Deserialize(ctx, "t", data)) == nil {
		t.Errorf("an empty message is %x", data)
	}
	if check(writer.Serialize(ctx, "t", nil)) != nil || check(reader.Deserialize(ctx, "t", nil)) != nil {
		t.Error("nil is not a tombstone")
	}
	_, err := check(protobuf.NewDeserializer[date.Date](client)).Deserialize(ctx, "t", data)
	if !errors.Is(err, serde.ErrBadRecord) || !strings.Contains(err.Error(), "is a google.type.Interval, not a google.type.Date") {
		t.Errorf("reading another type: %v", err)
	}
}

func TestUseLatest(t *testing.T) {
	client, ctx := newClient(t), t.Context()
	const head = `syntax = "proto3"; package google.type; message Before {} `
	for topic, body := range map[string]string{"fits": "string currency_code = 1; int64 units = 2; bool net = 4;", "clashes": "double units = 2;"} {
		options := []serde.Option{serde.Schema(head + "message Money {" + body + "}"), protobuf.Message("google.type.Money")}
		if err := check(protobuf.NewSerializer[dynamicpb.Message](client, options...)).Prepare(ctx, topic); err != nil {
			t.Fatal(err)
		}
	}
	writer := check(protobuf.NewSerializer[money.Money](client, serde.UseLatest()))
	if data := check(writer.Serialize(ctx, "fits", &money.Money{Units: 1})); string(data[5:]) != "\x02\x02\x10\x01" {
		t.Errorf("the indexes do not follow the registered file: %x", data)
	}
	if _, err := writer.Serialize(ctx, "clashes", &money.Money{}); !errors.Is(err, serde.ErrIncompatible) {
		t.Errorf("got %v", err)
	}

	stranger := dynamicpb.NewMessage(new(money.Money).ProtoReflect().Descriptor())
	stranger.Set(stranger.Descriptor().Fields().ByName("nanos"), protoreflect.ValueOfInt32(1))
	dynamic := check(protobuf.NewSerializer[dynamicpb.Message](client, serde.UseLatest(), protobuf.Message("google.type.Money")))
	for _, value := range []*dynamicpb.Message{stranger, paid(t), {}} {
		if _, err := dynamic.Serialize(ctx, "fits", value); !errors.Is(err, serde.ErrBadRecord) {
			t.Errorf("a dynamic message that the schema does not describe: %v", err)
		}
	}
}

func TestBadRecords(t *testing.T) {
	client, ctx := newClient(t), t.Context()
	_, err := check(protobuf.NewSerializer[money.Money](client)).Serialize(ctx, "m", &money.Money{CurrencyCode: "\xff"})
	if fault, ok := errors.AsType[*schemas.RecordError](err); !ok || fault.Path != "currency_code" {
		t.Errorf("writing text that is not UTF-8: %v", err)
	}

	head := check(check(protobuf.NewSerializer[descriptorpb.DescriptorProto](client)).Serialize(ctx, "t", &descriptorpb.DescriptorProto{}))
	var deep []byte
	for range 1000 {
		deep = protowire.AppendBytes([]byte{0x1a}, deep)
	}
	typed, dynamic := check(protobuf.NewDeserializer[descriptorpb.DescriptorProto](client)), check(protobuf.NewDeserializer[dynamicpb.Message](client))
	for want, body := range map[string][]byte{
		"deeper than the limit of 1000":      deep,
		"more memory than the limit":         bytes.Repeat([]byte{0x1a, 0}, 400_000),
		"field name: the record ends in the": {0x0a, 5, 'a'},
	} {
		_, typedErr := typed.Deserialize(ctx, "t", slices.Concat(head, body))
		_, dynamicErr := dynamic.Deserialize(ctx, "t", slices.Concat(head, body))
		for _, err := range []error{typedErr, dynamicErr} {
			if !errors.Is(err, serde.ErrBadRecord) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestImportsNoOtherFormatAndNoServer(t *testing.T) {
	for path := range strings.Lines(string(check(exec.Command("go", "list", "-deps", ".").Output()))) {
		for _, foreign := range []string{"avro", "jsonschema", "kanon/registry", "kanon/broker"} {
			if strings.Contains(path, foreign) {
				t.Errorf("the package imports %s", path)
			}
		}
	}
}
