package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// presentation is what the pages say of a format.
type presentation struct {
	Label, goPackage string
	goOptions        []string
	// referredToByName says that a reference gives the record's name, and not a file's.
	referredToByName bool
	// sample is a first schema.
	sample string
}

var presentations = map[schemas.Type]presentation{
	schemas.Avro: {Label: "Avro", goPackage: "avro", referredToByName: true, sample: `{
  "type": "record",
  "name": "Greeting",
  "fields": [
    {"name": "text", "type": "string"}
  ]
}
`},
	// The schema of a Go type lacks bounds such as a minimum, and so is no subset of the
	// registered one. Each record is validated against the registered one all the same.
	schemas.JSON: {Label: "JSON Schema", goPackage: "jsonschema", goOptions: []string{"serde.SkipCompatibilityCheck()"}, sample: `{
  "title": "Greeting",
  "type": "object",
  "properties": {
    "text": {"type": "string"}
  },
  "required": ["text"],
  "additionalProperties": false
}
`},
	schemas.Protobuf: {Label: "Protobuf", goPackage: "protobuf", sample: `syntax = "proto3";

message Greeting {
  string text = 1;
}
`},
}

func presentationOf(schemaType any) presentation {
	name := fmt.Sprint(schemaType)
	if known, ok := presentations[schemas.Type(name)]; ok {
		return known
	}
	return presentation{Label: name}
}

const (
	lineWidth = 84
	// Beyond these, a text is shown as it is stored, and without colours.
	maxIndentedDepth    = 64
	maxIndentedBytes    = 512 << 10
	maxHighlightedBytes = 200 << 10
)

// readable spreads JSON over lines, and leaves any other text alone.
func readable(text string) string {
	value, err := jsontree.Parse(text, jsontree.Options{MaxDepth: maxIndentedDepth})
	if err != nil || len(text) > maxIndentedBytes {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return string(append(appendIndented(nil, value, "\n", false), '\n'))
}

// holdsList reports whether a value is or has a list of objects, as fields and
// properties are. Each of those gets its own line however few they are, so that adding
// one moves no other.
func holdsList(v *jsontree.Value) bool {
	isObject := func(v *jsontree.Value) bool { return v.Kind == jsontree.Object }
	objects := 0
	for _, member := range v.Members {
		if holdsList(member.Value) {
			return true
		}
		if isObject(member.Value) {
			objects++
		}
	}
	return objects > 0 && objects == len(v.Members) || slices.ContainsFunc(v.Items, isObject)
}

// appendIndented keeps short values on one line, except the outermost.
func appendIndented(dst []byte, v *jsontree.Value, newline string, flat bool) []byte {
	count := len(v.Items) + len(v.Members)
	if count == 0 {
		return v.Append(dst)
	}
	flat = flat || len(newline) > 1 && len(newline)+v.End-v.Start <= lineWidth && !holdsList(v)
	brackets, inner := "[]", newline+"  "
	if v.Kind == jsontree.Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !flat {
			dst = append(dst, inner...)
		} else if i > 0 {
			dst = append(dst, ' ')
		}
		if v.Kind == jsontree.Object {
			dst = appendIndented(append(jsontree.AppendString(dst, v.Members[i].Key), ": "...), v.Members[i].Value, inner, flat)
		} else {
			dst = appendIndented(dst, v.Items[i], inner, flat)
		}
	}
	if !flat {
		dst = append(dst, newline...)
	}
	return append(dst, brackets[1])
}

// line is one line of source in coloured pieces, which templates escape.
type line []piece

type piece struct{ Class, Text string }

// highlight returns as many lines as the text has.
func highlight(text string) (lines []line) {
	tokens := []chroma.Token{{Type: chroma.Text, Value: text}}
	if len(text) <= maxHighlightedBytes {
		if coloured, err := chroma.Tokenise(chroma.Coalesce(lexer), &chroma.TokeniseOptions{State: "root"}, text); err == nil {
			tokens = coloured
		}
	}
	for _, tokens := range chroma.SplitTokensIntoLines(tokens) {
		var pieces line
		for _, token := range tokens {
			pieces = append(pieces, piece{classes[token.Type], strings.TrimSuffix(token.Value, "\n")})
		}
		lines = append(lines, pieces)
	}
	return lines
}

// lexer serves JSON and Protobuf alike. Chroma's own lexers come only as a set of
// hundreds, which every start of the program would have to read.
var lexer = chroma.MustNewLexer(&chroma.Config{Name: "schema"}, func() chroma.Rules {
	const quoted = `"(?>[^"\\\n]+|\\.)*"`
	return chroma.Rules{"root": {
		{Pattern: quoted + `(?=\s*:)|(?<=\b(?:message|enum|service|oneof) )\w+`, Type: chroma.Name},
		// A text that was cut short may end inside a string.
		{Pattern: quoted + `?`, Type: chroma.String},
		{Pattern: `-?\d[\w.+-]*|(?:true|false|null)\b`, Type: chroma.Literal},
		{Pattern: `(?:syntax|package|import|option|message|enum|service|rpc|returns|oneof|map|repeated|optional|required|reserved|extend|extensions|` +
			`double|float|bool|string|bytes|[us]?int(?:32|64)|s?fixed(?:32|64))\b`, Type: chroma.Keyword},
		{Pattern: `[\w.]+|\s+|.`, Type: chroma.Text},
	}}
})

var classes = map[chroma.TokenType]string{chroma.Name: "key", chroma.String: "string", chroma.Literal: "literal", chroma.Keyword: "keyword"}
