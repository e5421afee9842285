package jsonata

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/jsontree"
)

// null is JSON's null as the library needs it. It takes a plain nil for undefined,
// and would drop the member.
var null any = (*any)(nil)

// decoder turns JSON text into the library's values, so that a number which an
// expression only moves comes out as it went in.
type decoder struct {
	data []byte
	// text is a copy of data, of which strings are parts.
	text string
	// literals holds the text of the numbers that a float64 or an int64 would change.
	// The library follows pointers, and passes them on as they are.
	literals map[*float64]string
}

// maxNesting is more than any format's limit on a record's depth comes to in JSON.
const maxNesting = 10_000

func (d *decoder) document(data []byte) any {
	*d = decoder{data: data, text: string(data)}
	value, end := d.value(jsonscan.Space(data, 0), 0)
	if end == jsonscan.Bad || jsonscan.Space(data, end) != len(data) {
		fail("the record is not JSON")
	}
	return value
}

func (d *decoder) value(i, depth int) (value any, end int) {
	if i == jsonscan.Bad || depth > maxNesting {
		return nil, jsonscan.Bad
	}
	switch jsonscan.At(d.data, i) {
	case '"':
		return d.string(i)
	case '{':
		return d.object(i, depth)
	case '[':
		items := []any{}
		i, more := jsonscan.First(d.data, i, ']')
		for more {
			value, i = d.value(i, depth+1)
			items = append(items, value)
			i, more = jsonscan.Next(d.data, i, ']')
		}
		return items, i
	case 't':
		return true, jsonscan.Literal(d.data, i, "true")
	case 'f':
		return false, jsonscan.Literal(d.data, i, "false")
	case 'n':
		return null, jsonscan.Literal(d.data, i, "null")
	}
	end, _, _ = jsonscan.Number(d.data, i)
	if end == jsonscan.Bad {
		return nil, end
	}
	return d.number(d.text[i:end]), end
}

func (d *decoder) string(i int) (text string, end int) {
	end, escaped := jsonscan.String(d.data, i)
	switch {
	case end == jsonscan.Bad:
		return "", end
	case escaped:
		return string(jsonscan.Content(d.data[i:end], true)), end
	}
	return d.text[i+1 : end-1], end
}

func (d *decoder) object(i, depth int) (any, int) {
	members := map[string]any{}
	i, more := jsonscan.First(d.data, i, '}')
	for more {
		if jsonscan.At(d.data, i) != '"' {
			return nil, jsonscan.Bad
		}
		key, end := d.string(i)
		if end == jsonscan.Bad || jsonscan.At(d.data, jsonscan.Space(d.data, end)) != ':' {
			return nil, jsonscan.Bad
		}
		members[key], i = d.value(jsonscan.Space(d.data, jsonscan.Space(d.data, end)+1), depth+1)
		i, more = jsonscan.Next(d.data, i, '}')
	}
	return members, i
}

func (d *decoder) number(text string) any {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole(n)
		}
	}
	const exactDigits = 15
	f, err := strconv.ParseFloat(text, 64)
	if err == nil && (len(text) <= exactDigits || string(appendFloat(nil, f)) == text) {
		return f
	}
	if d.literals == nil {
		d.literals = map[*float64]string{}
	}
	kept := new(f)
	d.literals[kept] = text
	return kept
}

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendJSON prints a result, with the members of each object sorted by name.
func (m *machine) appendJSON(dst []byte, value any) []byte {
	m.spend(valueCost)
	switch value := value.(type) {
	case nil, *any:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, value)
	case string:
		m.spend(len(value))
		return jsontree.AppendString(dst, value)
	case int64:
		return strconv.AppendInt(dst, value, 10)
	case *float64:
		return append(dst, m.decoder.literals[value]...)
	case map[string]any:
		dst = append(dst, '{')
		// With a constant capacity, the keys of most objects stay on the stack.
		keys := make([]string, 0, 32)
		for key := range value {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for i, key := range keys {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = m.appendJSON(append(jsontree.AppendString(dst, key), ':'), value[key])
		}
		return append(dst, '}')
	}
	if f, ok := asNumber(value); ok && !math.IsInf(f, 0) && !math.IsNaN(f) {
		return appendFloat(dst, f)
	}
	items := asList(value)
	if items == nil {
		fail("the result holds a function or another value that JSON lacks")
	}
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = m.appendJSON(dst, item)
	}
	return append(dst, ']')
}
