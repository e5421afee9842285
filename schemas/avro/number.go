package avro

import (
	"strconv"

	"github.com/kanon/kanon/internal/base/javafloat"
)

// parseDouble reads a number that is known to be well formed. One that is out
// of range becomes infinite, as in Java.
func parseDouble(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

// appendDouble appends f as JSON in Java's notation: 1.0, 1.0E7 or "NaN".
func appendDouble(dst []byte, f float64) []byte { return javafloat.AppendJSON(dst, f, 64) }

// shortFloat returns the double with the fewest digits that rounds to f.
func shortFloat(f float32) float64 {
	var digits [24]byte
	return parseDouble(string(strconv.AppendFloat(digits[:0], float64(f), 'e', -1, 32)))
}
