package jsonschema

import (
	"math/big"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// limit adds the rule prefix_ADDED, or prefix+tightened if tighter is set.
func (d *differ) limit(keyword, prefix string, inWriter, inReader bool, tightened string, tighter func() bool) {
	switch {
	case !inReader:
	case !inWriter:
		d.add(prefix+"_ADDED", step{keyword: keyword})
	case tighter():
		d.add(prefix+tightened, step{keyword: keyword})
	}
}

// span compares a pair of keywords such as maxLength and minLength.
func (d *differ) span(noun, ruleNoun string, writer, reader jsonmodel.Span) {
	if writer != reader {
		d.limit("max"+noun, "MAX_"+ruleNoun, writer.Max.Set, reader.Max.Set, "_DECREASED", func() bool { return reader.Max.N < writer.Max.N })
		d.limit("min"+noun, "MIN_"+ruleNoun, writer.Min.Set, reader.Min.Set, "_INCREASED", func() bool { return reader.Min.N > writer.Min.N })
	}
}

func (d *differ) strings() {
	w, r := d.writer.node, d.reader.node
	d.span("Length", "LENGTH", w.Length, r.Length)
	d.limit("pattern", "PATTERN", w.Pattern != nil, r.Pattern != nil, "_CHANGED", func() bool { return w.Pattern.Source != r.Pattern.Source })
}

func (d *differ) numbers() {
	w, r := d.writer.node, d.reader.node
	d.limit("maximum", "MAXIMUM", w.Maximum != nil, r.Maximum != nil, "_DECREASED", func() bool { return r.Maximum.Float < w.Maximum.Float })
	d.limit("minimum", "MINIMUM", w.Minimum != nil, r.Minimum != nil, "_INCREASED", func() bool { return r.Minimum.Float > w.Minimum.Float })
	// The exclusive bounds of draft 4 are flags, which are not compared.
	numeric := func(n *jsonmodel.Node, bound *jsonmodel.Number) bool {
		return bound != nil && n.Document.Draft > jsonmodel.Draft4
	}
	d.limit("exclusiveMaximum", "EXCLUSIVE_MAXIMUM", numeric(w, w.ExclusiveMaximum), numeric(r, r.ExclusiveMaximum), "_DECREASED", func() bool {
		// Confluent measures a lowered bound against the reader's maximum.
		return r.ExclusiveMaximum.Float < w.ExclusiveMaximum.Float && (r.Maximum == nil || r.Maximum.Float < w.ExclusiveMaximum.Float)
	})
	d.limit("exclusiveMinimum", "EXCLUSIVE_MINIMUM", numeric(w, w.ExclusiveMinimum), numeric(r, r.ExclusiveMinimum), "_INCREASED", func() bool {
		return r.ExclusiveMinimum.Float > w.ExclusiveMinimum.Float
	})
	changed := "_CHANGED"
	if w.MultipleOf != nil && r.MultipleOf != nil && d.divides(w.MultipleOf, r.MultipleOf) {
		changed = "_EXPANDED"
	}
	d.limit("multipleOf", "MULTIPLE_OF", w.MultipleOf != nil, r.MultipleOf != nil, changed, func() bool { return !d.divides(r.MultipleOf, w.MultipleOf) })
	if d.reader.integer && !d.writer.integer {
		d.add("TYPE_NARROWED", step{})
	}
}

func (c *comparer) divides(divisor, multiple *jsonmodel.Number) bool {
	quotient := new(big.Rat).Quo(multiple.Rat(), divisor.Rat())
	c.budget.Spend(pairSteps + (quotient.Num().BitLen()+quotient.Denom().BitLen())/8)
	return quotient.IsInt()
}

func (d *differ) enums() {
	w, r := d.writer.node.Enum, d.reader.node.Enum
	switch {
	case len(d.missingValues(w, r)) == 0:
	case len(d.missingValues(r, w)) == 0:
		d.add("ENUM_ARRAY_NARROWED", step{keyword: "enum"})
	default:
		d.add("ENUM_ARRAY_CHANGED", step{keyword: "enum"})
	}
}

func (c *comparer) missingValues(from, in *jsonmodel.ValueSet) []*jsontree.Value {
	for _, set := range [...]*jsonmodel.ValueSet{from, in} {
		if n := len(set.Values); n > 0 && !c.budget.Spend(n+(set.Values[n-1].End-set.Values[0].Start)/32) {
			return nil
		}
	}
	return missingValues(from, in)
}

// missingValues returns the values of from that in lacks. As in Confluent, 1
// and 1.0 differ.
func missingValues(from, in *jsonmodel.ValueSet) []*jsontree.Value {
	present := make(map[string]bool, len(in.Values))
	for _, value := range in.Values {
		present[jsonmodel.Sorted(value)] = true
	}
	var missing []*jsontree.Value
	for _, value := range from.Values {
		if !present[jsonmodel.Sorted(value)] {
			missing = append(missing, value)
		}
	}
	return missing
}
