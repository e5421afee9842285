package avro

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/base/jsontree"
)

// defaultSteps bounds the work spent on one schema's defaults. A default can
// stand for far more than it spells, through the defaults of omitted fields.
const defaultSteps = 1 << 24

// javaFloat matches what Java reads as a floating-point number, less its suffix.
var javaFloat = regexp.MustCompile(`^[\x00- ]*(?:[+-]?(NaN)|([+-]?Infinity)|([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|0[xX][[:xdigit:].]+[pP][+-]?\d+))[fFdD]?)[\x00- ]*$`)

func (p *parser) readDefault(f *Field) error {
	v := f.written.Get("default")
	if v == nil {
		return nil
	}
	if v.Kind == jsontree.String && (f.Type.Kind == Float || f.Type.Kind == Double) {
		if match := javaFloat.FindStringSubmatch(v.Text); match != nil {
			// Only here can a Number be NaN or infinite.
			v = &jsontree.Value{Kind: jsontree.Number, Text: string(javafloat.Append(nil, parseDouble(strings.Join(match[1:], "")), 64)), Start: v.Start}
		}
	}
	f.fallback, f.Default = v, v.Text
	if v.Kind > jsontree.Bool {
		f.Default = string(appendValue(nil, v, nil, asWritten))
	}
	if p.lenient {
		return nil
	}
	return p.checkDefault(f)
}

func (p *parser) checkDefault(f *Field) error {
	switch {
	case f.fallback == nil || p.defaults.fits(f.Type, f.fallback):
		return nil
	case p.defaults.steps > defaultSteps:
		return p.fail(f.fallback, "the default of the field %q is too complex to check", f.Name)
	case f.Type.Name != "" && f.Type.written == nil:
		return p.fail(f.fallback, "the field %q has a default, but its type %q is not defined before it", f.Name, f.Type.Name)
	}
	return p.fail(f.fallback, "the default %s of the field %q does not fit its type, %.200s", brief(f.fallback), f.Name, f.Type)
}

// defaultChecker decides whether a JSON value can be the default of a type.
type defaultChecker struct {
	steps   int
	records map[typedValue]bool
}

type typedValue struct {
	node  *Node
	value *jsontree.Value
}

func (c *defaultChecker) fits(n *Node, v *jsontree.Value) bool {
	c.steps++
	if v == nil || c.steps > defaultSteps {
		return false
	}
	switch n.Kind {
	case Null:
		return v.Kind == jsontree.Null
	case Boolean:
		return v.Kind == jsontree.Bool
	case Int, Long:
		_, err := strconv.ParseInt(v.Text, 10, n.bits())
		return v.Kind == jsontree.Number && err == nil
	case Float, Double:
		return v.Kind == jsontree.Number
	case Array:
		return v.Kind == jsontree.Array && !slices.ContainsFunc(v.Items, func(item *jsontree.Value) bool { return !c.fits(n.Elem, item) })
	case Map:
		return v.Kind == jsontree.Object && !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return !c.fits(n.Elem, m.Value) })
	case Union:
		return slices.ContainsFunc(n.Branches, func(branch *Node) bool { return c.fits(branch, v) })
	case Record:
		return v.Kind == jsontree.Object && c.fitsRecord(n, v)
	default:
		return v.Kind == jsontree.String
	}
}

func (c *defaultChecker) fitsRecord(n *Node, v *jsontree.Value) bool {
	key := typedValue{n, v}
	if fits, known := c.records[key]; known {
		return fits
	}
	if c.records == nil {
		c.records = map[typedValue]bool{}
	}
	// A default that needs itself never ends, so it does not fit.
	c.records[key] = false
	const entryCost = 16
	c.steps += entryCost + len(n.Fields)*len(v.Members)/entryCost
	c.records[key] = !slices.ContainsFunc(n.Fields, func(f *Field) bool { return !c.fits(f.Type, f.valueIn(v)) })
	return c.records[key]
}

// valueIn returns the field's value in a record, or else its default, or nil.
func (f *Field) valueIn(record *jsontree.Value) *jsontree.Value {
	if v := record.Get(f.Name); v != nil {
		return v
	}
	return f.fallback
}

// bits is the width of a number type.
func (n *Node) bits() int {
	if n.Kind == Int || n.Kind == Float {
		return 32
	}
	return 64
}
