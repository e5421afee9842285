package jsonsolve

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// objectDraft is an object being built.
type objectDraft struct {
	*Solver
	p      *problem
	names  []string
	values map[string]string
}

func (s *Solver) object(p *problem) answer {
	least, most := p.span(func(n *node) jsonmodel.Span { return n.PropertyCount })
	d := objectDraft{Solver: s, p: p, values: map[string]string{}}
	outcome := Found
	// The latest goals are the likeliest to fail, so they go first.
	for _, n := range slices.Backward(p.nodes) {
		for _, name := range n.Required {
			switch put := d.put(name); {
			case s.budget.Err != nil:
				return answer{}
			case put == None:
				return answer{outcome: None}
			case put == Unknown:
				outcome = Unknown
			}
		}
	}
	if max(least, len(d.names)) > most {
		return answer{outcome: None}
	}
	if outcome == Found && len(d.names) < least {
		outcome = d.fill(least)
	}
	if outcome != Found {
		return answer{outcome: outcome}
	}
	d.decorate(most)
	return answer{d.text(), Found}
}

// put gives the object a property, if a value can be found for it.
func (d *objectDraft) put(name string) Outcome {
	if _, present := d.values[name]; present {
		return Found
	}
	if !d.budget.Spend(len(d.p.nodes) / 4) {
		return Unknown
	}
	var goals []*node
	for _, n := range d.p.nodes {
		if n.PropertyNames != nil && !d.tester.Valid(n.PropertyNames, quote(name)) {
			return None
		}
		goals = append(goals, d.schemasFor(n, name)...)
	}
	outer := d.field
	d.field = name
	a := d.solve(goals)
	d.field = outer
	if a.outcome == Found {
		d.names, d.values[name] = append(d.names, name), a.text
	}
	return a.outcome
}

// schemasFor returns the subschemas of n that surely apply to a property.
func (s *Solver) schemasFor(n *node, name string) []*node {
	schemas := s.declaredFor(n, name)
	switch {
	case schemas != nil:
	case n.Additional != nil:
		return []*node{n.Additional}
	case n.UnevaluatedProperties != nil && !slices.ContainsFunc(s.reach(applied(n), applied), func(m *node) bool {
		return m.Additional != nil || m.UnevaluatedProperties != nil || s.declaredFor(m, name) != nil
	}):
		return []*node{n.UnevaluatedProperties}
	}
	return schemas
}

func (s *Solver) declaredFor(n *node, name string) (schemas []*node) {
	if declared := n.Property(name); declared != nil {
		schemas = append(schemas, declared)
	}
	for _, entry := range n.Patterns {
		if entry.Pattern.Match([]byte(name), s.budget) {
			schemas = append(schemas, entry.Schema)
		}
	}
	return schemas
}

// fill adds optional properties until there are enough.
func (d *objectDraft) fill(least int) Outcome {
	if least > maxCount {
		return Unknown
	}
	keys := d.keysOf(d.p, least)
	outcome := None
	for _, name := range slices.Concat(keys.named, keys.invented) {
		if d.put(name) == Unknown {
			outcome = Unknown
		}
		if len(d.names) >= least {
			return Found
		}
	}
	if !keys.uniform {
		return Unknown
	}
	return outcome
}

// text prints the properties in the order of their declaration.
func (d *objectDraft) text() string {
	var order []string
	for _, n := range d.p.nodes {
		for _, property := range n.Properties {
			order = append(order, property.Name)
		}
	}
	var members []string
	for _, name := range append(order, d.names...) {
		if value, present := d.values[name]; present {
			members = append(members, quote(name)+":"+value)
			d.budget.Spend(len(value) / 8)
			delete(d.values, name)
		}
	}
	d.budget.Spend(len(order) / 4)
	return "{" + strings.Join(members, ",") + "}"
}

// keyPool holds the property names worth trying.
type keyPool struct {
	// named holds every name that an involved node mentions, and invented some others.
	named, invented []string
	// uniform is set if all names that no node mentions are treated alike.
	uniform bool
}

// keysOf invents at least count names.
func (s *Solver) keysOf(p *problem, count int) keyPool {
	pool, seen := keyPool{uniform: true}, map[string]bool{}
	keep := func(list *[]string, names ...string) {
		for _, name := range names {
			s.budget.Spend(1)
			if !seen[name] {
				*list, seen[name] = append(*list, name), true
			}
		}
	}
	involved := s.involved(p)
	for _, n := range involved {
		for _, property := range n.Properties {
			keep(&pool.named, property.Name)
		}
		for _, dependency := range n.Dependencies {
			keep(&pool.named, append([]string{dependency.Name}, dependency.Required...)...)
		}
		keep(&pool.named, n.Required...)
	}
	keep(&pool.invented, "extra")
	for i := 2; len(pool.invented) < count; i++ {
		keep(&pool.invented, "extra"+strconv.Itoa(i))
	}
	for _, n := range involved {
		for _, entry := range n.Patterns {
			keep(&pool.invented, s.matching(entry.Pattern, 0)...)
		}
		if n.PropertyNames != nil {
			if name, outcome := s.name(p, n.PropertyNames); outcome == Found {
				keep(&pool.invented, name)
			}
		}
		pool.uniform = pool.uniform && n.Patterns == nil && n.PropertyNames == nil && n.Enum == nil && n.Const == nil
	}
	return pool
}

