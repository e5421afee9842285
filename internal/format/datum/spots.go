package datum

import (
	"slices"
	"strings"
)

// Spot is a place in a schema where a rule acts on values.
type Spot struct {
	// Steps names the fields that lead to the place.
	Steps []string
	// Site is nil for a place that the rule passes by.
	*Site
	// Field is the last step, and Holder the record that has it.
	Field  *Field
	Holder *Type
	// Type is that of a value that holds no others, or of a record with a tagged
	// field around it, or of a Whole field.
	Type *Type
	// Inherited says that the tags stand on a field further out. Element says that
	// the value is an item of the field's array or map, and Mixed that the field has
	// other types too.
	Inherited, Element, Mixed bool
	// Recursive says that the way leads through a TopOnly record that can hold itself.
	Recursive bool
}

// Path joins the steps with dots.
func (s Spot) Path() string { return strings.Join(s.Steps, ".") }

// spotBudget is how many types a search enters before it stops entering a type
// again for each way that leads to it.
const spotBudget = 20_000

// Spots lists the selected places, in the order of the schema.
func (s *Selection) Spots() []Spot {
	search := s.search()
	search.value(s.root, Spot{}, "$")
	return search.spots
}

// At lists the places that the steps lead to, selected or not.
func (s *Selection) At(steps []string) []Spot {
	search := s.search()
	search.only = steps
	search.value(s.root, Spot{}, "$")
	return search.spots
}

// Touches reports whether the rule may change a field of the top-level record.
func (s *Selection) Touches(name string) bool {
	for _, t := range s.root.Variants() {
		i := t.index(name)
		if t.Kind != Record && s.leads[t] {
			return true
		}
		if i < 0 {
			continue
		}
		if _, enter := s.enterAt(t, i, []byte("$."+name), nil); enter {
			return true
		}
	}
	return false
}

type spotSearch struct {
	*Selection
	only  []string
	spots []Spot
	// open holds the types on the way, with true for those that were met again.
	open    map[*Type]bool
	entered map[*Type]bool
	budget  int
}

func (s *Selection) search() *spotSearch {
	return &spotSearch{Selection: s, open: map[*Type]bool{}, entered: map[*Type]bool{}, budget: spotBudget}
}

// value searches a type. The full name is the one that a JSON field has there.
func (s *spotSearch) value(t *Type, at Spot, fullName string) {
	whole := at.Site != nil && at.Field.Whole && s.Tagged()
	simple := t.Kind != Record && t.Elem == nil && t.Branches == nil
	wanted := at.Site != nil && (simple || whole || t.Kind == Record && s.Tagged() && !at.Inherited)
	if s.only != nil {
		wanted = len(at.Steps) == len(s.only) && (simple || whole)
	}
	if wanted {
		at.Type = t
		s.spots = append(s.spots, at)
	}
	if simple {
		return
	}
	if whole {
		at.Site = nil
	}
	if _, isOpen := s.open[t]; isOpen {
		s.open[t] = true
		return
	}
	s.budget--
	if s.budget < 0 && s.entered[t] || len(s.open) == maxNesting {
		return
	}
	s.entered[t], s.open[t] = true, false
	first := len(s.spots)
	s.parts(t, at, fullName)
	for i := first; i < len(s.spots) && s.open[t] && t.TopOnly; i++ {
		s.spots[i].Recursive = true
	}
	delete(s.open, t)
}

func (s *spotSearch) parts(t *Type, at Spot, fullName string) {
	at.Mixed = at.Mixed || t.Mixed()
	for _, branch := range t.Branches {
		s.value(branch, at, fullName)
	}
	if t.Elem != nil {
		at.Element = true
		s.value(t.Elem, at, fullName+"[0]")
	}
	for i, f := range t.Fields {
		if s.only != nil && (len(at.Steps) == len(s.only) || s.only[len(at.Steps)] != f.Name) {
			continue
		}
		site, enter := s.records[t][i].Enter(at.Site)
		if f.FullName == "" {
			site, enter = s.enterAt(t, i, []byte(fullName+"."+f.Name), at.Site)
		}
		if enter || s.only != nil {
			steps := append(slices.Clip(at.Steps), f.Name)
			inner := Spot{Steps: steps, Site: site, Field: f, Holder: t, Inherited: site != nil && site == at.Site}
			s.value(f.Type, inner, fullName+"."+f.Name)
		}
	}
}

// Acts reports whether a rule is ever called at the spot with a value.
func (s Spot) Acts() bool {
	return s.Site != nil && s.Type.Kind != Null && s.Type.Kind != Unknown && (s.Type.Kind != Record || s.Field.Whole)
}

// In reports whether a record has a value other than null at the spot.
func (s Spot) In(value any) bool { return holds(value, s.Steps) }

func holds(value any, steps []string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, steps) })
	case Map:
		return slices.ContainsFunc(value, func(entry Entry) bool { return holds(entry.Value, steps) })
	case Object:
		if len(steps) > 0 {
			field, _, _ := value.Get(steps[0]) // A field that cannot be read is nil.
			return value.Has(steps[0]) && holds(field, steps[1:])
		}
	}
	return value != nil && len(steps) == 0
}

// Lost lists the places that before selects, and that after still has but does not select.
func Lost(before, after *Selection) []Spot {
	var lost []Spot
	for _, spot := range before.Spots() {
		if !spot.Acts() || len(lost) > 0 && lost[len(lost)-1].Path() == spot.Path() {
			continue
		}
		if now := after.At(spot.Steps); len(now) > 0 && !slices.ContainsFunc(now, Spot.Acts) {
			lost = append(lost, spot)
		}
	}
	return lost
}
