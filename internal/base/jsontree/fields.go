package jsontree

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
)

const maxFieldsDepth = 32

// Fields reads typed members of one object. A missing or null member leaves its
// target alone; the first member of a wrong type is kept for Err.
type Fields struct {
	Object *Value
	text   string
	err    error
}

// ReadFields parses text, which must be an object, and gives its members to read, which
// must keep no Value. It returns the first failure of the parse, of a member or of read.
func ReadFields(text string, read func(*Fields) error) error {
	object, release, err := Borrow(text, Options{MaxDepth: maxFieldsDepth})
	defer release()
	if err != nil {
		return err
	}
	if object.Kind != Object {
		return fmt.Errorf("expected a JSON object, found a JSON %s", object.Kind)
	}
	fields := Fields{Object: object, text: text}
	err = read(&fields)
	return cmp.Or(fields.err, err)
}

// Err returns the first failure.
func (f *Fields) Err() error { return f.err }

func (f *Fields) get(key string) *Value {
	if value := f.Object.Get(key); f.err == nil && value != nil && value.Kind != Null {
		return value
	}
	return nil
}

// String returns a string member, the text of a number or boolean, or "".
func (f *Fields) String(key string) string {
	value := f.get(key)
	if value == nil {
		return ""
	}
	if value.Kind == Array || value.Kind == Object {
		f.err = fmt.Errorf("%q must be a string, not a JSON %s", key, value.Kind)
	}
	return value.Text
}

// Int returns a 32-bit integer member, which may be quoted, or else missing.
func (f *Fields) Int(key string, missing int) int {
	value := f.get(key)
	if value == nil {
		return missing
	}
	n, err := strconv.ParseInt(value.Text, 10, 32)
	if err != nil {
		f.err = fmt.Errorf("%q must be a 32-bit integer", key)
	}
	return int(n)
}

// Decode returns a member as Unmarshal decodes it, or the zero value.
func Decode[T any](f *Fields, key string) (zero T) {
	value := f.get(key)
	if value == nil {
		return zero
	}
	var target T
	if err := Unmarshal([]byte(f.text[value.Start:value.End]), &target); err != nil {
		f.err = fmt.Errorf("%q: %w", key, err)
	}
	return target
}

// AppendAny appends plain data, which cannot fail to encode, without
// encoding/json's HTML escapes.
func AppendAny(dst []byte, value any) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
