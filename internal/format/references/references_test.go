package references_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas/contract"
)

// graph maps each subject, which has the one version 1, to what it refers to.
type graph map[string][]contract.Reference

var errAbsent = errors.New("absent")

func (g graph) fetch(subject string, _ int) (references.Schema, error) {
	targets, ok := g[subject]
	if !ok {
		return references.Schema{}, errAbsent
	}
	return references.Schema{Subject: subject, Version: 1, Text: subject, References: targets}, nil
}

func to(subject string, version int) contract.Reference {
	return contract.Reference{Name: subject, Subject: subject, Version: version}
}

func TestDiamondSharesOneSourceWithinItsContext(t *testing.T) {
	g := graph{":.eu:left": {to("base", 1)}, ":.eu:right": {to("base", -1), to(":.:base", 1)}, ":.eu:base": nil, "base": nil}
	root := references.Schema{Subject: ":.eu:top", References: []contract.Reference{to("left", 1), to("right", 1)}}
	source, err := references.Resolve(root, 4, g.fetch)
	if err != nil {
		t.Fatal(err)
	}
	left, right := source.References[0].Source.References, source.References[1].Source.References
	if left[0].Source != right[0].Source || right[0].Version != 1 || right[0].Subject != "base" {
		t.Errorf("the two ways to base gave %+v and %+v", left[0], right[0])
	}
	if left[0].Source.Text != ":.eu:base" || right[1].Source.Text != "base" {
		t.Errorf("the contexts gave %q and %q", left[0].Source.Text, right[1].Source.Text)
	}
}

func TestRefusals(t *testing.T) {
	g := graph{"a": {to("b", 1)}, "b": {to("a", -1)}, "c": {to("d", 1)}, "d": {to("e", 1)}, "e": nil}
	for start, want := range map[string]string{"a": `version 1 of subject "a" refers to itself`, "c": "limit of 2 references", "x": "absent"} {
		_, err := references.Resolve(references.Schema{References: []contract.Reference{to(start, 1)}}, 2, g.fetch)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("from %s: got %v, want %q", start, err, want)
		}
	}
}
