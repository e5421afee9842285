package jsonschema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

const bad = jsonscan.Bad

// entryBytes is the memory that a map entry or a boxed value takes beyond its content.
const entryBytes = 48

// reader decodes one document that is known to be well-formed and not too deep.
type reader struct {
	data         []byte
	allowUnknown bool
	// limit is the memory that the record may take, and used what it has.
	limit, used int
	// failure says why decoding stopped, and route where: keys and indexes, innermost first.
	failure string
	route   []any
}

// decoder fills a zero value from the JSON value at an offset. It returns the
// offset after that, or bad once the reader has failed.
type decoder func(r *reader, start int, into reflect.Value) int

var readers = sync.Pool{New: func() any { return new(reader) }}

func read(decode decoder, data []byte, into reflect.Value, limit int, allowUnknown bool) error {
	r := readers.Get().(*reader)
	*r = reader{data: data, allowUnknown: allowUnknown, limit: limit}
	var err error
	if decode(r, jsonscan.Space(data, 0), into) == bad {
		err = r.err()
	}
	*r = reader{}
	readers.Put(r)
	return err
}

func (r *reader) err() error {
	path := ""
	for _, step := range slices.Backward(r.route) {
		if index, ok := step.(int); ok {
			path += "[" + strconv.Itoa(index) + "]"
		} else {
			path = jsonvalidate.JoinKey(path, step.(string))
		}
	}
	return &schemas.RecordError{Path: path, Message: r.failure}
}

func (r *reader) fail(format string, args ...any) int {
	r.failure = fmt.Sprintf(format, args...)
	return bad
}

// within notes that the failure lies under a key or an index.
func (r *reader) within(step any) int {
	r.route = append(r.route, step)
	return bad
}

// mismatch takes a value that the type has no use for. Null leaves the zero value.
func (r *reader) mismatch(start int, t reflect.Type) int {
	if r.data[start] == 'n' {
		return start + len("null")
	}
	return r.fail("%.60q does not fit the Go type %s", r.data[start:r.skip(start)], t)
}

// reserve counts memory that is about to be allocated.
func (r *reader) reserve(bytes int) bool {
	r.used += bytes
	if r.used > r.limit {
		r.fail("the record needs more memory than the limit of %d bytes", r.limit)
	}
	return r.used <= r.limit
}

func (r *reader) skip(start int) int {
	for i, depth := start, 0; ; {
		switch r.data[i] {
		case '"':
			i, _ = jsonscan.String(r.data, i)
		case '{', '[':
			i, depth = i+1, depth+1
		case '}', ']':
			i, depth = i+1, depth-1
		case 't', 'n':
			i += len("true")
		case 'f':
			i += len("false")
		case ',', ':', ' ', '\t', '\r', '\n':
			i++
		default:
			i, _, _ = jsonscan.Number(r.data, i)
		}
		if depth == 0 {
			return i
		}
	}
}

func (r *reader) text(start int) (string, int) {
	end, escaped := jsonscan.String(r.data, start)
	if !r.reserve(end - start) {
		return "", bad
	}
	return string(jsonscan.Content(r.data[start:end], escaped)), end
}

// generic decodes a value for an empty interface.
func (r *reader) generic(start int) (any, int) {
	if !r.reserve(entryBytes) {
		return nil, bad
	}
	switch r.data[start] {
	case '"':
		return r.text(start)
	case 'n':
		return nil, start + len("null")
	case 't', 'f':
		return r.data[start] == 't', r.skip(start)
	case '[':
		items := []any{}
		i, more := jsonscan.First(r.data, start, ']')
		for more {
			item, end := r.generic(i)
			if end == bad {
				return nil, r.within(len(items))
			}
			items = append(items, item)
			i, more = jsonscan.Next(r.data, end, ']')
		}
		return items, i
	case '{':
		members := map[string]any{}
		i, more := jsonscan.First(r.data, start, '}')
		for more {
			key, at := jsonscan.Key(r.data, i)
			r.used += len(key) + 4*entryBytes
			value, end := r.generic(at)
			if end == bad {
				return nil, r.within(string(key))
			}
			members[string(key)] = value
			i, more = jsonscan.Next(r.data, end, '}')
		}
		return members, i
	}
	end := r.skip(start)
	return json.Number(r.data[start:end]), end
}
