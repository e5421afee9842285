package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

func TestOwnValuesOfAnUnknownLayoutAreReportedAndNotApplied(t *testing.T) {
	n := newNode(t, Options{},
		ownKey(2)+` => {"version":1,"strict":["a"]}`,
		ownKey(2)+` => {"version":2,"subjects":{"a":true}}`,
		ownKey(1)+` => {"version":2,"highestIds":{".":7}}`,
		ownKey(3)+` => {"leastLevels":[{"subjects":"*","level":"FULL"}]}`,
	)
	strict, _ := n.Strict("a")
	problems := n.registry.Problems()
	if !strict || len(n.HighestIDs())+len(n.LeastLevels()) != 0 || len(problems) != 3 || !strings.Contains(problems[0].Message, "version 2") {
		t.Errorf("strict is %t, the IDs %v, the least levels %v and the problems %v", strict, n.HighestIDs(), n.LeastLevels(), problems)
	}
}

func schemaLine(subject string, schemaType schemas.Type, text, more string) string {
	return fmt.Sprintf(`{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1} => {"id":1,"schemaType":%q,"schema":%s%s}`,
		subject, schemaType, jsontree.AppendString(nil, text), more)
}

// Karapace writes a version again to delete it, and to give its ID to another subject.
func TestASchemaThatAnotherRegistryPrintedAgainKeepsItsID(t *testing.T) {
	for _, c := range []struct {
		schemaType            schemas.Type
		first, again, another string
	}{
		{schemas.Avro, `{"type":"record","name":"R","doc":"é","fields":[{"name":"a","type":"Elsewhere","default":1.0E10}]}`,
			`{"doc":"\u00e9","fields":[{"default":10000000000.0,"name":"a","type":"Elsewhere"}],"name":"R","type":"record"}`,
			`{"doc":"\u00e9","fields":[{"default":2,"name":"a","type":"Elsewhere"}],"name":"R","type":"record"}`},
		{schemas.JSON, `{"type":"integer","maximum":9007199254740993}`, `{"maximum": 9007199254740993, "type": "integer"}`, `{"maximum":9007199254740992,"type":"integer"}`},
		{schemas.Protobuf, "syntax = \"proto3\";\n\nmessage M {\n  other.T a = 1;\n}\n", `syntax="proto3"; message M { other.T a = 1; }`, `syntax="proto3"; message M { other.T a = 2; }`},
	} {
		n := newNode(t, Options{},
			schemaLine("gone", c.schemaType, c.first, `,"metadata":{"properties":{"a":"b"}}`),
			schemaLine("gone", c.schemaType, c.again, `,"deleted":true`),
			schemaLine("kept", c.schemaType, c.again, ""),
			schemaLine("clash", c.schemaType, c.another, ""),
		)
		for range 2 {
			var got []string
			for v := range n.Schemas("", true, false) {
				got = append(got, fmt.Sprint(v.Subject, " ", v.ID, " ", v.Deleted))
			}
			wantLines(t, got, "gone 1 true", "kept 1 false")
			if n.records[0].Offset == 0 {
				n.wantText(1, c.first)
			}
			n.compactAndRestart()
		}
	}
}
