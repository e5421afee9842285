package jsonsolve

import (
	"iter"
	"slices"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// problem is everything that one value must fulfil.
type problem struct {
	// goals are the nodes as given, and nodes all that they always apply.
	goals, nodes []*node
	// negated holds the nodes that the value must fail. Those in denied have a
	// single keyword, which the builders of candidates heed.
	negated, denied []*node
	types           jsonmodel.Types
	choices         []choice
}

// choice is a demand that can be met in several ways.
type choice struct {
	// check tells whether a value meets the demand. If it is nil, the choice is
	// made before any value is built.
	check *node
	cases casesFunc
}

// casesFunc returns one goal for each way to meet a demand, and whether they
// cover every value that meets it.
type casesFunc func(*problem) (cases iter.Seq[*node], complete bool)

// mark tells the solver what to do with a goal instead of splitting on its Not.
type mark struct {
	// cases may be nil.
	cases casesFunc
}

// extended returns a copy that can be added to.
func (p problem) extended() problem {
	return problem{
		goals: slices.Clip(p.goals), nodes: slices.Clip(p.nodes), negated: slices.Clip(p.negated),
		denied: slices.Clip(p.denied), types: p.types, choices: slices.Clip(p.choices),
	}
}

func oneOf(goals ...*node) casesFunc {
	return func(*problem) (iter.Seq[*node], bool) { return slices.Values(goals), true }
}

func all(goals ...*node) *node { return &node{AllOf: slices.DeleteFunc(goals, isNil)} }

func isNil(n *node) bool { return n == nil }

func only(types jsonmodel.Types, n node) *node {
	n.Excluded = jsonmodel.AllTypes &^ types
	return &n
}

// Shared goals.
var (
	anything = &node{}
	nothing  = &node{Excluded: jsonmodel.AllTypes}
	noArray  = &node{Excluded: jsonmodel.Array}
)

func (s *Solver) add(p *problem, n *node) {
	if p.types == 0 || !s.budget.Spend(1+len(p.nodes)/16) || slices.Contains(p.nodes, n) {
		return
	}
	p.nodes, p.types = append(p.nodes, n), p.types&n.Types()
	if slices.ContainsFunc(p.negated, func(negated *node) bool { return s.same(n, negated) }) ||
		slices.ContainsFunc(p.denied, func(denied *node) bool { return s.implies(n, denied) }) {
		p.types = 0
	}
	for _, conjunct := range plainConjuncts(n) {
		s.add(p, conjunct)
	}
	if demands := s.connectDemands(n); demands != nil {
		s.add(p, demands)
	}
	s.addNegation(p, n)
	s.addChoices(p, n)
}

// plainConjuncts leaves out what opaque references lead to.
func plainConjuncts(n *node) []*node {
	conjuncts := slices.Clip(n.AllOf)
	for _, ref := range [...]*jsonmodel.Ref{n.Ref, n.DynamicRef} {
		if ref != nil && !isOpaque(ref) {
			conjuncts = append(conjuncts, ref.Target)
		}
	}
	return conjuncts
}

// isOpaque reports whether only the validator knows what a reference means.
func isOpaque(ref *jsonmodel.Ref) bool {
	return ref.Missing || ref.Meta != 0 || ref.Anchor != "" && ref.Target.Document.Name != ""
}

func (s *Solver) addNegation(p *problem, n *node) {
	m, marked := s.marks[n]
	switch {
	case n.Not == nil:
	case marked:
		p.denied = append(p.denied, n.Not)
		if m.cases != nil {
			p.choices = append(p.choices, choice{cases: m.cases})
		}
		if slices.ContainsFunc(p.nodes, func(positive *node) bool { return s.implies(positive, n.Not) }) {
			p.types = 0
		}
	case slices.ContainsFunc(p.nodes, func(positive *node) bool { return s.same(positive, n.Not) }):
		p.types = 0
	default:
		p.negated = append(p.negated, n.Not)
		p.choices = append(p.choices, choice{s.Not(n.Not), s.failing(n.Not)})
	}
}

// implies reports whether positive plainly guarantees the one keyword of denied.
func (s *Solver) implies(positive, denied *node) bool {
	switch {
	case denied.Value != nil:
		return false
	case denied.Pattern != nil:
		return positive.Pattern != nil && positive.Pattern.Source == denied.Pattern.Source
	case denied.FormatCheck != "":
		return positive.FormatCheck == denied.FormatCheck
	case denied.Contains != nil && positive.Contains != nil:
		has, wants := positive.Matches(), denied.Matches()
		return has.Min.N >= wants.Min.N && (!wants.Max.Set || has.Max.Set && has.Max.N <= wants.Max.N) && s.same(positive.Contains, denied.Contains)
	}
	return denied.UniqueItems && positive.UniqueItems
}

func (s *Solver) addChoices(p *problem, n *node) {
	choose := func(check *node, cases casesFunc) { p.choices = append(p.choices, choice{check, cases}) }
	if n.AnyOf != nil {
		choose(s.unlessSampling(&node{AnyOf: n.AnyOf}), oneOf(s.shuffled(n.AnyOf)...))
	}
	if n.OneOf != nil {
		choose(s.unlessSampling(&node{OneOf: n.OneOf}), s.exactlyOne(s.shuffled(n.OneOf)))
	}
	if n.If != nil {
		choose(&node{If: n.If, Then: n.Then, Else: n.Else}, oneOf(all(s.Not(n.If), n.Else), all(n.If, n.Then)))
	}
	for i, dependency := range n.Dependencies {
		absent := &node{Properties: []jsonmodel.Property{{Name: dependency.Name, Schema: nothing}}}
		met := all(only(jsonmodel.Object, node{Required: append([]string{dependency.Name}, dependency.Required...)}), dependency.Schema)
		choose(&node{Dependencies: n.Dependencies[i : i+1]}, oneOf(absent, met))
	}
	if n.Contains == nil {
		return
	}
	if matches := n.Matches(); matches.Min.N > 0 {
		enough := &node{Contains: n.Contains, ContainsCount: jsonmodel.Span{Min: matches.Min}}
		choose(enough, s.itemCases(0, matches.Min.N, n.Contains, noArray))
	}
	if most := n.ContainsCount.Max; most.Set {
		few := &node{Contains: n.Contains, ContainsCount: jsonmodel.Span{Min: jsonmodel.Count{Set: true}, Max: most}}
		choose(few, s.fewMatches(n.Contains, most.N))
	}
}

// reach returns the nodes and all that next leads to from them.
func (s *Solver) reach(start []*node, next func(*node) []*node) []*node {
	var reached []*node
	seen := map[*node]bool{}
	for queue := slices.Clone(start); len(queue) > 0 && s.budget.Spend(1); queue = queue[1:] {
		if n := queue[0]; n != nil && !seen[n] {
			seen[n], reached, queue = true, append(reached, n), append(queue, next(n)...)
		}
	}
	return reached
}

// involved returns every node that has a say on the problem's value.
func (s *Solver) involved(p *problem) []*node {
	return s.reach(p.nodes, func(n *node) []*node { return append(applied(n), n.Not) })
}

func applied(n *node) []*node { return append(n.Conjuncts(), n.Alternatives()...) }
