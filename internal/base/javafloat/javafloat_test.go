package javafloat_test

import (
	"math"
	"testing"

	"github.com/kanon/kanon/internal/base/javafloat"
)

func TestNotation(t *testing.T) {
	for _, c := range []struct {
		number float64
		bits   int
		want   string
	}{
		{1, 64, "1.0"}, {math.Copysign(0, -1), 64, "-0.0"}, {9999999, 64, "9999999.0"}, {1e7, 64, "1.0E7"},
		{0.001, 64, "0.001"}, {-1.25e-4, 64, "-1.25E-4"}, {math.SmallestNonzeroFloat64, 64, "4.9E-324"},
		{float64(float32(0.1)), 64, "0.10000000149011612"}, {float64(float32(0.1)), 32, "0.1"},
		{math.SmallestNonzeroFloat32, 32, "1.4E-45"}, {math.MaxFloat32, 32, "3.4028235E38"},
		{math.NaN(), 64, `"NaN"`}, {math.Inf(-1), 32, `"-Infinity"`},
	} {
		if got := javafloat.AppendJSON([]byte("1.E"), c.number, c.bits); string(got) != "1.E"+c.want {
			t.Errorf("%v in %d bits gives %s, want %s", c.number, c.bits, got[3:], c.want)
		}
	}
}
