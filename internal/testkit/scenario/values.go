package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// variables are what ${name} stands for.
type variables map[string]*jsontree.Value

var placeholder = regexp.MustCompile(`\$\{(\w+)(?:\+(\d+))?\}`)

// expand returns a copy of value with its placeholders and "$text" objects replaced.
func (v variables) expand(value *jsontree.Value) (*jsontree.Value, error) {
	if value.Kind == jsontree.String {
		return v.expandString(value.Text)
	}
	if inner := value.Get("$text"); inner != nil {
		expanded, err := v.expand(inner)
		if err != nil {
			return nil, err
		}
		return text(expanded.String()), nil
	}
	result := &jsontree.Value{Kind: value.Kind, Text: value.Text}
	for _, item := range value.Items {
		expanded, err := v.expand(item)
		if err != nil {
			return nil, err
		}
		result.Items = append(result.Items, expanded)
	}
	for _, member := range value.Members {
		expanded, err := v.expand(member.Value)
		if err != nil {
			return nil, err
		}
		result.Members = append(result.Members, jsontree.Member{Key: member.Key, Value: expanded})
	}
	return result, nil
}

// expandString keeps a variable's type if the string is nothing but its placeholder.
func (v variables) expandString(s string) (*jsontree.Value, error) {
	if s != "" && placeholder.FindString(s) == s {
		return v.lookUp(s)
	}
	var failed error
	s = placeholder.ReplaceAllStringFunc(s, func(found string) string {
		value, err := v.lookUp(found)
		if err != nil {
			failed = errors.Join(failed, err)
			return ""
		}
		return value.Text
	})
	return text(s), failed
}

func (v variables) lookUp(found string) (*jsontree.Value, error) {
	parts := placeholder.FindStringSubmatch(found)
	value := v[parts[1]]
	if value == nil {
		return nil, fmt.Errorf("the variable %s is not set", parts[1])
	}
	if addend, err := strconv.Atoi(parts[2]); err == nil {
		return parse(strconv.Itoa(integer(value, 0) + addend)), nil
	}
	return value, nil
}

// parse returns nil for a text that is not JSON.
func parse(s string) *jsontree.Value {
	value, err := jsontree.Parse(s, jsontree.Options{MaxDepth: 1000})
	if err != nil {
		return nil
	}
	return value
}

func text(s string) *jsontree.Value { return &jsontree.Value{Kind: jsontree.String, Text: s} }

func integer(value *jsontree.Value, absent int) int {
	if value == nil {
		return absent
	}
	n, _ := strconv.Atoi(value.Text)
	return n
}

func items(value *jsontree.Value) []*jsontree.Value {
	if value == nil {
		return nil
	}
	return value.Items
}

func members(value *jsontree.Value) []jsontree.Member {
	if value == nil {
		return nil
	}
	return value.Members
}
