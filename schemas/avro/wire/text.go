package wire

import (
	"encoding"
	"encoding/json"
	"math/big"
	"time"

	"github.com/kanon/kanon/schemas"
)

// Default returns a reader of the binary encoding of a field's default.
func Default(encoded string) *Reader { return new(NewReader([]byte(encoded), schemas.Limits{})) }

// FromText returns the T that a text stands for. If there is none, the reader fails.
func FromText[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](r *Reader, text string) (value T) {
	if !r.Charge(len(text)) {
		return value
	}
	if err := P(&value).UnmarshalText([]byte(text)); err != nil {
		r.Fail(Errorf("%v", err))
	}
	return value
}

type textMarshaler[T any] interface {
	*T
	encoding.TextMarshaler
}

// AppendText appends a value's text as a string.
func AppendText[T any, P textMarshaler[T]](dst []byte, value T) ([]byte, error) {
	text, err := P(&value).MarshalText()
	if err != nil {
		return dst, Errorf("%v", err)
	}
	return AppendBytes(dst, text), nil
}

// AppendDecimalText appends the number that a value's text spells as AppendDecimal
// does or, if the precision is 0, as AppendBigDecimal does.
func AppendDecimalText[T any, P textMarshaler[T]](dst []byte, value T, precision, scale, size int) ([]byte, error) {
	text, err := P(&value).MarshalText()
	if err != nil {
		return dst, Errorf("%v", err)
	}
	number, err := Decimal(text).Rat()
	if err != nil {
		return dst, err
	}
	if precision == 0 {
		return AppendBigDecimal(dst, number)
	}
	return AppendDecimal(dst, number, precision, scale, size)
}

// DecimalText spells a decimal that was just read, with at least that many places.
// It returns "" on an error.
func (r *Reader) DecimalText(value *big.Rat, places int) string {
	// Printing takes more than linear time.
	const mostBits = 1 << 16
	if value == nil {
		return ""
	}
	if value.Num().BitLen() > mostBits {
		r.Fail(Errorf("a decimal of more than %d bits is too long for text", mostBits))
		return ""
	}
	needed, _ := value.FloatPrec()
	text := value.FloatString(max(needed, places))
	r.Charge(len(text))
	return text
}

// Decimal is a number in its exact digits, such as "312.39". In JSON it is a string,
// because many readers round numbers.
type Decimal string

// Rat returns the number.
func (d Decimal) Rat() (*big.Rat, error) {
	value, ok := new(big.Rat).SetString(string(d))
	if !ok {
		return nil, Errorf("%.64q is not a decimal number", string(d))
	}
	return value, nil
}

// MarshalText returns the digits.
func (d Decimal) MarshalText() ([]byte, error) { return []byte(d), nil }

// UnmarshalText keeps the digits, which are checked when they are encoded.
func (d *Decimal) UnmarshalText(text []byte) error {
	*d = Decimal(text)
	return nil
}

// UnmarshalJSON takes a number, with or without quotes, or the "" of the zero value.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == `""` {
		return d.UnmarshalText(nil)
	}
	return json.Unmarshal(text, (*json.Number)(d))
}

// Date is a calendar day. As text it is like "2024-02-29".
type Date time.Time

func (d Date) String() string { return time.Time(d).Format(time.DateOnly) }

// MarshalText returns the day that the time's own calendar shows.
func (d Date) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText gives the day's midnight in UTC.
func (d *Date) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.DateOnly, string(text))
	*d = Date(t)
	return err
}

// TimeOfDay is the time since midnight. As text it is like "13:05:00.25", or like
// "26h0m0s" if it lies outside one day, as a database's TIME may.
type TimeOfDay time.Duration

func (t TimeOfDay) String() string {
	d := time.Duration(t)
	if d < 0 || d >= secondsPerDay*time.Second {
		return d.String()
	}
	return time.Time{}.Add(d).Format(time.TimeOnly + ".999999999")
}

// MarshalText returns what String does.
func (t TimeOfDay) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText undoes MarshalText.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	if d, err := time.ParseDuration(string(text)); err == nil {
		*t = TimeOfDay(d)
		return nil
	}
	clock, err := time.Parse(time.TimeOnly, string(text))
	if err == nil {
		*t = TimeOfDay(clock.Sub(clock.Truncate(secondsPerDay * time.Second)))
	}
	return err
}
