package protorecord

import (
	"bytes"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Timestamps are in most records, so they are printed here, and read here if they
// have the usual form. Other forms go through the runtime's dynamic messages.

// The seconds of the years 1 to 9999, which a Timestamp is limited to.
const (
	firstSecond = -62135596800
	lastSecond  = 253402300799
)

// appendTimestamp prints the seconds and nanos of a Timestamp with 0, 3, 6 or 9
// places. It reports false if they are out of range.
func appendTimestamp(dst []byte, seconds, nanos int64) ([]byte, bool) {
	if seconds < firstSecond || seconds > lastSecond || nanos < 0 || nanos >= int64(time.Second) {
		return dst, false
	}
	dst = time.Unix(seconds, nanos).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano)
	// The layout drops zeros at the end, before the Z.
	dst = dst[:len(dst)-1]
	if nanos > 0 {
		places := len(dst) - 1 - bytes.LastIndexByte(dst, '.')
		dst = append(dst, "00"[:(3-places%3)%3]...)
	}
	return append(dst, 'Z', '"'), true
}

// appendTimestampBody encodes a time that is written as appendTimestamp would print
// it. It reports false for any other text.
func appendTimestampBody(dst []byte, text string) ([]byte, bool) {
	t, err := time.Parse(time.RFC3339Nano, text)
	var room [40]byte
	printed, ok := appendTimestamp(room[:0], t.Unix(), int64(t.Nanosecond()))
	if err != nil || !ok || string(printed[1:len(printed)-1]) != text {
		return dst, false
	}
	for i, part := range [...]int64{t.Unix(), int64(t.Nanosecond())} {
		if part != 0 {
			dst = protowire.AppendVarint(protowire.AppendTag(dst, protowire.Number(i+1), protowire.VarintType), uint64(part))
		}
	}
	return dst, true
}
