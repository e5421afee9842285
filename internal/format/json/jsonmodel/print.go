package jsonmodel

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Canonical prints a value compactly, with numbers as Confluent respells them.
func Canonical(v *jsontree.Value) string { return printer{}.print(v) }

// Sorted is Canonical with the keys of every object in order.
func Sorted(v *jsontree.Value) string { return printer{sorted: true}.print(v) }

// Key is equal for values that JSON Schema takes as equal, such as 1 and 1.0.
func Key(v *jsontree.Value) string { return printer{sorted: true, byValue: true}.print(v) }

type printer struct{ sorted, byValue bool }

func (p printer) print(v *jsontree.Value) string {
	return string(p.append(make([]byte, 0, v.End-v.Start), v))
}

func (p printer) append(dst []byte, v *jsontree.Value) []byte {
	switch v.Kind {
	case jsontree.Number:
		if p.byValue {
			return append(dst, TamedNumber(v.Text)...)
		}
		return append(dst, parseDecimal(v.Text).String()...)
	case jsontree.Array:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = p.append(dst, item)
		}
		return append(dst, ']')
	case jsontree.Object:
		return p.appendObject(dst, v.Members)
	default:
		return v.Append(dst)
	}
}

func (p printer) appendObject(dst []byte, members []jsontree.Member) []byte {
	if p.sorted {
		members = slices.Clone(members)
		slices.SortFunc(members, func(a, b jsontree.Member) int { return compareUTF16(a.Key, b.Key) })
	}
	dst = append(dst, '{')
	for i, member := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = p.append(append(jsontree.AppendString(dst, member.Key), ':'), member.Value)
	}
	return append(dst, '}')
}

// compareUTF16 orders strings as Java does: surrogate pairs come before U+E000.
func compareUTF16(a, b string) int {
	rank := func(r rune) rune {
		if 0xE000 <= r && r <= 0xFFFF {
			return r + utf8.MaxRune
		}
		return r
	}
	for a != "" && b != "" {
		x, size := utf8.DecodeRuneInString(a)
		if y, _ := utf8.DecodeRuneInString(b); x != y {
			return cmp.Compare(rank(x), rank(y))
		}
		a, b = a[size:], b[size:]
	}
	return cmp.Compare(len(a), len(b))
}

// ValueSet holds the values of an enum or a const.
type ValueSet struct {
	Values  []*jsontree.Value
	strings map[string]bool
	others  map[string]bool
	kinds   [jsontree.Object + 1]bool
}

// NewValueSet indexes values.
func NewValueSet(values ...*jsontree.Value) *ValueSet {
	set := &ValueSet{Values: values, strings: map[string]bool{}, others: map[string]bool{}}
	for _, value := range values {
		set.kinds[value.Kind] = true
		if value.Kind == jsontree.String {
			set.strings[value.Text] = true
		} else {
			set.others[Key(value)] = true
		}
	}
	return set
}

// HasKind reports whether the set holds any value of a kind.
func (s *ValueSet) HasKind(kind jsontree.Kind) bool { return s.kinds[kind] }

// HasString reports whether the set holds the string with that content.
func (s *ValueSet) HasString(content []byte) bool { return s.strings[string(content)] }

// Has reports whether the set holds a value equal to v.
func (s *ValueSet) Has(v *jsontree.Value) bool {
	if v.Kind == jsontree.String {
		return s.strings[v.Text]
	}
	return s.kinds[v.Kind] && s.others[Key(v)]
}
