// Package javafloat prints floating-point numbers as Java does, since its
// notation shows in stored schemas and in the output of Confluent's tools.
package javafloat

import (
	"bytes"
	"math"
	"strconv"
)

// Append appends a number of 32 or 64 bits, as in 1.0, 1.0E7 or NaN.
func Append(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e7 || size < 1e-3 && size != 0:
		return appendScientific(dst, f, bits)
	}
	if out, ok := appendShort(dst, f, bits); ok {
		return out
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendShort is a quick way for a double below ten million that has at most four
// decimal places, such as a price. No two decimals of up to 15 digits round to the same
// double, so one that rounds to f is the shortest that does.
func appendShort(dst []byte, f float64, bits int) ([]byte, bool) {
	const scale = 10_000
	size := math.Abs(f)
	scaled := uint64(size*scale + 0.5)
	if bits != 64 || float64(scaled)/scale != size {
		return dst, false
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	dst = append(strconv.AppendUint(dst, scaled/scale, 10), '.')
	for places := scaled % scale; ; {
		places *= 10
		dst, places = append(dst, '0'+byte(places/scale)), places%scale
		if places == 0 {
			return dst, true
		}
	}
}

// AppendJSON is Append with quotes around what JSON has no number for.
func AppendJSON(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(Append(append(dst, '"'), f, bits), '"')
	}
	return Append(dst, f, bits)
}

func appendScientific(dst []byte, f float64, bits int) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'E', -1, bits)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		// Java prints the two nearest digits, as in 4.9E-324.
		dst = strconv.AppendFloat(dst[:start], f, 'E', 1, bits)
	}
	sign := start + bytes.IndexByte(dst[start:], 'E') + 1
	exponent := bytes.TrimLeft(dst[sign+1:], "0")
	if dst[sign] == '-' {
		sign++
	}
	return append(dst[:sign], exponent...)
}
