package jsonata

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"

	"github.com/xiatechs/jsonata-go/jtypes"

	"github.com/kanon/kanon/internal/format/datum"
)

// exactLimit is the magnitude from which a float64 skips whole numbers.
const exactLimit = 1 << 53

func asNumber(value any) (float64, bool) { return jtypes.AsNumber(reflect.ValueOf(value)) }

// asWhole returns a whole number that fits a long.
func asWhole(value any) (int64, bool) {
	if n, ok := value.(int64); ok {
		return n, true
	}
	f, ok := asNumber(value)
	n, whole := datum.AsInt(f, 64)
	return n, ok && whole
}

// arithmetic works on doubles, but keeps whole numbers exact while they fit a long.
// Like all operators here it takes and returns nil for undefined.
func arithmetic(operator string, left, right any) any {
	x, leftOK := asNumber(left)
	y, rightOK := asNumber(right)
	if left != nil && !leftOK || right != nil && !rightOK {
		fail("both sides of %s must be numbers", operator)
	}
	if left == nil || right == nil {
		return nil
	}
	var result float64
	switch operator {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		result = x / y
	default:
		result = math.Mod(x, y)
	}
	if math.IsInf(result, 0) || math.IsNaN(result) {
		fail("the result of %s is not a number that JSON can hold", operator)
	}
	if max(math.Abs(x), math.Abs(y), math.Abs(result)) >= exactLimit {
		if exact, ok := exactly(operator, left, right); ok {
			return whole(exact)
		}
	}
	return result
}

func exactly(operator string, left, right any) (int64, bool) {
	a, leftOK := asWhole(left)
	b, rightOK := asWhole(right)
	if !leftOK || !rightOK {
		return 0, false
	}
	x, y, rest := big.NewInt(a), big.NewInt(b), new(big.Int)
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "/":
		x.QuoRem(x, y, rest)
	default:
		x.Rem(x, y)
	}
	return x.Int64(), x.IsInt64() && rest.Sign() == 0
}

// whole returns a number as a float64, unless that would change it.
func whole(n int64) any {
	if -exactLimit < n && n < exactLimit {
		return float64(n)
	}
	return n
}

// span is the operator "..".
func (m *machine) span(left, right any) any {
	first, leftOK := asWhole(left)
	last, rightOK := asWhole(right)
	if left != nil && !leftOK || right != nil && !rightOK {
		fail("both sides of .. must be whole numbers")
	}
	if left == nil || right == nil || first > last {
		return nil
	}
	m.spend(int(min(float64(last)-float64(first), math.MaxInt32/valueCost)) * valueCost)
	items := make([]any, last-first+1)
	for i := range items {
		items[i] = whole(first + int64(i))
	}
	return items
}

func (m *machine) compare(operator string, left, right any) any {
	defined := left != nil && right != nil
	switch operator {
	case "in":
		return defined && slices.ContainsFunc(asSequence(right), func(item any) bool { return m.equal(left, item) })
	case "=", "!=":
		return defined && m.equal(left, right) == (operator == "=")
	}
	if !defined {
		return nil
	}
	order, ok := compareScalars(left, right)
	if !ok {
		fail("both sides of %s must be numbers, or both strings", operator)
	}
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

// compareScalars orders two numbers or two strings, and reports false for other values.
func compareScalars(left, right any) (order int, ok bool) {
	if a, isText := left.(string); isText {
		b, ok := right.(string)
		return cmp.Compare(a, b), ok
	}
	a, leftOK := asWhole(left)
	b, rightOK := asWhole(right)
	if leftOK && rightOK {
		return cmp.Compare(a, b), true
	}
	x, leftOK := asNumber(left)
	y, rightOK := asNumber(right)
	return cmp.Compare(x, y), leftOK && rightOK
}

// asSequence treats a single value as an array of one, and undefined as empty.
func asSequence(value any) []any {
	if items := asList(value); items != nil || value == nil {
		return items
	}
	return []any{value}
}

func (m *machine) equal(left, right any) bool {
	m.spend(1)
	if order, ok := compareScalars(left, right); ok {
		return order == 0
	}
	if members, ok := left.(map[string]any); ok {
		others, ok := right.(map[string]any)
		return ok && maps.EqualFunc(members, others, m.equal)
	}
	if items := asList(left); items != nil {
		others := asList(right)
		return others != nil && slices.EqualFunc(items, others, m.equal)
	}
	return reflect.TypeOf(left).Comparable() && left == right
}

// transform is the operator |pattern|update,delete|, applied to a copy of input.
func (m *machine) transform(input any, pattern, update, remove reflect.Value) any {
	if input == nil {
		return nil
	}
	if _, isObject := input.(map[string]any); !isObject && asList(input) == nil {
		fail("a transform takes an object or an array")
	}
	on := func(part reflect.Value, value any) any {
		function, _ := jtypes.AsCallable(part)
		result, err := function.Call([]reflect.Value{reflect.ValueOf(value)})
		if err != nil {
			panic(abort{err})
		}
		return plain(result)
	}
	output := m.clone(input)
	for _, match := range asSequence(on(pattern, output)) {
		object, ok := match.(map[string]any)
		if !ok {
			continue
		}
		// The copy keeps an object from holding itself.
		changes := m.clone(on(update, object))
		members, ok := changes.(map[string]any)
		if !ok && changes != nil {
			fail("the update of a transform must be an object")
		}
		maps.Copy(object, members)
		for _, name := range asSequence(on(remove, object)) {
			key, ok := name.(string)
			if !ok {
				fail("a transform deletes members by their names")
			}
			delete(object, key)
		}
	}
	return output
}

func (m *machine) clone(value any) any {
	m.spend(valueCost)
	if members, ok := value.(map[string]any); ok {
		copied := make(map[string]any, len(members))
		for key, member := range members {
			copied[key] = m.clone(member)
		}
		return copied
	}
	items := slices.Clone(asList(value))
	for i, item := range items {
		items[i] = m.clone(item)
	}
	if items == nil {
		return value
	}
	return items
}
