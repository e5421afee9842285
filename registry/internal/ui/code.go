package ui

import (
	"fmt"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// presentation is what the pages say of a format.
type presentation struct{ Label, consoleFormat, goPackage string }

var presentations = map[schemas.Type]presentation{
	schemas.Avro:     {"Avro", "avro", "avro"},
	schemas.JSON:     {"JSON Schema", "json", "jsonschema"},
	schemas.Protobuf: {"Protobuf", "protobuf", "protobuf"},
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

// appendIndented keeps short values on one line, except the outermost.
func appendIndented(dst []byte, v *jsontree.Value, newline string, flat bool) []byte {
	count := len(v.Items) + len(v.Members)
	if count == 0 {
		return v.Append(dst)
	}
	flat = flat || len(newline) > 1 && len(newline)+v.End-v.Start <= lineWidth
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
