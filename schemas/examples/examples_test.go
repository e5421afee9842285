package examples_test

import (
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/examples"
)

func TestVersionsAreCompatibleAndRecordsPrintAsWritten(t *testing.T) {
	for _, subject := range examples.Subjects() {
		format, err := formats.For(subject.Type)
		if err != nil {
			t.Fatal(err)
		}
		var earlier []compat.Version
		for i, version := range subject.Versions {
			schema, err := format.Parse(version.Source, schemas.ParseOptions{})
			if err != nil {
				t.Fatalf("%s: %v", version.File, err)
			}
			if report, err := compat.Check(format, schema, earlier, compat.Options{Level: compat.BackwardTransitive}); err != nil || !report.Compatible {
				t.Errorf("%s: %+v, %v", version.File, report, err)
			}
			earlier = append(earlier, compat.Version{Number: i + 1, Schema: schema})
			codec, err := schema.Codec("")
			if err != nil {
				t.Fatal(err)
			}
			for _, record := range version.Records {
				body, err := codec.AppendBody(nil, []byte(record), schemas.JSONOptions{})
				if text, _ := codec.AppendJSON(nil, body, schemas.JSONOptions{}); err != nil || string(text) != record {
					t.Errorf("%s: %s came back as %s, %v", version.File, record, text, err)
				}
			}
		}
	}
}
