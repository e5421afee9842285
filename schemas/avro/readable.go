package avro

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// The readable form of a logical type never has the JSON type and length of its
// plain form, so input can hold either. A value that has no readable form, such
// as a date after the year 9999, is printed in the plain one.

// maxDigits bounds the decimals that have a readable form, since converting one
// takes more than linear time.
const maxDigits = 4000

const (
	day         = 24 * time.Hour
	clockLayout = "15:04:05.999999999"
	localLayout = time.DateOnly + "T" + clockLayout
)

// timeForm describes a logical type that counts units since the epoch.
type timeForm struct {
	unit   time.Duration
	layout string
}

var timeForms = map[string]timeForm{
	"date":                   {day, time.DateOnly},
	"time-millis":            {time.Millisecond, clockLayout},
	"time-micros":            {time.Microsecond, clockLayout},
	"time-nanos":             {time.Nanosecond, clockLayout},
	"timestamp-millis":       {time.Millisecond, time.RFC3339Nano},
	"timestamp-micros":       {time.Microsecond, time.RFC3339Nano},
	"timestamp-nanos":        {time.Nanosecond, time.RFC3339Nano},
	"local-timestamp-millis": {time.Millisecond, localLayout},
	"local-timestamp-micros": {time.Microsecond, localLayout},
	"local-timestamp-nanos":  {time.Nanosecond, localLayout},
}

func (f timeForm) time(count int64) time.Time {
	if f.unit == day {
		return time.Unix(count*int64(day/time.Second), 0).UTC()
	}
	return wire.Timestamp(count, f.unit)
}

// count returns the whole units from the epoch to t.
func (f timeForm) count(t time.Time) int64 {
	if f.unit == day {
		return t.Unix() / int64(day/time.Second)
	}
	return t.Unix()*int64(time.Second/f.unit) + int64(t.Nanosecond())/int64(f.unit)
}

func appendTime(dst []byte, logical string, count int64) ([]byte, bool) {
	form := timeForms[logical]
	t := form.time(count)
	if t.Year() < 0 || t.Year() > 9999 || form.layout == clockLayout && (count < 0 || count >= int64(day/form.unit)) {
		return dst, false
	}
	return append(t.AppendFormat(append(dst, '"'), form.layout), '"'), true
}

func parseTime(logical string, v *jsontree.Value) (int64, error) {
	form := timeForms[logical]
	t, err := time.Parse(form.layout, v.Text)
	if err != nil {
		example := time.Date(2026, time.March, 14, 9, 26, 53, 0, time.UTC).Format(form.layout)
		return 0, wire.Errorf("expected a %s as a number or like %q, found %s", logical, example, brief(v))
	}
	if form.layout == clockLayout {
		t = t.AddDate(1970, 0, 0)
	}
	count := form.count(t)
	if !form.time(count).Equal(t) {
		return 0, wire.Errorf("a %s cannot hold %s exactly", logical, brief(v))
	}
	return count, nil
}

func appendLogicalBytes(dst []byte, n *Node, value []byte) ([]byte, bool) {
	switch n.Logical {
	case "uuid":
		return append(appendUUID(append(dst, '"'), value), '"'), true
	case "duration":
		order := binary.LittleEndian
		return fmt.Appendf(dst, `{"months":%d,"days":%d,"milliseconds":%d}`, order.Uint32(value), order.Uint32(value[4:]), order.Uint32(value[8:])), true
	case "decimal":
		return appendDecimal(dst, value, n.Scale, n.Precision)
	default:
		r := wire.NewReader(value, schemas.Limits{})
		unscaled, scale := r.View(), r.Int()
		if r.Err() != nil {
			return dst, false
		}
		return appendDecimal(dst, unscaled, int(scale), maxDigits)
	}
}

func appendUUID(dst, id []byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// appendDecimal appends a JSON number with as many places as the scale says.
func appendDecimal(dst, unscaled []byte, scale, precision int) ([]byte, bool) {
	if len(unscaled) == 0 || len(unscaled) > maxDigits/3 || scale > maxDigits/4 || scale < -maxDigits/4 {
		return dst, false
	}
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
	}
	digits, negative := strings.CutPrefix(n.String(), "-")
	if len(digits) > precision {
		return dst, false
	}
	if negative {
		dst = append(dst, '-')
	}
	switch {
	case scale == 0:
		return append(dst, digits...), true
	case scale < 0:
		return fmt.Appendf(dst, "%sE%d", digits, -scale), true
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...), true
}

// parseExact reads a JSON number without rounding, unless it is too long.
func parseExact(text string) (*big.Rat, bool) {
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(text[i+1:]); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return nil, false
		}
	}
	if len(text) > maxDigits {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// isReadableBytes reports whether v is in the readable form of n's logical type.
func isReadableBytes(n *Node, v *jsontree.Value) bool {
	switch n.Logical {
	case "decimal", "big-decimal":
		return v.Kind == jsontree.Number
	case "duration":
		return v.Kind == jsontree.Object
	default:
		return n.Logical == "uuid" && v.Kind == jsontree.String && len(v.Text) == 36
	}
}

// appendFromReadable undoes appendLogicalBytes.
func appendFromReadable(dst []byte, n *Node, v *jsontree.Value) ([]byte, error) {
	switch n.Logical {
	case "uuid":
		id, err := hex.DecodeString(strings.ReplaceAll(v.Text, "-", ""))
		if err != nil || len(id) != n.Size {
			return dst, mismatch("a UUID", v)
		}
		return append(dst, id...), nil
	case "duration":
		for _, key := range []string{"months", "days", "milliseconds"} {
			count, err := strconv.ParseUint(cmp.Or(v.Get(key), v).Text, 10, 32)
			if err != nil || len(v.Members) != 3 {
				return dst, mismatch(fmt.Sprintf(`"months", "days" and "milliseconds", each from 0 to %d`, uint32(math.MaxUint32)), v)
			}
			dst = binary.LittleEndian.AppendUint32(dst, uint32(count))
		}
		return dst, nil
	}
	value, ok := parseExact(v.Text)
	switch {
	case !ok:
		return dst, wire.Errorf("%s has more than %d digits", brief(v), maxDigits)
	case n.Logical == "big-decimal":
		return wire.AppendBigDecimal(dst, value)
	}
	if places, _ := value.FloatPrec(); places > n.Scale {
		return dst, wire.Errorf("%s has more than %d decimal places", brief(v), n.Scale)
	}
	return wire.AppendDecimal(dst, value, n.Precision, n.Scale, n.Size)
}
