package scenario

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// matches reports whether got, which is nil if absent, fits a pattern.
func matches(want, got *jsontree.Value) bool {
	if len(want.Members) == 1 && strings.HasPrefix(want.Members[0].Key, "$") {
		return operate(want.Members[0].Key, want.Members[0].Value, got)
	}
	if got == nil || got.Kind != want.Kind {
		return false
	}
	switch want.Kind {
	case jsontree.Object:
		return every(want.Members, func(m jsontree.Member) bool { return matches(m.Value, got.Get(m.Key)) })
	case jsontree.Array:
		return slices.EqualFunc(want.Items, got.Items, matches)
	case jsontree.Number:
		return isInteger(want) == isInteger(got) && sameJSON(want.Text, got.Text)
	default:
		return want.Text == got.Text
	}
}

func operate(operator string, argument, got *jsontree.Value) bool {
	if operator == "$any" {
		return slices.ContainsFunc(argument.Items, func(want *jsontree.Value) bool { return matches(want, got) })
	}
	if got == nil {
		return operator == "$absent"
	}
	isString := got.Kind == jsontree.String
	switch operator {
	case "$absent":
		return false
	case "$not":
		return !matches(argument, got)
	case "$exact":
		return sameJSON(argument.String(), got.String())
	case "$gt":
		return isInteger(got) && integer(got, 0) > integer(argument, 0)
	case "$string":
		return isString && got.Text != ""
	case "$has":
		return holdsAll(argument, got)
	case "$set":
		return holdsAll(argument, got) && len(got.Items) == len(argument.Items)
	case "$json":
		return isString && sameJSON(argument.Text, got.Text)
	case "$base64":
		decoded, err := base64.StdEncoding.DecodeString(got.Text)
		return err == nil && every(argument.Items, func(part *jsontree.Value) bool { return strings.Contains(string(decoded), part.Text) })
	case "$guid":
		sum := md5.Sum([]byte(argument.Text))
		return got.Text == fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
	}
	panic("a scenario uses the unknown operator " + operator)
}

// holdsAll reports whether each pattern matches some element of the array got.
func holdsAll(patterns, got *jsontree.Value) bool {
	return got.Kind == jsontree.Array && every(patterns.Items, func(want *jsontree.Value) bool {
		return slices.ContainsFunc(got.Items, func(item *jsontree.Value) bool { return matches(want, item) })
	})
}

func every[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !holds(item) })
}

func isInteger(value *jsontree.Value) bool {
	return value.Kind == jsontree.Number && !strings.ContainsAny(value.Text, ".eE")
}

func sameJSON(a, b string) bool {
	var left, right any
	return json.Unmarshal([]byte(a), &left) == nil && json.Unmarshal([]byte(b), &right) == nil && reflect.DeepEqual(left, right)
}
