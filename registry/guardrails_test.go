package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas/contract"
)

// rights is a Guard with one right on each subject that it lists, and by "*" on the
// rest. It is never the top admin.
type rights map[string]Right

func (r rights) Changed() {}
func (r rights) Allows(right Right, subject string) bool {
	return subject != subjectname.AllContexts && right <= cmp.Or(r[subject], r["*"])
}

func TestNobodyBelowTheTopGetsRoundALeastLevel(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	team := n.registry.For(rights{"*": Admin})
	configure := func(scope, name, value string) error {
		_, err := team.UpdateConfig(ctx, scope, map[string]json.RawMessage{name: json.RawMessage(value)})
		return err
	}
	breaking := func(subject string, r Registration) error {
		r.Subject, r.Text = subject, `"string"`
		_, err := team.Register(ctx, r)
		return err
	}
	n.must(configure("pay-old", "alias", `"moved"`))
	least := LeastLevel{Subjects: "pay-*", Level: compat.Backward}
	wantCode(t, team.SetLeastLevel(ctx, least), CodeForbidden, "admin")
	n.must(n.SetLeastLevel(ctx, least))
	n.compactAndRestart()
	team = n.registry.For(rights{"*": Admin})
	for _, subject := range []string{"pay-a", "pay-b", ":.eu:pay-a", "moved"} {
		n.register(subject, `"int"`)
	}

	wantCode(t, configure("pay-a", "compatibilityLevel", `"FORWARD"`), CodeNotPermitted, "least level")
	n.must(configure("pay-a", "compatibilityLevel", `"FULL"`))
	wantCode(t, configure("pay-a", "alias", `"free"`), CodeForbidden, "alias")
	_, err := team.DeleteConfig(ctx, "pay-old")
	wantCode(t, err, CodeForbidden, "alias")
	n.must(configure("moved", "compatibilityGroup", `"major"`))
	wantCode(t, breaking("moved", Registration{Request: Request{Definition: Definition{Metadata: &Metadata{Properties: map[string]string{"major": "2"}}}}}), CodeIncompatible, "")
	n.must(configure(":.eu:", "compatibilityLevel", `"NONE"`))
	wantCode(t, breaking(":.eu:pay-a", Registration{}), CodeIncompatible, "")
	wantCode(t, breaking("pay-a", Registration{Force: true}), CodeForbidden, "skipping the check")

	_, err = team.DeleteSubject(ctx, "pay-a", false)
	n.must(err)
	wantCode(t, breaking("pay-a", Registration{}), CodeIncompatible, "")
	_, err = team.DeleteSubject(ctx, "pay-a", true)
	wantCode(t, err, CodeForbidden, "permanently")
	_, err = team.DeleteVersion(ctx, "pay-a", 1, true)
	wantCode(t, err, CodeForbidden, "permanently")
	wantCode(t, team.SetMode(ctx, "pay-a", Import, false), CodeForbidden, "permanently")
	n.must(team.SetMode(ctx, "pay-a", Import, true))
	wantCode(t, breaking("pay-a", Registration{ID: new(99)}), CodeForbidden, "importing")

	// Neither a namesake in another context nor an association leads producers elsewhere.
	n.must(breaking(":.mine:pay-b", Registration{}))
	_, err = team.Lookup(ctx, request("pay-b", `"string"`), false)
	wantCode(t, err, CodeSchemaNotFound, "")
	_, err = team.ChangeAssociations(ctx, Resource{Name: "pay-c", Namespace: "c", ID: "1"}, []AssociationChange{{Op: CreateAssociation, Subject: "pay-b"}}, false)
	wantCode(t, err, CodeForbidden, "least level")

	_, err = n.Register(ctx, Registration{Request: request("pay-b", `"string"`), Force: true})
	n.must(err)
}

