package jsonschema

import (
	"strconv"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// model says what an object or array makes of entries that it does not declare.
type model struct {
	// closed is set, or schema, or neither.
	closed bool
	schema *jsonmodel.Node
	// unevaluated counts only if neither is.
	unevaluated *jsonmodel.Node
	patterns    []jsonmodel.PatternProperty
}

func newModel(additional, unevaluated *jsonmodel.Node) model {
	m := model{closed: additional.IsLiteral(false), unevaluated: unevaluated}
	if !m.closed && !additional.IsLiteral(true) {
		m.schema = additional
	}
	return m
}

func objectModel(n *jsonmodel.Node) model {
	m := newModel(n.Additional, n.UnevaluatedProperties)
	m.patterns = n.Patterns
	return m
}

// arrayModel also returns the schema that all items share, if there is one.
func arrayModel(n *jsonmodel.Node) (m model, allItems *jsonmodel.Node) {
	switch {
	case n.Tuple != nil && (len(n.Tuple) > 0 || !modern(n)):
		return newModel(n.Rest, n.UnevaluatedItems), nil
	case !modern(n) && n.Rest != nil && n.AdditionalItems.IsLiteral(false):
		return model{}, n.Rest // Beside a schema for all items, false closes nothing.
	case !modern(n):
		return newModel(n.AdditionalItems, nil), n.Rest
	case n.Rest.IsLiteral(true) || n.Rest.IsLiteral(false):
		return newModel(n.Rest, n.UnevaluatedItems), nil
	}
	return newModel(nil, n.UnevaluatedItems), n.Rest
}

func (c *comparer) isOpen(m model) bool {
	return !m.closed && m.schema == nil && len(m.patterns) == 0 && (m.unevaluated == nil || c.shapes.of(m.unevaluated).acceptsAll())
}

// cover returns the schema that a partially open model has for a name, or nil.
func (c *comparer) cover(m model, name string) *jsonmodel.Node {
	for _, entry := range m.patterns {
		if entry.Pattern.Match([]byte(name), c.budget) {
			return entry.Schema
		}
	}
	if m.schema != nil || m.closed || m.unevaluated == nil || m.unevaluated.IsLiteral(false) || c.shapes.of(m.unevaluated).acceptsAll() {
		return m.schema
	}
	return m.unevaluated
}

// removed judges a property or item that only the writer declares.
func (d *differ) removed(noun string, at step, written *jsonmodel.Node, reader model) {
	if d.isOpen(reader) {
		return
	}
	switch cover := d.cover(reader, at.name); {
	case cover == nil && !written.IsLiteral(false):
		d.add(noun+"_REMOVED_FROM_CLOSED_CONTENT_MODEL", at)
	case cover != nil && !d.descend(at, written, cover):
		d.add(noun+"_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL", at)
	}
}

// added judges a property or item that only the reader declares. It reports
// whether the writer's model is open, and then leaves the rule to its caller.
func (d *differ) added(noun string, at step, read *jsonmodel.Node, writer model) (open bool) {
	if d.isOpen(writer) {
		return true
	}
	if cover := d.cover(writer, at.name); cover != nil && !d.descend(at, cover, read) {
		d.add(noun+"_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL", at)
	}
	return false
}

// models compares the additional and unevaluated keywords for Properties or Items.
func (d *differ) models(noun, ruleNoun string, writer, reader model) {
	switch at := (step{keyword: "additional" + noun}); {
	case writer.closed:
	case reader.closed:
		d.add("ADDITIONAL_"+ruleNoun+"_REMOVED", at)
	case reader.schema == nil:
	case writer.schema == nil:
		d.add("ADDITIONAL_"+ruleNoun+"_NARROWED", at)
	default:
		d.descend(at, writer.schema, reader.schema)
	}
	switch at, w, r := (step{keyword: "unevaluated" + noun}), writer.unevaluated, reader.unevaluated; {
	case r == nil || w.IsLiteral(false):
	case r.IsLiteral(false):
		d.add("UNEVALUATED_"+ruleNoun+"_REMOVED", at)
	case w == nil || d.shapes.of(w).acceptsAll() && !d.shapes.of(r).acceptsAll():
		d.add("UNEVALUATED_"+ruleNoun+"_NARROWED", at)
	default:
		d.descend(at, w, r)
	}
}

func (d *differ) objects() {
	w, r := d.writer.node, d.reader.node
	if !d.budget.Spend(len(w.Properties) + len(r.Properties) + len(w.Required) + len(r.Required)) {
		return
	}
	writer, reader := objectModel(w), objectModel(r)
	wasRequired, isRequired := setOf(w.Required), setOf(r.Required)
	for _, name := range r.Required {
		if read := r.Property(name); !wasRequired[name] && read != nil && w.Property(name) != nil && !d.shapes.of(read).hasDefault {
			d.add("REQUIRED_ATTRIBUTE_ADDED", step{"required", name})
		}
	}
	for _, property := range w.Properties {
		if at, read := (step{"properties", property.Name}), r.Property(property.Name); read != nil {
			d.descend(at, property.Schema, read)
		} else {
			d.removed("PROPERTY", at, property.Schema, reader)
		}
	}
	for _, property := range r.Properties {
		if w.Property(property.Name) == nil {
			d.addedProperty(property, isRequired[property.Name], writer)
		}
	}
	d.dependencies()
	d.models("Properties", "PROPERTIES", writer, reader)
	d.span("Properties", "PROPERTIES", w.PropertyCount, r.PropertyCount)
}

func (d *differ) addedProperty(property jsonmodel.Property, required bool, writer model) {
	at, read := step{"properties", property.Name}, d.shapes.of(property.Schema)
	switch open := d.added("PROPERTY", at, property.Schema, writer); {
	case !open && required && !read.hasDefault:
		d.add("REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL", at)
	case !open || read.acceptsAll():
	case !required:
		d.add("OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL", at)
	case read.hasDefault:
		d.add("REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL", at)
	default:
		d.add("REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL", at)
	}
}

func (d *differ) dependencies() {
	lists, subschemas := map[string][]string{}, map[string]*jsonmodel.Node{}
	for _, written := range d.writer.node.Dependencies {
		d.budget.Spend(1 + len(written.Required))
		if written.Schema != nil {
			subschemas[written.Name] = written.Schema
		} else {
			lists[written.Name] = written.Required
		}
	}
	for _, read := range d.reader.node.Dependencies {
		d.budget.Spend(1 + len(read.Required))
		switch at, list := (step{"dependencies", read.Name}), lists[read.Name]; {
		case read.Schema != nil && subschemas[read.Name] == nil:
			d.add("DEPENDENCY_SCHEMA_ADDED", at)
		case read.Schema != nil:
			d.descend(at, subschemas[read.Name], read.Schema)
		case list == nil:
			d.add("DEPENDENCY_ARRAY_ADDED", at)
		case isSubset(read.Required, list):
		case isSubset(list, read.Required):
			d.add("DEPENDENCY_ARRAY_EXTENDED", at)
		default:
			d.add("DEPENDENCY_ARRAY_CHANGED", at)
		}
	}
}

func (d *differ) arrays() {
	w, r := d.writer.node, d.reader.node
	if !d.budget.Spend(len(w.Tuple) + len(r.Tuple)) {
		return
	}
	writer, written := arrayModel(w)
	reader, read := arrayModel(r)
	if read != nil && written == nil {
		d.add("SCHEMA_ADDED", step{keyword: "items"})
	} else if read != nil {
		d.descend(step{keyword: "items"}, written, read)
	}
	for i := range max(len(w.Tuple), len(r.Tuple)) {
		switch at := (step{"items", strconv.Itoa(i)}); {
		case i >= len(r.Tuple):
			d.removed("ITEM", at, w.Tuple[i], reader)
		case i < len(w.Tuple):
			d.descend(at, w.Tuple[i], r.Tuple[i])
		case d.added("ITEM", at, r.Tuple[i], writer) && !d.shapes.of(r.Tuple[i]).acceptsAll():
			d.add("ITEM_ADDED_TO_OPEN_CONTENT_MODEL", at)
		}
	}
	d.models("Items", "ITEMS", writer, reader)
	d.span("Items", "ITEMS", w.ItemCount, r.ItemCount)
	if r.UniqueItems && !w.UniqueItems {
		d.add("UNIQUE_ITEMS_ADDED", step{keyword: "uniqueItems"})
	}
	d.span("Contains", "CONTAINS", containsCount(d.writer), containsCount(d.reader))
}

// containsCount returns minContains and maxContains as Confluent sees them. The
// older drafts do not know the two, yet it compares them there as well.
func containsCount(s *shape) jsonmodel.Span {
	switch {
	case !modern(s.node):
		return s.containsCount
	case s.node.Contains != nil:
		return s.node.Matches()
	}
	return jsonmodel.Span{}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func isSubset(names, of []string) bool {
	set := setOf(of)
	for _, name := range names {
		if !set[name] {
			return false
		}
	}
	return true
}
