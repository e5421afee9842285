package registry

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
)

func TestRecallAnswersAsRegisterAndLookupWould(t *testing.T) {
	const sorted, unsorted = `{"doc":"d","type":"string"}`, `{"type": "string", "doc": "d"}`
	definitions := []Definition{
		{Type: schemas.Avro, Text: `"string"`},
		{Type: schemas.Avro, Text: `{"type": "string"}`},
		{Type: schemas.Avro, Text: `{"type":"string","doc":"d"}`},
		{Type: schemas.JSON, Text: sorted},
		{Type: schemas.JSON, Text: unsorted},
		// These two have one GUID.
		{Type: schemas.Avro, Text: `"int"`, Metadata: &Metadata{Properties: map[string]string{"a": "bc"}}},
		{Type: schemas.Avro, Text: `"int"`, Metadata: &Metadata{Properties: map[string]string{"ab": "c"}}},
		{Type: schemas.Avro, Text: `"long"`, References: []Reference{{Name: "x", Subject: "b", Version: 1}}},
		{Type: schemas.Avro, Text: `"long"`, References: []Reference{{Name: "x", Subject: "b", Version: Latest}}},
	}
	settings := []string{`{"normalize":true}`, `{"alias":"b"}`, `{"defaultMetadata":{"properties":{"k":"v"}}}`}
	recalled := 0
	for seed := range uint64(20) {
		random, ctx := rand.New(rand.NewPCG(seed, 3)), t.Context()
		n := newNode(t, Options{DefaultLevel: compat.None})
		for step := range 400 {
			subject, flag := pick(random, "a", "b", ":.eu:a"), random.IntN(2) == 0
			// A refused change leaves a state that is as good to test on.
			switch random.IntN(30) {
			case 0:
				var patch map[string]json.RawMessage
				_ = json.Unmarshal([]byte(pick(random, settings...)), &patch)
				_, _ = n.UpdateConfig(ctx, subject, patch)
			case 1:
				_, _ = n.DeleteConfig(ctx, subject)
			case 2:
				_ = n.SetMode(ctx, subject, pick(random, ReadWrite, ReadWrite, ReadOnly, Import), true)
			case 3:
				_, _ = n.DeleteSubject(ctx, subject, flag)
			case 4:
				_, _ = n.DeleteVersion(ctx, subject, 1+random.IntN(4), flag)
			default:
				choice, right := random.IntN(len(definitions)), pick(random, Read, Write)
				r := Request{Subject: subject, Definition: definitions[choice], Normalize: flag, Spelling: SpellingOf(fmt.Append(nil, choice))}
				got, appends := n.Recall(ctx, right, subject, r.Spelling, r.Normalize), n.appends
				want, err := n.Lookup(ctx, r, false)
				if right == Write {
					want, err = n.Register(ctx, Registration{Request: r})
				}
				if got == nil {
					continue
				}
				if recalled++; got != want || n.appends != appends {
					t.Fatalf("seed %d, step %d: recalled %+v, want %+v, %v", seed, step, got, want, err)
				}
			}
		}
	}
	if recalled < 500 {
		t.Fatalf("only %d requests were recalled", recalled)
	}
}
