package jsonmodel

import (
	"math"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// indexedProperties is the number of properties from which a map finds them faster.
const indexedProperties = 12

// keyword is one member of a subschema being loaded. Each of its methods core,
// general, scalar, array and object reports whether the keyword is one of its own.
type keyword struct {
	*loader
	n     *Node
	name  string
	value *jsontree.Value
}

func (k keyword) within(first, last Draft) bool {
	return first <= k.n.Document.Draft && k.n.Document.Draft <= last
}

func (k keyword) since(first Draft) bool { return first <= k.n.Document.Draft }

// is refuses a value of another kind.
func (k keyword) is(kind jsontree.Kind) bool {
	if k.value.Kind != kind {
		k.refuse(k.n.Document, k.value, "%q must be %s, not %s", k.name, article(kind), article(k.value.Kind))
	}
	return k.value.Kind == kind
}

// core takes the keywords that count even beside a $ref.
func (k keyword) core() bool {
	d := k.n.Document
	switch name := k.name; {
	case name == "title", name == "description", name == d.idKeyword(), name == "$schema" && k.n.Value == d.root:
		k.is(jsontree.String)
	case (name == "readOnly" || name == "writeOnly") && k.since(Draft7):
		k.is(jsontree.Bool)
	case name == "$ref":
		k.n.Ref = k.reference()
	case name == "$recursiveRef" && k.within(Draft2019, Draft2019), name == "$dynamicRef" && k.since(Draft2020):
		k.n.DynamicRef = k.reference()
	case k.since(Draft2019) && (name == "$defs" || name == "definitions" && k.n.Value == d.root):
		k.schemaMap()
	default:
		return false
	}
	return true
}

func (k keyword) general() bool {
	switch n := k.n; {
	case k.name == "type":
		k.types()
	case k.name == "enum":
		if k.is(jsontree.Array) {
			n.Enum = NewValueSet(k.value.Items...)
		}
	case k.name == "const" && k.since(Draft6):
		n.Const = NewValueSet(k.value)
	case k.name == "allOf":
		n.AllOf = k.schemaList()
	case k.name == "anyOf":
		n.AnyOf = k.schemaList()
	case k.name == "oneOf":
		n.OneOf = k.schemaList()
	case k.name == "not":
		n.Not = k.schema()
	case k.name == "if" && k.since(Draft7):
		n.If = k.schema()
	case k.name == "then" && k.since(Draft7):
		n.Then = k.schema()
	case k.name == "else" && k.since(Draft7):
		n.Else = k.schema()
	default:
		return false
	}
	return true
}

func (k keyword) scalar() bool {
	switch n := k.n; k.name {
	case "minimum":
		n.Minimum = k.number()
	case "maximum":
		n.Maximum = k.number()
	case "exclusiveMinimum":
		n.ExclusiveMinimum = k.exclusiveBound()
	case "exclusiveMaximum":
		n.ExclusiveMaximum = k.exclusiveBound()
	case "multipleOf":
		n.MultipleOf = k.number()
		if n.MultipleOf != nil && n.MultipleOf.Float == 0 {
			n.MultipleOf = nil
			k.refuse(n.Document, k.value, `"multipleOf" cannot be 0`)
		}
	case "minLength":
		n.Length.Min = k.count()
	case "maxLength":
		n.Length.Max = k.count()
	case "pattern":
		if k.is(jsontree.String) {
			n.Pattern = k.pattern(k.value.Text, k.value)
		}
	case "format":
		if k.is(jsontree.String) {
			n.Format, n.AssertsFormat = k.value.Text, !k.since(Draft2019)
			n.FormatCheck = formatCheck(n.Format, n.Document.Draft)
		}
	default:
		return false
	}
	return true
}

func (k keyword) array() bool {
	switch n := k.n; {
	case k.name == "items" && k.value.Kind == jsontree.Array && !k.since(Draft2020), k.name == "prefixItems" && k.since(Draft2019):
		n.Tuple = k.schemaList()
	case k.name == "items":
		if k.since(Draft6) || k.is(jsontree.Object) {
			n.Rest = k.schema()
		}
		if k.within(Draft2019, Draft2019) && n.Value.Get("prefixItems") != nil {
			n.AdditionalItems = n.Rest
		}
	case k.name == "additionalItems" && !k.since(Draft2020):
		n.AdditionalItems = k.schema()
	case k.name == "contains" && k.since(Draft6):
		n.Contains = k.schema()
	case k.name == "minContains" && k.since(Draft2019):
		n.ContainsCount.Min = k.count()
	case k.name == "maxContains" && k.since(Draft2019):
		n.ContainsCount.Max = k.count()
	case k.name == "unevaluatedItems" && k.since(Draft2019):
		n.UnevaluatedItems = k.schema()
	case k.name == "minItems":
		n.ItemCount.Min = k.count()
	case k.name == "maxItems":
		n.ItemCount.Max = k.count()
	case k.name == "uniqueItems":
		n.UniqueItems = k.is(jsontree.Bool) && k.value.Text == "true"
	default:
		return false
	}
	return true
}

func (k keyword) object() bool {
	switch n := k.n; {
	case k.name == "properties":
		k.properties()
	case k.name == "patternProperties":
		for _, entry := range k.schemaMap() {
			if pattern := k.pattern(entry.Name, entry.Schema.Value); pattern != nil {
				n.Patterns = append(n.Patterns, PatternProperty{pattern, entry.Schema})
			}
		}
	case k.name == "additionalProperties":
		n.Additional = k.schema()
	case k.name == "unevaluatedProperties" && k.since(Draft2019):
		n.UnevaluatedProperties = k.schema()
	case k.name == "propertyNames" && k.since(Draft6):
		n.PropertyNames = k.schema()
	case k.name == "required":
		n.Required = k.names()
	case k.name == "dependencies" && !k.since(Draft2019), (k.name == "dependentRequired" || k.name == "dependentSchemas") && k.since(Draft2019):
		k.dependencies()
	case k.name == "minProperties":
		n.PropertyCount.Min = k.count()
	case k.name == "maxProperties":
		n.PropertyCount.Max = k.count()
	default:
		return false
	}
	return true
}

func (k keyword) types() {
	names := []*jsontree.Value{k.value}
	if k.value.Kind == jsontree.Array {
		names = k.value.Items
	}
	var allowed Types
	for _, name := range names {
		if name.Kind != jsontree.String || TypeNamed(name.Text) == 0 {
			k.refuse(k.n.Document, name, "%.60s is not a type; the types are null, boolean, integer, number, string, array and object", name)
			return
		}
		allowed |= TypeNamed(name.Text)
	}
	k.n.Excluded = AllTypes &^ allowed
}

func (k keyword) schema() *Node { return k.node(k.n.Document, k.value) }

func (k keyword) schemaList() []*Node {
	if !k.is(jsontree.Array) {
		return nil
	}
	list := make([]*Node, len(k.value.Items))
	// A node takes hundreds of bytes and {} takes two, so the members that are
	// {}, true or false share one node for each of those forms.
	bare := map[string]*Node{}
	for i, item := range k.value.Items {
		if len(item.Members) > 0 || !isSchema(item) {
			list[i] = k.node(k.n.Document, item)
			continue
		}
		if bare[item.Text] == nil {
			bare[item.Text] = k.node(k.n.Document, item)
		}
		list[i] = bare[item.Text]
	}
	return list
}

func (k keyword) schemaMap() []Property {
	k.is(jsontree.Object)
	entries := make([]Property, 0, len(k.value.Members))
	for _, member := range k.value.Members {
		// Generators often give "properties" an identifier, which is no property.
		if member.Key != k.n.Document.idKeyword() || isSchema(member.Value) {
			entries = append(entries, Property{member.Key, k.node(k.n.Document, member.Value)})
		}
	}
	return entries
}

func (k keyword) properties() {
	k.n.Properties = k.schemaMap()
	if len(k.n.Properties) >= indexedProperties {
		k.n.places = make(map[string]int, len(k.n.Properties))
		for i, property := range k.n.Properties {
			k.n.places[property.Name] = i + 1
		}
	}
}

func (k keyword) dependencies() {
	k.is(jsontree.Object)
	for _, member := range k.value.Members {
		entry, dependency := k, Dependency{Name: member.Key}
		entry.value = member.Value
		if k.name == "dependentRequired" || k.name == "dependencies" && member.Value.Kind == jsontree.Array {
			dependency.Required = entry.names()
			if len(dependency.Required) == 0 {
				continue
			}
		} else {
			dependency.Schema = entry.schema()
		}
		k.n.Dependencies = append(k.n.Dependencies, dependency)
	}
}

// names reads a list of property names, without repeats.
func (k keyword) names() []string {
	k.is(jsontree.Array)
	names, seen := make([]string, 0, len(k.value.Items)), map[string]bool{}
	for _, item := range k.value.Items {
		if item.Kind != jsontree.String {
			k.refuse(k.n.Document, item, "%q lists property names, and this is %s", k.name, article(item.Kind))
		} else if !seen[item.Text] {
			names, seen[item.Text] = append(names, item.Text), true
		}
	}
	return names
}

func (k keyword) number() *Number {
	if !k.is(jsontree.Number) {
		return nil
	}
	return NewNumber(k.value.Text)
}

func (k keyword) exclusiveBound() *Number {
	if k.since(Draft6) {
		return k.number()
	}
	k.is(jsontree.Bool)
	return nil
}

func (k keyword) count() Count {
	number := k.number()
	if number == nil {
		return Count{}
	}
	if _, err := strconv.ParseInt(number.Text, 10, 32); err != nil && !k.since(Draft2019) {
		k.refuse(k.n.Document, k.value, "%q must be a whole number of at most %d", k.name, math.MaxInt32)
	}
	return Count{N: int(min(max(number.Float, math.MinInt32), math.MaxInt32)), Set: true}
}

func (k keyword) pattern(source string, at *jsontree.Value) *Pattern {
	if k.patterns[source] == nil {
		pattern, err := NewPattern(source)
		if err != nil {
			k.refuse(k.n.Document, at, "the pattern %.80q is not valid: %v", source, err)
		}
		k.patterns[source] = pattern
	}
	return k.patterns[source]
}

func (k keyword) reference() *Ref {
	if !k.is(jsontree.String) {
		return nil
	}
	ref := &Ref{URI: k.value.Text}
	k.pending = append(k.pending, pendingRef{ref: ref, document: k.n.Document, keyword: k.name, value: k.value})
	return ref
}
