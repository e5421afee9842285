package avro

import (
	"bytes"
	"math"
	"strconv"
)

// parseDouble reads a number that is known to be well formed. One that is out
// of range becomes infinite, as in Java.
func parseDouble(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

// appendDouble appends f as JSON in Java's notation: 1.0, 1.0E7 or "NaN".
func appendDouble(dst []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(appendBareDouble(append(dst, '"'), f), '"')
	}
	return appendBareDouble(dst, f)
}

func appendBareDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e7 || size < 1e-3 && size != 0:
		return appendScientific(dst, f)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendScientific(dst []byte, f float64) []byte {
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'E', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		// Java prints the two nearest digits, as in 4.9E-324.
		dst = strconv.AppendFloat(dst[:start], f, 'E', 1, 64)
	}
	sign := start + bytes.IndexByte(dst[start:], 'E') + 1
	exponent := bytes.TrimLeft(dst[sign+1:], "0")
	if dst[sign] == '-' {
		sign++
	}
	return append(dst[:sign], exponent...)
}

// shortFloat returns the double with the fewest digits that rounds to f.
func shortFloat(f float32) float64 {
	var digits [24]byte
	return parseDouble(string(strconv.AppendFloat(digits[:0], float64(f), 'e', -1, 32)))
}
