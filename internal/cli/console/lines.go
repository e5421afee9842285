package console

import (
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
	key, value *string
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

func (f lineFormat) parse(text string) (l line, err error) {
	if f.hasHeaders {
		var headers *string
		if headers, text, err = f.cut(text, f.headersDelimiter, "headers.delimiter"); err != nil {
			return l, err
		}
		if headers != nil && *headers != "" {
			if l.headers, err = f.parseHeaders(*headers); err != nil {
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

func (f lineFormat) cut(text, separator, property string) (part *string, rest string, err error) {
	before, after, found := strings.Cut(text, separator)
	switch {
	case found:
		return f.nullable(before), after, nil
	case f.lenient:
		return nil, text, nil
	default:
		return nil, "", fmt.Errorf("the %s %q is missing", property, separator)
	}
}

func (f lineFormat) nullable(text string) *string {
	if f.nullMarker != nil && text == *f.nullMarker {
		return nil
	}
	return &text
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
		if f.nullable(key) == nil {
			return nil, fmt.Errorf("a header's name cannot be the null.marker %q", key)
		}
		headers[i].Key = key
		if found && f.nullable(value) != nil {
			headers[i].Value = append([]byte{}, value...)
		}
	}
	return headers, nil
}
