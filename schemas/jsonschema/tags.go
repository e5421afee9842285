package jsonschema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/tagging"
	"github.com/kanon/kanon/schemas"
)

var _ schemas.Tagger = (*schema)(nil)

// A path steps through the text and follows no $ref. "object.NAME" enters a property,
// "object.definitions.NAME" a definition and "array" the items. "oneof.N" and the like
// enter a branch, counted after sorting as Confluent does.

var definitionKeys = []string{"definitions", "$defs"}

// combinators maps the steps that choose a branch to their keywords.
var combinators = map[string]string{"allof": "allOf", "anyof": "anyOf", "oneof": "oneOf"}

func (s *schema) Tags() ([]schemas.EntityTags, error) {
	var list tagging.List
	listTags(&list, s.root.Value, nil, false)
	return list.Result()
}

// listTags lists what lies in and below one subschema. The tags of a property's own
// schema are the field's, so they are not listed again as a record's.
func listTags(list *tagging.List, v *jsontree.Value, path []string, isProperty bool) {
	if v == nil || v.Kind != jsontree.Object {
		return
	}
	object := append(slices.Clip(path), stepsToType(v, "object")...)
	if !isProperty && hasType(v, "object") {
		list.Add(schemas.RecordEntity, tagging.InJSON(v).Tags, object...)
	}
	for _, property := range membersOf(v, "properties") {
		field := append(object, property.Key)
		list.Add(schemas.FieldEntity, tagging.InJSON(property.Value).Tags, field...)
		listTags(list, property.Value, field, true)
	}
	for _, key := range definitionKeys {
		for _, definition := range membersOf(v, key) {
			listTags(list, definition.Value, append(object, key, definition.Key), false)
		}
	}
	listTags(list, v.Get("items"), append(path, stepsToType(v, "array")...), false)
	listTags(list, v.Get("not"), append(path, "not"), false)
	for _, key := range []string{"if", "then", "else"} {
		listTags(list, v.Get(key), append(path, "conditional", key), false)
	}
	for _, step := range []string{"allof", "anyof", "oneof"} {
		for i, branch := range sortedBranches(v.Get(combinators[step])) {
			listTags(list, branch, append(path, step, strconv.Itoa(i)), false)
		}
	}
}

// stepsToType names one of a subschema's types. A list of types counts as an anyOf.
func stepsToType(v *jsontree.Value, name string) []string {
	types := typesOf(v)
	if at := slices.Index(types, name); at >= 0 && len(types) > 1 && v.Get("anyOf") == nil {
		return []string{"anyof", strconv.Itoa(at), name}
	}
	return []string{name}
}

// typesOf returns the sorted names in the type keyword, with integer as number.
func typesOf(v *jsontree.Value) (names []string) {
	keyword := v.Get("type")
	if keyword == nil {
		return nil
	}
	for _, item := range append(slices.Clip(keyword.Items), keyword) {
		if item.Kind == jsontree.String {
			names = append(names, strings.Replace(item.Text, "integer", "number", 1))
		}
	}
	slices.Sort(names)
	return names
}

func hasType(v *jsontree.Value, name string) bool {
	types := typesOf(v)
	implied := map[string]string{"object": "properties", "array": "items"}[name]
	return slices.Contains(types, name) || len(types) == 0 && v.Get(implied) != nil
}

func membersOf(v *jsontree.Value, key string) []jsontree.Member {
	if object := v.Get(key); object != nil {
		return object.Members
	}
	return nil
}

// sortedBranches orders branches by kind, title, description, default and then the
// names of their properties. The list may be nil.
func sortedBranches(list *jsontree.Value) []*jsontree.Value {
	if list == nil {
		return nil
	}
	keys := make(map[*jsontree.Value][]string, len(list.Items))
	for _, branch := range list.Items {
		key := []string{branchKind(branch)}
		for _, keyword := range []string{"title", "description", "default"} {
			key = append(key, cmp.Or(branch.Get(keyword), &jsontree.Value{}).Text)
		}
		var names []string
		for _, property := range membersOf(branch, "properties") {
			names = append(names, property.Key)
		}
		slices.Sort(names)
		keys[branch] = append(append(key, fmt.Sprintf("%09d", len(names))), names...)
	}
	return slices.SortedStableFunc(slices.Values(list.Items), func(a, b *jsontree.Value) int { return slices.Compare(keys[a], keys[b]) })
}

