package jsontree

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
)

// Unmarshal is json.Unmarshal with the coercions of Jackson, which Confluent's
// clients and scripts rely on: a number or boolean may stand for a string, and a
// quoted one for an integer or a boolean.
func Unmarshal(text []byte, target any) error {
	err := json.Unmarshal(text, target)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); !mistyped {
		return err
	}
	value, tooDeep := Parse(string(text), Options{MaxDepth: maxFieldsDepth})
	if tooDeep != nil {
		return err
	}
	value.coerce(reflect.TypeOf(target))
	return json.Unmarshal(value.Append(nil), target)
}

// coerce gives v and its parts the kinds that a Go type wants, where that loses nothing.
func (v *Value) coerce(to reflect.Type) {
	switch to.Kind() {
	case reflect.Pointer:
		v.coerce(to.Elem())
	case reflect.String:
		if v.Kind == Number || v.Kind == Bool {
			v.Kind = String
		}
	case reflect.Int:
		if n, err := strconv.Atoi(v.Text); err == nil {
			v.Kind, v.Text = Number, strconv.Itoa(n)
		}
	case reflect.Bool:
		if text := strings.ToLower(v.Text); text == "true" || text == "false" {
			v.Kind, v.Text = Bool, text
		}
	case reflect.Slice:
		for _, item := range v.Items {
			item.coerce(to.Elem())
		}
	case reflect.Map:
		for _, member := range v.Members {
			member.Value.coerce(to.Elem())
		}
	case reflect.Struct:
		for field := range to.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if member := v.Get(name); member != nil {
				member.coerce(field.Type)
			}
		}
	}
}
