package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsonscan"
)

// maxBodyDepth leaves room for the deepest record that the default limits take, with its union wrappers.
const maxBodyDepth = 4096

// raw is one JSON value as the request spelled it. It is nil if the value was absent.
type raw []byte

func (r raw) isNull() bool { return r == nil || string(r) == "null" }

// field binds a member of an object to where its value goes:
//
//   - *string, *int32, *int64 and *bool take a scalar. As in Confluent's proxy, a
//     number or boolean may be quoted, and may stand for a string.
//   - *raw takes any value, null included. The other targets ignore a null.
//   - func() error reads the value itself, from the same body.
type field struct {
	name   string
	target any
}

// body reads a request in one pass, and leaves the records' own JSON unparsed
// for the record path.
type body struct {
	data []byte
	at   int
}

// readBody reads a request that is one object.
func readBody(data []byte, fields func(*body) []field) error {
	b := &body{data: bytes.TrimPrefix(data, []byte("\ufeff"))}
	b.at = jsonscan.Space(b.data, 0)
	if b.at == len(b.data) || raw(b.data[b.at:]).isNull() {
		return refuse(http.StatusUnprocessableEntity, "The request needs a body.")
	}
	err := b.object(fields(b)...)
	if err == nil && jsonscan.Space(b.data, b.at) < len(b.data) {
		err = errors.New("more text follows the JSON object")
	}
	if err != nil && !coded(err) {
		return refuse(http.StatusBadRequest, "The request body cannot be read: %v.", err)
	}
	return err
}

func isBlank(data []byte) bool { return len(bytes.TrimSpace(data)) == 0 }

func (b *body) broken() error { return fmt.Errorf("the JSON is broken at or after byte %d", b.at) }

// object reads an object that may have only these fields.
func (b *body) object(fields ...field) error {
	return b.members(func(name []byte) error {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == string(name) })
		if i < 0 {
			names := make([]string, len(fields))
			for i, f := range fields {
				names[i] = f.name
			}
			return refuse(http.StatusUnprocessableEntity, "The field %.100q is not one of %s.", name, strings.Join(names, ", "))
		}
		err := b.value(fields[i].target)
		if err != nil && !coded(err) {
			return fmt.Errorf("%s: %w", name, err)
		}
		return err
	})
}

// members calls read at the start of each member's value.
func (b *body) members(read func(name []byte) error) error {
	return b.elements('{', '}', "an object", func() error {
		name, value := jsonscan.Key(b.data, b.at)
		if value == jsonscan.Bad {
			return b.broken()
		}
		b.at = value
		return read(name)
	})
}

// list returns the target for an array, which calls read at the start of each element.
func (b *body) list(read func() error) func() error {
	return func() error {
		index := -1
		return b.elements('[', ']', "an array", func() error {
			index++
			err := read()
			if err != nil && !coded(err) {
				return fmt.Errorf("element %d: %w", index, err)
			}
			return err
		})
	}
}

func (b *body) elements(opening, closing byte, kind string, read func() error) error {
	if jsonscan.At(b.data, b.at) != opening {
		return fmt.Errorf("%s belongs at byte %d", kind, b.at)
	}
	next, more := jsonscan.First(b.data, b.at, closing)
	for more {
		b.at = next
		if err := read(); err != nil {
			return err
		}
		next, more = jsonscan.Next(b.data, b.at, closing)
	}
	if next == jsonscan.Bad {
		return b.broken()
	}
	b.at = next
	return nil
}

// value reads the value at hand into the target of a field.
func (b *body) value(target any) error {
	if read, ok := target.(func() error); ok && jsonscan.At(b.data, b.at) != 'n' {
		return read()
	}
	end := skip(b.data, b.at, maxBodyDepth)
	if end == jsonscan.Bad {
		return b.broken()
	}
	value := raw(b.data[b.at:end])
	b.at = end
	if target, ok := target.(*raw); ok {
		*target = value
		return nil
	}
	if value.isNull() {
		return nil
	}
	return value.scalar(target)
}

func (r raw) scalar(target any) (err error) {
	text, quoted := r.unquote()
	if !quoted && (r[0] == '{' || r[0] == '[') {
		return errors.New("a string, number or boolean belongs here")
	}
	switch target := target.(type) {
	case *string:
		*target = string(text)
	case *int64:
		*target, err = strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return fmt.Errorf("%.100s is not a whole number", r)
		}
	case *int32:
		number, err := strconv.ParseInt(string(text), 10, 32)
		if err != nil {
			return fmt.Errorf("%.100s is not a whole number of 32 bits", r)
		}
		*target = int32(number)
	case *bool:
		*target = bytes.EqualFold(text, []byte("true"))
		if !*target && !bytes.EqualFold(text, []byte("false")) {
			return fmt.Errorf("%.100s is neither true nor false", r)
		}
	}
	return nil
}

// unquote returns a string's content, or any other value as it is.
func (r raw) unquote() (text []byte, quoted bool) {
	end, escaped := jsonscan.String(r, 0)
	if end == jsonscan.Bad {
		return r, false
	}
	return jsonscan.Content(r, escaped), true
}

// text returns a setting's value as Kafka takes it, or nil for null.
func (r raw) text() *string {
	if r.isNull() {
		return nil
	}
	text, _ := r.unquote()
	return new(string(text))
}

// skip returns the end of the value that starts at i, or jsonscan.Bad.
func skip(data []byte, i, depth int) int {
	switch first := jsonscan.At(data, i); first {
	case '{', '[':
		if depth == 0 {
			return jsonscan.Bad
		}
		closing := byte(']')
		if first == '{' {
			closing = '}'
		}
		i, more := jsonscan.First(data, i, closing)
		for more {
			if first == '{' {
				_, i = jsonscan.Key(data, i)
			}
			i, more = jsonscan.Next(data, skip(data, i, depth-1), closing)
		}
		return i
	}
	if i == jsonscan.Bad {
		return i
	}
	return jsonscan.Scalar(data, i)
}
