package jsonvalidate

import (
	"bytes"
	"slices"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

func (p *pass) object(n *jsonmodel.Node, start int) int {
	additional := n.Additional
	if additional == nil && n.UnevaluatedProperties != nil {
		additional = n.UnevaluatedProperties
		if n.AppliesOthers() {
			return p.giveUp()
		}
	}
	marks, keys := len(p.marks), len(p.keys)
	p.marks = append(p.marks, make([]bool, len(n.Properties))...)
	p.budget.Steps -= (len(n.Properties) + len(n.Required)) / 16
	needsKeys := p.seekingRepeats || n.Dependencies != nil || n.PropertyCount.Min.Set ||
		len(n.RequiredPlaces) < len(n.Required) || slices.Contains(n.RequiredPlaces, -1)
	count, expected := 0, 0
	i, more := jsonscan.First(p.data, start, '}')
	for ; more; count++ {
		key, value := jsonscan.Key(p.data, i)
		if value == bad || n.PropertyNames != nil && !p.matches(n.PropertyNames, i) {
			return bad
		}
		if needsKeys {
			if len(p.keys)*valueBytes > p.limits.RecordBytes {
				return p.giveUp()
			}
			p.keys = append(p.keys, key)
		}
		// Keys mostly come in the order of the schema.
		place := expected
		if place >= len(n.Properties) || n.Properties[place].Name != string(key) {
			place = n.Place(string(key))
		}
		var declared *jsonmodel.Node
		if place >= 0 {
			declared, p.marks[marks+place], expected = n.Properties[place].Schema, true, place+1
		}
		i, more = jsonscan.Next(p.data, p.member(n, key, value, declared, additional), '}')
	}
	if i == bad || !n.PropertyCount.Holds(count) {
		return bad
	}
	for _, place := range n.RequiredPlaces {
		if place >= 0 && !p.marks[marks+place] {
			return bad
		}
	}
	if needsKeys && !p.fitsKeys(n, start, p.keys[keys:]) {
		return bad
	}
	return i
}

// member checks one value of an object against each schema that applies to its key.
func (p *pass) member(n *jsonmodel.Node, key []byte, start int, declared, additional *jsonmodel.Node) int {
	for _, entry := range n.Patterns {
		if !entry.Pattern.Match(key, p.budget) {
			continue
		}
		if declared != nil && !p.matches(declared, start) {
			return bad
		}
		declared = entry.Schema
	}
	if declared == nil {
		declared = additional
	}
	return p.value(declared, start)
}

// fitsKeys checks what depends on the set of an object's keys.
func (p *pass) fitsKeys(n *jsonmodel.Node, start int, keys [][]byte) bool {
	p.budget.Spend(4*len(keys) + len(n.Required) + len(n.Dependencies))
	slices.SortFunc(keys, bytes.Compare)
	for i := 1; i < len(keys); i++ {
		if bytes.Equal(keys[i-1], keys[i]) {
			p.giveUp()
			return false
		}
	}
	lacks := func(name string) bool {
		_, found := slices.BinarySearchFunc(keys, []byte(name), bytes.Compare)
		return !found
	}
	for _, dependency := range n.Dependencies {
		p.budget.Spend(len(dependency.Required))
		if lacks(dependency.Name) {
			continue
		}
		if slices.ContainsFunc(dependency.Required, lacks) || dependency.Schema != nil && !p.dependent(dependency.Schema, start) {
			return false
		}
	}
	return !slices.ContainsFunc(n.Required, lacks)
}

// dependent applies a schema to the object that is being checked.
func (p *pass) dependent(schema *jsonmodel.Node, start int) bool {
	p.depth--
	valid := p.nested(&jsonmodel.Node{AllOf: []*jsonmodel.Node{schema}}, start)
	p.depth++
	return valid
}

func (p *pass) array(n *jsonmodel.Node, start int) int {
	rest := n.Rest
	if rest == nil && n.UnevaluatedItems != nil {
		rest = n.UnevaluatedItems
		if n.AppliesOthers() || n.Contains != nil {
			return p.giveUp()
		}
	}
	var seen map[string]bool
	if n.UniqueItems {
		seen = map[string]bool{}
	}
	count, contained := 0, 0
	i, more := jsonscan.First(p.data, start, ']')
	for ; more; count++ {
		schema := rest
		if count < len(n.Tuple) {
			schema = n.Tuple[count]
		}
		end := p.value(schema, i)
		if end == bad || n.UniqueItems && !p.isNew(seen, p.data[i:end]) {
			return bad
		}
		if n.Contains != nil && p.sound(i) && p.matches(n.Contains, i) {
			contained++
		}
		i, more = jsonscan.Next(p.data, end, ']')
	}
	if !n.ItemCount.Holds(count) || n.Contains != nil && !n.Matches().Holds(contained) {
		return bad
	}
	return i
}

// isNew adds an item to seen, unless an equal one is there.
func (p *pass) isNew(seen map[string]bool, text []byte) bool {
	var item *jsontree.Value
	if len(seen)*valueBytes > p.limits.RecordBytes {
		p.giveUp()
	} else {
		item = p.tree(text)
	}
	if item == nil {
		return false
	}
	before := len(seen)
	seen[jsonmodel.Key(item)] = true
	return len(seen) > before
}
