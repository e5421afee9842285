package protobuf_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/protobuf/proto"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
)

func TestFlatMessagesAgreeWithTheRuntime(t *testing.T) {
	client, ctx := newClient(t), t.Context()
	writer, reader := check(protobuf.NewSerializer[money.Money](client)), check(protobuf.NewDeserializer[money.Money](client))
	head := check(writer.Serialize(ctx, "t", &money.Money{}))
	// The last field is unknown to the type.
	const whole = "\x0a\x03EUR\x10\xac\x02\x18\x05\x22\x01x"
	bodies := []string{"\x0a\x01\xff", "\x00", "\x23\x2c"}
	for size := range len(whole) + 1 {
		bodies = append(bodies, whole[:size])
	}
	for _, body := range bodies {
		got, want, frame := &money.Money{Nanos: 9}, new(money.Money), slices.Concat(head, []byte(body))
		err, wantErr := reader.DeserializeInto(ctx, "t", frame, got), proto.Unmarshal([]byte(body), want)
		clear(frame)
		if errors.Is(err, serde.ErrBadRecord) != (wantErr != nil) || err == nil && !proto.Equal(got, want) {
			t.Errorf("%x: got %v, %v; want %v, %v", body, got, err, want, wantErr)
		}
		if err != nil {
			continue
		}
		if again := check(writer.Serialize(ctx, "t", got)); !bytes.Equal(again, slices.Concat(head, []byte(body))) {
			t.Errorf("%x is written again as %x", body, again)
		}
	}
	if _, err := writer.Serialize(ctx, "t", &money.Money{CurrencyCode: "\xff"}); err == nil || !strings.Contains(err.Error(), "currency_code") {
		t.Errorf("got %v", err)
	}
}
