package jsonschema

import (
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// Repair edits the new schema's own text, and leaves its layout alone.
func (Checker) Repair(comparison compat.Comparison) string {
	c, err := newChange(comparison)
	if err != nil {
		return ""
	}
	differences, _ := c.differences(c.Policy) // without them, there is nothing to repair
	proposed, _ := c.sides(c.writer, c.reader)
	e := newEditor(proposed.Document.Text)
	for _, d := range differences {
		for _, origin := range d.origins() {
			if n, old := c.sides(origin.writer.node, origin.reader.node); n.Document == proposed.Document && old.Value != nil {
				patch{e, origin.difference, routeTo(proposed.Value, n.Value), n, old, c.Direction == compat.NewReadsOld}.apply()
			}
		}
	}
	// A text that needs more edits than the editor will make is not worth another round.
	if e.text == proposed.Document.Text || e.bytesLeft <= 0 {
		return ""
	}
	return e.text
}

// patch is the repair of one difference.
type patch struct {
	*editor
	difference
	// at leads from the root of the new schema to proposed.
	at            []string
	proposed, old *jsonmodel.Node
	backward      bool
}

func (m patch) in(keys ...string) []string { return slices.Concat(m.at, keys) }

func (m patch) apply() {
	switch listing := listingAdded(m.difference); {
	case listing != "":
		m.restore(listing)
	case m.keyword == "required":
		m.repairRequired()
	case m.keyword == "properties":
		m.repairProperty()
	case m.keyword == "enum" && m.backward:
		for _, value := range missingValues(m.old.Enum, m.proposed.Enum) {
			m.addItem(m.in("enum"), value)
		}
	case m.keyword != "":
		m.restore(m.keywords()...)
	case m.rule == "TYPE_NARROWED":
		m.restore("type")
	case m.backward:
		m.keepAlternatives()
	}
}

// restore makes keywords what they are in the old schema.
func (m patch) restore(keywords ...string) {
	for _, keyword := range keywords {
		m.set(m.at, keyword, m.old.Value.Get(keyword))
	}
}

func (m patch) repairRequired() {
	name := &jsontree.Value{Kind: jsontree.String, Text: m.name}
	switch {
	case m.backward:
		m.removeItem(m.in("required"), name)
		if required := m.find(m.in("required")); required != nil && len(required.Items) == 0 {
			m.set(m.at, "required", nil)
		}
	case slices.Contains(m.old.Required, m.name):
		m.ensure(m.at, "required", jsontree.Array)
		m.addItem(m.in("required"), name)
	}
}

func (m patch) repairProperty() {
	if kept := m.old.Property(m.name); kept != nil {
		m.ensure(m.at, "properties", jsontree.Object)
		m.set(m.in("properties"), m.name, kept.Value)
		if !m.backward {
			m.repairRequired()
		}
		return
	}
	if !m.backward {
		return
	}
	m.repairRequired()
	if strings.HasSuffix(m.rule, "_TO_OPEN_CONTENT_MODEL") {
		annotations := &jsontree.Value{Kind: jsontree.Object}
		for _, member := range m.proposed.Property(m.name).Value.Members {
			if slices.Contains([]string{"title", "description", "default", "examples", "$comment"}, member.Key) {
				annotations.Members = append(annotations.Members, member)
			}
		}
		m.set(m.in("properties"), m.name, annotations)
	}
}

// keepAlternatives lets a new reader take the old types and alternatives as well.
func (m patch) keepAlternatives() {
	if own, old := typeNames(m.proposed), typeNames(m.old); own != nil && old != nil && m.proposed.Excluded&m.old.Types() != 0 {
		types := &jsontree.Value{Kind: jsontree.Array}
		for i, name := range slices.Concat(own, old) {
			if i < len(own) || m.proposed.Excluded&jsonmodel.TypeNamed(name) != 0 {
				types.Items = append(types.Items, &jsontree.Value{Kind: jsontree.String, Text: name})
			}
		}
		m.set(m.at, "type", types)
	}
	if keyword := m.writer.keyword; m.rule == "SUM_TYPE_NARROWED" && keyword == m.reader.keyword && keyword != "type" && keyword != "" {
		for _, alternative := range m.old.Value.Get(keyword).Items {
			m.addItem(m.in(keyword), alternative)
		}
	}
}
