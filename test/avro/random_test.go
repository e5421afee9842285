package avro_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	twmb "github.com/twmb/avro"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func pairs() int {
	if kanontest.Full() {
		return 20_000
	}
	return 1500
}

func withSamples(q question, random *rand.Rand) question {
	if writer, err := parse(q.Writer...); err == nil {
		for range 4 {
			if datum, err := writer.AppendSample(nil, writer.Root(), random); err == nil {
				q.Data = append(q.Data, hex.EncodeToString(datum))
			}
		}
	}
	return q
}

func TestRandomPairsAgreeWithJava(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var questions []question
	for range pairs() {
		writer, reader := avrotest.Pair(random)
		questions = append(questions, withSamples(question{Reader: []string{reader}, Writer: []string{writer}}, random))
	}
	agree(t, questions)
}

func TestRandomCounterexamplesBreakJava(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	var directions []direction
	for range pairs() / 2 {
		old, proposed := avrotest.Pair(random)
		_, oldErr := parse(old)
		if _, err := parse(proposed); err == nil && oldErr == nil {
			directions = append(directions, explain(old+" to "+proposed, compat.Backward, []string{old}, []string{proposed}, false))
		}
	}
	confirm(t, directions)
}

func TestRealSchemasAgreeWithJava(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	var questions []question
	for _, file := range must(filepath.Glob(kanontest.Shared(t, "conformance", "real", "avro", "*", "*.avsc"))) {
		texts := []string{string(must(os.ReadFile(file)))}
		for _, name := range must(avro.Format{}.Names(texts[0])).Needed {
			reference := filepath.Join(filepath.Dir(file), name[strings.LastIndexByte(name, '.')+1:]+".avsc")
			texts = append([]string{string(must(os.ReadFile(reference)))}, texts...)
		}
		must(parse(texts...))
		questions = append(questions, withSamples(question{Reader: texts, Writer: texts}, random))
	}
	if len(questions) == 0 {
		t.Fatal("no schemas")
	}
	agree(t, questions)
}

func TestOddTextsAgreeWithJava(t *testing.T) {
	t.Parallel()
	var questions []question
	for _, text := range avrotest.OddTexts() {
		questions = append(questions, question{Reader: []string{text}, Writer: []string{text}})
	}
	agree(t, questions)
}

func agree(t *testing.T, questions []question) {
	t.Helper()
	for i, java := range askJava(t, questions) {
		q := questions[i]
		writer, err := parse(q.Writer...)
		reader, readerErr := parse(q.Reader...)
		if accepted := err == nil && readerErr == nil; accepted != (java.Refused == "") {
			t.Errorf("%s: Kanon says %v and %v, Java says %q", q, err, readerErr, java.Refused)
		}
		if err != nil || readerErr != nil || java.Refused != "" {
			continue
		}
		if got := writer.Canonical(); got != java.Canonical || must(writer.Render("resolved")) != java.Resolved {
			t.Errorf("printed\n%s\nwhere Java prints\n%s", got, java.Canonical)
		}
		found := must(rules.Checker{}.Compare(compat.Comparison{Reader: reader, Writer: writer}))
		if (len(found) == 0) != (len(java.Findings) == 0) {
			t.Errorf("%s: Kanon finds %+v, Java finds %q", q, found, java.Findings)
		}
		resolver := must(avro.NewResolver(reader, writer))
		for j, want := range java.Readings {
			datum := unhex(q.Data[j])
			checkJSON(t, writer, datum, want.Written)
			if read, err := resolver.Append(nil, datum); (err == nil) != (want.Read != "") {
				t.Errorf("%s: %x: Kanon says %v, Java says %+v", q, datum, err, want)
			} else if err == nil {
				checkJSON(t, reader, read, want.Read)
			}
		}
	}
}

var replacementMarks = regexp.MustCompile("\ufffd+")

// oneMarkPerRun hides a known difference in text that is not UTF-8: Kanon prints U+FFFD
// for each byte of a character that is cut short, and Java prints one for all of them.
func oneMarkPerRun(text string) string { return replacementMarks.ReplaceAllString(text, "\ufffd") }

// checkJSON holds a datum against Java's text for it, in both directions.
func checkJSON(t *testing.T, schema *avro.Schema, datum []byte, want string) {
	t.Helper()
	if kind := schema.Root().Kind; kind == avro.Bytes || kind == avro.Union {
		return // Kafka bodies and console output differ from Avro's own here.
	}
	codec := must(schema.Codec(""))
	got, err := codec.AppendJSON(nil, datum, schemas.JSONOptions{RefuseTrailing: true})
	if err != nil || !sameJSON(oneMarkPerRun(string(got)), oneMarkPerRun(want)) {
		t.Errorf("%s: %x prints as %s (%v), and in Java as %s", schema.Canonical(), datum, got, err, want)
	}
	if bytes.ContainsRune(got, '\ufffd') {
		return // Bytes that were read as a string have lost their value.
	}
	if back, err := codec.AppendBody(nil, got, schemas.JSONOptions{}); err != nil || !bytes.Equal(back, datum) {
		t.Errorf("%s: %s encodes as %x (%v), not %x", schema.Canonical(), got, back, err, datum)
	}
}

func TestRandomDataAgreesWithTwmb(t *testing.T) {
	t.Parallel()
	random, compared := rand.New(rand.NewPCG(7, 8)), 0
	for range pairs() {
		text, _ := avrotest.Pair(random)
		schema, err := parse(text)
		if err != nil || schema.Root().Kind != avro.Record {
			continue
		}
		codec := must(schema.Codec(""))
		peer, peerErr := twmb.Parse(schema.Canonical())
		body, err := codec.Sample(random)
		if peerErr != nil || err != nil {
			continue
		}
		compared++
		for size := range len(body) + 1 {
			var value any
			_, want := peer.Decode(body[:size], &value)
			if got := codec.Validate(body[:size]); (got == nil) != (want == nil) {
				t.Fatalf("%s: %x: Kanon says %v, twmb/avro says %v", text, body[:size], got, want)
			}
		}
		var value any
		printed := must(codec.AppendJSON(nil, body, schemas.JSONOptions{}))
		if err := peer.DecodeJSON(printed, &value, twmb.TaggedUnions()); err != nil {
			t.Fatalf("%s: twmb/avro cannot read %s: %v", text, printed, err)
		}
		again := must(codec.AppendJSON(nil, must(peer.Encode(value)), schemas.JSONOptions{}))
		if !sameJSON(string(again), string(printed)) {
			t.Errorf("%s: %s comes back from twmb/avro as %s", text, printed, again)
		}
	}
	if compared < pairs()/2 {
		t.Errorf("only %d schemas were compared", compared)
	}
}
