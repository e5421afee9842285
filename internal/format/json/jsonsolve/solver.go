// Package jsonsolve searches for a JSON value that is valid under several
// schemas at once, some of them negated. That gives sample records, and records
// that one schema accepts and another refuses.
//
// The search builds a value from the plain keywords, tries it on the validator,
// and splits into cases only on a choice (anyOf, not, if...) that the value
// broke. Every value that it returns has passed the validator.
package jsonsolve

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
)

type node = jsonmodel.Node

// Outcome says how a search ended.
type Outcome int

// None is a proof that no value exists; Unknown only means that none was found.
const (
	Unknown Outcome = iota
	Found
	None
)

const (
	maxDepth = 256
	// caseSteps is the price of one case, on top of its validation.
	caseSteps = 16
)

type answer struct {
	text    string
	outcome Outcome
}

// Solver remembers its answers, and spends one budget on all its searches. It is
// not safe for concurrent use.
type Solver struct {
	budget *jsonmodel.Budget
	tester *jsonvalidate.Tester
	// random is set when values should be varied and plausible instead of small.
	random *rand.Rand
	// field is the name of the property whose value is being sought.
	field string

	ids     map[*node]uint32
	answers map[string]answer
	// open holds the searches under way; true once one was met within itself.
	open map[string]bool
	// trail lists the keys of answers in the order they were stored.
	trail []string

	demands    map[*node]*node
	negations  map[*node]*node
	ways       map[*node][]Way
	marks      map[*node]mark
	signatures map[*node]signature
	alike      map[[2]*node]bool
}

// New returns a solver that looks for small values, the same ones every time.
func New(budget *jsonmodel.Budget) *Solver {
	return &Solver{
		budget: budget, tester: jsonvalidate.NewTester(budget),
		ids: map[*node]uint32{}, answers: map[string]answer{}, open: map[string]bool{},
		demands: map[*node]*node{}, negations: map[*node]*node{}, ways: map[*node][]Way{}, marks: map[*node]mark{},
		signatures: map[*node]signature{}, alike: map[[2]*node]bool{},
	}
}

// Solve returns, as JSON text, a value that is valid under every goal.
func (s *Solver) Solve(goals ...*jsonmodel.Node) (string, Outcome) {
	a := s.solve(goals)
	if s.budget.Err != nil {
		return "", Unknown
	}
	return a.text, a.outcome
}

func (s *Solver) solve(goals []*node) answer {
	if !s.budget.Spend(1+len(goals)) || len(s.open) >= maxDepth {
		return answer{}
	}
	key := s.keyOf(goals)
	if known, ok := s.answers[key]; ok {
		return known
	}
	if _, within := s.open[key]; within {
		// If there is a value, the smallest does not hold another of its kind.
		s.open[key] = true
		return answer{outcome: None}
	}
	s.open[key] = false
	stored := len(s.trail)
	a := s.search(problem{types: jsonmodel.AllTypes}, goals...)
	if s.open[key] && a.outcome != None {
		s.forgetSince(stored)
	}
	delete(s.open, key)
	if s.budget.Err == nil && (s.random == nil || a.outcome != Found) {
		s.answers[key], s.trail = a, append(s.trail, key)
	}
	return a
}

// forgetSince drops the failures that may rest on an assumption that proved false.
func (s *Solver) forgetSince(stored int) {
	for _, key := range s.trail[stored:] {
		if s.answers[key].outcome != Found {
			delete(s.answers, key)
		}
	}
	s.trail = s.trail[:stored]
}

func (s *Solver) keyOf(goals []*node) string {
	ids := make([]uint32, len(goals))
	for i, goal := range goals {
		if s.ids[goal] == 0 {
			s.ids[goal] = uint32(len(s.ids) + 1)
		}
		ids[i] = s.ids[goal]
	}
	slices.Sort(ids)
	var key []byte
	for _, id := range slices.Compact(ids) {
		key = binary.AppendUvarint(key, uint64(id))
	}
	return string(key)
}

// search solves a problem with further goals.
func (s *Solver) search(p problem, goals ...*node) answer {
	p = p.extended()
	for _, goal := range goals {
		p.goals = append(p.goals, goal)
		s.add(&p, goal)
	}
	switch {
	case !s.budget.Spend(caseSteps + len(p.nodes)):
		return answer{}
	case p.types == 0:
		return answer{outcome: None}
	}
	if i := slices.IndexFunc(p.choices, func(c choice) bool { return c.check == nil }); i >= 0 {
		a := s.split(p, i)
		// What stayed unknown may become clear within the cases of another choice.
		if other := slices.IndexFunc(p.choices, func(c choice) bool { return c.check != nil }); a.outcome == Unknown && other >= 0 {
			return s.split(p, other)
		}
		return a
	}
	a, culprit := s.tryCandidates(&p)
	if a.outcome != Unknown || len(p.choices) == 0 {
		return a
	}
	return s.split(p, max(culprit, 0))
}

// tryCandidates also returns the choice that a candidate broke, or -1.
func (s *Solver) tryCandidates(p *problem) (_ answer, culprit int) {
	outcome, culprit := None, -1
	for texts, complete := range s.candidates(p) {
		for _, text := range texts {
			if !slices.ContainsFunc(p.goals, func(goal *node) bool { return !s.tester.Valid(goal, text) }) {
				return answer{text, Found}, -1
			}
			if !complete && culprit < 0 {
				culprit = slices.IndexFunc(p.choices, func(c choice) bool { return !s.tester.Valid(c.check, text) })
			}
		}
		if !complete {
			outcome = Unknown
		}
	}
	return answer{outcome: outcome}, culprit
}

// split solves each case of one choice in turn.
func (s *Solver) split(p problem, index int) answer {
	cases, complete := p.choices[index].cases(&p)
	p.choices = slices.Delete(slices.Clone(p.choices), index, index+1)
	for goal := range cases {
		a := s.search(p, goal)
		if a.outcome == Found || s.budget.Err != nil {
			return a
		}
		complete = complete && a.outcome == None
	}
	if complete {
		return answer{outcome: None}
	}
	return answer{}
}
