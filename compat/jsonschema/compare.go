package jsonschema

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

const (
	// compareSteps bounds one comparison, over all its passes.
	compareSteps = 4_000_000
	// pairSteps is the price of a pair of subschemas, which stays in memory.
	pairSteps = 8
	// compareDepth bounds a chain of references.
	compareDepth = 4096
	// maxFindings bounds what is reported, as a diamond repeats a difference on every path.
	maxFindings = 200
	usualPath   = 1000
)

// step names a keyword of a node, and for properties, required, dependencies and
// tuple items the entry within it.
type step struct{ keyword, name string }

// difference is an incompatibility between two shapes, or leads to some.
type difference struct {
	// rule is "" if the difference only leads to inner.
	rule           string
	writer, reader *shape
	// step is zero if the difference concerns the two shapes as a whole.
	step
	// inner holds the differences between the subschemas at step.
	inner []difference
	// cause holds what is wrong inside combined shapes, which Confluent does not report.
	cause []difference
}

type pair struct{ writer, reader *shape }

// comparer applies Confluent's rules. It keeps only incompatible differences.
type comparer struct {
	shapes  shapes
	lenient bool
	budget  *jsonmodel.Budget
	// done holds this pass's results, and earlier those of the pass before.
	done, earlier map[pair][]difference
	// open holds the pairs being compared; true once a cycle assumed one compatible.
	open map[pair]bool
	// misled is set when such an assumption proves false.
	misled bool
}

// compare returns the differences that keep reader from reading writer.
func compare(writer, reader *jsonmodel.Node, policy compat.Policy) ([]difference, error) {
	c := &comparer{shapes: shapes{}, lenient: policy == compat.PolicyLenient, budget: &jsonmodel.Budget{Steps: compareSteps}, open: map[pair]bool{}}
	for {
		c.earlier, c.done, c.misled = c.done, map[pair][]difference{}, false
		differences := c.nodes(writer, reader)
		if c.budget.Err != nil {
			return nil, fmt.Errorf("%w: %w", compat.ErrTooComplex, c.budget.Err)
		}
		if !c.misled {
			return differences, nil
		}
		for p, found := range c.earlier {
			if len(c.done[p]) == 0 {
				c.done[p] = found
			}
		}
	}
}

func (c *comparer) nodes(writer, reader *jsonmodel.Node) []difference {
	return c.pair(c.shapes.of(writer), c.shapes.of(reader))
}

func (c *comparer) pair(writer, reader *shape) []difference {
	p := pair{c.shapes.resolved(writer), c.shapes.resolved(reader)}
	if found, ok := c.done[p]; !c.budget.Spend(1) || ok {
		return found
	}
	if _, cycle := c.open[p]; cycle {
		c.open[p] = len(c.earlier[p]) == 0
		return c.earlier[p]
	}
	if len(c.open) >= compareDepth {
		c.budget.Stop(fmt.Errorf("references nest deeper than the limit of %d", compareDepth))
		return nil
	}
	c.open[p] = false
	d := differ{comparer: c, writer: p.writer, reader: p.reader}
	d.run()
	c.budget.Spend(pairSteps * (1 + len(d.found)))
	c.misled = c.misled || c.open[p] && len(d.found) > 0
	delete(c.open, p)
	c.done[p] = d.found
	return d.found
}

// differ collects the differences of one pair.
type differ struct {
	*comparer
	writer, reader *shape
	found          []difference
}

func (d *differ) add(rule string, at step) {
	if !d.lenient || !rules[rule].lenient {
		d.found = append(d.found, difference{rule: rule, writer: d.writer, reader: d.reader, step: at})
	}
}

// addBecause adds a rule that concerns the shapes as a whole.
func (d *differ) addBecause(rule string, cause []difference) {
	d.found = append(d.found, difference{rule: rule, writer: d.writer, reader: d.reader, cause: cause})
}

