package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

// appender lets a json.Encoder write into a caller's buffer. Only an Encoder can
// leave <, > and & unescaped, as Confluent's serializers do.
type appender struct {
	data    []byte
	encoder *json.Encoder
}

func (a *appender) Write(line []byte) (int, error) {
	a.data = append(a.data, line[:len(line)-1]...)
	return len(line), nil
}

var appenders = sync.Pool{New: func() any {
	a := new(appender)
	a.encoder = json.NewEncoder(a)
	a.encoder.SetEscapeHTML(false)
	return a
}}

func appendJSON(dst []byte, value any) ([]byte, error) {
	a := appenders.Get().(*appender)
	a.data = dst
	err := a.encoder.Encode(value)
	dst, a.data = a.data, nil
	appenders.Put(a)
	if err == nil {
		return dst, nil
	}
	failure := &schemas.RecordError{Message: err.Error()}
	if unsupported, ok := errors.AsType[*json.UnsupportedValueError](err); ok && unsupported.Value.CanFloat() {
		failure.Path, _ = findNonFinite(reflect.ValueOf(value), "", new(searchedValues))
		failure.Message = unsupported.Str + " cannot be written as JSON"
	}
	return nil, failure
}

// searchedValues bounds the search for a field, as the value may hold a cycle.
const searchedValues = 10_000

// findNonFinite returns the path of a NaN or an infinity, which encoding/json does not give.
func findNonFinite(v reflect.Value, path string, left *int) (string, bool) {
	*left--
	if *left < 0 {
		return "", false
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return path, math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)
	case reflect.Pointer, reflect.Interface:
		return findNonFinite(v.Elem(), path, left)
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			value, _ := v.FieldByIndexErr(f.index) // behind a nil pointer there is no value
			if found, ok := findNonFinite(value, jsonvalidate.JoinKey(path, f.name), left); ok {
				return found, true
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, value := range v.Seq2() {
			inner := fmt.Sprintf("%s[%v]", path, key)
			if v.Kind() == reflect.Map {
				inner = jsonvalidate.JoinKey(path, fmt.Sprint(key))
			}
			if found, ok := findNonFinite(value, inner, left); ok {
				return found, true
			}
		}
	}
	return "", false
}
