package javafloat

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func checkAgainstStrconv(t *testing.T, f float64) {
	if size := math.Abs(f); !(size < 1e7) || size < 1e-3 && size != 0 {
		return
	}
	want := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(want, ".") {
		want += ".0"
	}
	if got := string(Append(nil, f, 64)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestShortDecimalsAndTheirNeighbours(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		f := float64(random.Int64N(1<<random.IntN(40))) / math.Pow10(random.IntN(7))
		for _, near := range []float64{f, -f, math.Nextafter(f, 0), math.Nextafter(f, 1e9)} {
			checkAgainstStrconv(t, near)
		}
	}
}

func FuzzPlainNotation(f *testing.F) {
	f.Add(9999999.9999)
	f.Add(0.001)
	f.Fuzz(checkAgainstStrconv)
}
