package registry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/schemas"
)

func (n *node) configure(scope, members string) error {
	var patch map[string]json.RawMessage
	n.must(json.Unmarshal([]byte(members), &patch))
	_, err := n.UpdateConfig(n.t.Context(), scope, patch)
	return err
}

func withProperties(r Request, pairs ...string) Registration {
	r.Metadata = &Metadata{Properties: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		r.Metadata.Properties[pair[0]] = pair[1]
	}
	return Registration{Request: r}
}

func TestEqualGUIDsAreNotEnoughToShareAnID(t *testing.T) {
	n := newNode(t, Options{})
	one, err := n.Register(t.Context(), withProperties(request("a", `"int"`), "ab", "c"))
	n.must(err)
	other, err := n.Register(t.Context(), withProperties(request("b", `"int"`), "a", "bc"))
	if n.must(err); one.GUID != other.GUID || one.ID == other.ID {
		t.Fatalf("got %v as %d and %v as %d", one.GUID, one.ID, other.GUID, other.ID)
	}
}

func TestRepeatFindsAVersionThatInheritedItsNumber(t *testing.T) {
	n := newNode(t, Options{})
	first := withProperties(request("a", record("x")), "owner", "crm")
	first.Version = 1
	_, err := n.Register(t.Context(), first)
	n.must(err)
	for range 2 {
		v := n.register("a", record("y"))
		if got := fmt.Sprint(v.Number, v.Metadata.Properties); got != "2 map[confluent:version:2 owner:crm]" {
			t.Fatal(got)
		}
	}
}

func TestMetadataAloneMakesANewVersion(t *testing.T) {
	n := newNode(t, Options{})
	n.register("a", record("x"))
	for range 2 {
		v, err := n.Register(t.Context(), withProperties(request("a", ""), "owner", "crm"))
		if n.must(err); v.Number != 2 || v.Text != record("x") {
			t.Fatalf("got version %d: %s", v.Number, v.Text)
		}
	}
}

func TestRuleSetsAreMergedInheritedAndValidated(t *testing.T) {
	n := newNode(t, Options{})
	n.must(n.configure("a", `{"defaultRuleSet":{"domainRules":[{"name":"one","type":"CEL"},{"name":"two","type":"CEL"}]}}`))
	r := Registration{Request: request("a", record("x"))}
	r.RuleSet = &RuleSet{DomainRules: []Rule{{Name: "one", Type: "ENCRYPT"}}}
	_, err := n.Register(t.Context(), r)
	n.must(err)
	n.restart()
	var got []string
	for _, rule := range n.register("a", record("y")).RuleSet.Rules() {
		got = append(got, strings.Join([]string{rule.Name, rule.Type, rule.Kind, rule.Mode}, " "))
	}
	wantLines(t, got, "two CEL TRANSFORM WRITEREAD", "one ENCRYPT TRANSFORM WRITEREAD")

	for words, rules := range map[string]RuleSet{
		"rule name": {DomainRules: []Rule{{Name: "a b", Type: "CEL"}}},
		"two rules": {DomainRules: []Rule{{Name: "a", Type: "CEL"}, {Name: "a", Type: "CEL"}}},
		"no type":   {DomainRules: []Rule{{Name: "a"}}},
		"UPGRADE":   {MigrationRules: []Rule{{Name: "a", Type: "JSONATA"}}},
	} {
		r.RuleSet = &rules
		_, err := n.Register(t.Context(), r)
		wantCode(t, err, CodeInvalidRuleSet, words)
	}
}

func TestReservedFieldsHoldEvenUnderNone(t *testing.T) {
	n := newNode(t, Options{DefaultLevel: compat.None})
	n.must(n.configure("a", `{"validateFields":true}`))
	_, err := n.Register(t.Context(), withProperties(request("a", record("x")), reservedProperty, "old, older"))
	n.must(err)
	for rule, r := range map[string]Registration{
		ruleReservedConflict: {Request: request("a", record("older"))},
		ruleReservedRemoved:  withProperties(request("a", record("y")), reservedProperty, "old"),
	} {
		_, err := n.Register(t.Context(), r)
		wantCode(t, err, CodeIncompatible, "")
		if verdict, err := n.Check(t.Context(), r.Request, 0); err != nil || verdict.Findings[0].Rule != rule {
			t.Errorf("got %+v, %v; want %s", verdict, err, rule)
		}
	}
}

