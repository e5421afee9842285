package jsonschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonsolve"
)

const maxHazards = 20

// hazard describes a kind of change that Confluent's rules do not see.
type hazard struct {
	rule string
	// lead completes "The reader schema...", and fix is worded for a new reader.
	lead, fix string
}

var (
	defaultNotApplied = hazard{"REQUIRED_PROPERTY_RELIES_ON_DEFAULT", "requires the property at path '{path}', and a validator does not fill in its default", "Take the property out of required, and let consumers apply the default."}
	branchesOverlap   = hazard{"ONE_OF_OVERLAPS", "has alternatives at path '{path}' of which one value can match two", "Use anyOf instead of oneOf, or make the alternatives exclude each other."}
	boundTightened    = hazard{"BOUND_TIGHTENED", "has a tighter bound at path '{path}'", "Keep the bound as wide as it was."}
	conditionNarrowed = hazard{"CONDITIONAL_NARROWED", "demands more under the condition at path '{path}'", "Keep if, then and else as they were, or only loosen then and else."}
	containsNarrowed  = hazard{"CONTAINS_NARROWED", "demands more of an array's items at path '{path}'", "Keep contains as it was, or leave it out."}
	otherwiseNarrowed = hazard{"CONSTRAINT_NARROWED", "allows less at path '{path}'", "Keep this part of the schema as wide as it was."}
)

// hazardsByKeyword names a hazard after the reader's keyword that fails.
var hazardsByKeyword = map[string]hazard{
	"required":          {"REQUIRED_PROPERTY_UNCHECKED", "requires the property at path '{path}'", "Take the property out of required."},
	"type":              {"TYPE_RESTRICTED", "allows fewer types at path '{path}'", "Allow every type that was valid here before."},
	"format":            {"FORMAT_NARROWED", "asks for a format at path '{path}'", "Keep the format as it was, or leave it out."},
	"propertyNames":     {"PROPERTY_NAMES_NARROWED", "allows fewer property names at path '{path}'", "Keep propertyNames as it was, or leave it out."},
	"patternProperties": {"PATTERN_PROPERTY_NARROWED", "allows less for the matching properties at path '{path}'", "Keep patternProperties as wide as it was."},
	"contains":          containsNarrowed, "minContains": containsNarrowed, "maxContains": containsNarrowed,
	"then": conditionNarrowed, "else": conditionNarrowed,
	"minimum": boundTightened, "maximum": boundTightened, "exclusiveMinimum": boundTightened, "exclusiveMaximum": boundTightened,
}

// Hazards searches for records that the writer accepts and the reader refuses,
// for any reason that Compare does not report. A place where the search neither
// finds one nor proves that there is none is a hazard too, so a change without
// findings or hazards breaks no record.
func (Checker) Hazards(comparison compat.Comparison) ([]compat.Finding, error) {
	c, err := newChange(comparison)
	if err != nil {
		return nil, err
	}
	h := hunt{searcher: newSearcher(c)}
	text, outcome := h.Solve(c.writer, h.Not(c.reader))
	if outcome == jsonsolve.None {
		return nil, nil
	}
	// Beyond the last finding, a refusal could not be told from a hazard.
	if h.reported, err = c.differences(c.Policy); err != nil || len(h.reported) == maxFindings {
		return nil, err
	}
	if err := h.addLenient(); err != nil {
		return nil, err
	}
	for _, d := range h.reported {
		h.paths = append(h.paths, strings.TrimSuffix(d.path(), "/")+"/")
	}
	h.visit(c.reader, nil, func(goal *jsonmodel.Node) *jsonmodel.Node { return goal })
	if len(h.found) > 0 || len(h.reported) > 0 {
		return h.found, nil
	}
	if outcome != jsonsolve.Found && h.budget.Err != nil {
		return nil, fmt.Errorf("%w: %w", compat.ErrTooComplex, h.budget.Err)
	}
	h.add(otherwiseNarrowed, nil, text, outcome)
	return h.found, nil
}

type hunt struct {
	searcher
	found []compat.Finding
	// reported holds the differences that have a finding, and paths their paths with a final slash.
	reported []located
	paths    []string
	// open holds the reader's nodes from the root to the current one.
	open []*jsonmodel.Node
}

// addLenient reports what only the LENIENT policy accepts, under Confluent's names.
func (h *hunt) addLenient() error {
	if h.Policy != compat.PolicyLenient {
		return nil
	}
	strict, err := h.differences(compat.PolicyStrict)
	for _, d := range strict {
		if f := h.finding(d); rules[d.rule].lenient && len(h.found) < maxHazards && h.explain(&f, d) != jsonsolve.None {
			h.found, h.reported = append(h.found, f), append(h.reported, d)
		}
	}
	return err
}

