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
	// Type has no branches and, unless Field is Whole, holds no other values.
	Type *Type
	// Inherited says that the tags stand on a field further out. InArray and Mixed
	// say that the way leads through an array, and that the field has other types.
	Inherited, InArray, Mixed bool
	// Recursive says that the way leads through a record that can hold itself.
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
	if whole || len(t.parts()) == 0 && t.Kind != Record {
		if at.Site != nil && s.only == nil || s.only != nil && len(at.Steps) == len(s.only) {
			at.Type = t
			s.spots = append(s.spots, at)
		}
		if !whole {
			return
		}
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
	for i := first; i < len(s.spots) && s.open[t]; i++ {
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
		at.InArray = at.InArray || t.Kind == Array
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
			inner := Spot{Steps: steps, Site: site, Field: f, Holder: t, Inherited: site != nil && site == at.Site, InArray: at.InArray}
			s.value(f.Type, inner, fullName+"."+f.Name)
		}
	}
}

// Acts reports whether a rule is ever called at the spot with a value.
func (s Spot) Acts() bool { return s.Site != nil && s.Type.Kind != Null && s.Type.Kind != Unknown }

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
