package rules_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/rules"
)

// oneBuffer is a user's own transform, which returns each body in the same memory.
type oneBuffer struct{}

func (oneBuffer) Type() string { return "ONE_BUFFER" }

func (oneBuffer) Compile(*rules.Context) (rules.Func, error) {
	var buffer []byte
	return func(_ context.Context, body []byte) ([]byte, error) {
		buffer = append(buffer[:0], body...)
		return buffer, nil
	}, nil
}

func TestBorrowedValuesOutliveTheBuffersOfRules(t *testing.T) {
	for name, ruleSets := range map[string][]string{
		"field encryption":   {`{"domainRules":[` + seal + `]}`},
		"payload encryption": {`{"encodingRules":[{"name":"all","type":"ENCRYPT_PAYLOAD","params":{"encrypt.kek.name":"k","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"k"}}]}`},
		"migration":          {`{}`, `{"migrationRules":[{"name":"same","type":"JSONATA","mode":"UPGRADE","expr":"$merge([$, {'amount': amount * 1}])"}]}`},
		"own executor":       {`{"domainRules":[{"name":"own","type":"ONE_BUFFER","mode":"READ"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRegistry(t)
			options := append(r.engines(), serde.Executors(oneBuffer{}), serde.UseLatest(), avro.BorrowInput())
			r.version(t, paymentSchema, ruleSets[0])
			sent := []payment{{1, "4111"}, {2, "5222"}, {3, "6333"}}
			var frames [][]byte
			for _, value := range sent {
				frame, err := r.pair(t, options...).Serialize(t.Context(), "pay", &value)
				must(t, err)
				frames = append(frames, frame)
			}
			for _, later := range ruleSets[1:] {
				r.version(t, paymentSchema, later)
			}

			reader, got := r.pair(t, options...).Deserializer, make([]payment, len(sent))
			events, err := serde.NewEvents(reader)
			must(t, err)
			event, err := events.Deserialize(t.Context(), "pay", frames[0])
			must(t, err)
			for i, frame := range frames {
				must(t, reader.DeserializeInto(t.Context(), "pay", frame, &got[i]))
				_, err = events.Deserialize(t.Context(), "pay", frame)
				must(t, err)
			}
			if [3]payment(got) != [3]payment(sent) || *event.(*payment) != sent[0] {
				t.Errorf("got %v and the event %v; want %v", got, event, sent)
			}

			err = reader.DeserializeInto(t.Context(), "pay", []byte("unframed"), &got[0])
			if !errors.Is(err, serde.ErrBadRecord) || got[0] != (payment{}) {
				t.Errorf("a bad record gives %v, and leaves %v", err, got[0])
			}
		})
	}
}
