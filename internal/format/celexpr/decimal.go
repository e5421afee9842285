package celexpr

import (
	"errors"
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/kanon/kanon/internal/format/datum"
)

// maxDigits bounds the digits and the scale of a decimal, and so the work of one call.
const maxDigits = 1000

var (
	decimalType = types.NewOpaqueType("decimal")
	// exact fails rather than round, and divide keeps 38 digits as Confluent's clients do.
	exact  = apd.Context{Precision: maxDigits, MaxExponent: maxDigits, MinExponent: -maxDigits, Traps: apd.DefaultTraps | apd.Inexact}
	divide = apd.Context{Precision: 38, MaxExponent: maxDigits, MinExponent: -maxDigits, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfUp}
)

type decimal struct{ *apd.Decimal }

func (d decimal) Type() ref.Type { return decimalType }
func (d decimal) Value() any     { return d.Decimal }

func (d decimal) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a decimal has no Go type")
}

func (d decimal) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.TypeType:
		return decimalType
	case types.StringType:
		return types.String(d.Text('f'))
	case types.DoubleType:
		f, _ := d.Float64() // A decimal beyond the range becomes an infinity.
		return types.Double(f)
	}
	return types.NewErr("a decimal cannot be converted to %s", t.TypeName())
}

func (d decimal) Equal(other ref.Val) ref.Val {
	peer, ok := other.(decimal)
	return types.Bool(ok && d.Cmp(peer.Decimal) == 0)
}

func (d decimal) unscaled() datum.Decimal {
	n := d.Coeff.MathBigInt()
	if d.Negative {
		n.Neg(n)
	}
	return datum.NewDecimal(n, -int(d.Exponent))
}

var errDigits = fmt.Errorf("a decimal may have at most %d digits", maxDigits)

func fromUnscaled(d datum.Decimal) ref.Val {
	if len(d.Unscaled) > maxDigits/2 || d.Scale > maxDigits || d.Scale < -maxDigits {
		return types.WrapErr(errDigits)
	}
	return decimal{apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(d.Int()), -int32(d.Scale))}
}

// toDecimal takes a decimal, a number, its text, or a confluent.type.Decimal.
func toDecimal(value ref.Val) ref.Val {
	switch value := value.(type) {
	case decimal:
		return value
	case *message:
		return withScale(value.Get(types.String("value")), value.Get(types.String("scale")))
	case types.Int, types.Uint, types.Double, types.String:
		text := fmt.Sprint(value.Value())
		if len(text) > maxDigits {
			return types.WrapErr(errDigits)
		}
		d, _, err := exact.NewFromString(text)
		if err == nil && d.Form == apd.Finite {
			return decimal{d}
		}
	}
	return types.NewErr("this %s is not a decimal", value.Type().TypeName())
}

// withScale also takes a decimal, which is what Avro bytes may have become.
func withScale(value, scale ref.Val) ref.Val {
	if known, ok := value.(decimal); ok {
		return known
	}
	unscaled, isBytes := value.(types.Bytes)
	digits, isInt := scale.(types.Int)
	if !isBytes || !isInt {
		return types.NewErr("decimal takes bytes and a scale")
	}
	return fromUnscaled(datum.Decimal{Unscaled: unscaled, Scale: int(digits)})
}

func outcome(d *apd.Decimal, err error) ref.Val {
	if err != nil {
		return types.NewErr("decimal arithmetic failed: %v", err)
	}
	d.Negative = d.Negative && !d.IsZero()
	return decimal{d}
}

// shorten drops the zeros that an exact quotient or root was padded with, down to
// the scale that Java's BigDecimal would give it.
func shorten(d *apd.Decimal, exponent int32, condition apd.Condition) {
	if condition.Inexact() || d.Exponent >= exponent {
		return
	}
	d.Reduce(d)
	if d.Exponent > exponent {
		_, _ = exact.Quantize(d, d, exponent) // This only puts some of the zeros back.
	}
}

func quotient(d, x, y *apd.Decimal) (apd.Condition, error) {
	condition, err := divide.Quo(d, x, y)
	shorten(d, x.Exponent-y.Exponent, condition)
	return condition, err
}

func root(d, x *apd.Decimal) (apd.Condition, error) {
	condition, err := divide.Sqrt(d, x)
	shorten(d, x.Exponent/2, condition)
	return condition, err
}