var anyString = only(jsonmodel.String, node{})

// name finds a property name that the problem allows and that meets a goal.
func (s *Solver) name(p *problem, goal *node) (name string, _ Outcome) {
	goals := []*node{anyString, goal}
	for _, n := range p.nodes {
		if n.PropertyNames != nil {
			goals = append(goals, n.PropertyNames)
		}
	}
	a := s.solve(goals)
	if a.outcome == Found && json.Unmarshal([]byte(a.text), &name) != nil {
		return "", Unknown
	}
	return name, a.outcome
}

// badNames gives the cases of an object with a name that fails a schema.
func (s *Solver) badNames(schema *node) casesFunc {
	return func(p *problem) (iter.Seq[*node], bool) {
		name, outcome := s.name(p, s.Not(schema))
		if outcome == None {
			return oneOf()(p)
		}
		keys := s.keysOf(p, 1)
		if outcome == Found {
			keys.invented = append([]string{name}, keys.invented...)
		}
		fits := func(name string) bool { return !s.tester.Valid(schema, quote(name)) }
		return withEach(keys, fits, anything), s.refusesUnnamed(p, keySet{}, anything)
	}
}

// keySet holds the names that match a pattern, if it has one, and that no node
// in outside declares or matches.
type keySet struct {
	matching *jsonmodel.Pattern
	outside  []*node
}

// someKey returns the goal of an object with a property in keys that meets a goal.
func (s *Solver) someKey(keys keySet, goal *node) *node {
	without := &node{Additional: s.Not(goal)}
	if keys.matching != nil {
		without = &node{Patterns: []jsonmodel.PatternProperty{{Pattern: keys.matching, Schema: s.Not(goal)}}}
	}
	for _, n := range keys.outside {
		for _, property := range n.Properties {
			without.Properties = append(without.Properties, jsonmodel.Property{Name: property.Name, Schema: anything})
		}
		for _, entry := range n.Patterns {
			without.Patterns = append(without.Patterns, jsonmodel.PatternProperty{Pattern: entry.Pattern, Schema: anything})
		}
	}
	fits := func(name string) bool {
		return (keys.matching == nil || keys.matching.Match([]byte(name), s.budget)) &&
			!slices.ContainsFunc(keys.outside, func(n *node) bool { return s.declaredFor(n, name) != nil })
	}
	return s.deny(jsonmodel.Object, without, func(p *problem) (iter.Seq[*node], bool) {
		pool := s.keysOf(p, 1)
		if s.refusesUnnamed(p, keys, goal) {
			return withEach(keyPool{named: pool.named}, fits, goal), true
		}
		return withEach(pool, fits, goal), pool.uniform
	})
}

// withEach yields, for each name that fits, the goal of that property meeting a goal.
func withEach(pool keyPool, fits func(string) bool, goal *node) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, name := range slices.Concat(pool.invented, pool.named) {
			if fits(name) && !yield(WithProperty(name, goal)) {
				return
			}
		}
	}
}

// refusesUnnamed reports whether no property in keys that the problem does not
// mention by name can meet a goal, whichever patterns it may match.
func (s *Solver) refusesUnnamed(p *problem, keys keySet, goal *node) bool {
	goals := []*node{goal}
	for _, n := range p.nodes {
		possible := []*node{n.Additional}
		if n.Additional == nil && !n.AppliesOthers() {
			possible[0] = n.UnevaluatedProperties
		}
		for _, entry := range n.Patterns {
			if keys.matching != nil && entry.Pattern.Source == keys.matching.Source {
				possible = []*node{entry.Schema}
				break
			}
			if !slices.ContainsFunc(keys.outside, func(m *node) bool { return hasPattern(m, entry.Pattern.Source) }) {
				possible = append(possible, entry.Schema)
			}
		}
		switch {
		case possible[0] == nil:
		case len(possible) == 1:
			goals = append(goals, possible[0])
		default:
			goals = append(goals, &node{AnyOf: possible})
		}
	}
	return s.solve(goals).outcome == None
}

func hasPattern(n *node, source string) bool {
	return slices.ContainsFunc(n.Patterns, func(entry jsonmodel.PatternProperty) bool { return entry.Pattern.Source == source })
}
