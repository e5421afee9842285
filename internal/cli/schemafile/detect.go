package schemafile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

const leadingComments = `^(?s:\s|//[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*`

// The ways in which Protobuf and Avro IDL can start.
var (
	protobufStart = regexp.MustCompile(leadingComments + `(?:(?:syntax|edition)\s*=|import\s*(?:public|weak|["'])|option[\s(]|(?:package|message|enum|service|extend)\s)`)
	idlStart      = regexp.MustCompile(leadingComments + `(?:@[\w.-]+\s*\(|import\s+(?:idl|protocol|schema)|(?:protocol|namespace|schema|record|error|fixed)\s)`)
)

// Detect tells a schema's type from its file name and text, or returns "".
func Detect(path, text string) schemas.Type {
	t, _ := detect(path, text)
	return t
}

// detect also reports whether the text is certainly of no format.
func detect(path, text string) (t schemas.Type, foreign bool) {
	named := typeByExtension(path)
	if named != "" && named != schemas.JSON {
		return named, false
	}
	// Avro schemas are often kept in .json files too.
	root, err := parseJSON(text)
	switch start := strings.TrimSpace(text); {
	case isProtocol(text), named == "" && idlStart.MatchString(text):
		return schemas.Avro, false
	case err == nil && isForeign(root):
		return "", true
	case err == nil:
		return detectInJSON(root), false
	case named != "" || start == "" || strings.ContainsAny(start[:1], `{["`):
		return "", false
	case protobufStart.MatchString(text):
		return schemas.Protobuf, false
	}
	return "", true
}

// Values of "type" that both formats know, that only JSON Schema does, and the rest.
var (
	sharedTypes = []string{"string", "boolean", "null"}
	jsonTypes   = []string{"object", "integer", "number"}
	otherTypes  = []string{"array", "map", "record", "error", "enum", "fixed", "int", "long", "float", "double", "bytes"}
)

func detectInJSON(root *jsontree.Value) schemas.Type {
	if root.Kind == jsontree.String || root.Kind == jsontree.Array {
		return schemas.Avro
	}
	kind := root.Get("type")
	switch {
	case kind == nil || kind.Kind != jsontree.String || root.Get("$schema") != nil || slices.Contains(jsonTypes, kind.Text):
		return schemas.JSON
	case root.Get("properties") != nil && root.Get("fields") == nil:
		return schemas.JSON
	case kind.Text == "array" && root.Get("items") != nil && len(root.Members) == 2:
		return detectInJSON(root.Get("items"))
	case kind.Text != "array" && !slices.Contains(sharedTypes, kind.Text):
		return schemas.Avro
	case root.Get("items") != nil && detectInJSON(root.Get("items")) == schemas.Avro:
		return schemas.Avro
	case root.Get("logicalType") != nil || root.Get("avro.java.string") != nil || root.Get("connect.name") != nil:
		return schemas.Avro
	case kind.Text == "array" || len(root.Members) > 1:
		return schemas.JSON
	default:
		return ""
	}
}

// Keywords that only a JSON Schema is likely to have, and those that other JSON has too.
var (
	tellingKeywords = strings.Fields(`type $ref $dynamicRef $recursiveRef $id $defs definitions properties patternProperties additionalProperties
		unevaluatedProperties propertyNames required dependentRequired dependentSchemas minProperties maxProperties prefixItems additionalItems
		unevaluatedItems minItems maxItems uniqueItems allOf anyOf oneOf not if enum const multipleOf minLength maxLength`)
	commonKeywords = strings.Fields(`$schema $comment $anchor $dynamicAnchor id title description default examples deprecated readOnly writeOnly
		items contains dependencies format pattern minimum maximum exclusiveMinimum exclusiveMaximum contentEncoding contentMediaType then else`)
)

// isForeign reports whether well-formed JSON is something other than a schema, such
// as a record or a tool's settings. As a JSON Schema, it would allow everything.
func isForeign(root *jsontree.Value) bool {
	if root.Kind != jsontree.Object {
		return root.Kind == jsontree.Null || root.Kind == jsontree.Number
	}
	if draft := root.Get("$schema"); draft != nil && strings.Contains(draft.Text, "json-schema.org") {
		return false
	}
	if root.Get("openapi") != nil || root.Get("swagger") != nil || root.Get("asyncapi") != nil {
		return true
	}
	// The word "type" is common in records too, so there its value has to be a type.
	kind := root.Get("type")
	oddType := kind != nil && kind.Kind != jsontree.Array && len(root.Members) > 1 && root.Get("fields") == nil &&
		!slices.Contains(slices.Concat(sharedTypes, jsonTypes, otherTypes), kind.Text)
	telling := func(m jsontree.Member) bool {
		return slices.Contains(tellingKeywords, m.Key) && (m.Key != "type" || !oddType)
	}
	unknown := func(m jsontree.Member) bool { return !slices.Contains(commonKeywords, m.Key) }
	return !slices.ContainsFunc(root.Members, telling) && slices.ContainsFunc(root.Members, unknown)
}

// isProtocol reports whether a text is an Avro protocol.
func isProtocol(text string) bool {
	if !strings.Contains(text, `"protocol"`) {
		return false
	}
	root, _ := parseJSON(text) // What is not JSON has no members.
	return root.Get("protocol") != nil && root.Get("type") == nil && (root.Get("types") != nil || root.Get("messages") != nil)
}