// branchKind gives the name by which Confluent sorts a subschema.
func branchKind(v *jsontree.Value) string {
	if v.Kind == jsontree.Bool {
		return v.Text
	}
	if v.Get("$ref") != nil {
		return "reference"
	}
	kinds := typesOf(v)
	for _, name := range []string{"object", "array"} {
		if len(kinds) == 0 && hasType(v, name) {
			kinds = append(kinds, name)
		}
	}
	for keyword, kind := range map[string]string{"allOf": "combined", "anyOf": "combined", "oneOf": "combined", "if": "conditional", "const": "const", "enum": "enum", "not": "not"} {
		if v.Get(keyword) != nil {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) > 1 {
		return "combined"
	}
	return cmp.Or(append(kinds, "empty")...)
}

func (s *schema) EditTags(add, remove []schemas.EntityTags) (string, error) {
	// The text has been parsed before, so it is within the limit on nesting.
	root, err := jsontree.Parse(s.Canonical(), jsontree.Options{MaxDepth: math.MaxInt})
	if err != nil {
		return "", err
	}
	paths := pathFinder{}
	find := func(entity schemas.Entity) *tagging.Holder {
		return tagging.InJSON(paths.find(root, entity.Path, entity.Type))
	}
	if err := tagging.Edit(find, add, remove); err != nil {
		return "", err
	}
	return jsonmodel.Canonical(root), nil
}

// pathFinder remembers the order of each list of branches that it has entered.
type pathFinder map[*jsontree.Value][]*jsontree.Value

// find returns the subschema at a path below v, or nil.
func (f pathFinder) find(v *jsontree.Value, path string, entityType schemas.EntityType) *jsontree.Value {
	step, rest, _ := strings.Cut(path, ".")
	switch {
	case v == nil:
		return nil
	case path == "object" && entityType == schemas.RecordEntity:
		return v
	case step == "object":
		v, rest = enterMember(v, rest)
		if rest == "" {
			return v
		}
	case step == "array":
		v = v.Get("items")
	case step == "not":
		v = v.Get("not")
	case step == "conditional":
		step, rest, _ = strings.Cut(rest, ".")
		if !slices.Contains([]string{"if", "then", "else"}, step) {
			return nil
		}
		v = v.Get(step)
	case combinators[step] != "":
		var index string
		index, rest, _ = strings.Cut(rest, ".")
		v = f.branch(v, step, index)
	default:
		return nil
	}
	return f.find(v, rest, entityType)
}

func (f pathFinder) branch(v *jsontree.Value, step, index string) *jsontree.Value {
	n, err := strconv.Atoi(index)
	list := v.Get(combinators[step])
	if list == nil && step != "oneof" && err == nil {
		// Confluent also takes a list of types for an anyOf, and keywords of several kinds for an allOf.
		return v
	}
	if f[list] == nil {
		f[list] = sortedBranches(list)
	}
	if err != nil || n < 0 || n >= len(f[list]) {
		return nil
	}
	return f[list][n]
}

// enterMember finds the definition or property whose name starts a path. A name may
// contain dots, so the longest one that fits is taken.
func enterMember(v *jsontree.Value, path string) (found *jsontree.Value, rest string) {
	members := membersOf(v, "properties")
	if key, name, ok := strings.Cut(path, "."); ok && slices.Contains(definitionKeys, key) && v.Get(key) != nil {
		members, path = membersOf(v, key), name
	}
	for _, member := range members {
		after, fits := strings.CutPrefix(path, member.Key)
		if fits && (after == "" || after[0] == '.') && (found == nil || len(after) <= len(rest)) {
			found, rest = member.Value, strings.TrimPrefix(after, ".")
		}
	}
	return found, rest
}
