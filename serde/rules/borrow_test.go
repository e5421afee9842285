package rules_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/kanon/kanon/internal/testkit/testtypes"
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

// garden is a reflected type that holds a generated one.
type garden struct {
	Owner string         `avro:"owner"`
	Tree  testtypes.Tree `avro:"tree"`
	Note  *string        `avro:"note"`
}

// The versions lie in .eu and refer to a schema in .lib. The first is migrated, the second
// is resolved, and the third is read as it is. Each has encrypted fields.
func TestBorrowInputWithReferencesContextsAndRules(t *testing.T) {
	const (
		first  = `{"type":"record","name":"Garden","fields":[{"name":"owner","type":"string"},{"name":"tree","type":"test.Tree"}]}`
		shout  = `{"name":"shout","type":"JSONATA","mode":"UPGRADE","expr":"$merge([$, {'owner': $uppercase(owner)}])"}`
		sealed = `{"domainRules":[` + seal + `]`
	)
	r := startRegistry(t)
	r.register(t, ":.lib:tree", map[string]any{"schema": new(testtypes.Tree).AvroSchema()})
	var err error
	r.client, err = serde.NewClient(r.URL, serde.InContext(".eu"))
	must(t, err)

	var frames [][]byte
	for _, v := range []struct {
		schema, ruleSet string
		value           garden
	}{
		{first, sealed + `}`, garden{Owner: "ada", Tree: grown("oak", 3)}},
		{first, sealed + `,"migrationRules":[` + shout + `]}`, garden{Owner: "bo", Tree: grown("elm", 1)}},
		{strings.Replace(first, `]}`, `,{"name":"note","type":["null","string"],"default":null}]}`, 1), sealed + `}`, garden{"cy", grown("ash", 2), new("dry")}},
	} {
		id := r.register(t, ":.eu:gardens-value", map[string]any{
			"schema": v.schema, "ruleSet": json.RawMessage(v.ruleSet), "metadata": json.RawMessage(`{"tags":{"**.label":["PII"]}}`),
			"references": []serde.Reference{{Name: "test.Tree", Subject: ":.lib:tree", Version: 1}},
		})
		serializer, err := avro.NewSerializer[garden](r.client, append(r.engines(), serde.UseID(id))...)
		must(t, err)
		frame, err := serializer.Serialize(t.Context(), "gardens", &v.value)
		if err != nil || bytes.Contains(frame, []byte(v.value.Tree.Label+" leaf")) {
			t.Fatalf("wrote %q, %v", frame, err)
		}
		frames = append(frames, frame)
	}

	reader, err := avro.NewDeserializer[garden](r.client, append(r.engines(), serde.UseLatest(), avro.BorrowInput())...)
	must(t, err)
	want := []garden{{Owner: "ADA", Tree: grown("oak", 3)}, {Owner: "bo", Tree: grown("elm", 1)}, {"cy", grown("ash", 2), new("dry")}}
	var readers sync.WaitGroup
	for start := range 4 {
		readers.Go(func() {
			var got garden
			var buffer []byte
			for turn := start; turn < start+12; turn++ {
				i := turn % len(frames)
				buffer = append(buffer[:0], frames[i]...)
				err := reader.DeserializeInto(t.Context(), "gardens", buffer, &got)
				if err != nil || !reflect.DeepEqual(got, want[i]) || !bytes.Equal(buffer, frames[i]) {
					t.Errorf("version %d gives %+v, %v, and leaves the input as %q", i+1, got, err, buffer)
				}
			}
		})
	}
	readers.Wait()
}

func grown(label string, leaves int) testtypes.Tree {
	tree := testtypes.Tree{Label: label}
	for range leaves {
		tree.Children = append(tree.Children, testtypes.Tree{Label: label + " leaf", Children: []testtypes.Tree{}})
	}
	return tree
}
