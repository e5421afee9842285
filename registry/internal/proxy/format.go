package proxy

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// format is how a key or value appears in the JSON of a request or an answer.
type format string

const (
	formatBinary     format = "binary"
	formatJSON       format = "json"
	formatString     format = "string"
	formatAvro       format = "avro"
	formatProtobuf   format = "protobuf"
	formatJSONSchema format = "jsonschema"
)

var v2Formats = []format{formatBinary, formatJSON, formatAvro, formatProtobuf, formatJSONSchema}

const (
	plainV2   = "application/vnd.kafka.v2+json"
	plainJSON = "application/json"
)

// schemaType returns the type of the format's schemas, or "" if it has none.
func (f format) schemaType() schemas.Type {
	switch f {
	case formatAvro:
		return schemas.Avro
	case formatProtobuf:
		return schemas.Protobuf
	case formatJSONSchema:
		return schemas.JSON
	}
	return ""
}

func (f format) hasSchema() bool { return f.schemaType() != "" }

func (f format) mediaType() string { return "application/vnd.kafka." + string(f) + ".v2+json" }

// formatOfMediaType holds the media types of v2 that name a format.
var formatOfMediaType = func() map[string]format {
	formats := map[string]format{}
	for _, f := range v2Formats {
		formats[f.mediaType()] = f
	}
	return formats
}()

func formatOfSchema(schemaType schemas.Type) format {
	for _, f := range [...]format{formatAvro, formatProtobuf, formatJSONSchema} {
		if f.schemaType() == schemaType {
			return f
		}
	}
	return format(schemaType)
}

// toBytes turns data into a key or value, in a format without a schema. The
// result shares no memory with the request.
func (f format) toBytes(data raw) ([]byte, error) {
	if data.isNull() {
		return nil, nil
	}
	if f == formatJSON && bytes.IndexByte(data, '\\') >= 0 {
		// However the client escaped a key, it must have the same bytes, and so the same partition.
		value, err := jsontree.Parse(string(data), jsontree.Options{MaxDepth: maxBodyDepth})
		if err != nil {
			return nil, withCause(http.StatusBadRequest, err)
		}
		return value.Append(nil), nil
	}
	if f == formatJSON {
		compact := bytes.NewBuffer(make([]byte, 0, len(data)))
		err := json.Compact(compact, data)
		return compact.Bytes(), err
	}
	text, quoted := data.unquote()
	if !quoted {
		return nil, refuse(http.StatusBadRequest, "%s data must be a JSON string", f)
	}
	if f == formatString {
		return append([]byte{}, text...), nil
	}
	decoded, err := base64.RawStdEncoding.AppendDecode([]byte{}, bytes.TrimRight(text, "="))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "binary data must be standard base64: %v", err)
	}
	return decoded, nil
}

// appendJSON appends a key or value that is not null, in a format without a schema.
func (f format) appendJSON(dst, data []byte) ([]byte, error) {
	switch {
	case f == formatBinary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"'), nil
	case !utf8.Valid(data):
		return dst, errors.New("it is not UTF-8 text")
	case f == formatString:
		return jsontree.AppendString(dst, data), nil
	}
	// Compacting also keeps a record on one line, as an event needs.
	buffer := bytes.NewBuffer(dst)
	if err := json.Compact(buffer, data); err != nil {
		return dst, errors.New("it is not JSON: " + err.Error())
	}
	return buffer.Bytes(), nil
}

// headerList returns the target for a record's headers, whose values are base64.
// nameField is what the API's version calls a header's name.
func headerList(b *body, nameField string, headers *[]kgo.RecordHeader) func() error {
	return b.list(func() error {
		if len(*headers) == maxRecordsPerRequest {
			return refuse(http.StatusRequestEntityTooLarge, "A record may have %d headers.", maxRecordsPerRequest)
		}
		var name string
		var value raw
		if err := b.object(field{nameField, &name}, field{"value", &value}); err != nil {
			return err
		}
		decoded, err := formatBinary.toBytes(value)
		if err != nil {
			return at(err, "The header %.100q", name)
		}
		*headers = append(*headers, kgo.RecordHeader{Key: name, Value: decoded})
		return nil
	})
}

// readTimestamp takes RFC 3339, or a number of units since 1970. Null gives the zero time.
func readTimestamp(value raw, unit time.Duration) (time.Time, error) {
	if value.isNull() {
		return time.Time{}, nil
	}
	// Kafka's clients count nanoseconds in 64 bits, which ends in 2262.
	const mostMillis = (1<<63 - 1) / 1e6
	text, _ := value.unquote()
	millis, err := strconv.ParseFloat(string(text), 64)
	if err == nil {
		millis *= float64(unit.Milliseconds())
	} else if parsed, err := time.Parse(time.RFC3339, string(text)); err == nil {
		millis = float64(parsed.UnixMilli())
	} else {
		millis = -1
	}
	if !(millis >= 0 && millis < mostMillis) {
		return time.Time{}, refuse(http.StatusBadRequest, "The timestamp %.100s must be a time from 1970 to 2261, such as \"2024-05-06T07:08:09Z\"; a number counts steps of %v.", value, unit)
	}
	return time.UnixMilli(int64(millis + 0.5)), nil
}
