// Package jsontest makes random JSON Schemas and documents for property tests.
// Both draw on a few names and values, so that documents often fit.
package jsontest

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
)

type object = map[string]any

var (
	names    = []string{"a", "b", "c", "x1"}
	patterns = []string{"^x", "^[ab]$", "b", "^.?$"}
	types    = []string{"null", "boolean", "integer", "number", "string", "array", "object"}
	numbers  = []json.Number{"-1", "0", "0.5", "1", "1.0", "2", "2.5", "3", "6", "1e1"}
	texts    = []string{"", "a", "b", "ab", "x1", "é\n", "abcd", "192.0.2.1"}
)

// Generator makes schemas of draft 7, or of 2020-12 if Modern is set.
type Generator struct {
	*rand.Rand
	Modern bool
}

// New returns the generator for a seed; odd ones are modern.
func New(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 7)), seed%2 == 1} }

func pick[T any](g Generator, list []T) T { return list[g.IntN(len(list))] }

func some[T any](g Generator, most int, one func() T) []T {
	list := make([]T, 1+g.IntN(most))
	for i := range list {
		list[i] = one()
	}
	return list
}

func (g Generator) distinct(from []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(some(g, 3, func() string { return pick(g, from) }))))
}

func (g Generator) entries(keys []string, value func() any) object {
	entries := object{}
	for _, key := range g.distinct(keys) {
		entries[key] = value()
	}
	return entries
}

func encode(value any) string {
	text, _ := json.Marshal(value) // these values always encode
	return string(text)
}

// Document returns a small JSON text.
func (g Generator) Document() string { return encode(g.value(2)) }

func (g Generator) value(depth int) any {
	inner := func() any { return g.value(depth - 1) }
	switch g.IntN(6 + 4*min(depth, 1)) {
	case 0:
		return pick(g, []any{nil, true, false})
	case 1, 2:
		return pick(g, numbers)
	case 3, 4:
		return pick(g, texts)
	case 5:
		return pick(g, []any{[]any{}, object{}})
	case 6:
		return some(g, 4, inner)
	}
	return g.entries(append(names, "zz"), inner)
}

// Pair returns a schema, and the same after a change or two.
func (g Generator) Pair() (before, after string) {
	var nodes []object
	root, shared := g.object(2, &nodes, true), g.object(1, &nodes, false)
	root["$schema"], root["$defs"] = "http://json-schema.org/draft-07/schema#", object{"shared": shared}
	if g.Modern {
		root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	}
	before = encode(root)
	for range 1 + g.IntN(2) {
		node := pick(g, nodes)
		if keys := slices.Sorted(maps.Keys(node)); len(keys) > 0 && g.IntN(3) == 0 {
			if key := pick(g, keys); key[0] != '$' {
				delete(node, key)
			}
		} else {
			g.addKeyword(node, 1, new([]object), false)
		}
	}
	return before, encode(root)
}

// object adds each schema that it makes to nodes. Only below a property or item
// does a schema refer to the root, so that no reference loops in place.
func (g Generator) object(depth int, nodes *[]object, mayShare bool) object {
	schema := object{}
	*nodes = append(*nodes, schema)
	if g.IntN(2) == 0 {
		schema["type"] = pick(g, append(types, "object", "object", "array"))
	}
	for range g.IntN(3) + depth/2 {
		g.addKeyword(schema, depth, nodes, mayShare)
	}
	return schema
}

func (g Generator) addKeyword(schema object, depth int, nodes *[]object, mayShare bool) {
	sub := func() any {
		switch roll := g.IntN(10); {
		case roll == 0:
			return g.IntN(3) == 0
		case roll == 1 && mayShare:
			return object{"$ref": "#/$defs/shared"}
		}
		return g.object(depth-1, nodes, mayShare)
	}
	child := func() any {
		if g.IntN(10) == 0 {
			return object{"$ref": "#"}
		}
		return sub()
	}
	switch roll := g.IntN(3); {
	case depth <= 0 || roll == 0:
		g.addAssertion(schema)
	case roll == 1 && g.IntN(3) > 0:
		g.addCombination(schema, sub)
	default:
		g.addChildren(schema, child)
	}
}

func (g Generator) addAssertion(schema object) {
	switch g.IntN(11) {
	case 0:
		schema["type"] = g.distinct(types)
	case 1:
		schema["enum"] = []any{pick(g, texts), pick(g, numbers), pick(g, []any{nil, true, []any{}, object{"a": 1}})}[g.IntN(3):]
	case 2:
		schema[pick(g, []string{"const", "default"})] = g.value(1)
	case 3, 4:
		schema[pick(g, []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})] = pick(g, numbers)
	case 5:
		schema["multipleOf"] = pick(g, numbers[2:])
	case 6, 7:
		schema[pick(g, []string{"min", "max"})+pick(g, []string{"Length", "Items", "Properties", "Contains"})] = g.IntN(4)
	case 8:
		schema["required"] = g.distinct(names)
	case 9:
		schema["pattern"] = pick(g, patterns)
	default:
		if g.IntN(2) == 0 {
			schema["format"] = "ipv4"
		} else {
			schema["uniqueItems"] = true
		}
	}
}

func (g Generator) addCombination(schema object, sub func() any) {
	switch g.IntN(7) {
	case 0:
		schema["not"] = sub()
	case 1:
		schema["if"], schema[pick(g, []string{"then", "else"})] = sub(), sub()
	case 2:
		schema[g.spell("dependencies", "dependentSchemas")] = g.entries(names, sub)
	case 3:
		schema[g.spell("dependencies", "dependentRequired")] = g.entries(names, func() any { return g.distinct(names) })
	default:
		schema[pick(g, []string{"allOf", "anyOf", "oneOf"})] = some(g, 3, sub)
	}
}

func (g Generator) addChildren(schema object, child func() any) {
	switch g.IntN(8) {
	case 0, 1, 2:
		schema["properties"] = g.entries(names, child)
	case 3:
		schema["patternProperties"] = g.entries(patterns, child)
	case 4:
		schema[g.spell("items", "prefixItems")] = some(g, 2, child)
	case 5:
		schema[pick(g, []string{"additionalProperties", "unevaluatedProperties", g.spell("additionalItems", "unevaluatedItems")})] = false
	default:
		schema[pick(g, []string{"additionalProperties", "items", "contains", "propertyNames", "unevaluatedProperties", g.spell("additionalItems", "unevaluatedItems")})] = child()
	}
}

func (g Generator) spell(older, modern string) string {
	if g.Modern {
		return modern
	}
	return older
}
