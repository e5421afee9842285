package datum

import (
	"fmt"
	"slices"
	"strings"
)

// Checks finds the values that a schema's inline rules apply to. It is safe for
// concurrent use.
type Checks struct {
	records Records
	leads   map[*Type]bool
}

// NewChecks returns nil if the schema has no inline rules.
func NewChecks(records Records) *Checks {
	leads := leadingTo(records.Type(), func(t *Type) bool {
		return len(t.Checks) > 0 || slices.ContainsFunc(t.Fields, func(f *Field) bool { return len(f.Checks) > 0 })
	})
	if len(leads) == 0 {
		return nil
	}
	return &Checks{records, leads}
}

// All calls yield for each inline rule, with the type of the values that it gets.
func (c *Checks) All(yield func(*Check, *Type)) {
	for _, t := range c.records.Type().Reachable() {
		for i := range t.Checks {
			yield(&t.Checks[i], t)
		}
		for _, f := range t.Fields {
			for i := range f.Checks {
				yield(&f.Checks[i], f.Type)
			}
		}
	}
}

// Walk calls visit for each inline rule and each value of body that it applies to,
// nulls excepted. The path is "" for the record itself. An error ends the walk.
func (c *Checks) Walk(body []byte, visit func(check *Check, path string, value any) error) error {
	value, err := c.records.Open(body)
	if err != nil {
		return err
	}
	w := checkWalk{Checks: c, visit: visit, work: baseWork + byteWork*len(body)}
	return w.value(c.records.Type(), "", value, 0)
}

type checkWalk struct {
	*Checks
	visit func(check *Check, path string, value any) error
	work  int
}

func (w *checkWalk) apply(checks []Check, path string, value any) error {
	for i := range checks {
		if err := w.visit(&checks[i], strings.TrimPrefix(path, "."), value); err != nil {
			return err
		}
	}
	return nil
}

func (w *checkWalk) value(t *Type, path string, value any, nesting int) error {
	if value == nil || !w.leads[t] {
		return nil
	}
	w.work--
	if w.work < 0 || nesting == maxNesting {
		return errTangled
	}
	err := w.apply(t.Checks, path, value)
	enter := func(t *Type, step string, value any) {
		if err == nil {
			err = w.value(t, path+step, value, nesting+1)
		}
	}
	for _, branch := range w.branches(t, value) {
		enter(branch, "", value)
	}
	if items, ok := value.([]any); ok && t.Kind == Array {
		for i, item := range items {
			enter(t.Elem, fmt.Sprintf("[%d]", i), item)
		}
	}
	if entries, ok := value.(Map); ok && t.Kind == Mapping {
		for _, entry := range entries {
			enter(t.Elem, fmt.Sprintf("[%q]", fmt.Sprint(entry.Key)), entry.Value)
		}
	}
	object, ok := value.(Object)
	for _, f := range t.Fields {
		if err != nil || !ok || f.Optional && !object.Has(f.Name) {
			continue
		}
		var field any
		field, _, err = object.Get(f.Name)
		if err == nil && field != nil {
			err = w.apply(f.Checks, path+"."+f.Name, field)
		}
		enter(f.Type, "."+f.Name, field)
	}
	return err
}

// branches returns those of a type's branches that a value has.
func (w *checkWalk) branches(t *Type, value any) []*Type {
	if t.Branches == nil {
		return nil
	}
	if _, isJSON := w.records.(*JSON); isJSON {
		text, _ := AppendJSON(nil, value) // The value came from JSON.
		return t.matching(text, &w.work)
	}
	// Only an Avro union is left. It has at most one array and one map, and its
	// other branches have no rules unless they are records.
	return slices.DeleteFunc(slices.Clone(t.Branches), func(branch *Type) bool {
		object, ok := value.(Object)
		return branch.Kind == Record && (!ok || object.Type() != branch)
	})
}
