package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/schemas"
)

func schemaKey(subject string) string {
	return fmt.Sprintf(`{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1}`, subject)
}

const oldSchemaKey = `{"subject":"a","version":1,"magic":0,"keytype":"SCHEMA"}`

func holding(key string, id int, text string) string {
	return fmt.Sprintf(`%s => {"id":%d,"schema":%q}`, key, id, text)
}

func (n *node) wantText(id int, text string) {
	n.t.Helper()
	if v, err := n.ByID(n.t.Context(), id, ""); err != nil || v.Text != text {
		n.t.Fatalf("ID %d is %+v, %v; want %s", id, v, err, text)
	}
}

func (n *node) wantNoID(id int) {
	n.t.Helper()
	_, err := n.ByID(n.t.Context(), id, "")
	wantCode(n.t, err, CodeSchemaNotFound, "not found")
}

func TestRecordsAreConfluents(t *testing.T) {
	n, ctx := newNode(t, Options{}), t.Context()
	n.register(":.eu:é/<x>", `{"type": "string"}`)
	n.must(n.SetMode(ctx, "", ReadWrite, false))
	n.purge(":.eu:é/<x>")
	wantLines(t, n.tail(6),
		`{"keytype":"CONTEXT","tenant":"default","context":".eu","magic":0} => {"tenant":"default","context":".eu"}`,
		`{"keytype":"SCHEMA","subject":":.eu:é/<x>","version":1,"magic":1} => {"subject":":.eu:é/<x>","version":1,"id":1,"schemaType":"AVRO","schema":"\"string\"","deleted":false}`,
		`{"keytype":"MODE","magic":0} => {"mode":"READWRITE"}`,
		`{"keytype":"DELETE_SUBJECT","subject":":.eu:é/<x>","magic":0} => {"subject":":.eu:é/<x>","version":1}`,
		`{"keytype":"NOOP","magic":0}  => {"version":1,"highestIds":{".eu":1}}`,
		`{"keytype":"SCHEMA","subject":":.eu:é/<x>","version":1,"magic":1}`,
	)
}

func TestHighestIDOfAnotherWriterIsKept(t *testing.T) {
	n := newNode(t, Options{}, holding(schemaKey("a"), 7, `"int"`), schemaKey("a"))
	n.compactAndRestart()
	if v := n.register("b", `"long"`); v.ID != 8 {
		t.Fatalf("got ID %d, want 8", v.ID)
	}
}

func TestDeleteReachesEverySpelling(t *testing.T) {
	n := newNode(t, Options{}, holding(oldSchemaKey, 1, `"int"`), holding(schemaKey("a"), 1, `"int"`))
	n.purge("a")
	n.compactAndRestart()
	n.wantNoID(1)
}

func TestAnotherWritersIncompleteDeleteIsFinished(t *testing.T) {
	for _, keys := range [][2]string{{oldSchemaKey, schemaKey("a")}, {schemaKey("a"), oldSchemaKey}} {
		n := newNode(t, Options{}, holding(keys[0], 1, `"int"`), keys[1])
		n.compactAndRestart()
		n.wantNoID(1)
	}
}

func TestLoserOfAClashNeverTakesTheID(t *testing.T) {
	n := newNode(t, Options{}, holding(schemaKey("winner"), 1, `"int"`), holding(schemaKey("loser"), 1, `"long"`))
	n.wantText(1, `"int"`)
	n.purge("winner")
	n.compactAndRestart()
	n.wantNoID(1)
}

func TestLoserDoesNotReplaceAGoodRecordByCompaction(t *testing.T) {
	n := newNode(t, Options{}, holding(schemaKey("a"), 1, `"int"`), holding(schemaKey("a"), 1, `"long"`))
	n.compactAndRestart()
	n.wantText(1, `"int"`)
}

func TestRepairsRestateAbortedKeysAndBurnTheirIDs(t *testing.T) {
	n := newNode(t, Options{}, holding(schemaKey("a"), 1, `"int"`))
	n.commit(n.registry.Repairs([]Record{
		{Key: []byte(schemaKey("a"))},
		{Key: []byte(schemaKey("b")), Value: []byte(`{"id":5,"schema":"\"long\""}`)},
	}))
	wantLines(t, n.tail(3),
		`{"keytype":"NOOP","magic":0}  => {"version":1,"highestIds":{".":5}}`,
		schemaKey("a")+` => {"subject":"a","version":1,"id":1,"schemaType":"AVRO","schema":"\"int\"","deleted":false}`,
		schemaKey("b"),
	)
}

func TestSoftDeletedReferrerStillProtectsItsTarget(t *testing.T) {
	n := newNode(t, Options{})
	n.register("part", record("x"))
	n.register("whole", `["null","R"]`, Reference{Name: "R", Subject: "part", Version: 1})
	for _, subject := range []string{"whole", "part"} {
		_, err := n.DeleteVersion(t.Context(), subject, 1, false)
		n.must(err)
	}
	n.compactAndRestart()
	_, err := n.DeleteSubject(t.Context(), "part", true)
	wantCode(t, err, CodeReferenced, "version 1 of whole")
}

