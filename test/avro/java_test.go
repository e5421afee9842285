// Package avro_test compares Kanon's Avro with Apache Avro's Java library, with
// twmb/avro and with the conformance material.
package avro_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/test/internal/peers"
)

// question holds each schema after its references, and data in hexadecimal.
type question struct {
	Reader []string `json:"reader"`
	Writer []string `json:"writer"`
	Data   []string `json:"data,omitempty"`
}

type answer struct {
	// Refused is why a schema did not parse. The two texts are the writer's.
	Refused, Canonical, Resolved string
	Findings                     []string
	Readings                     []reading
}

// reading holds a datum in Avro's JSON as written and as read, and both again
// with logical types applied. It stops at the first that fails.
type reading struct{ Written, Read, Meant, Understood, Error string }

// askJava starts a JVM for each 2,000 questions, because one that answers all of the long form runs out of heap.
func askJava(t *testing.T, questions []question) (answers []answer) {
	t.Helper()
	for part := range slices.Chunk(questions, 2000) {
		answers = append(answers, runOracle(t, part)...)
	}
	return answers
}

func runOracle(t *testing.T, questions []question) []answer {
	t.Helper()
	var input, stderr bytes.Buffer
	for _, q := range questions {
		input.Write(append(must(json.Marshal(q)), '\n'))
	}
	java := exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", peers.Classpath(t), "testdata/Oracle.java")
	java.Stdin, java.Stderr = &input, &stderr
	output, err := java.Output()
	if err != nil {
		t.Fatalf("java: %v\n%s", err, &stderr)
	}
	answers, decoder := make([]answer, len(questions)), json.NewDecoder(bytes.NewReader(output))
	for i := range answers {
		if err := decoder.Decode(&answers[i]); err != nil {
			t.Fatalf("answer %d: %v", i, err)
		}
	}
	return answers
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse reads the last text, with the others as its references.
func parse(texts ...string) (*avro.Schema, error) {
	source := schemas.Source{Text: texts[len(texts)-1]}
	for _, text := range texts[:len(texts)-1] {
		source.References = append(source.References, schemas.Reference{Name: "reference", Source: &schemas.Source{Text: text}})
	}
	schema, err := avro.Format{}.Parse(source, schemas.ParseOptions{})
	if err != nil {
		return nil, err
	}
	return schema.(*avro.Schema), nil
}

func unhex(text string) []byte { return must(hex.DecodeString(text)) }

// sameJSON disregards the order of keys and the spelling of strings only.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any, err error) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&value)
		return value, err
	}
	x, errA := decode(a)
	y, errB := decode(b)
	return errA == nil && errB == nil && reflect.DeepEqual(x, y)
}
