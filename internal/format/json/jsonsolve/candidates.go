package jsonsolve

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// candidates yields lists of values to try. A complete list holds every value
// of its type that could solve the problem.
func (s *Solver) candidates(p *problem) iter.Seq2[[]string, bool] {
	return func(yield func(texts []string, complete bool) bool) {
		if listed := p.listed(); listed != nil {
			texts := make([]string, len(listed.Values))
			for i, value := range listed.Values {
				texts[i] = value.String()
			}
			s.budget.Spend(len(texts))
			yield(shuffle(s.random, texts), true)
			return
		}
		if examples := s.examples(p); examples != nil && !yield(examples, true) {
			return
		}
		for _, t := range s.typeOrder(p) {
			if p.types&t != 0 && !yield(s.candidatesOf(p, t)) {
				return
			}
		}
	}
}

// listed returns the shortest enum or const, or nil.
func (p *problem) listed() (shortest *jsonmodel.ValueSet) {
	for _, n := range p.nodes {
		if set := cmp.Or(n.Const, n.Enum); set != nil && (shortest == nil || len(set.Values) < len(shortest.Values)) {
			shortest = set
		}
	}
	return shortest
}

// typeOrder puts first the type that the keywords are about.
func (s *Solver) typeOrder(p *problem) []jsonmodel.Types {
	order := []jsonmodel.Types{jsonmodel.Integer, jsonmodel.String, jsonmodel.Fraction, jsonmodel.Boolean, jsonmodel.Object, jsonmodel.Array, jsonmodel.Null}
	preferred := s.sampleType(p)
	for _, n := range p.nodes {
		switch {
		case preferred != 0:
		case n.Properties != nil || n.Required != nil || n.Additional != nil || n.Patterns != nil:
			preferred = jsonmodel.Object
		case n.Rest != nil || n.Tuple != nil:
			preferred = jsonmodel.Array
		case n.Pattern != nil || n.Format != "" || n.Length != jsonmodel.Span{}:
			preferred = jsonmodel.String
		}
	}
	if i := slices.Index(order, preferred); i > 0 {
		order[0], order[i] = order[i], order[0]
	}
	return order
}

func (s *Solver) candidatesOf(p *problem, t jsonmodel.Types) (texts []string, complete bool) {
	switch t {
	case jsonmodel.Null:
		return []string{"null"}, true
	case jsonmodel.Boolean:
		return shuffle(s.random, []string{"true", "false"}), true
	case jsonmodel.String:
		return s.strings(p)
	case jsonmodel.Object:
		return s.object(p).asList()
	case jsonmodel.Array:
		return s.array(p).asList()
	}
	return s.numbers(p, t == jsonmodel.Integer)
}

func (a answer) asList() (texts []string, complete bool) {
	if a.outcome == Found {
		texts = []string{a.text}
	}
	return texts, a.outcome == None
}

// span returns the tightest of the spans that part picks from the nodes.
func (p *problem) span(part func(*node) jsonmodel.Span) (least, most int) {
	most = unbounded
	for _, n := range p.nodes {
		span := part(n)
		least = max(least, span.Min.N)
		if span.Max.Set {
			most = min(most, span.Max.N)
		}
	}
	return least, most
}

const unbounded = 1<<31 - 1

// variety returns how many different candidates it takes to get past the denied values.
func (p *problem) variety() int {
	count := 3
	for _, denied := range p.denied {
		count++
		if denied.Enum != nil {
			count += len(denied.Enum.Values)
		}
	}
	return min(count+len(p.choices), 256)
}
