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
	result, replaced := b.replacement(args)
	if !replaced {
		value, err := b.Callable.Call(args)
		if mistyped, ok := errors.AsType[*library.ArgTypeError](err); ok {
			fail("argument %d of $%s has the wrong type", mistyped.Which, b.name)
		} else if err != nil {
			fail("$%s: %w", b.name, err)
		}
		result = plain(value)
	}
	b.machine.charge(result)
	return reflect.ValueOf(result), nil
}

// MarshalJSON is how $string prints a function.
func (*builtin) MarshalJSON() ([]byte, error) { return []byte(`""`), nil }

// growth bounds the result of the functions that can make far more than they are
// given. Each repeats a string, as often as a number or a length says.
func (b *builtin) growth(args []reflect.Value) float64 {
	if b.name != "pad" && b.name != "join" && b.name != "replace" {
		return 0
	}
	args = b.withContext(args, b.name == "pad" && len(args) > 0 && jtypes.IsNumber(args[0]))
	args = b.withContext(args, b.name == "replace" && (len(args) == 2 || len(args) == 3 && jtypes.IsNumber(args[2])))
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
