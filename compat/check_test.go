package compat_test

import (
	"fmt"
	"testing"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func TestLevels(t *testing.T) {
	var versions []compat.Version
	for i, text := range []string{`"string"`, `"long"`, `"int"`, `"long"`} {
		schema, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
		if err != nil {
			t.Fatal(err)
		}
		versions = append(versions, compat.Version{Number: i + 1, Schema: schema})
	}
	proposed := versions[2].Schema
	for level, want := range map[compat.Level]string{
		"":                        "[backward 4]",
		compat.None:               "[]",
		compat.Backward:           "[backward 4]",
		compat.BackwardTransitive: "[backward 4]",
		compat.Forward:            "[]",
		compat.ForwardTransitive:  "[forward 1]",
		compat.Full:               "[backward 4]",
		compat.FullTransitive:     "[forward 1 backward 4]",
	} {
		report, err := compat.Check(rules.Checker{}, proposed, versions, compat.Options{Level: level})
		var failed []any
		for _, f := range report.Findings {
			failed = append(failed, f.Direction, f.Version)
		}
		if got := fmt.Sprint(failed); err != nil || got != want || report.Compatible != (failed == nil) {
			t.Errorf("%q: got %s, %v; want %s", level, got, err, want)
		}
	}
	if report, err := compat.Check(rules.Checker{}, proposed, versions, compat.Options{Level: "BACKWARDS"}); err == nil {
		t.Errorf("an unknown level gave %+v", report)
	}
}
