package wire

import (
	"encoding/binary"
	"math"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// Date reads a date as its midnight in UTC.
func (r *Reader) Date() time.Time { return time.Unix(int64(r.Int())*secondsPerDay, 0).UTC() }

// AppendDate appends the day that t's own calendar shows.
func AppendDate(dst []byte, t time.Time) ([]byte, error) {
	seconds := WallClock(t).Unix()
	days := seconds / secondsPerDay
	if seconds%secondsPerDay < 0 {
		days--
	}
	if days != int64(int32(days)) {
		return dst, Errorf("%v is outside the range of a date", t)
	}
	return AppendLong(dst, days), nil
}

// WallClock returns the time in UTC at which clocks there show what t's clock
// shows. A local timestamp is the timestamp of that time.
func WallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Timestamp returns the time, in UTC, that lies count units after the epoch.
// The unit is a millisecond, a microsecond or a nanosecond.
func Timestamp(count int64, unit time.Duration) time.Time {
	switch unit {
	case time.Millisecond:
		return time.UnixMilli(count).UTC()
	case time.Microsecond:
		return time.UnixMicro(count).UTC()
	default:
		return time.Unix(0, count).UTC()
	}
}

// AppendTimestamp undoes Timestamp, rounding down to a whole unit.
func AppendTimestamp(dst []byte, t time.Time, unit time.Duration) ([]byte, error) {
	var count int64
	switch unit {
	case time.Millisecond:
		count = t.UnixMilli()
	case time.Microsecond:
		count = t.UnixMicro()
	default:
		count = t.UnixNano()
	}
	// Every unit can count the seconds up to alwaysFits.
	const alwaysFits = math.MaxInt64/int64(time.Second) - 1
	if seconds := t.Unix(); (seconds > alwaysFits || seconds < -alwaysFits) && Timestamp(count, unit).Unix() != seconds {
		return dst, Errorf("%v is outside the range of a timestamp in units of %v", t, unit)
	}
	return AppendLong(dst, count), nil
}

// TimeOfDay returns count units as a time.Duration, and fails if that overflows.
func (r *Reader) TimeOfDay(count int64, unit time.Duration) time.Duration {
	d := time.Duration(count) * unit
	if int64(d/unit) != count {
		r.Fail(Errorf("%d units of %v are outside the range of time.Duration", count, unit))
		return 0
	}
	return d
}

// AppendTimeOfDay appends d in whole units: milliseconds, which must fit an
// int, or microseconds.
func AppendTimeOfDay(dst []byte, d, unit time.Duration) ([]byte, error) {
	count := int64(d / unit)
	if unit == time.Millisecond && count != int64(int32(count)) {
		return dst, Errorf("%v is outside the range of time-millis", d)
	}
	return AppendLong(dst, count), nil
}

// Duration is Avro's logical type "duration".
type Duration struct {
	Months, Days, Milliseconds uint32
}

// Duration reads a duration.
func (r *Reader) Duration() Duration {
	b := r.Fixed(12)
	if b == nil {
		return Duration{}
	}
	order := binary.LittleEndian
	return Duration{Months: order.Uint32(b), Days: order.Uint32(b[4:]), Milliseconds: order.Uint32(b[8:])}
}

// AppendDuration appends a duration.
func AppendDuration(dst []byte, d Duration) []byte {
	order := binary.LittleEndian
	return order.AppendUint32(order.AppendUint32(order.AppendUint32(dst, d.Months), d.Days), d.Milliseconds)
}
