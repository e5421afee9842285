package datum

import "math/big"

// Decimal is the number Unscaled × 10^-Scale, where Unscaled is in big-endian two's
// complement.
type Decimal struct {
	Unscaled []byte
	Scale    int
}

// NewDecimal returns unscaled × 10^-scale.
func NewDecimal(unscaled *big.Int, scale int) Decimal {
	bytes := make([]byte, unscaled.BitLen()/8+1)
	if unscaled.Sign() < 0 {
		unscaled = new(big.Int).Add(unscaled, modulus(bytes))
	}
	return Decimal{unscaled.FillBytes(bytes), scale}
}

// Int returns the unscaled number.
func (d Decimal) Int() *big.Int {
	n := new(big.Int).SetBytes(d.Unscaled)
	if len(d.Unscaled) > 0 && d.Unscaled[0] >= 0x80 {
		n.Sub(n, modulus(d.Unscaled))
	}
	return n
}

// Rat returns the number.
func (d Decimal) Rat() *big.Rat {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(d.Scale, -d.Scale))), nil)
	if d.Scale < 0 {
		return new(big.Rat).SetInt(power.Mul(power, d.Int()))
	}
	return new(big.Rat).SetFrac(d.Int(), power)
}

func modulus(bytes []byte) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))) }
