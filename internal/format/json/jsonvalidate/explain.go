package jsonvalidate

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	v5 "github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

const (
	maxFailures = 10
	// maxMessage is in characters.
	maxMessage = 300
)

// explain turns v5's tree of errors into failures that name a field, in a fixed order.
func (r *reference) explain(invalid *v5.ValidationError, document any) []*schemas.RecordError {
	leaves := leavesOf(invalid)
	slices.SortFunc(leaves, func(a, b *v5.ValidationError) int {
		return cmp.Or(strings.Compare(a.InstanceLocation, b.InstanceLocation), strings.Compare(a.KeywordLocation, b.KeywordLocation))
	})
	var failures []*schemas.RecordError
	for _, leaf := range leaves[:min(len(leaves), maxFailures)] {
		failure := r.word(leaf, document)
		failure.Message = fmt.Sprintf("%.*s", maxMessage, failure.Message)
		failures = append(failures, failure)
	}
	return failures
}

func keywordOf(e *v5.ValidationError) string {
	return e.AbsoluteKeywordLocation[strings.LastIndexAny(e.AbsoluteKeywordLocation, "/#")+1:]
}

// leavesOf returns the errors that say most. Of several alternatives that all
// failed, it takes the one that the value was most likely meant for.
func leavesOf(e *v5.ValidationError) []*v5.ValidationError {
	keyword := keywordOf(e)
	if len(e.Causes) == 0 || keyword == "minContains" {
		return []*v5.ValidationError{e}
	}
	if keyword != "anyOf" && keyword != "oneOf" {
		var leaves []*v5.ValidationError
		for _, cause := range e.Causes {
			leaves = append(leaves, leavesOf(cause)...)
		}
		return leaves
	}
	best, least := []*v5.ValidationError{e}, otherType
	for _, cause := range e.Causes {
		leaves := leavesOf(cause)
		if distance := distanceOf(leaves, e.InstanceLocation); distance < least {
			best, least = leaves, distance
		}
	}
	return best
}

// The distance of a value from an alternative of another type, and from one with another tag.
const (
	otherType = 1 << 30
	otherTag  = 1 << 10
)

func distanceOf(leaves []*v5.ValidationError, location string) (distance int) {
	for _, leaf := range leaves {
		switch keyword, here := keywordOf(leaf), leaf.InstanceLocation == location; {
		case here && (keyword == "type" || keyword == "const"):
			return otherType
		case keyword == "const":
			distance += otherTag
		default:
			distance++
		}
	}
	return distance
}

func (r *reference) word(leaf *v5.ValidationError, document any) *schemas.RecordError {
	path, value := locate(leaf.InstanceLocation, document)
	failure := &schemas.RecordError{Path: path, Message: leaf.Message}
	number, _, _ := strings.Cut(leaf.AbsoluteKeywordLocation, "#")
	index, err := strconv.Atoi(number)
	if err != nil { // the error comes from a meta-schema
		failure.Message = cmp.Or(leaf.Message, "is not valid")
		return failure
	}
	switch n := r.nodes[index]; keywordOf(leaf) {
	case "":
		failure.Message = "is not allowed by the schema"
	case "required":
		object, _ := value.(map[string]any)
		for _, name := range n.Required {
			if _, present := object[name]; !present {
				return &schemas.RecordError{Path: JoinKey(path, name), Message: "is required but missing"}
			}
		}
	case "enum":
		failure.Message = "must be one of " + listValues(n.Enum)
	case "const":
		failure.Message = "must be " + listValues(n.Const)
	case "not":
		failure.Message = `matches the schema under "not"`
	case "minContains", "maxContains":
		failure.Message = `the number of items that match "contains"` + strings.TrimPrefix(leaf.Message, "valid")
	case "anyOf", "oneOf":
		failure.Message = "matches none of the alternatives in " + keywordOf(leaf)
		if len(leaf.Causes) == 0 {
			failure.Message = "matches more than one alternative in oneOf: it is " + leaf.Message
		}
	}
	return failure
}

func listValues(set *jsonmodel.ValueSet) string {
	const shown = 12
	list := (&jsontree.Value{Kind: jsontree.Array, Items: set.Values[:min(len(set.Values), shown)]}).String()
	list = list[1 : len(list)-1]
	if len(set.Values) > shown {
		return fmt.Sprintf("%s and %d more", list, len(set.Values)-shown)
	}
	return list
}

// locate follows a JSON pointer, and writes it as in "items[2].sku".
func locate(pointer string, value any) (path string, _ any) {
	for _, token := range strings.Split(pointer, "/")[1:] {
		items, _ := value.([]any)
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(items) {
			path, value = path+"["+token+"]", items[i]
			continue
		}
		key, _ := url.PathUnescape(token) // it was escaped
		key = unescapeToken.Replace(key)
		object, _ := value.(map[string]any)
		path, value = JoinKey(path, key), object[key]
	}
	return path, value
}

// JoinKey appends an object's key to a field path, in quotes if it is not a plain name.
func JoinKey(path, key string) string {
	if quoted := fmt.Sprintf("%.100q", key); key == "" || quoted != `"`+key+`"` || strings.ContainsAny(key, ".[] ") {
		return path + "[" + quoted + "]"
	}
	if path == "" {
		return key
	}
	return path + "." + key
}
