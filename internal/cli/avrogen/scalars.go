package avrogen

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
)

// scalar says how code handles a type without parts.
type scalar struct {
	goType string
	// read is the expression that reads one.
	read string
	// write is the call that appends the value %s.
	write    string
	fallible bool
	// refill is read for a type with memory of its own, which it takes from the value %s.
	// It is empty for the other types.
	refill string
}

var primitives = map[avro.Kind]scalar{
	avro.Boolean: {goType: "bool", read: "r.Bool()", write: "wire.AppendBool(dst, %s)"},
	avro.Int:     {goType: "int32", read: "r.Int()", write: "wire.AppendLong(dst, int64(%s))"},
	avro.Long:    {goType: "int64", read: "r.Long()", write: "wire.AppendLong(dst, %s)"},
	avro.Float:   {goType: "float32", read: "r.Float()", write: "wire.AppendFloat(dst, %s)"},
	avro.Double:  {goType: "float64", read: "r.Double()", write: "wire.AppendDouble(dst, %s)"},
	avro.Bytes:   {goType: "[]byte", read: "r.Bytes()", write: "wire.AppendBytes(dst, %s)"},
	avro.String:  {goType: "string", read: "r.Text()", write: "wire.AppendString(dst, %s)"},
}

var units = map[string]string{"millis": "time.Millisecond", "micros": "time.Microsecond", "nanos": "time.Nanosecond"}

// scalarOf applies the options to a type without parts, and notes the imports that
// its code needs.
func (g *generator) scalarOf(node *avro.Node) (scalar, bool) {
	if g.options.ConnectTimes {
		node = node.AsTime()
	}
	s, ok := usualScalar(node)
	if !ok {
		return s, false
	}
	if chosen := g.chosenType(node); chosen != "" {
		return asText(node, s, chosen), true
	}
	g.imports["time"] = g.imports["time"] || strings.HasPrefix(s.goType, "time.")
	switch {
	case !g.options.JSON:
		g.imports["math/big"] = g.imports["math/big"] || s.goType == "*big.Rat"
	case s.goType == "*big.Rat":
		s = asText(node, s, "wire.Decimal")
	case node.Logical == "date":
		s = s.convertedTo("wire.Date")
	case s.goType == "time.Duration":
		s = s.convertedTo("wire.TimeOfDay")
	}
	return s, true
}

// convertedTo holds the value in a type that is declared from the usual one.
func (s scalar) convertedTo(goType string) scalar {
	return scalar{goType, goType + "(" + s.read + ")", fmt.Sprintf(s.write, s.goType+"(%s)"), s.fallible, ""}
}

// asText holds a string or a decimal in a type with MarshalText and UnmarshalText.
func asText(node *avro.Node, usual scalar, goType string) scalar {
	text, write := usual.read, "wire.AppendText(dst, %s)"
	if node.Kind != avro.String {
		text = fmt.Sprintf("r.DecimalText(%s, %d)", usual.read, node.Scale)
		write = fmt.Sprintf("wire.AppendDecimalText(dst, %%s, %d, %d, %d)", node.Precision, node.Scale, node.Size)
	}
	return scalar{goType, fmt.Sprintf("wire.FromText[%s](r, %s)", goType, text), write, true, ""}
}

func usualScalar(node *avro.Node) (scalar, bool) {
	logical := node.Logical
	unit := units[logical[strings.LastIndexByte(logical, '-')+1:]]
	switch {
	case logical == "date":
		return scalar{"time.Time", "r.Date()", "wire.AppendDate(dst, %s)", true, ""}, true
	case logical == "time-millis":
		return scalar{"time.Duration", "r.TimeOfDay(int64(r.Int()), " + unit + ")", "wire.AppendTimeOfDay(dst, %s, " + unit + ")", true, ""}, true
	case strings.HasPrefix(logical, "time-"):
		return scalar{"time.Duration", "r.TimeOfDay(r.Long(), " + unit + ")", "wire.AppendTimeOfDay(dst, %s, " + unit + ")", true, ""}, true
	case strings.HasPrefix(logical, "timestamp-"):
		return scalar{"time.Time", "wire.Timestamp(r.Long(), " + unit + ")", "wire.AppendTimestamp(dst, %s, " + unit + ")", true, ""}, true
	case strings.HasPrefix(logical, "local-timestamp-"):
		return scalar{"time.Time", "wire.Timestamp(r.Long(), " + unit + ")", "wire.AppendTimestamp(dst, wire.WallClock(%s), " + unit + ")", true, ""}, true
	case logical == "duration":
		return scalar{"wire.Duration", "r.Duration()", "wire.AppendDuration(dst, %s)", false, ""}, true
	case logical == "big-decimal":
		return scalar{"*big.Rat", "r.BigDecimal()", "wire.AppendBigDecimal(dst, %s)", true, ""}, true
	case logical == "decimal":
		unscaled := "r.View()"
		if node.Kind == avro.Fixed {
			unscaled = fmt.Sprintf("r.Fixed(%d)", node.Size)
		}
		write := fmt.Sprintf("wire.AppendDecimal(dst, %%s, %d, %d, %d)", node.Precision, node.Scale, node.Size)
		return scalar{
			goType: "*big.Rat", read: fmt.Sprintf("r.Decimal(%s, %d)", unscaled, node.Scale), write: write, fallible: true,
			refill: fmt.Sprintf("r.RefillDecimal(%%s, %s, %d)", unscaled, node.Scale),
		}, true
	}
	s, ok := primitives[node.Kind]
	return s, ok
}
