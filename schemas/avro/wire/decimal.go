package wire

import (
	"math"
	"math/big"
	"math/bits"
	"unsafe"
)

// maxScale bounds the powers of ten that a schema or a record can ask for.
const maxScale = 1 << 14

var powersOfTen = func() (powers [19]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

func bigPowerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// Decimal returns the number that unscaled, which was read with View or Fixed,
// stands for at a scale. It returns nil on an error.
func (r *Reader) Decimal(unscaled []byte, scale int) *big.Rat {
	return r.RefillDecimal(nil, unscaled, scale)
}

// RefillDecimal is Decimal, but puts a number of up to 64 bits into old unless that is nil.
func (r *Reader) RefillDecimal(old *big.Rat, unscaled []byte, scale int) *big.Rat {
	// A wide fixed holds a small number after bytes that only repeat its sign.
	for len(unscaled) > 8 && int8(unscaled[0]) == int8(unscaled[1])>>7 {
		unscaled = unscaled[1:]
	}
	if len(unscaled) <= 8 && uint(scale) < uint(len(powersOfTen)) && bits.UintSize == 64 {
		if !r.Charge(int(unsafe.Sizeof(smallRat{}))) {
			return nil
		}
		return smallDecimal(old, unscaled, scale)
	}
	digits := max(scale, -scale)
	if digits > maxScale {
		r.Fail(Errorf("a decimal's scale of %d is beyond the limit of %d", scale, maxScale))
	}
	// Reducing the fraction takes a few copies of both parts.
	if !r.Charge(256 + 8*(len(unscaled)+min(digits, maxScale))) {
		return nil
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
	}
	if scale < 0 {
		return new(big.Rat).SetInt(n.Mul(n, bigPowerOfTen(digits)))
	}
	return new(big.Rat).SetFrac(n, bigPowerOfTen(digits))
}

// smallRat holds a big.Rat and its digits in one allocation.
type smallRat struct {
	rat   big.Rat
	words [2]big.Word
}

// A big.Rat is its numerator followed by its denominator; this stops the build
// if its size ever says otherwise.
var _ [unsafe.Sizeof(big.Rat{})]byte = [unsafe.Sizeof([2]big.Int{})]byte{}

// partsOf relies on the layout that is asserted above.
func partsOf(rat *big.Rat) *[2]big.Int { return (*[2]big.Int)(unsafe.Pointer(rat)) }

func newSmallRat() *big.Rat {
	small := new(smallRat)
	parts := partsOf(&small.rat)
	parts[0].SetBits(small.words[0:0:1])
	parts[1].SetBits(small.words[1:1:2])
	return &small.rat
}

func smallDecimal(rat *big.Rat, unscaled []byte, scale int) *big.Rat {
	var n int64
	for i, b := range unscaled {
		n = n<<8 | int64(b)
		if i == 0 {
			n = int64(int8(b))
		}
	}
	numerator := uint64(max(n, -n))
	twos := min(bits.TrailingZeros64(numerator), scale)
	numerator >>= twos
	denominator := powersOfTen[scale] >> twos
	for numerator%5 == 0 && denominator%5 == 0 {
		numerator, denominator = numerator/5, denominator/5
	}
	if rat == nil {
		rat = newSmallRat()
	}
	// The fraction is in its lowest terms with a positive denominator, as big.Rat requires.
	parts := partsOf(rat)
	parts[0].SetBits(append(parts[0].Bits()[:0], big.Word(numerator)))
	parts[1].SetBits(append(parts[1].Bits()[:0], big.Word(denominator)))
	if n < 0 {
		parts[0].Neg(&parts[0])
	}
	return rat
}

// AppendDecimal appends a decimal as a fixed of that size or, if size is 0, as
// bytes. A value that would have to be rounded or cut is an error.
func AppendDecimal(dst []byte, value *big.Rat, precision, scale, size int) ([]byte, error) {
	if value == nil {
		return dst, Errorf("a decimal is nil")
	}
	if n, ok := smallUnscaled(value, precision, scale); ok {
		length := bits.Len64(uint64(n^n>>63))/8 + 1
		if size == 0 {
			dst, size = append(dst, byte(length<<1)), length
		}
		if length <= size {
			for i := size - 1; i >= 0; i-- {
				dst = append(dst, byte(n>>(8*min(i, 8))))
			}
			return dst, nil
		}
	}
	if scale > maxScale {
		return dst, Errorf("a decimal's scale of %d is beyond the limit of %d", scale, maxScale)
	}
	n := new(big.Int).Mul(value.Num(), bigPowerOfTen(scale))
	if _, remainder := n.QuoRem(n, value.Denom(), new(big.Int)); remainder.Sign() != 0 {
		return dst, Errorf("%.64s has more than %d decimal places", value.RatString(), scale)
	}
	unscaled := twosComplement(n, size)
	if len(new(big.Int).Abs(n).String()) > precision || size > 0 && len(unscaled) > size {
		return dst, Errorf("%.64s has more than %d digits", value.FloatString(scale), precision)
	}
	if size == 0 {
		return AppendBytes(dst, unscaled), nil
	}
	return append(dst, unscaled...), nil
}

// smallUnscaled scales value without allocating, if it is small and fits.
func smallUnscaled(value *big.Rat, precision, scale int) (int64, bool) {
	numerator := value.Num()
	if uint(scale) >= uint(len(powersOfTen)) || !numerator.IsInt64() {
		return 0, false
	}
	factor := powersOfTen[scale]
	if !value.IsInt() {
		denominator := value.Denom()
		if !denominator.IsUint64() {
			return 0, false
		}
		var remainder uint64
		factor, remainder = bits.Div64(0, factor, denominator.Uint64())
		if remainder != 0 {
			return 0, false
		}
	}
	n := numerator.Int64()
	high, magnitude := bits.Mul64(uint64(max(n, -n)), factor)
	if high != 0 || magnitude > math.MaxInt64 || precision < len(powersOfTen) && magnitude >= powersOfTen[precision] {
		return 0, false
	}
	return n * int64(factor), true
}

// twosComplement returns n, big-endian, in as few bytes as hold it but at
// least size.
func twosComplement(n *big.Int, size int) []byte {
	magnitude, flip := n, byte(0)
	if n.Sign() < 0 {
		magnitude, flip = new(big.Int).Not(n), 0xff
	}
	out := magnitude.FillBytes(make([]byte, max(magnitude.BitLen()/8+1, size)))
	for i := range out {
		out[i] ^= flip
	}
	return out
}

// BigDecimal reads a big-decimal, which carries its own scale. It returns nil
// on an error.
func (r *Reader) BigDecimal() *big.Rat {
	inner := Reader{data: r.View()}
	unscaled, scale := inner.View(), inner.Int()
	if inner.err != nil {
		r.fail("a big-decimal does not hold a number and a scale")
	}
	return r.Decimal(unscaled, int(scale))
}

// AppendBigDecimal appends a big-decimal at the smallest scale that is exact.
func AppendBigDecimal(dst []byte, value *big.Rat) ([]byte, error) {
	if value == nil {
		return dst, Errorf("a decimal is nil")
	}
	scale, exact := value.FloatPrec()
	if !exact {
		return dst, Errorf("%.64s has no exact decimal form", value.RatString())
	}
	inner, err := AppendDecimal(nil, value, math.MaxInt, scale, 0)
	if err != nil {
		return dst, err
	}
	return AppendBytes(dst, AppendLong(inner, int64(scale))), nil
}
