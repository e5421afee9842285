package serde

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
)

// The record headers that can carry a schema's ID.
const (
	KeyIDHeader   = records.KeyIDHeader
	ValueIDHeader = records.ValueIDHeader
)

// Frame is a key or value taken apart.
type Frame struct {
	// ID names the schema, unless GUID does.
	ID   int
	GUID string
	// Payload is what schemas.Schema.Select takes: Protobuf's message indexes,
	// if any, and the body.
	Payload []byte
}

// ParseFrame reads a key or value that starts with its schema's ID. Its errors
// match [ErrBadRecord].
func ParseFrame(data []byte) (Frame, error) {
	frame, err := records.ParseFrame(data)
	return Frame{frame.ID, frame.GUID, frame.Payload}, err
}

// ParseRecord reads a record's key or value, whose schema is named in a header
// or else in a prefix. A null one gives [ErrTombstone].
func ParseRecord(record *kgo.Record, key bool) (Frame, error) {
	frame, err := records.ParseRecord(record, key)
	return Frame{frame.ID, frame.GUID, frame.Payload}, err
}
