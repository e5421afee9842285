package avro

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/internal/testkit/jsontest"
	"github.com/kanon/kanon/schemas"
)

func lenient(t testing.TB, text string) *Schema {
	t.Helper()
	schema, err := Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Lenient: true})
	if err != nil {
		t.Fatal(err)
	}
	return schema.(*Schema)
}

// streams reports whether the streamer takes a text, and fails the test if the tree's
// encoder then gives anything else.
func streams(t *testing.T, s *Schema, e encoder, text []byte) bool {
	t.Helper()
	e.out = []byte(">")
	got, ok := stream(e, s.root, text)
	e.out = []byte(">")
	if want, err := encodeTree(e, s.root, text); ok && (err != nil || !bytes.Equal(got, want)) {
		t.Fatalf("%s: %s streams as %x, but its tree gives %x, %v", s.Source().Text, text, got, want, err)
	}
	return ok
}

// anyEncoder has random options, and often limits that a small record can reach.
func anyEncoder(random *rand.Rand) encoder {
	e := newEncoder(nil, schemas.Limits{}.WithDefaults())
	e.readable, e.dropUnknown = random.IntN(2) == 0, random.IntN(2) == 0
	if random.IntN(4) == 0 {
		e.depth, e.budget = 1+random.IntN(5), random.IntN(1500)
	}
	return e
}

// sampleText returns a random schema, and the text of one of its records.
func sampleText(t testing.TB, random *rand.Rand) (*Schema, []byte) {
	text, _ := avrotest.Pair(random)
	s := lenient(t, text)
	body, err := s.codec().Sample(random)
	if err != nil {
		t.Fatal(err)
	}
	printed, err := s.codec().AppendJSON(nil, body, schemas.JSONOptions{Readable: random.IntN(2) == 0})
	if err != nil {
		t.Fatal(err)
	}
	return s, printed
}

func TestStreamingAgreesWithTheTree(t *testing.T) {
	const schemaCount, variants = 400, 20
	random, streamed := rand.New(rand.NewPCG(1, 2)), 0
	for range schemaCount {
		s, text := sampleText(t, random)
		for range variants {
			if streams(t, s, anyEncoder(random), jsontest.Vary(random, text)) {
				streamed++
			}
		}
	}
	if streamed < schemaCount*variants/3 {
		t.Errorf("only %d texts were streamed", streamed)
	}
}

func TestStreamingDamagedText(t *testing.T) {
	s := lenient(t, fixture.Read(t, "bench", "order.avsc"))
	for text := range jsontest.Damaged([]byte(fixture.Read(t, "bench", "order.avro.json"))) {
		streams(t, s, newEncoder(nil, s.limits), text)
	}
}

func TestWhichTextsAreStreamed(t *testing.T) {
	const counts, point = `{"type":"map","values":"int"}`, `{"type":"record","name":"P","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","default":2}]}`
	var entries []string
	for i := range 100 {
		entries = append(entries, `"`+strconv.Itoa(i)+`":1`)
	}
	many := "{" + strings.Join(entries, ",")
	for _, c := range []struct {
		schema, text string
		streamed     bool
	}{
		{fixture.Read(t, "bench", "order.avsc"), fixture.Read(t, "bench", "order.avro.json"), true},
		{fixture.Read(t, "bench", "wide.avsc"), fixture.Read(t, "bench", "wide.avro.json"), true},
		{point, `{"y":1,"x":3}`, true},
		{point, `{"x":3}`, true},
		{point, `{"x":3,"x":4}`, false},
		{`["null",` + point + `]`, `{"x":3}`, true},
		{`[` + counts + `,` + point + `]`, `{"x":3}`, false},
		{`["int",` + counts + `]`, `{"int":1,"b":2}`, false},
		{counts, many + "}", true},
		{counts, many + `,"99":2}`, false},
		{counts, many + `,"\u0030":2}`, false},
	} {
		if got := streams(t, lenient(t, c.schema), newEncoder(nil, schemas.Limits{}.WithDefaults()), []byte(c.text)); got != c.streamed {
			t.Errorf("%s: streamed is %v", c.text, got)
		}
	}
}

func FuzzStreaming(f *testing.F) {
	for seed := range uint64(16) {
		_, text := sampleText(f, rand.New(rand.NewPCG(seed, 0)))
		f.Add(seed, text)
	}
	f.Fuzz(func(t *testing.T, seed uint64, text []byte) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, _ := sampleText(t, random)
		streams(t, s, anyEncoder(random), text)
	})
}
