package registry

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// claimID lets the first schema that claimed an ID keep it. It returns the version
// as it is to be stored, or an error if its ID means another schema.
func (s *state) claimID(claimant *Version) (*Version, error) {
	v := *claimant
	v.offset = s.offset
	holder := first(s.holders(v.context, v.ID), isAny)
	switch {
	case holder == nil:
	case holder.GUID == v.GUID && holder.equal(&v.Definition), holder.Text != v.Text && v.reprints(&holder.Definition):
		v.Content = holder.Content
		return new(v), nil
	case holder.Text != v.Text:
		return nil, fmt.Errorf("version %d of %q claims ID %d, which belongs to version %d of %q", v.Number, v.Subject, v.ID, holder.Number, holder.Subject)
	}
	s.raise(v.context, v.ID)
	return v.besideItsContent(), nil
}

// reprints reports whether d is the original as another registry writes it again.
// When Karapace continues a topic that Confluent began, it keeps each ID, prints the
// text its own way, and leaves out metadata and rules.
func (d *Definition) reprints(original *Definition) bool {
	same := d.Type == original.Type && slices.Equal(d.References, original.References) &&
		(d.Metadata == nil || reflect.DeepEqual(d.Metadata, original.Metadata)) &&
		(d.RuleSet == nil || reflect.DeepEqual(d.RuleSet, original.RuleSet))
	if !same {
		return false
	}
	if sameJSON(d.Text, original.Text) {
		return true
	}
	// References cannot be followed during a replay. Only Avro needs them to be parsed.
	options := schemas.ParseOptions{Lenient: true, Limits: schemas.Limits{}.WithDefaults()}
	a, errA := formats.Parse(d.Type, schemas.Source{Text: d.Text}, options)
	b, errB := formats.Parse(d.Type, schemas.Source{Text: original.Text}, options)
	return errA == nil && errB == nil && a.Normalized() == b.Normalized()
}

// sameJSON ignores layout, escapes, the order of keys and how numbers are written.
func sameJSON(a, b string) bool {
	options := jsontree.Options{MaxDepth: schemas.Limits{}.WithDefaults().RecordDepth}
	x, errX := jsontree.Parse(a, options)
	y, errY := jsontree.Parse(b, options)
	return errX == nil && errY == nil && sameValue(x, y)
}

func sameValue(a, b *jsontree.Value) bool {
	switch {
	case a.Kind != b.Kind:
		return false
	case a.Kind == jsontree.Number && strings.ContainsAny(a.Text+b.Text, ".eE"):
		// Karapace reads a fraction into a float. Whole numbers keep all their digits.
		x, errX := strconv.ParseFloat(a.Text, 64)
		y, errY := strconv.ParseFloat(b.Text, 64)
		return a.Text == b.Text || errX == nil && errY == nil && x == y
	}
	byKey := func(x, y jsontree.Member) int { return strings.Compare(x.Key, y.Key) }
	slices.SortFunc(a.Members, byKey)
	slices.SortFunc(b.Members, byKey)
	return a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, sameValue) &&
		slices.EqualFunc(a.Members, b.Members, func(x, y jsontree.Member) bool { return x.Key == y.Key && sameValue(x.Value, y.Value) })
}
