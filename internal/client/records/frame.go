package records

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The record headers that can carry a schema's ID.
const (
	KeyIDHeader   = "__key_schema_id"
	ValueIDHeader = "__value_schema_id"
)

// A frame's head is a magic byte and the ID or GUID that it announces.
const (
	magicID   = 0
	magicGUID = 1
	idHead    = 1 + 4
	guidHead  = 1 + 16
)

// Frame is a key or value taken apart.
type Frame struct {
	Name
	// Payload is what schemas.Schema.Select takes: Protobuf's message indexes,
	// if any, and the body.
	Payload []byte
}

// ParseFrame reads a key or value that starts with its schema's ID. Its errors
// match [ErrBadRecord].
func ParseFrame(data []byte) (Frame, error) {
	size := headSize(data)
	switch {
	case len(data) == 0:
		return Frame{}, Markf(ErrBadRecord, "the record is empty, so it names no schema")
	case size == 0:
		return Frame{}, Markf(ErrBadRecord, "unknown magic byte 0x%02x: the record does not start with a schema ID", data[0])
	case len(data) < size:
		return Frame{}, Markf(ErrBadRecord, "the record ends inside its schema ID, after %d of %d bytes", len(data), size)
	case size == idHead:
		return Frame{Name{ID: int(int32(binary.BigEndian.Uint32(data[1:])))}, data[size:]}, nil
	default:
		guid := fmt.Sprintf("%x-%x-%x-%x-%x", data[1:5], data[5:7], data[7:9], data[9:11], data[11:17])
		return Frame{Name{GUID: guid}, data[size:]}, nil
	}
}

// ParseRecord reads a record's key or value, whose schema is named in a header
// or else in a prefix. A null one gives [ErrTombstone].
func ParseRecord(record *kgo.Record, key bool) (Frame, error) {
	data, header := *Part(record, key), idHeader(record.Headers, key)
	if data == nil {
		return Frame{}, ErrTombstone
	}
	if header == nil {
		return ParseFrame(data)
	}
	frame, err := ParseFrame(header)
	if err != nil {
		return Frame{}, fmt.Errorf("header %s: %w", HeaderName(key), err)
	}
	frame.Payload = append(slices.Clip(frame.Payload), data...)
	return frame, nil
}

// headSize returns the size of the head that data announces, or 0.
func headSize(data []byte) int {
	switch {
	case len(data) > 0 && data[0] == magicID:
		return idHead
	case len(data) > 0 && data[0] == magicGUID:
		return guidHead
	default:
		return 0
	}
}

// appendPrefix spares the usual prefix a call to copy it.
func appendPrefix(dst, prefix []byte) []byte {
	if len(prefix) == idHead {
		return append(dst, prefix[0], prefix[1], prefix[2], prefix[3], prefix[4])
	}
	return append(dst, prefix...)
}

// Head returns the bytes that name the schema in a prefix or header, by its GUID
// if it has one.
func (n Name) Head() ([]byte, error) {
	if n.GUID != "" {
		return headOfGUID(n.GUID)
	}
	return headOfID(n.ID), nil
}

func headOfID(id int) []byte { return binary.BigEndian.AppendUint32([]byte{magicID}, uint32(id)) }

func headOfGUID(guid string) ([]byte, error) {
	head, err := hex.AppendDecode([]byte{magicGUID}, []byte(strings.ReplaceAll(guid, "-", "")))
	if err != nil || len(head) != guidHead {
		return nil, fmt.Errorf("%q is not a schema GUID", guid)
	}
	return head, nil
}

// Part returns the address of a record's key or value.
func Part(record *kgo.Record, key bool) *[]byte {
	if key {
		return &record.Key
	}
	return &record.Value
}

// HeaderName returns the header that can name the schema of a key or a value.
func HeaderName(key bool) string {
	if key {
		return KeyIDHeader
	}
	return ValueIDHeader
}

// idHeader returns the value of the last header that names the schema, or nil.
func idHeader(headers []kgo.RecordHeader, key bool) []byte {
	name := HeaderName(key)
	for i := len(headers) - 1; i >= 0; i-- {
		if headers[i].Key == name {
			return headers[i].Value
		}
	}
	return nil
}

// setIDHeader replaces the headers that name the schema; nil only removes them.
// It leaves the old slice as it is, since records often share one.
func setIDHeader(record *kgo.Record, key bool, value []byte) {
	name := HeaderName(key)
	named := func(header kgo.RecordHeader) bool { return header.Key == name }
	if slices.ContainsFunc(record.Headers, named) {
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), named)
	}
	if value != nil {
		record.Headers = append(slices.Clip(record.Headers), kgo.RecordHeader{Key: name, Value: value})
	}
}
