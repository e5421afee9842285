package jsonvalidate

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// exactSteps is the price of arithmetic on a number of ordinary size.
const exactSteps = 32

var errLongNumber = fmt.Errorf("a number passes the limit of %d characters, or its exponent that of ±%d", jsonmodel.MaxNumberLength, jsonmodel.MaxExponent)

func (p *pass) string(n *jsonmodel.Node, start int) int {
	if n.Excluded&jsonmodel.String != 0 {
		return bad
	}
	end, escaped := jsonscan.String(p.data, start)
	if end == bad {
		return bad
	}
	p.budget.Steps -= (end - start) / 32
	checksFormat := n.FormatCheck != "" || p.strictFormats && n.AssertsFormat
	if n.Enum == nil && n.Const == nil && n.Pattern == nil && !checksFormat && !n.Length.Min.Set && !n.Length.Max.Set {
		return end
	}
	content := jsonscan.Content(p.data[start:end], escaped)
	if n.Enum != nil && !n.Enum.HasString(content) || n.Const != nil && !n.Const.HasString(content) ||
		!n.Length.Holds(utf8.RuneCount(content)) ||
		n.Pattern != nil && !n.Pattern.Match(content, p.budget) ||
		checksFormat && !p.fitsFormat(n, content) {
		return bad
	}
	return end
}

func (p *pass) fitsFormat(n *jsonmodel.Node, content []byte) bool {
	return n.Format == "date-time" && isUTCDateTime(content) || fitsFormat(n, string(content), p.strictFormats, p.budget)
}

func (p *pass) number(n *jsonmodel.Node, start int) int {
	end, wholeEnd, exponent := jsonscan.Number(p.data, start)
	if end == bad || n.Excluded&jsonmodel.Numeric == jsonmodel.Numeric {
		return bad
	}
	text := p.data[start:end]
	if len(text) > jsonmodel.MaxNumberLength || exponent < end && isHuge(p.data[exponent+1:end]) {
		p.fault = errLongNumber
		return bad
	}
	if n.Excluded&jsonmodel.Numeric != 0 {
		if whole := wholeEnd == end || p.exact(text).IsInt(); whole != (n.Excluded&jsonmodel.Integer == 0) {
			return bad
		}
	}
	if n.Minimum == nil && n.Maximum == nil && n.ExclusiveMinimum == nil && n.ExclusiveMaximum == nil && n.MultipleOf == nil {
		return end
	}
	float := toFloat(text)
	if n.Minimum != nil && p.order(text, float, n.Minimum) < 0 || n.Maximum != nil && p.order(text, float, n.Maximum) > 0 ||
		n.ExclusiveMinimum != nil && p.order(text, float, n.ExclusiveMinimum) <= 0 ||
		n.ExclusiveMaximum != nil && p.order(text, float, n.ExclusiveMaximum) >= 0 ||
		n.MultipleOf != nil && !p.isMultiple(text, n.MultipleOf) {
		return bad
	}
	return end
}

// toFloat is strconv.ParseFloat for a well-formed number, and quicker for a short one.
func toFloat(text []byte) float64 {
	// With so few digits both parts of the fraction are exact, so the division rounds correctly.
	const shortLength = 15
	if len(text) > shortLength {
		return parseFloat(text)
	}
	sign, digits, scale, step := 1.0, int64(0), int64(1), int64(1)
	for _, c := range text {
		switch {
		case c >= '0' && c <= '9':
			digits, scale = digits*10+int64(c-'0'), scale*step
		case c == '.':
			step = 10
		case c == '-':
			sign = -1
		default:
			return parseFloat(text)
		}
	}
	return sign * float64(digits) / float64(scale)
}

func parseFloat(text []byte) float64 {
	value, _ := strconv.ParseFloat(string(text), 64) // out of range gives an infinity
	return value
}

func isHuge(exponent []byte) bool { return math.Abs(parseFloat(exponent)) > jsonmodel.MaxExponent }

func (p *pass) exact(text []byte) *big.Rat {
	value := jsonmodel.Rat(string(text))
	p.budget.Spend(exactSteps + (value.Num().BitLen()+value.Denom().BitLen())/4)
	return value
}

// order compares a number with a bound. Rounding keeps order, so only equal
// floats need a closer look.
func (p *pass) order(text []byte, float float64, bound *jsonmodel.Number) int {
	if float != bound.Float || string(text) == bound.Text {
		return cmp.Compare(float, bound.Float)
	}
	return p.exact(text).Cmp(bound.Rat())
}

func (p *pass) isMultiple(text []byte, of *jsonmodel.Number) bool {
	value, divisor := p.exact(text), of.Rat()
	p.budget.Spend((divisor.Num().BitLen() + divisor.Denom().BitLen()) / 4)
	return value.Quo(value, divisor).IsInt()
}
