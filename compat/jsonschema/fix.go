package jsonschema

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
)

// remedy is a fix for a new reader and one for a new writer. Each may hold %q for the entry's name.
type remedy struct{ backward, forward string }

var (
	optionalAgain = remedy{"Take %q out of required.", "Keep %q required for as long as consumers use the old schema."}
	keepTypes     = remedy{"Allow the old type as well, with a list of types or anyOf, or put the new type in a new property.", "Keep the old type, and put values of the new type in a new property."}
	keepValues    = remedy{"Keep the values that were allowed before; adding values is safe.", "Write only values that the old schema lists, or add the new ones for consumers first."}
	keepTuple     = remedy{"Keep the tuple's items as they were.", "Keep the tuple's items as they were."}
	addedToOpened = remedy{
		`Old records may hold %q with any value, so choose: declare it without constraints ({}); set compatibilityPolicy to LENIENT if no producer has used the name; use the level FORWARD and upgrade producers first; or start a new subject with "additionalProperties": false, where optional properties can be added freely.`,
		`Keep %q declared, as an open object could otherwise hold any value under that name, or set compatibilityPolicy to LENIENT if no producer will reuse the name.`,
	}
	keepProperty = remedy{
		"Keep %q as an optional property, since old records may hold it.",
		"The old schema refuses %q: use the level BACKWARD and upgrade consumers first, or set compatibilityPolicy to LENIENT if they do not validate.",
	}
)

var remedies = map[string]remedy{
	"REQUIRED_ATTRIBUTE_ADDED":                        optionalAgain,
	"REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL": optionalAgain,
	"REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL": {
		"Take %q out of required, and either declare it without constraints ({}) or set compatibilityPolicy to LENIENT.", optionalAgain.forward,
	},
	"OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL":              addedToOpened,
	"REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL": addedToOpened,
	"PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": {
		"Let %q accept everything that the old schema allowed under that name.", "Keep %q declared as it was.",
	},
	"PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL":                   keepProperty,
	"PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": keepProperty,

	"TYPE_CHANGED":        keepTypes,
	"TYPE_NARROWED":       {"Keep the type number.", "Keep the type integer, and put fractions in a new property."},
	"ENUM_ARRAY_NARROWED": keepValues, "ENUM_ARRAY_CHANGED": keepValues,
	"SUM_TYPE_NARROWED":     {"Keep every alternative of the old schema.", "Add the alternative for consumers first, under the level BACKWARD."},
	"PRODUCT_TYPE_EXTENDED": {"Leave out the added constraint or allOf member.", "Keep every constraint and allOf member of the old schema."},
	"COMBINED_TYPE_CHANGED": {"Combine the subschemas as the old schema does, or with anyOf.", "Combine the subschemas as the old schema does."},
	"COMBINED_TYPE_SUBSCHEMAS_CHANGED": {
		"Keep a compatible counterpart for each old subschema, and add new ones beside them.", "Keep each subschema within one of the old schema's.",
	},

	"ITEM_ADDED_TO_OPEN_CONTENT_MODEL": keepTuple, "ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": keepTuple,
	"ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL": keepTuple, "ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": keepTuple,
}

// fix says in one sentence what to change.
func (c change) fix(d located) string {
	proposed, old := c.sides(d.writer.node, d.reader.node)
	if keyword := listingAdded(d.difference); keyword != "" {
		d.step = step{keyword: keyword}
	} else if r, ok := remedies[d.rule]; ok {
		sentence := r.backward
		if c.Direction == compat.OldReadsNew {
			sentence = r.forward
		}
		return strings.Replace(sentence, "%q", fmt.Sprintf("%.80q", d.name), 1)
	}
	keyword, value := writtenAs(old.Value, d.step)
	if value == nil {
		keyword, _ = writtenAs(proposed.Value, d.step)
		return fmt.Sprintf("Leave out %s here, as the old schema does.", keyword)
	}
	if text := value.String(); len(text) <= 60 {
		return fmt.Sprintf("Keep %s at %s, as in the old schema.", keyword, text)
	}
	return fmt.Sprintf("Keep %s as it is in the old schema.", keyword)
}

// writtenAs returns the keyword that a step stands for in a schema, and its value or nil.
func writtenAs(schema *jsontree.Value, at step) (string, *jsontree.Value) {
	for _, keyword := range at.keywords() {
		if value := schema.Get(keyword); value != nil && (at.keyword != "additionalItems" || value.Kind != jsontree.Array) {
			return keyword, value
		}
	}
	return at.keyword, nil
}

// listingAdded returns "enum" or "const" if only the reader has that, and the types stayed as they were.
func listingAdded(d difference) string {
	w, r := d.writer.node, d.reader.node
	switch {
	case d.keyword != "" || w.Excluded != r.Excluded || w.Enum != nil || w.Const != nil:
	case r.Enum != nil:
		return "enum"
	case r.Const != nil:
		return "const"
	}
	return ""
}
