package jsonsolve

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// outline is what plainly tells one alternative from another.
type outline struct {
	types jsonmodel.Types
	tags  []tag
}

// tag is a required property that takes only listed values.
type tag struct {
	name   string
	values *jsonmodel.ValueSet
}

func (s *Solver) outlineOf(member *node) outline {
	o := outline{types: jsonmodel.AllTypes}
	always := func(n *node) []*node { return s.reach([]*node{n}, plainConjuncts) }
	for _, n := range always(member) {
		o.types &= n.Types()
		for _, name := range n.Required {
			for _, property := range always(n.Property(name)) {
				if values := cmp.Or(property.Const, property.Enum); values != nil {
					o.tags = append(o.tags, tag{name, values})
				}
			}
		}
	}
	return o
}

// exclusive reports whether no value can fit both outlines.
func (s *Solver) exclusive(a, b outline) bool {
	if common := a.types & b.types; common != jsonmodel.Object {
		return common == 0
	}
	for _, first := range a.tags {
		for _, second := range b.tags {
			if s.budget.Spend(len(first.values.Values)) && first.name == second.name && !slices.ContainsFunc(first.values.Values, second.values.Has) {
				return true
			}
		}
	}
	return false
}

// rivals returns a function that lists the members, among the first count, that
// may match together with one. In a tagged union there are none.
func (s *Solver) rivals(members []*node) func(member, count int) []*node {
	outlines := sync.OnceValue(func() (outlines []outline) {
		for _, member := range members {
			outlines = append(outlines, s.outlineOf(member))
		}
		return outlines
	})
	return func(member, count int) (rivals []*node) {
		s.budget.Spend(count / 4)
		for i, other := range members[:count] {
			if i != member && !s.exclusive(outlines()[member], outlines()[i]) {
				rivals = append(rivals, other)
			}
		}
		return rivals
	}
}

// exactlyOne gives the cases of matching oneOf.
func (s *Solver) exactlyOne(members []*node) casesFunc {
	rivals := s.rivals(members)
	return func(*problem) (iter.Seq[*node], bool) {
		return func(yield func(*node) bool) {
			for i, chosen := range members {
				if !yield(all(chosen, s.noneOf(rivals(i, len(members))))) {
					return
				}
			}
		}, true
	}
}

// twoOf gives the cases of failing oneOf by matching twice.
func (s *Solver) twoOf(members []*node) casesFunc {
	rivals := s.rivals(members)
	var known [][]*node
	return func(*problem) (iter.Seq[*node], bool) {
		return func(yield func(*node) bool) {
			for i := 0; i < len(members) && s.budget.Spend(1); i++ {
				if i == len(known) {
					known = append(known, rivals(i, i))
				}
				for _, rival := range known[i] {
					if !yield(all(rival, members[i])) {
						return
					}
				}
			}
		}, true
	}
}
