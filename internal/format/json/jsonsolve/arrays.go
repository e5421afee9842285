package jsonsolve

import (
	"iter"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

func (s *Solver) array(p *problem) answer {
	least, most := p.span(func(n *node) jsonmodel.Span { return n.ItemCount })
	repeated := slices.ContainsFunc(p.denied, func(n *node) bool { return n.Value == nil && n.UniqueItems })
	if repeated {
		least = max(least, 2)
	}
	switch {
	case least > most:
		return answer{outcome: None}
	case least > maxCount:
		return answer{}
	case !repeated:
		return s.items(p, least, min(s.sampleLength(p, least), most), -1)
	}
	a := s.items(p, least, least, 0)
	if beyond := longestTuple(p.nodes); a.outcome == Unknown && beyond > 0 {
		a = s.items(p, max(least, beyond+2), 0, beyond)
		if a.outcome == None {
			return answer{}
		}
	}
	return a
}

// items builds an array of at least least and at best wanted items. Those at
// twin and after it are equal, unless twin is negative.
func (s *Solver) items(p *problem, least, wanted, twin int) answer {
	unique := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.UniqueItems })
	var texts []string
	var earlier []*jsontree.Value
	for len(texts) < max(least, wanted) {
		i := len(texts)
		a := s.solve(s.schemasAt(p, i))
		if a.outcome == None && i < least {
			return a
		}
		if i == twin {
			a = s.solve(append(s.schemasAt(p, i), s.schemasAt(p, i+1)...))
			texts = append(texts, a.text)
		} else if unique && a.outcome == Found && s.budget.Spend(4*i) {
			a = s.solve(append(s.schemasAt(p, i), s.deny(jsonmodel.AllTypes, &node{Enum: jsonmodel.NewValueSet(earlier...)}, nil)))
			if value, err := jsontree.Parse(a.text, jsontree.Options{MaxDepth: maxDepth}); err == nil {
				earlier = append(earlier, value)
			}
		}
		if a.outcome != Found || !s.budget.Spend(1+len(a.text)/8) {
			if i < least {
				return answer{}
			}
			break
		}
		texts = append(texts, a.text)
	}
	return answer{"[" + strings.Join(texts, ",") + "]", Found}
}

// schemasAt returns the subschemas that surely apply to an item.
func (s *Solver) schemasAt(p *problem, index int) (schemas []*node) {
	evaluates := func(m *node) bool { return m.Item(index) != nil || m.Contains != nil || m.UnevaluatedItems != nil }
	for _, n := range p.nodes {
		if item := n.Item(index); item != nil {
			schemas = append(schemas, item)
		} else if n.UnevaluatedItems != nil && n.Contains == nil && !slices.ContainsFunc(s.reach(applied(n), applied), evaluates) {
			schemas = append(schemas, n.UnevaluatedItems)
		}
	}
	return schemas
}

func longestTuple(nodes []*node) (longest int) {
	for _, n := range nodes {
		longest = max(longest, len(n.Tuple))
	}
	return longest
}

// someItem returns the goal of an array with an item, from first on, that meets a goal.
func (s *Solver) someItem(first int, goal *node) *node {
	without := &node{Tuple: slices.Repeat([]*node{anything}, first), Rest: s.Not(goal)}
	return s.deny(jsonmodel.Array, without, s.itemCases(first, 1, goal, nil))
}

// itemCases gives the cases of count neighbouring items, from first on, that
// meet a goal, and then the case otherwise unless it is nil. One place beyond
// the longest tuple stands for all later ones.
func (s *Solver) itemCases(first, count int, goal, otherwise *node) casesFunc {
	return func(p *problem) (iter.Seq[*node], bool) {
		last := max(first, longestTuple(s.involved(p)))
		return func(yield func(*node) bool) {
			for i := first; i <= last && count <= maxCount && s.budget.Spend(i+count); i++ {
				if !yield(withItems(i, count, goal)) {
					return
				}
			}
			if otherwise != nil {
				yield(otherwise)
			}
		}, count <= 1 || last == 0 && count <= maxCount
	}
}

// fewMatches gives some cases of an array in which at most most items match.
func (s *Solver) fewMatches(schema *node, most int) casesFunc {
	return func(p *problem) (iter.Seq[*node], bool) {
		cases, _ := oneOf(
			&node{Rest: s.Not(schema)},
			&node{Tuple: slices.Repeat([]*node{anything}, min(max(most, 0), maxCount)), Rest: s.Not(schema)},
		)(p)
		return cases, most <= 0
	}
}
