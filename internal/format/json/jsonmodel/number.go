package jsonmodel

import (
	"math/big"
	"strconv"
	"strings"
	"sync/atomic"
)

// Limits on a number in a record, which keep exact arithmetic cheap. The first
// also holds in a schema.
const (
	MaxNumberLength = 1000
	MaxExponent     = 1000
)

// farExponent puts a number beyond, or between, all that a record can hold.
const farExponent = 2*MaxNumberLength + MaxExponent + 1

// Number is a number of a schema.
type Number struct {
	Text string
	// Float is the nearest float64, which may be infinite.
	Float float64
	rat   atomic.Pointer[big.Rat]
}

// NewNumber takes a JSON number.
func NewNumber(text string) *Number {
	float, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity
	return &Number{Text: text, Float: float}
}

// Rat returns the exact value, which must not be changed, or nil for a nil number.
func (n *Number) Rat() *big.Rat {
	if n == nil {
		return nil
	}
	if n.rat.Load() == nil {
		n.rat.Store(Rat(n.Text))
	}
	return n.rat.Load()
}

// Rat returns the value of a JSON number. A huge exponent is cut down to one
// that compares alike with every number of a record.
func Rat(text string) *big.Rat {
	rat, _ := new(big.Rat).SetString(parseDecimal(text).clamped())
	return rat
}

// decimal is digits × 10^exponent, without leading zeros.
type decimal struct {
	sign, digits string
	exponent     int64
}

func parseDecimal(text string) decimal {
	var d decimal
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		d.exponent, _ = strconv.ParseInt(text[at+1:], 10, 40) // out of range gives the nearest
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	d.digits = strings.TrimLeft(whole+fraction, "0")
	d.exponent -= int64(len(fraction))
	if d.digits == "" {
		d.digits = "0"
	} else if text[0] == '-' {
		d.sign = "-"
	}
	return d
}

// clamped spells equal values alike.
func (d decimal) clamped() string {
	digits := strings.TrimRight(d.digits, "0")
	if digits == "" {
		return "0"
	}
	exponent := min(max(d.exponent+int64(len(d.digits)-len(digits)), -farExponent), farExponent)
	return d.sign + digits + "e" + strconv.FormatInt(exponent, 10)
}

// String keeps every digit, in the notation of Java's BigDecimal.
func (d decimal) String() string {
	point := int64(len(d.digits)) + d.exponent
	switch {
	case d.exponent == 0:
		return d.sign + d.digits
	case d.exponent < 0 && point > 0:
		return d.sign + d.digits[:point] + "." + d.digits[point:]
	case d.exponent < 0 && point > -6:
		return d.sign + "0." + strings.Repeat("0", int(-point)) + d.digits
	}
	text := d.sign + d.digits[:1]
	if len(d.digits) > 1 {
		text += "." + d.digits[1:]
	}
	if point > 0 {
		return text + "E+" + strconv.FormatInt(point-1, 10)
	}
	return text + "E" + strconv.FormatInt(point-1, 10)
}

// TamedNumber returns a JSON number that Rat takes for text, and that is cheap to expand.
func TamedNumber(text string) string { return parseDecimal(text).clamped() }