// rescale rounds to a number of places after the point.
func rescale(rounding apd.Rounder, value ref.Val, places types.Int) ref.Val {
	if places > maxDigits || places < -maxDigits {
		return types.WrapErr(errDigits)
	}
	x := value.(decimal).Decimal
	if rounding == apd.RoundDown && -types.Int(x.Exponent) <= places {
		return value
	}
	context := exact
	context.Rounding, context.Traps = rounding, apd.DefaultTraps
	d := new(apd.Decimal)
	_, err := context.Quantize(d, x, -int32(places))
	return outcome(d, err)
}

func decimalFunctions() []cel.EnvOption {
	one, two := []*cel.Type{decimalType}, []*cel.Type{decimalType, decimalType}
	convert := func(name string, to *cel.Type) cel.EnvOption {
		return cel.Function(name, cel.Overload("decimal_to_"+name, one, to, cel.UnaryBinding(func(d ref.Val) ref.Val { return d.ConvertToType(to) })))
	}
	options := []cel.EnvOption{
		convert("string", cel.StringType), convert("double", cel.DoubleType),
		cel.Function("decimal",
			cel.Overload("to_decimal", []*cel.Type{cel.DynType}, decimalType, cel.UnaryBinding(toDecimal)),
			cel.Overload("to_decimal_scale", []*cel.Type{cel.DynType, cel.IntType}, decimalType, cel.BinaryBinding(withScale))),
	}
	add := func(name string, args []*cel.Type, result *cel.Type, binding cel.OverloadOpt) {
		options = append(options, cel.Function("decimals."+name, cel.Overload(fmt.Sprint("decimals_", name, len(args)), args, result, binding)))
	}
	compare := func(name string, result *cel.Type, pick func(order int, x, y ref.Val) ref.Val) {
		add(name, two, result, cel.BinaryBinding(func(x, y ref.Val) ref.Val { return pick(x.(decimal).Cmp(y.(decimal).Decimal), x, y) }))
	}
	for name, orders := range map[string][2]int{"eq": {0, 0}, "lt": {-1, -1}, "le": {-1, 0}, "gt": {1, 1}, "ge": {0, 1}} {
		compare(name, cel.BoolType, func(order int, _, _ ref.Val) ref.Val { return types.Bool(orders[0] <= order && order <= orders[1]) })
	}
	for name, losing := range map[string]int{"greatest": -1, "least": 1} {
		compare(name, decimalType, func(order int, x, y ref.Val) ref.Val {
			if order == losing {
				return y
			}
			return x
		})
	}
	for name, compute := range map[string]func(d, x, y *apd.Decimal) (apd.Condition, error){
		"add": exact.Add, "sub": exact.Sub, "mul": exact.Mul, "mod": exact.Rem, "div": quotient,
	} {
		add(name, two, decimalType, cel.BinaryBinding(func(x, y ref.Val) ref.Val {
			d := new(apd.Decimal)
			_, err := compute(d, x.(decimal).Decimal, y.(decimal).Decimal)
			return outcome(d, err)
		}))
	}
	for name, compute := range map[string]func(d, x *apd.Decimal) (apd.Condition, error){
		"neg": exact.Neg, "abs": exact.Abs, "sqrt": root, "floor": exact.Floor, "ceil": exact.Ceil,
	} {
		add(name, one, decimalType, cel.UnaryBinding(func(x ref.Val) ref.Val {
			d := new(apd.Decimal)
			_, err := compute(d, x.(decimal).Decimal)
			return outcome(d, err)
		}))
	}
	for name, rounding := range map[string]apd.Rounder{"round": apd.RoundHalfUp, "trunc": apd.RoundDown} {
		add(name, one, decimalType, cel.UnaryBinding(func(x ref.Val) ref.Val { return rescale(rounding, x, 0) }))
		add(name, []*cel.Type{decimalType, cel.IntType}, decimalType,
			cel.BinaryBinding(func(x, places ref.Val) ref.Val { return rescale(rounding, x, places.(types.Int)) }))
	}
	add("sign", one, cel.IntType, cel.UnaryBinding(func(x ref.Val) ref.Val { return types.Int(x.(decimal).Sign()) }))
	return options
}
