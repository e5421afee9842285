// Package jsonschema_test holds JSON Schema to the conformance material and to Python's validator.
package jsonschema_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/jsonschema"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

func readLines[T any](t *testing.T, path ...string) (lines []T) {
	t.Helper()
	file, err := os.Open(kanontest.Shared(t, append([]string{"conformance"}, path...)...))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var line T
		if err := decoder.Decode(&line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

type reference struct{ Name, Schema string }

func parse(t *testing.T, text string, references ...reference) schemas.Schema {
	t.Helper()
	source := schemas.Source{Text: text}
	for _, r := range references {
		source.References = append(source.References, schemas.Reference{Name: r.Name, Source: &schemas.Source{Text: r.Schema}})
	}
	schema, err := jsonschema.Format{}.Parse(source, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

type pair struct {
	Name, Old, New    string
	Backward, Forward *bool
}

// counterexample is a line of testdata/confirm.py's input.
type counterexample struct {
	Name   string `json:"name"`
	Writer string `json:"writer"`
	Reader string `json:"reader"`
	Record string `json:"record"`
}

func TestCorpus(t *testing.T) {
	var examples []counterexample
	var directions, refused, shown, provenSafe, repaired int
	for _, p := range slices.Concat(readLines[pair](t, "compat", "json.jsonl"), readLines[pair](t, "compat", "json-evolved.jsonl")) {
		for _, d := range []struct {
			level          compat.Level
			want           *bool
			writer, reader string
		}{{compat.Backward, p.Backward, p.Old, p.New}, {compat.Forward, p.Forward, p.New, p.Old}} {
			if d.want == nil {
				continue
			}
			report, err := compat.Explain(rules.Checker{}, parse(t, p.New), []compat.Version{{Schema: parse(t, p.Old)}}, compat.Options{Level: d.level})
			if directions++; err != nil || report.Compatible != *d.want {
				t.Errorf("%s, %s: got %+v, %v", p.Name, d.level, report, err)
			}
			hasExample, undecided := false, false
			for _, f := range report.Findings {
				if f.Example != nil {
					examples = append(examples, counterexample{p.Name + " " + f.Rule, d.writer, d.reader, f.Example.JSON})
				}
				if f.Severity == compat.Error {
					hasExample, undecided = hasExample || f.Example != nil, undecided || strings.HasPrefix(f.NoExample, "None was found")
				}
			}
			if !report.Compatible {
				refused, shown = refused+1, shown+count(hasExample)
				provenSafe, repaired = provenSafe+count(!hasExample && !undecided), repaired+count(report.Repaired != "")
			}
		}
	}
	t.Logf("%d directions, %d refused: %d with a counterexample (%.1f%%), %d for which none exists, %d repaired; %d records in all",
		directions, refused, shown, 100*float64(shown)/float64(refused), provenSafe, repaired, len(examples))
	if refused == 0 || shown*10 < refused*9 {
		t.Error("fewer than 90% of all refusals have a counterexample")
	}
	confirm(t, examples)
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// confirm has Python's jsonschema check every counterexample.
func confirm(t *testing.T, examples []counterexample) {
	t.Helper()
	var input bytes.Buffer
	for _, example := range examples {
		if err := json.NewEncoder(&input).Encode(example); err != nil {
			t.Fatal(err)
		}
	}
	python := exec.CommandContext(t.Context(), peers.Python(t), filepath.Join("testdata", "confirm.py"))
	python.Stdin = &input
	if output, err := python.CombinedOutput(); err != nil || string(output) != fmt.Sprintln("checked", len(examples)) {
		t.Errorf("Python disagrees (%v):\n%s", err, output)
	}
}

// Each real schema loads, reads itself without hazards, and has samples that Python accepts.
func TestRealSchemas(t *testing.T) {
	paths, _ := filepath.Glob(kanontest.Shared(t, "conformance", "real", "json", "*", "*.json"))
	if len(paths) == 0 {
		t.Fatal("no schemas were found")
	}
	var samples []counterexample
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		schema := parse(t, string(text))
		report, err := compat.Check(rules.Checker{}, parse(t, schema.Normalized()), []compat.Version{{Schema: schema}}, compat.Options{Level: compat.Full, Strict: true})
		if err != nil || !report.Compatible || len(schema.Fields()) == 0 {
			t.Errorf("%s: %+v, %v, %d fields", path, report, err, len(schema.Fields()))
		}
		codec, _ := schema.Codec("")
		for seed := range uint64(10) {
			sample, err := codec.Sample(rand.New(rand.NewPCG(seed, 0)))
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			samples = append(samples, counterexample{filepath.Base(path), string(text), "false", string(sample)})
		}
	}
	confirm(t, samples)
}

func TestWireVectors(t *testing.T) {
	type vector struct {
		Name, Type, Schema, JSON, Hex string
		References                    []reference
	}
	vectors := slices.DeleteFunc(readLines[vector](t, "wire.jsonl"), func(v vector) bool { return v.Type != "JSON" })
	for _, v := range vectors {
		codec, _ := parse(t, v.Schema, v.References...).Codec("")
		body, err := codec.AppendBody(nil, []byte(v.JSON), schemas.JSONOptions{})
		text, _ := codec.AppendJSON(nil, body, schemas.JSONOptions{})
		if err != nil || hex.EncodeToString(body) != v.Hex[10:] || string(text) != v.JSON {
			t.Errorf("%s: got %s, %s, %v", v.Name, body, text, err)
		}
	}
	if len(vectors) == 0 {
		t.Error("no vectors were found")
	}
}