func TestImportNeverChangesAMeaning(t *testing.T) {
	n := newNode(t, Options{})
	n.must(n.SetMode(t.Context(), "", Import, false))
	imported := func(subject, text string, id, number int) error {
		_, err := n.Register(t.Context(), Registration{Request: request(subject, text), ID: &id, Version: number})
		return err
	}
	n.must(imported("a", `"int"`, 5, 3))
	n.must(imported("b", `"int"`, 2, 1))
	appends := n.appends
	if n.must(imported("a", `"int"`, 5, 3)); n.appends != appends {
		t.Error("a repeated import was written")
	}
	wantCode(t, imported("a", `"long"`, 6, 3), CodeNotPermitted, "already holds ID 5")
	wantCode(t, imported("c", `"long"`, 5, 1), CodeNotPermitted, "belongs to a different schema")
	n.must(imported("last", `"long"`, maxNumber, 1))

	n.must(n.SetMode(t.Context(), "", ReadWrite, false))
	if own, fresh := n.register("a", `"int"`), n.register("c", `"int"`); own.ID != 5 || fresh.ID != 2 {
		t.Errorf("got the IDs %d and %d, want 5 and 2", own.ID, fresh.ID)
	}
	_, err := n.Register(t.Context(), Registration{Request: request("d", `"float"`)})
	wantCode(t, err, CodeNotPermitted, "last ID")
}

func TestStoredSchemasNeedNotPassTodaysValidation(t *testing.T) {
	const badDefault = `{"type":"record","name":"R","fields":[{"name":"x","type":"int","default":"no"}]}`
	n := newNode(t, Options{}, holding(schemaKey("a"), 1, badDefault))
	if v := n.register("a", " "+badDefault); v.ID != 1 {
		t.Errorf("got ID %d", v.ID)
	}
	n.register("a", record("x"))
	_, err := n.Register(t.Context(), Registration{Request: request("b", badDefault)})
	wantCode(t, err, CodeInvalidSchema, "line 1, column")
	n.must(n.configure("b", `{"validateNewSchemas":false}`))
	n.register("b", badDefault)
}

func TestLimitsAreNamed(t *testing.T) {
	n := newNode(t, Options{MaxSchemaBytes: 100, Limits: schemas.Limits{References: 3}})
	_, err := n.Register(t.Context(), Registration{Request: request("a", record("a", "b", "c"))})
	wantCode(t, err, CodeTooLarge, "max-schema-bytes")

	// Each level refers to both below it, so that the paths outnumber the schemas.
	var below []Reference
	for i := range 5 {
		name := fmt.Sprint("F", i)
		_, err = n.Register(t.Context(), Registration{Request: request(name, `{"type":"fixed","size":1,"name":"`+name+`"}`, below[max(0, i-2):]...)})
		if below = append(below, Reference{Name: name, Subject: name, Version: 1}); i < 4 {
			n.must(err)
		}
	}
	wantCode(t, err, CodeInvalidSchema, "max-references")
}

func TestMissedLookupNamesTheNearestVersion(t *testing.T) {
	n := newNode(t, Options{})
	n.register("a", record("x", "y"))
	n.register("a", record("p", "q", "r"))
	_, err := n.Lookup(t.Context(), request("a", record("x", "z")), false)
	wantCode(t, err, CodeSchemaNotFound, `The nearest is version 1 (ID 1); the schema sent adds the field "z"; lacks the field "y".`)
}

func TestBatchIsAllOrNothing(t *testing.T) {
	n, ctx := newNode(t, Options{}), t.Context()
	n.register("taken", `"int"`)
	revision, before := n.Revision(ctx), n.describe()
	changes := []Change{
		{Request: request("part", record("x")), Level: compat.Full},
		{Request: request("whole", `["null","R"]`, Reference{Name: "R", Subject: "part", Version: Latest})},
		{Request: request("taken", `"string"`)},
	}
	_, err := n.ApplyChanges(ctx, &revision, changes)
	wantCode(t, err, CodeIncompatible, "taken")
	wantLines(t, n.describe(), before...)

	changes[2].Level = compat.None
	versions, err := n.ApplyChanges(ctx, &revision, changes)
	if n.must(err); n.appends != 2 || versions[1].References[0].Version != 1 || versions[2].Number != 2 {
		t.Errorf("got %d appends and %+v", n.appends, versions)
	}
	_, err = n.ApplyChanges(ctx, &revision, changes)
	wantCode(t, err, kanonapi.CodeRegistryChanged, "has changed")
}

