package registry

import (
	"reflect"
	"slices"
	"testing"

	"github.com/kanon/kanon/schemas"
)

func TestAssociationsOutlastCompactionAndARestore(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	n.register("shared", `"int"`)
	weak, strong := Resource{Name: "t", Namespace: "c", ID: "1"}, Resource{Name: "u", Namespace: "c", ID: "2"}
	bind := []AssociationChange{{Op: CreateAssociation, Subject: "shared"}}
	_, err := n.registry.For(rights{"shared": Admin, "*": Write}).ChangeAssociations(ctx, weak, bind, false)
	wantCode(t, err, CodeForbidden, "t-value")
	made, err := n.ChangeAssociations(ctx, weak, bind, false)
	n.must(err)
	wantLines(t, n.tail(1), `{"keytype":"ASSOC","tenant":"default","resourceName":"t","resourceNamespace":"c","resourceType":"topic","associationType":"value","subject":"shared","magic":0} => `+
		`{"tenant":"default","subject":"shared","guid":"`+made[0].GUID+`","resourceName":"t","resourceNamespace":"c","resourceId":"1","resourceType":"topic","associationType":"value","lifecycle":"WEAK","frozen":false}`)
	_, err = n.DeleteVersion(ctx, "shared", 1, false)
	wantCode(t, err, CodeNoLiveVersion, "associated")

	// The second schema is invalid, so the first is not registered either.
	own := []AssociationChange{
		{Op: CreateAssociation, Type: "key", Schema: &Registration{Request: request("", `"long"`)}},
		{Op: CreateAssociation, Schema: &Registration{Request: request("", `{`)}},
	}
	before := n.describe()
	_, err = n.ChangeAssociations(ctx, strong, own, false)
	wantCode(t, err, CodeInvalidSchema, "")
	wantLines(t, n.describe(), before...)
	_, err = n.ChangeAssociations(ctx, strong, own[:1], false)
	n.must(err)
	n.compactAndRestart()

	restored := newNode(t, Options{})
	_, err = restored.Restore(ctx, nil, slices.Collect(n.registry.Export()))
	n.must(err)
	wantLines(t, restored.describe(), n.describe()...)
	_, err = restored.ChangeAssociations(ctx, Resource{ID: "2"}, []AssociationChange{{Op: DeleteAssociation, Cascade: true}}, false)
	n.must(err)
	restored.compactAndRestart()
	if left := restored.Associations(); len(left) != 1 || left[0].GUID != made[0].GUID || restored.HighestIDs()[".c"] != 1 {
		t.Errorf("got %v and the highest IDs %v", left, restored.HighestIDs())
	}
}

func TestPropagatedTagsAreFoundAgainAndNeverLost(t *testing.T) {
	ctx, n := t.Context(), newNode(t, Options{})
	n.register("a", record("mail"))
	pii := []schemas.EntityTags{{Entity: schemas.Entity{Path: "R.mail", Type: schemas.FieldEntity}, Tags: []string{"PII"}}}
	_, err := n.Retag(ctx, "a", 1, Retagging{TagEdits: TagEdits{Add: pii}})
	n.must(err)
	for range 2 {
		v, err := n.Register(ctx, Registration{Request: request("a", record("mail", "more")), PropagateTags: true})
		n.must(err)
		found, err := n.FindTags(ctx, v, []string{"PII"})
		if v.Number != 3 || err != nil || !reflect.DeepEqual(found, pii) {
			t.Errorf("got version %d with %v, %v", v.Number, found, err)
		}
	}
	_, err = n.Register(ctx, Registration{Request: request("a", record("more")), PropagateTags: true})
	wantCode(t, err, CodeInvalidSchema, "R.mail")
}
