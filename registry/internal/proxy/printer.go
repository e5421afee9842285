package proxy

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
	"github.com/kanon/kanon/serde/rules"
)

// formatAuto shows each key and value in the first format that fits: by its
// schema, as JSON, as text, or as base64.
const formatAuto format = "auto"

// printer shows one caller's records as JSON objects.
type printer struct {
	call   *call
	format format
	// path is nil until a record needs a schema.
	path *recordPath
	// filter, if not nil, passes only values that have a schema and for which it holds.
	filter *celexpr.Filter
	// timestamp is the member for the last record's time, millis, which the next often shares.
	timestamp []byte
	millis    int64
}

// errFilteredOut is the error of a record that the filter does not pass.
var errFilteredOut = errors.New("the filter does not hold")

func (c *call) newPrinter(f format) *printer { return &printer{call: c, format: f} }

// undecodable is a record that does not fit the format that it is read in.
type undecodable struct {
	consumer.Partition
	Offset int64 `json:"offset"`
	// Reason names the side and the cause.
	Reason string `json:"reason"`
}

func (u *undecodable) Error() string { return u.Reason }

// Unwrap gives the refusal of a read.
func (u *undecodable) Unwrap() error {
	return refuse(codeUndecodable, "The record at offset %d of %v cannot be decoded: %s. To get past it, seek to offset %d with POST .../positions.",
		u.Offset, u.Partition, u.Reason, u.Offset+1)
}

// appendRecord also returns the size of the key and value as max_bytes counts it:
// their JSON if they have a schema, and else their bytes.
func (p *printer) appendRecord(dst []byte, r *kgo.Record) (_ []byte, size int64, err error) {
	if p.filter != nil && !isFramed(r, false) {
		return nil, 0, errFilteredOut
	}
	dst = jsontree.AppendString(append(dst, `{"topic":`...), r.Topic)
	for side, name := range sides {
		dst = append(append(append(dst, `,"`...), name...), `":`...)
		start, data := len(dst), *records.Part(r, side == 0)
		if data == nil {
			dst = append(dst, "null"...)
			continue
		}
		var used format
		dst, used, err = p.appendSide(dst, r, side == 0)
		if err != nil && !coded(err) && !errors.Is(err, errFilteredOut) {
			err = &undecodable{consumer.Partition{Topic: r.Topic, Index: r.Partition}, r.Offset, fmt.Sprintf("its %s: %v", name, err)}
		}
		if err != nil {
			return nil, 0, err
		}
		if used.hasSchema() {
			size += int64(len(dst) - start)
		} else {
			size += int64(len(data))
		}
		if used != p.format {
			dst = fmt.Appendf(dst, `,"%s_format":"%s"`, name, used)
		}
	}
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	if millis := r.Timestamp.UnixMilli(); millis != p.millis || p.timestamp == nil {
		p.millis, p.timestamp = millis, strconv.AppendInt(append(p.timestamp[:0], `,"timestamp":`...), millis, 10)
	}
	dst = append(dst, p.timestamp...)
	if len(r.Headers) > 0 {
		// encoding/json writes the values as base64.
		dst = jsontree.AppendAny(append(dst, `,"headers":`...), each(r.Headers, func(h kgo.RecordHeader) object { return object{"key": h.Key, "value": h.Value} }))
	}
	return append(dst, '}'), size, nil
}

// appendSide appends a key or value that is not null, and returns the format that
// it used. An error without a code is the record's own fault.
func (p *printer) appendSide(dst []byte, r *kgo.Record, key bool) (text []byte, used format, err error) {
	data := *records.Part(r, key)
	switch {
	case p.format.hasSchema():
		text, _, err = p.appendBySchema(dst, r, key)
		used = p.format
	case p.format != formatAuto:
		text, err = p.format.appendJSON(dst, data)
		used = p.format
	case p.call.config.Registry != nil && isFramed(r, key):
		text, used, err = p.appendBySchema(dst, r, key)
	default:
		return appendFirstFit(dst, data, formatJSON, formatString)
	}
	// One format covers both sides, but a text key beside an Avro value is common.
	if key && err != nil && !coded(err) && !isRuleFailure(err) {
		return appendFirstFit(dst, data, formatString)
	}
	return text, used, err
}

func isFramed(r *kgo.Record, key bool) bool {
	_, err := records.ParseRecord(r, key)
	return err == nil
}

func isRuleFailure(err error) bool {
	_, failed := errors.AsType[*rules.Error](err)
	return failed
}

// appendFirstFit falls back to base64, which fits all. A leading zero byte is how
// frames and numbers start, and no text does.
func appendFirstFit(dst, data []byte, formats ...format) ([]byte, format, error) {
	if len(data) == 0 || data[0] != 0 {
		for _, f := range formats {
			if text, err := f.appendJSON(dst, data); err == nil {
				return text, f, nil
			}
		}
	}
	text, err := formatBinary.appendJSON(dst, data)
	return text, formatBinary, err
}