func TestKarapacesTopic(t *testing.T) {
	n := newNode(t, Options{},
		holding(schemaKey("gone"), 1, `"int"`), schemaKey("gone")+" => ",
		holding(schemaKey("avro"), 2, `{"fields":[{"default":0,"name":"x","type":"int"}],"name":"R","type":"record"}`),
		schemaKey("json")+` => {"id":3,"schema":"{\"title\":\"T\",\"type\":\"object\"}","deleted":false,"schemaType":"JSON"}`,
	)
	n.wantNoID(1)
	unsorted := Registration{Request: request("json", `{"type":"object","title":"T"}`)}
	unsorted.Type = schemas.JSON
	for range 2 {
		v, err := n.Register(t.Context(), unsorted)
		if n.must(err); v.ID != 3 || n.register("avro", record("x")).ID != 2 {
			t.Fatal("a client's repeat got a new ID")
		}
		n = newNode(t, Options{}, n.describe()...)
	}
}

func TestRedpandasLosersAreVoid(t *testing.T) {
	key := func(seq int) string {
		return strings.Replace(schemaKey("a"), "}", fmt.Sprintf(`,"seq":%d,"node":0}`, seq), 1)
	}
	lines := []string{holding(key(0), 1, `"int"`), holding(strings.Replace(key(0), `"node":0`, `"node":1`, 1), 2, `"long"`)}
	n := newNode(t, Options{}, lines...)
	n.wantText(1, `"int"`)
	n.wantNoID(2)
	n.purge("a")
	n.compactAndRestart()
	n.wantNoID(1)
	newNode(t, Options{IgnoreSeq: true}, lines...).wantText(2, `"long"`)
}

func TestBadRecordsAreSkippedAndListed(t *testing.T) {
	r := New(Options{})
	for i, line := range []string{
		"", `not json => {}`, `{"keytype":"LATER","magic":0} => {}`, schemaKey("a") + ` => {"id":"x"}`,
		holding(`{"keytype":"SCHEMA","subject":"a","version":1,"magic":2}`, 1, `"int"`),
		holding(schemaKey("good"), 1, `"int"`), holding(schemaKey("clash"), 1, `"long"`),
		holding(schemaKey("broken"), 2, `{`),
		schemaKey("dangling") + ` => {"id":3,"schema":"\"R\"","references":[{"name":"R","subject":"nowhere","version":1}]}`,
	} {
		key, value, _ := strings.Cut(line, " => ")
		r.Apply([]Record{{Key: []byte(key), Value: []byte(value), Offset: int64(i)}})
	}
	var got []string
	for _, problem := range r.Problems() {
		got = append(got, fmt.Sprint(problem.Offset, " ", problem.Kind))
	}
	wantLines(t, got, "0 unreadable record", "1 unreadable record", "2 unreadable record", "3 unreadable record", "4 unreadable record",
		"6 clashing ID", "7 unparsable schema", "8 dangling reference")
	if stats := r.Stats(); stats.Versions != 3 || stats.SkippedRecords != 6 {
		t.Fatalf("got %+v", stats)
	}
}

func TestReferenceCycleInAStoredTopicIsAnError(t *testing.T) {
	refersTo := func(subject, other string, id int) string {
		return fmt.Sprintf(`%s => {"id":%d,"schema":"\"int\"","references":[{"name":"x","subject":%q,"version":1}]}`, schemaKey(subject), id, other)
	}
	n := newNode(t, Options{}, refersTo("a", "b", 1), refersTo("b", "a", 2))
	_, err := n.Register(t.Context(), Registration{Request: request("c", `"long"`, Reference{Name: "x", Subject: "a", Version: 1})})
	wantCode(t, err, CodeInvalidSchema, "refers to itself")
}

func FuzzApplyAndExport(f *testing.F) {
	f.Add(oldSchemaKey, `{"id":1,"schema":"x","metadata":{"tags":{"a":["b"]}},"ruleSet":{"domainRules":[{"name":"r"}]},"deleted":true}`)
	f.Add(`{"keytype":"CONFIG","subject":null,"magic":0}`, `{"compatibilityLevel":"FULL","alias":"b"}`)
	f.Add(`{"keytype":"MODE","subject":":.x:","magic":0}`, `{"mode":"IMPORT"}`)
	f.Add(`{"keytype":"ASSOC","subject":"s","magic":0}`, `{"subject":"s"}`)
	f.Add(highestIDsKind.ownKey, `{"version":1,"highestIds":{".":4}}`)
	f.Fuzz(func(t *testing.T, key, value string) {
		original, restored := New(Options{}), New(Options{})
		original.Apply([]Record{{Key: []byte(key), Value: []byte(value)}})
		restored.Apply(slices.Collect(original.Export()))
		if a, b := original.For(nil).Revision(t.Context()), restored.For(nil).Revision(t.Context()); a != b {
			t.Fatalf("the export of %q => %q gives another state", key, value)
		}
	})
}

func TestLongReplayKeepsTheOrderOfTheLog(t *testing.T) {
	var lines []string
	for id := 1; id <= 5*decodedTogether+1; id++ {
		lines = append(lines, holding(schemaKey("a"), id, fmt.Sprint(id)))
	}
	n := newNode(t, Options{}, lines...)
	n.wantText(len(lines), fmt.Sprint(len(lines)))
	if stats := n.registry.Stats(); stats.Versions != 1 || stats.SkippedRecords != 0 {
		t.Fatalf("got %+v", stats)
	}
}
