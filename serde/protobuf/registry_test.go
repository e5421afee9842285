package protobuf_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
)

// The index [0, 1] is A for clients that count the map's hidden message, and B for
// those that do not. Only each body can tell.
func TestAnAmbiguousIndexIsSettledForEachRecord(t *testing.T) {
	client := newClient(t)
	const text = `syntax = "proto3"; message Outer { map<string, string> m = 1; message A { string a = 1; } message B { int64 b = 2; } }`
	check(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: text, Type: sr.TypeProtobuf}))
	reader := check(protobuf.NewDeserializer[dynamicpb.Message](client))
	for _, c := range []struct{ body, want string }{{"", "Outer.B"}, {"\x0a\x01x", "Outer.A"}, {"\x10\x07", "Outer.B"}, {"\x0a\x01y", "Outer.A"}} {
		got, err := reader.Deserialize(t.Context(), "t", []byte("\x00\x00\x00\x00\x01\x04\x00\x02"+c.body))
		if err != nil || string(got.Descriptor().FullName()) != c.want {
			t.Errorf("%q was read as %v, %v, want a %s", c.body, got.Descriptor().FullName(), err, c.want)
		}
	}
}

func TestTheAuthorsOwnFilesAreFound(t *testing.T) {
	client, value := newClient(t), paid(t)
	register := func(subject, text string, references ...sr.SchemaReference) int {
		return check(client.SR().CreateSchema(t.Context(), subject, sr.Schema{Schema: text, Type: sr.TypeProtobuf, References: references})).ID
	}
	money := sr.SchemaReference{Name: "shop/money.proto", Subject: "shop/money.proto", Version: 1}
	line := sr.SchemaReference{Name: "shop/line.proto", Subject: "shop/line.proto", Version: 1}
	register(money.Subject, shop[money.Name])
	register(line.Subject, shop[line.Name], money)
	id := register("t-value", shop["shop/cart.proto"], line, money)
	register("t-value", shop["shop/cart.proto"]+"message Later {}", line, money)

	for _, options := range [][]serde.Option{{serde.NoAutoRegister()}, nil} {
		serializer := check(protobuf.NewSerializer[dynamicpb.Message](client, append(options, protobuf.Descriptor(value.Descriptor()))...))
		data, err := serializer.Serialize(t.Context(), "t", value)
		if err != nil || check(serde.ParseFrame(data)).ID != id {
			t.Fatalf("wrote %x, %v, want the ID %d", data, err, id)
		}
	}
	// Under a new subject, the imports are still the author's versions.
	check(check(protobuf.NewSerializer[dynamicpb.Message](client, protobuf.Descriptor(value.Descriptor()))).Serialize(t.Context(), "new", value))
	for subject, want := range map[string]string{"t-value": "[1 2]", line.Subject: "[1]", money.Subject: "[1]"} {
		if got := fmt.Sprint(check(client.SR().SubjectVersions(t.Context(), subject))); got != want {
			t.Errorf("%s has the versions %s, want %s", subject, got, want)
		}
	}
}
