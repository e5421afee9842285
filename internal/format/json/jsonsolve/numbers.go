package jsonsolve

import (
	"math/big"
	"slices"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// limit is one end of an interval; value is nil if there is none.
type limit struct {
	value     *big.Rat
	exclusive bool
}

// tighten takes a bound if it lies further in the direction of sign.
func (l *limit) tighten(bound *jsonmodel.Number, exclusive bool, sign int) {
	if bound != nil && l.admits(bound.Rat(), sign) {
		l.value, l.exclusive = bound.Rat(), exclusive
	}
}

func (l limit) admits(x *big.Rat, sign int) bool {
	if l.value == nil {
		return true
	}
	order := x.Cmp(l.value) * sign
	return order > 0 || order == 0 && !l.exclusive
}

type interval struct{ low, high limit }

func (i interval) holds(x *big.Rat) bool { return i.low.admits(x, 1) && i.high.admits(x, -1) }

// nearest returns the point of the closed interval that is nearest to x.
func (i interval) nearest(x *big.Rat) *big.Rat {
	switch {
	case !i.low.admits(x, 1):
		return i.low.value
	case !i.high.admits(x, -1):
		return i.high.value
	}
	return x
}

var one = big.NewRat(1, 1)

func (s *Solver) numbers(p *problem, whole bool) (texts []string, complete bool) {
	var within interval
	var step *big.Rat
	if whole {
		step = one
	}
	for _, n := range p.nodes {
		within.low.tighten(n.Minimum, false, 1)
		within.low.tighten(n.ExclusiveMinimum, true, 1)
		within.high.tighten(n.Maximum, false, -1)
		within.high.tighten(n.ExclusiveMaximum, true, -1)
		if n.MultipleOf != nil {
			step = commonMultiple(step, n.MultipleOf.Rat())
		}
	}
	if low, high := within.low.value, within.high.value; low != nil && high != nil && low.Cmp(high) >= 0 {
		return s.decimals([]*big.Rat{low}, whole), true
	}
	if step != nil && (!whole && step.IsInt() || slices.ContainsFunc(p.denied, func(denied *node) bool {
		return denied.MultipleOf != nil && new(big.Rat).Quo(step, denied.MultipleOf.Rat()).IsInt()
	})) {
		return nil, true
	}
	start := within.nearest(s.sampleNumber(within))
	if step != nil {
		values, complete := within.multiples(step, start, p.variety())
		return s.decimals(values, whole), complete
	}
	step = big.NewRat(1, 2)
	if s.random != nil {
		step = big.NewRat(1, 100)
	}
	// Ever finer steps get into a narrow interval and past any denied multipleOf.
	for tries := 0; len(texts) < 4*p.variety() && tries < 40; tries++ {
		values, _ := within.multiples(step, start, p.variety())
		texts = append(texts, s.decimals(values, false)...)
		step = new(big.Rat).Quo(step, big.NewRat(int64(5+5*min(tries, 1)), 1))
	}
	return texts, false
}

// commonMultiple returns the least one, taking a nil a for no demand.
func commonMultiple(a, b *big.Rat) *big.Rat {
	if a == nil {
		return new(big.Rat).Abs(b)
	}
	times := new(big.Rat).SetInt(new(big.Rat).Quo(a, b).Denom())
	return times.Mul(times, a)
}

// multiples returns the multiples of step that lie around start, and whether
// the interval has no others.
func (i interval) multiples(step, start *big.Rat, reach int) (values []*big.Rat, complete bool) {
	quotient := new(big.Rat).Quo(start, step)
	below := new(big.Rat).SetInt(new(big.Int).Div(quotient.Num(), quotient.Denom()))
	below.Mul(below, step)
	above := new(big.Rat).Add(below, step)
	for range reach {
		for _, value := range [...]*big.Rat{below, above} {
			if i.holds(value) {
				values = append(values, value)
			}
		}
		below, above = new(big.Rat).Sub(below, step), new(big.Rat).Add(above, step)
	}
	return values, !i.low.admits(below, 1) && !i.high.admits(above, -1)
}

// decimals prints the values that are whole, or those that are not.
func (s *Solver) decimals(values []*big.Rat, whole bool) (texts []string) {
	for _, value := range values {
		s.budget.Spend(caseSteps + (value.Num().BitLen()+value.Denom().BitLen())/2)
		if value.IsInt() == whole {
			places, _ := value.FloatPrec()
			text := value.FloatString(places)
			if len(text) > 40 {
				text = jsonmodel.TamedNumber(text)
			}
			texts = append(texts, text)
		}
	}
	return texts
}
