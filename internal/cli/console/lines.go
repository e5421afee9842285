package console

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
)

// lineFormat takes apart "[headers<TAB>][key<TAB>]value".
type lineFormat struct {
	hasKey, hasHeaders bool
	keySeparator       string
	headersDelimiter   string
	headerSeparator    *regexp.Regexp
	headerKeySeparator string
	// nullMarker is nil if there is none.
	nullMarker *string
	// lenient makes a part whose separator is missing null.
	lenient bool
}

// line is one record's text. A nil key or value is null.
type line struct {
	headers    []kgo.RecordHeader
	key, value []byte
}

func readLineFormat(p *properties.Set) lineFormat {
	f := lineFormat{
		hasKey:             p.Enabled(false, "parse.key"),
		hasHeaders:         p.Enabled(false, "parse.headers"),
		keySeparator:       p.Text("\t", "key.separator"),
		headersDelimiter:   p.Text("\t", "headers.delimiter"),
		headerKeySeparator: p.Text(":", "headers.key.separator"),
		lenient:            p.Enabled(false, "ignore.error"),
	}
	separator := p.Text(",", "headers.separator")
	var err error
	if f.headerSeparator, err = regexp.Compile(separator); err != nil {
		p.Failf("headers.separator: %w", err)
	}
	if f.headersDelimiter == separator || f.headersDelimiter == f.headerKeySeparator || separator == f.headerKeySeparator {
		p.Failf("headers.delimiter, headers.separator and headers.key.separator must differ")
	}
	separators := []string{f.keySeparator, f.headersDelimiter, separator, f.headerKeySeparator}
	if slices.Contains(separators, "") {
		p.Failf("a separator cannot be empty")
	}
	if _, marker, ok := p.Lookup("null.marker"); ok {
		f.nullMarker = &marker
		if slices.Contains(separators, marker) {
			p.Failf("null.marker must differ from every separator")
		}
	}
	return f
}

// parse takes a text that is not nil, and returns parts of it as the key and the value.
func (f lineFormat) parse(text []byte) (l line, err error) {
	if f.hasHeaders {
		var headers []byte
		if headers, text, err = f.cut(text, f.headersDelimiter, "headers.delimiter"); err != nil {
			return l, err
		}
		if len(headers) > 0 {
			if l.headers, err = f.parseHeaders(string(headers)); err != nil {
				return l, err
			}
		}
	}
	if f.hasKey {
		if l.key, text, err = f.cut(text, f.keySeparator, "key.separator"); err != nil {
			return l, err
		}
	}
	l.value = f.nullable(text)
	return l, nil
}

func (f lineFormat) cut(text []byte, separator, property string) (part, rest []byte, err error) {
	before, after, found := bytes.Cut(text, []byte(separator))
	switch {
	case found:
		return f.nullable(before), after, nil
	case f.lenient:
		return nil, text, nil
	default:
		return nil, nil, fmt.Errorf("the %s %q is missing", property, separator)
	}
}

func (f lineFormat) nullable(text []byte) []byte {
	if f.nullMarker != nil && string(text) == *f.nullMarker {
		return nil
	}
	return text
}

func (f lineFormat) parseHeaders(text string) ([]kgo.RecordHeader, error) {
	pairs := f.headerSeparator.Split(text, -1)
	for len(pairs) > 0 && pairs[len(pairs)-1] == "" {
		pairs = pairs[:len(pairs)-1]
	}
	headers := make([]kgo.RecordHeader, len(pairs))
	for i, pair := range pairs {
		key, value, found := strings.Cut(pair, f.headerKeySeparator)
		if !found && !f.lenient {
			return nil, fmt.Errorf("the headers.key.separator %q is missing from header %q", f.headerKeySeparator, pair)
		}
		if f.nullable([]byte(key)) == nil {
			return nil, fmt.Errorf("a header's name cannot be the null.marker %q", key)
		}
		headers[i].Key = key
		if found {
			headers[i].Value = f.nullable(append([]byte{}, value...))
		}
	}
	return headers, nil
}