func TestRestoreInPartsCarriesEverything(t *testing.T) {
	from, to, ctx := newNode(t, Options{}), newNode(t, Options{}), t.Context()
	from.register("a", `"int"`)
	from.register(":.eu:b", `"long"`)
	from.register("gone", `"float"`)
	from.purge("gone")
	from.must(from.SetStrict(ctx, "a", true))
	from.must(from.SetMode(ctx, "", ReadOnly, false))
	records := slices.Collect(from.registry.Export())
	var revision *int64
	for part := range slices.Chunk(records, 2) {
		next, err := to.Restore(ctx, revision, part)
		to.must(err)
		revision = &next
	}
	to.compactAndRestart()
	wantLines(t, to.describe(), from.describe()...)
	_, err := to.Restore(ctx, nil, records)
	wantCode(t, err, CodeNotPermitted, "not empty")
}

func TestSchemaThatPrintsAsNothingGetsNoID(t *testing.T) {
	n := newNode(t, Options{})
	for _, text := range []string{"// to do\n", `syntax = "proto2";`} {
		r := Registration{Request: request("a", text)}
		r.Type, r.Normalize = schemas.Protobuf, true
		_, err := n.Register(t.Context(), r)
		wantCode(t, err, CodeInvalidSchema, "declares nothing")
	}
}

func TestIDOfAnUnreadableRecordIsNotGivenAgain(t *testing.T) {
	n := newNode(t, Options{},
		`{"keytype":"SCHEMA","subject":"a","version":1,"magic":1} => {"id":4,"schemaType":"PROTOBUF"}`,
		`{"keytype":"SCHEMA","subject":"b","version":1,"magic":1} => {"id":7,"schema":"\"int\"","metadata":[]}`,
		`{"keytype":"SCHEMA","subject":"c","version":1,"magic":1} => {"id":99999999999,"schema":"\"int\""}`)
	if v := n.register("d", `"long"`); v.ID != 8 {
		t.Errorf("got ID %d, want 8", v.ID)
	}
}

func TestChangedReferenceWithTheSameGUIDIsANewVersion(t *testing.T) {
	n := newNode(t, Options{})
	n.register("bc", record("x"))
	n.register("c", record("y"))
	one, other := n.register("whole", `["null","R"]`, Reference{Name: "a", Subject: "bc", Version: 1}), n.register("whole", `["null","R"]`, Reference{Name: "ab", Subject: "c", Version: 1})
	if one.GUID != other.GUID || other.Number != 2 || other.ID != 4 {
		t.Errorf("got version %d with ID %d, want 2 and 4", other.Number, other.ID)
	}
}

func TestRepeatedReferencesCountTowardsTheLimit(t *testing.T) {
	n := newNode(t, Options{Limits: schemas.Limits{References: 3}})
	n.register("part", record("x"))
	_, err := n.Check(t.Context(), request("whole", `["null","R"]`, slices.Repeat([]Reference{{Name: "R", Subject: "part", Version: 1}}, 4)...), 0)
	wantCode(t, err, CodeInvalidSchema, "max-references")
}

func TestEmptyMetadataStopsInheritance(t *testing.T) {
	n := newNode(t, Options{})
	n.register("a", record("x"))
	_, err := n.Register(t.Context(), withProperties(request("a", record("x")), "owner", "crm"))
	n.must(err)
	for range 2 {
		v, err := n.Register(t.Context(), withProperties(request("a", record("x"))))
		if n.must(err); v.Number != 3 {
			t.Fatalf("got version %d, want 3", v.Number)
		}
	}
	if v := n.register("a", record("y")); v.Metadata.Properties != nil {
		t.Errorf("inherited %v", v.Metadata.Properties)
	}
}

func TestConfigIgnoresNamesInAnotherCase(t *testing.T) {
	n := newNode(t, Options{})
	n.must(n.configure("a", `{"ALIAS":"b","compatibilitylevel":"SIDEWAYS","compatibilitypolicy":"LOGICAL","normalize":true}`))
	wantLines(t, n.tail(1), `{"keytype":"CONFIG","subject":"a","magic":0} => {"subject":"a","normalize":true}`)
}

func TestBatchFollowsTheAliasOfAQualifiedName(t *testing.T) {
	n := newNode(t, Options{})
	n.must(n.configure("b", `{"alias":"a"}`))
	_, err := n.ApplyChanges(t.Context(), nil, []Change{{Request: request(":.:b", ""), Level: compat.Full}})
	n.must(err)
	wantLines(t, n.tail(1), `{"keytype":"CONFIG","subject":"a","magic":0} => {"subject":"a","compatibilityLevel":"FULL"}`)
}