// visit tries each way to fail a node of the reader. within turns a goal for
// the node's value into one for the record.
func (h *hunt) visit(n *jsonmodel.Node, steps []step, within func(*jsonmodel.Node) *jsonmodel.Node) {
	if slices.Contains(h.open, n) {
		return
	}
	h.open = append(h.open, n)
	defer func() { h.open = h.open[:len(h.open)-1] }()
	for _, way := range h.Ways(n) {
		here := slices.Clip(steps)
		if way.Keyword == "oneOf" {
			here = append(here, step{keyword: way.Keyword})
		} else if way.Keyword != "$ref" {
			here = append(here, step{way.Keyword, way.Name})
		}
		if len(h.found) >= maxHazards || !h.budget.Spend(len(here)+len(h.paths)) || h.isReported(steps, way) {
			continue
		}
		beside := h.besideRemoved(n, way, within)
		switch text, outcome := h.Solve(h.writer, beside(h.Goal(way))); {
		case outcome == jsonsolve.None || h.budget.Err != nil:
		case way.Child == nil || way.Child.Types() == 0:
			h.add(classify(n, way, here), here, text, outcome)
		default:
			h.visit(way.Child, here, func(goal *jsonmodel.Node) *jsonmodel.Node { return beside(way.Within(goal)) })
		}
	}
}

// isReported reports whether a finding already stands for a way to fail the node at steps.
func (h *hunt) isReported(steps []step, way jsonsolve.Way) bool {
	parent := strings.TrimSuffix(pathOf(steps), "/") + "/"
	under := func(keyword string) string { return parent + strings.TrimSuffix(keyword+"/"+way.Name, "/") + "/" }
	own, alias, items := under(way.Keyword), under(reportedAs[way.Keyword]), under("items")
	beyondTuple := way.Child != nil && strings.HasSuffix(way.Keyword, "Items")
	return slices.ContainsFunc(h.paths, func(path string) bool {
		return strings.HasPrefix(own, path) || path == alias || beyondTuple && strings.HasPrefix(path, items)
	})
}

// reportedAs holds the other keyword under which Confluent may report the failure of one.
var reportedAs = map[string]string{"required": "properties", "contains": "minContains", "items": "additionalItems"}

// besideRemoved keeps a search among undeclared properties away from those whose removal is reported.
func (h *hunt) besideRemoved(n *jsonmodel.Node, way jsonsolve.Way, within func(*jsonmodel.Node) *jsonmodel.Node) func(*jsonmodel.Node) *jsonmodel.Node {
	var removed []string
	for _, d := range h.reported {
		if way.Child != nil && strings.HasSuffix(way.Keyword, "Properties") && d.reader.node == n && strings.HasPrefix(d.rule, "PROPERTY_REMOVED") {
			removed = append(removed, d.name)
		}
	}
	if removed == nil {
		return within
	}
	without := jsonsolve.WithoutProperties(removed...)
	return func(goal *jsonmodel.Node) *jsonmodel.Node {
		return within(&jsonmodel.Node{AllOf: []*jsonmodel.Node{without, goal}})
	}
}

func classify(n *jsonmodel.Node, way jsonsolve.Way, steps []step) hazard {
	for _, outer := range steps {
		if outer.keyword == "then" || outer.keyword == "else" || outer.keyword == "patternProperties" {
			return hazardsByKeyword[outer.keyword]
		}
	}
	if way.Keyword == "oneOf" && way.Name == jsonsolve.Overlap {
		return branchesOverlap
	}
	if property := n.Property(way.Name); way.Keyword == "required" && property != nil && property.Value.Get("default") != nil {
		return defaultNotApplied
	}
	return cmp.Or(hazardsByKeyword[way.Keyword], otherwiseNarrowed)
}

func (h *hunt) add(kind hazard, steps []step, text string, outcome jsonsolve.Outcome) {
	f := compat.Finding{Rule: kind.rule, Path: pathOf(steps), Position: h.position(steps), Fix: kind.fix}
	if slices.ContainsFunc(h.found, func(other compat.Finding) bool { return other.Rule == f.Rule && other.Path == f.Path }) {
		return
	}
	if h.Direction == compat.OldReadsNew {
		f.Fix = "Keep the old schema's constraint here, so that new records still meet it."
	}
	h.illustrate(&f, text, outcome)
	verb := "can"
	if f.Example == nil {
		verb = "may"
	}
	f.Message = say("The {reader} schema "+kind.lead+", so records of the {writer} schema "+verb+" fail", h.Comparison, f.Path)
	h.found = append(h.found, f)
}
