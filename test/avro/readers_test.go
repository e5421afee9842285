package avro_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/test/internal/peers"
)

// askPython returns fastavro's error for each datum of each question, or "".
func askPython(t *testing.T, questions []question) [][]string {
	t.Helper()
	var input, stderr bytes.Buffer
	for _, q := range questions {
		input.Write(append(must(json.Marshal(q)), '\n'))
	}
	python := exec.CommandContext(t.Context(), peers.Python(t), "testdata/read.py")
	python.Stdin, python.Stderr = &input, &stderr
	output, err := python.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, &stderr)
	}
	answers, decoder := make([][]string, len(questions)), json.NewDecoder(bytes.NewReader(output))
	for i := range answers {
		if err := decoder.Decode(&answers[i]); err != nil {
			t.Fatalf("answer %d: %v", i, err)
		}
	}
	return answers
}

// readWithHamba resolves the schemas as confluent-kafka-go does, and reads a datum.
func readWithHamba(reader, writer, datum string) error {
	r, err := hamba.ParseWithCache(reader, "", &hamba.SchemaCache{})
	if err != nil {
		return err
	}
	w, err := hamba.ParseWithCache(writer, "", &hamba.SchemaCache{})
	if err != nil {
		return err
	}
	resolved, err := hamba.NewSchemaCompatibility().Resolve(r, w)
	if err != nil {
		return err
	}
	return hamba.Config{DisableCaching: true}.Freeze().Unmarshal(resolved, unhex(datum), new(any))
}

// Each finding that tells the readers apart must be borne out by each of them.
func TestOtherReaders(t *testing.T) {
	t.Parallel()
	const (
		a      = `{"type":"record","name":"m.A","fields":[{"name":"x","type":"int"}]}`
		b      = `{"type":"record","name":"m.B","fields":[{"name":"x","type":"int"}]}`
		c      = `{"type":"record","name":"m.C","fields":[{"name":"x","type":"int"}]}`
		twoInt = `{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","type":"int"}]}`

		renamed     = "Python's fastavro and Go's hamba/avro fail on it"
		onlyJava    = "Python's fastavro and Go's hamba/avro take these aliases"
		allButHamba = "Kanon's and Python's fastavro; Go's hamba/avro takes"
	)
	holding := func(schema string) string {
		return `{"type":"record","name":"O","fields":[{"name":"n","type":"int"},{"name":"f","type":` + schema + `}]}`
	}
	type fails struct{ java, python, hamba bool }
	cases := []struct {
		writer, reader, says string
		want                 fails
	}{
		{a, b, renamed, fails{false, true, true}},
		{holding(a), holding(b), renamed, fails{false, true, true}},
		{holding(`["null",` + a + `]`), holding(`["null",` + b + `]`), renamed, fails{false, true, true}},
		{holding(`["null",` + a + `]`), holding(`["null",` + b + `,` + c + `]`), renamed, fails{false, true, true}},
		{`["null",` + holding(a) + `]`, `["null",` + holding(b) + `]`, renamed, fails{false, true, true}},
		{`{"type":"array","items":` + a + `}`, `{"type":"array","items":` + b + `}`, renamed, fails{false, true, true}},
		{a, `{"type":"record","name":"n.B","aliases":["A"],"fields":[{"name":"x","type":"int"}]}`, "Go's hamba/avro fails on it", fails{false, false, true}},
		{twoInt, `{"type":"record","name":"R","fields":[{"name":"b","type":"int","aliases":["a"]}]}`, onlyJava, fails{true, false, false}},
		{a, `{"type":"record","name":"n.A","fields":[{"name":"y","type":"int","aliases":["x"]}]}`, onlyJava, fails{true, false, false}},
		{a, `{"type":"record","name":"m.A","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","aliases":["x"]}]}`, allButHamba, fails{true, true, false}},
	}
	var questions []question
	for _, c := range cases {
		d := explain("", compat.Backward, []string{c.writer}, []string{c.reader}, false)
		if len(d.report.Findings) == 0 || d.report.Findings[0].Example == nil || !strings.Contains(d.report.Findings[0].Example.Outcome, c.says) {
			t.Fatalf("%s read as %s: got %s", c.writer, c.reader, must(json.Marshal(d.report)))
		}
		questions = append(questions, question{Reader: d.reader, Writer: d.writer, Data: []string{d.report.Findings[0].Example.Hex}})
	}
	java, python := askJava(t, questions), askPython(t, questions)
	for i, c := range cases {
		hambaErr := readWithHamba(c.reader, c.writer, questions[i].Data[0])
		if got := (fails{java[i].Readings[0].Read == "", python[i][0] != "", hambaErr != nil}); got != c.want {
			t.Errorf("%s read as %s: got %+v: %+v, %s, %v", c.writer, c.reader, got, java[i].Readings[0], python[i][0], hambaErr)
		}
	}
}
