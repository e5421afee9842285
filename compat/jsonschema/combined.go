package jsonschema

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

func (d *differ) combinations() {
	writer, reader := d.writer, d.reader
	loneWriter, loneReader := len(writer.members) == 1, len(reader.members) == 1
	widened := reader.kind == kindAnyOf || loneWriter && (loneReader || reader.kind == kindOneOf) || loneReader && writer.kind == kindAllOf
	if writer.kind != reader.kind && !widened {
		d.addBecause("COMBINED_TYPE_CHANGED", nil)
		return
	}
	m := matcher{differ: d, writers: d.distinct(writer), readers: d.distinct(reader)}
	if len(m.writers) < len(m.readers) && reader.kind == kindAllOf {
		d.addBecause("PRODUCT_TYPE_EXTENDED", nil)
	}
	if len(m.writers) > len(m.readers) && writer.kind != kindAllOf {
		d.addBecause("SUM_TYPE_NARROWED", nil)
	}
	if left := m.match(); left != nil {
		d.addBecause("COMBINED_TYPE_SUBSCHEMAS_CHANGED", d.nearest(left))
	}
}

// member is a shape within a combined one, with what tells it from the others.
type member struct {
	*shape
	identity string
}

// distinct returns the members of a shape without those that are written alike.
func (c *comparer) distinct(s *shape) []member {
	if s.distinct != nil {
		return s.distinct
	}
	seen := map[string]bool{}
	for _, m := range s.members {
		identity := fmt.Sprint(m.kind, m.keyword, m.integer)
		if value := m.written(); m.node != s.node && value != nil && c.budget.Spend((value.End-value.Start)/32) {
			identity += jsonmodel.Sorted(value)
		}
		if !seen[identity] {
			s.distinct, seen[identity] = append(s.distinct, member{m, identity}), true
		}
	}
	return s.distinct
}

// written returns the text that makes a shape what it is, or nil if its kind says all.
func (s *shape) written() *jsontree.Value {
	switch {
	case s.whole:
	case s.kind == kindEnum || s.kind == kindConst || s.kind == kindNot || s.kind == kindReference:
		return s.node.Value.Get(string(s.kind))
	case !s.combined() && s.kind != kindConditional && !implies(s.node, s.kind):
		return nil
	}
	return s.node.Value
}

// matcher pairs compatible members one to one by augmenting paths. It compares
// two members only when it needs to, so lists that changed little cost little.
type matcher struct {
	*differ
	writers, readers []member
	// partner holds, for each reader, the index of its writer or -1.
	partner []int
	// visited holds, for each reader, the last search that went through it.
	visited []int
	twins   map[string]int
}

// match returns nil if a pairing covers the shorter list. Otherwise it pairs one
// writer that is left over with each reader that is.
func (m *matcher) match() []pair {
	m.partner, m.visited, m.twins = slices.Repeat([]int{-1}, len(m.readers)), make([]int, len(m.readers)), map[string]int{}
	for r, reader := range m.readers {
		m.twins[reader.identity] = r
	}
	spare := max(len(m.writers)-len(m.readers), 0)
	for w := range m.writers {
		if m.augment(w, w+1) {
			continue
		}
		spare--
		if spare < 0 {
			return m.leftOver(m.writers[w])
		}
	}
	return nil
}

func (m *matcher) leftOver(writer member) []pair {
	if twin, ok := m.twins[writer.identity]; ok {
		return []pair{{writer.shape, m.readers[twin].shape}}
	}
	left := []pair{}
	for r, reader := range m.readers {
		if m.partner[r] < 0 {
			left = append(left, pair{writer.shape, reader.shape})
		}
	}
	return left
}

func (m *matcher) augment(w, search int) bool {
	first, ok := m.twins[m.writers[w].identity]
	if !ok {
		first = w
	}
	for i := range m.readers {
		r := (first + i) % len(m.readers)
		if !m.budget.Spend(1) {
			return false
		}
		if m.visited[r] == search || len(m.pair(m.writers[w].shape, m.readers[r].shape)) > 0 {
			continue
		}
		m.visited[r] = search
		if m.partner[r] < 0 || m.augment(m.partner[r], search) {
			m.partner[r] = w
			return true
		}
	}
	return false
}
