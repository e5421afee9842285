package jsonata

import (
	"errors"
	"math"
	"reflect"
	"strings"

	library "github.com/xiatechs/jsonata-go"
	"github.com/xiatechs/jsonata-go/jtypes"
)

// builtins lists the functions of the JSONata language that the library has.
var builtins = strings.Fields(`
	string length substring substringBefore substringAfter uppercase lowercase pad trim contains split join match replace
	formatNumber formatBase base64encode base64decode decodeUrl decodeUrlComponent encodeUrl encodeUrlComponent
	number abs floor ceil round power sqrt random sum max min average boolean not exists
	distinct count reverse sort shuffle zip append map filter reduce single each sift keys lookup spread merge
	fromMillis toMillis type error`)

// withheld lists the library's other functions. $eval would escape the limits, and
// no other client has the rest.
var withheld = strings.Fields(`
	eval objmerge sjoin unescape hashmd5 hash256 dateTimeDim dateTimeDimLite timeSince
	objectsToDocument oneToManyJoin accumulatingSlice renameKeys`)

// builtin is one of the library's functions, metered.
type builtin struct {
	jtypes.Callable
	machine *machine
	name    string
	context reflect.Value
}

// builtin returns a copy of a function for this machine alone. The library keeps a
// call's context in the function, where concurrent calls would mix their records.
func (m *machine) builtin(name string) (*builtin, error) {
	shared, err := library.MustCompile("$" + name).Eval(nil)
	if err != nil {
		return nil, err
	}
	own := reflect.New(reflect.TypeOf(shared).Elem())
	own.Elem().Set(reflect.ValueOf(shared).Elem())
	return &builtin{Callable: own.Interface().(jtypes.Callable), machine: m, name: name}, nil
}

// SetContext is how the library gives a function the value that it is called on.
func (b *builtin) SetContext(context reflect.Value) {
	b.context = context
	b.Callable.(interface{ SetContext(reflect.Value) }).SetContext(context)
}

// Call implements jtypes.Callable.
func (b *builtin) Call(args []reflect.Value) (reflect.Value, error) {
	b.machine.spend(int(min(b.growth(args), math.MaxInt32)))
	if b.name == "formatNumber" {
		b.checkPicture(args)
	}
	result, err := b.Callable.Call(args)
	if err != nil {
		if mistyped, ok := errors.AsType[*library.ArgTypeError](err); ok {
			fail("argument %d of $%s has the wrong type", mistyped.Which, b.name)
		}
		fail("$%s: %w", b.name, err)
	}
	if (b.name == "sum" || b.name == "average") && result.IsValid() {
		result = reflect.ValueOf(total(asSequence(plain(args[0])), b.name == "average"))
	}
	b.machine.charge(plain(result))
	return result, nil
}

// checkPicture refuses an exponent for a number that is not positive, on which the
// library would never return.
func (b *builtin) checkPicture(args []reflect.Value) {
	if len(args) > 0 && jtypes.IsString(args[0]) {
		args = append([]reflect.Value{b.context}, args...)
	}
	if len(args) < 2 {
		return
	}
	separator := "e"
	if options, ok := plain(args[len(args)-1]).(map[string]any); ok && options["exponent-separator"] != nil {
		separator, _ = options["exponent-separator"].(string)
	}
	number, isNumber := jtypes.AsNumber(args[0])
	picture, _ := jtypes.AsString(args[1])
	if isNumber && number <= 0 && strings.Contains(picture, separator) {
		fail("$formatNumber cannot give an exponent to zero or a negative number")
	}
}

// total adds numbers again, since the library rounds a sum to eight places.
func total(numbers []any, average bool) any {
	var sum any = 0.0
	for _, n := range numbers {
		sum = arithmetic("+", sum, n)
	}
	if average {
		return arithmetic("/", sum, float64(len(numbers)))
	}
	return sum
}

// growth bounds the result of the functions that can make far more than they are
// given. Each repeats a string, as often as a number or a length says.
func (b *builtin) growth(args []reflect.Value) float64 {
	if b.name != "pad" && b.name != "join" && b.name != "replace" {
		return 0
	}
	if b.name == "pad" && len(args) > 0 && jtypes.IsNumber(args[0]) || b.name == "replace" && (len(args) == 2 || len(args) == 3 && jtypes.IsNumber(args[2])) {
		// The first argument is left out, and the context stands for it.
		args = append([]reflect.Value{b.context}, args...)
	}
	size := func(i int) float64 {
		if i >= len(args) {
			return 1
		}
		value := jtypes.Resolve(args[i])
		if value.Kind() == reflect.String || value.Kind() == reflect.Slice {
			return float64(value.Len() + 1)
		}
		n, _ := jtypes.AsNumber(value)
		return math.Abs(n)
	}
	switch b.name {
	case "pad":
		return size(1) * size(2)
	case "join":
		return size(0) * size(1)
	}
	return size(0) * size(2)
}