// descend compares two subschemas and reports whether they are compatible.
func (d *differ) descend(at step, writer, reader *jsonmodel.Node) bool {
	inner := d.nodes(writer, reader)
	if len(inner) > 0 {
		d.found = append(d.found, difference{writer: d.writer, reader: d.reader, step: at, inner: inner})
	}
	return len(inner) == 0
}

func (d *differ) run() {
	writer, reader := d.writer, d.reader
	switch {
	case writer.combined() && reader.combined():
		d.combinations()
	case writer.kind != reader.kind:
		d.differentKinds()
	case reader.kind == kindString:
		d.strings()
	case reader.kind == kindNumber:
		d.numbers()
	case reader.kind == kindEnum:
		d.enums()
	case reader.kind == kindConst:
		if len(d.missingValues(writer.node.Const, reader.node.Const)) > 0 {
			d.add("ENUM_ARRAY_CHANGED", step{keyword: "const"})
		}
	case reader.kind == kindNot:
		if len(d.nodes(reader.node.Not, writer.node.Not)) > 0 {
			d.add("NOT_TYPE_EXTENDED", step{keyword: "not"})
		}
	case reader.kind == kindObject:
		d.objects()
	case reader.kind == kindArray:
		d.arrays()
	}
}

// differentKinds lets one member of a combined shape stand for it.
func (d *differ) differentKinds() {
	writer, reader := d.writer, d.reader
	var candidates []pair
	if reader.combined() && (len(reader.members) == 1 || reader.kind != kindAllOf) {
		for _, member := range reader.members {
			candidates = append(candidates, pair{writer, member})
		}
	} else if writer.combined() && (len(writer.members) == 1 || writer.kind == kindAllOf) {
		for _, member := range writer.members {
			candidates = append(candidates, pair{member, reader})
		}
	}
	for _, candidate := range candidates {
		if len(d.pair(candidate.writer, candidate.reader)) == 0 {
			return
		}
	}
	if writer.kind != kindFalse && !reader.acceptsAll() && (!writer.connectBytes || !reader.connectBytes) {
		d.addBecause("TYPE_CHANGED", d.nearest(candidates))
	}
}

// nearest returns the differences of the most alike pair of one kind, if there is one.
func (d *differ) nearest(candidates []pair) []difference {
	var best []difference
	for _, candidate := range candidates {
		if d.shapes.resolved(candidate.writer).kind != d.shapes.resolved(candidate.reader).kind {
			continue
		}
		if found := d.pair(candidate.writer, candidate.reader); len(found) > 0 && (best == nil || len(found) < len(best)) {
			best = found
		}
	}
	return best
}

// located is a difference with the way to it.
type located struct {
	difference
	// route holds the differences that lead here from the root.
	route []difference
}

// flatten lists the first differences with a rule, depth first.
func flatten(differences, route []difference, into []located) []located {
	for _, d := range differences {
		// Long paths count as several findings.
		if len(into) >= maxFindings || len(into) > 0 && len(into)*into[len(into)-1].size() > maxFindings*usualPath {
			break
		}
		if d.rule == "" {
			into = flatten(d.inner, append(route, d), into)
		} else {
			into = append(into, located{d, slices.Clone(route)})
		}
	}
	return into
}

// path returns the place as Confluent writes it.
func (l located) path() string { return pathOf(l.steps()) }

// size is about the length of the path.
func (l located) size() int {
	size := len(l.name)
	for _, d := range l.route {
		size += len(d.keyword) + len(d.name)
	}
	return size
}

func (l located) steps() []step {
	steps := make([]step, 0, len(l.route)+1)
	for _, d := range l.route {
		steps = append(steps, d.step)
	}
	return append(steps, l.step)
}

func pathOf(steps []step) string {
	path := []byte("#")
	for _, s := range steps {
		if s.keyword != "" {
			path = append(append(path, '/'), s.keyword...)
		}
		if s.name != "" {
			path = append(append(path, '/'), s.name...)
		}
	}
	if len(path) == 1 {
		return "#/"
	}
	return string(path)
}
