package jsonschema

import (
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonsolve"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

const (
	// searchSteps bounds all searches of one call, and exampleSteps that for one example.
	searchSteps  = 6_000_000
	exampleSteps = 1_500_000
	// shownFailures is how many of the reader's complaints an outcome quotes.
	shownFailures = 3
)

const (
	noneExists = "None exists: no record that is valid under the {writer} schema fails the {reader} schema for this reason."
	noneFound  = "None was found by a bounded search, which does not show that the change is safe."
)

// searcher looks for records that the writer accepts and the reader refuses.
type searcher struct {
	change
	*jsonsolve.Solver
	budget           *jsonmodel.Budget
	written, refused *jsonvalidate.Validator
}

func newSearcher(c change) searcher {
	budget := &jsonmodel.Budget{Steps: searchSteps}
	return searcher{c, jsonsolve.New(budget), budget, jsonvalidate.New(c.writer, schemas.Limits{}), jsonvalidate.New(c.reader, schemas.Limits{})}
}

// illustrate gives a finding the result of a search, once both validators agree.
func (s searcher) illustrate(f *compat.Finding, text string, outcome jsonsolve.Outcome) {
	f.NoExample = noneFound
	if outcome == jsonsolve.None {
		f.NoExample = say(noneExists, s.Comparison, "")
	}
	if outcome != jsonsolve.Found {
		return
	}
	s.budget.Spend(8 * len(text))
	if failures, err := s.written.Failures([]byte(text)); err != nil || len(failures) > 0 {
		return
	}
	failures, err := s.refused.Failures([]byte(text))
	if err != nil || len(failures) == 0 {
		return
	}
	var reasons []string
	for _, failure := range failures[:min(len(failures), shownFailures)] {
		reasons = append(reasons, failure.Error())
	}
	f.NoExample, f.Example = "", &compat.Example{
		JSON: text, Hex: hex.EncodeToString([]byte(text)),
		Outcome: say("The {reader} schema refuses it: ", s.Comparison, "") + strings.Join(reasons, "; "),
	}
}

// Explain adds a fix, a position and a counterexample to the findings of Compare.
// Those of Hazards have them already.
func (Checker) Explain(comparison compat.Comparison, findings []compat.Finding) {
	c, err := newChange(comparison)
	if err != nil {
		return
	}
	differences, _ := c.differences(c.Policy) // without them, there is nothing to explain
	s := newSearcher(c)
	for _, d := range differences {
		path := d.path()
		if i := slices.IndexFunc(findings, func(f compat.Finding) bool { return f.Fix == "" && f.Rule == d.rule && f.Path == path }); i >= 0 {
			s.explain(&findings[i], d)
		}
	}
}

// explain gives each difference a share of the budget, so that a hard one leaves some for the rest.
func (s searcher) explain(f *compat.Finding, d located) jsonsolve.Outcome {
	origin := d.origins()[0]
	f.Fix, f.Position = s.fix(origin), s.position(origin.steps())
	if s.budget.Err != nil {
		s.illustrate(f, "", jsonsolve.Unknown)
		return jsonsolve.Unknown
	}
	reserve := max(s.budget.Steps-exampleSteps, 0)
	s.budget.Steps -= reserve
	text, outcome := s.Solve(s.writer, s.Not(s.reader), s.goal(d))
	s.budget.Steps += reserve
	if s.budget.Steps > 0 && errors.Is(s.budget.Err, jsonmodel.ErrWorkLimit) {
		s.budget.Err = nil
	}
	s.illustrate(f, text, outcome)
	return outcome
}

// origins returns what lies behind a difference of combined shapes, or else the difference itself.
func (l located) origins() []located {
	origins := []located{l}
	for i := 0; i < len(origins) && len(origins) < maxFindings; {
		if o := origins[i]; o.cause == nil {
			i++
		} else {
			origins = slices.Replace(origins, i, i+1, flatten(o.cause, slices.Clip(o.route), nil)...)
		}
	}
	return origins
}

// goal accepts the records that fail the reader because of a difference.
func (s searcher) goal(d located) *jsonmodel.Node {
	goal := s.failing(d.difference)
	for _, outer := range slices.Backward(d.route) {
		goal = s.within(outer, goal)
	}
	return goal
}

// failing accepts the values that fail the difference's own reader because of it.
func (s searcher) failing(d difference) *jsonmodel.Node {
	if d.keyword == "" {
		return s.Not(d.reader.node)
	}
	if strings.Contains(d.rule, "_REMOVED_") {
		return s.within(d, s.Not(s.coverOf(d)))
	}
	ways := []*jsonmodel.Node{}
	s.budget.Spend(len(s.Ways(d.reader.node)) / 4)
	for _, way := range s.Ways(d.reader.node) {
		if d.concerns(way) {
			ways = append(ways, s.Goal(way))
		}
	}
	return &jsonmodel.Node{AnyOf: ways}
}

// coverOf returns what the reader asks of an entry that it does not declare.
func (s searcher) coverOf(d difference) *jsonmodel.Node {
	m, _ := arrayModel(d.reader.node)
	if d.keyword == "properties" {
		m = objectModel(d.reader.node)
	}
	if cover := (&comparer{shapes: shapes{}, budget: s.budget}).cover(m, d.name); cover != nil {
		return cover
	}
	return &jsonmodel.Node{Excluded: jsonmodel.AllTypes}
}

// related lists the keywords that can fail when Confluent names another.
var related = map[string][]string{
	"maximum": {"exclusiveMaximum"}, "minimum": {"exclusiveMinimum"}, "minContains": {"contains"},
	"additionalItems": {"items"}, "properties": {"required"},
}

func (at step) concerns(way jsonsolve.Way) bool {
	return way.Name == at.name && (way.Keyword == at.keyword || slices.Contains(related[at.keyword], way.Keyword))
}

// within turns a goal for the entry at a difference's step into one for its container.
func (s searcher) within(d difference, goal *jsonmodel.Node) *jsonmodel.Node {
	if d.keyword == "properties" {
		return jsonsolve.WithProperty(d.name, goal)
	}
	if index, err := strconv.Atoi(d.name); err == nil && d.keyword == "items" {
		return jsonsolve.WithItem(index, goal)
	}
	for _, way := range s.Ways(d.reader.node) {
		if way.Child != nil && d.concerns(way) {
			return way.Within(goal)
		}
	}
	// The keyword has no effect on records.
	return &jsonmodel.Node{Excluded: jsonmodel.AllTypes}
}