func TestUndeleteKeepsNumbersAndIDsThroughCompaction(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	n.register("part", record("a"))
	n.register("part", record("a", "b"))
	n.register("whole", `["null","R"]`, Reference{Name: "R", Subject: "part", Version: 2})
	before := n.describe()
	for range 2 {
		for _, subject := range []string{"whole", "part"} {
			_, err := n.DeleteSubject(ctx, subject, false)
			n.must(err)
		}
		n.compactAndRestart()
		_, err := n.UndeleteSubject(ctx, "whole")
		wantCode(t, err, CodeInvalidSchema, "undelete that first")
		_, err = n.registry.For(rights{"*": Read}).UndeleteSubject(ctx, "part")
		wantCode(t, err, CodeForbidden, "write")
		_, err = n.UndeleteVersion(ctx, "part", Latest)
		n.must(err)
		n.compactAndRestart()
		if numbers, err := n.UndeleteSubject(ctx, "part"); err != nil || !slices.Equal(numbers, []int{1}) {
			t.Fatalf("got %v, %v; want version 1", numbers, err)
		}
		_, err = n.UndeleteSubject(ctx, "whole")
		n.must(err)
		n.compactAndRestart()
		wantLines(t, n.describe(), before...)
	}
}

func TestImportModeErasesNothingThatIsReadOnly(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	n.register("a", `"int"`)
	_, err := n.DeleteSubject(ctx, "a", false)
	n.must(errors.Join(err, n.SetMode(ctx, "a", ReadOnly, false)))
	wantCode(t, n.SetMode(ctx, "", Import, false), CodeNotPermitted, "read-only")
	n.wantText(1, `"int"`)
}

func TestADryRunShowsAllThatIsInTheWay(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	for _, subject := range []string{"mine", "theirs", "frozen"} {
		n.register(subject, `"int"`)
	}
	n.must(n.SetMode(ctx, "frozen", ReadOnly, false))
	caller, appends := n.registry.For(rights{"theirs": Read, "secret": -1, "*": Write}), n.appends
	prediction, err := caller.DryRun(ctx, []Change{
		{Request: request("mine", `"int"`)},
		{Request: request("mine", `"long"`)},
		{Request: request("mine", `"string"`), Level: compat.None},
		{Request: request("theirs", `"string"`)},
		{Request: request("frozen", `"long"`)},
		{Request: request("mine", `{`)},
		{Request: request("new", `["null","R"]`, Reference{Name: "R", Version: 1})},
	}, Assumptions{Unregistered: []Definition{{Text: record("a")}}})
	n.must(err)
	var got []string
	for _, outcome := range prediction.Outcomes {
		line := fmt.Sprint("held ", outcome.Held, ", passes ", outcome.Verdict != nil && outcome.Verdict.Compatible)
		for _, refusal := range outcome.Refusals {
			line += fmt.Sprint(", ", refusal.Code)
		}
		got = append(got, line)
	}
	wantLines(t, got, "held true, passes false", "held false, passes true", "held false, passes true, 40301", "held false, passes false, 40301",
		"held false, passes true, 42205", "held false, passes false, 42201", "held false, passes true")
	if n.appends != appends || len(prediction.Basis) != 4 {
		t.Errorf("there were %d appends, and the basis is %v", n.appends-appends, prediction.Basis)
	}
	_, err = caller.DryRun(ctx, []Change{{Request: request("secret", `"int"`)}}, Assumptions{})
	wantCode(t, err, CodeForbidden, "read")

	n.maxBytes = 100
	prediction, err = caller.DryRun(ctx, []Change{{Request: request("mine", `"long"`)}}, Assumptions{})
	n.must(err)
	wantCode(t, prediction.Refusal, CodeTooLarge, "max.message.bytes")
}

func TestAnInheritedRuleThatNoLongerFitsIsAHazardAtEveryLevel(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	n.must(n.configure("a", `{"compatibilityLevel":"NONE"}`))
	first := request("a", record("amount"))
	first.RuleSet = &RuleSet{DomainRules: []Rule{{Name: "positive", Kind: contract.Condition, Mode: contract.Write, Type: "CEL", Expr: "message.amount > 0"}}}
	_, err := n.Register(ctx, Registration{Request: first})
	n.must(err)
	renamed := request("a", record("total"))
	verdict, err := n.Check(ctx, renamed, 0)
	n.must(err)
	n.must(verdict.Explain(ctx))
	if !verdict.Compatible || len(verdict.Findings) == 0 {
		t.Errorf("got %+v, want a warning", verdict.Report)
	}
	n.must(n.SetStrict(ctx, "a", true))
	_, err = n.Register(ctx, Registration{Request: renamed})
	wantCode(t, err, CodeIncompatible, "")
}
