package console

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/serde"
)

// printer makes a line of each record.
type printer struct {
	timestamp, partition, offset, headers, schemaIDs bool

	separator, lineEnd, headerSeparator, idSeparator, null string

	// key is nil unless keys are printed, and headerType unless header values are.
	key, value *decoder
	headerType *plainType
	// escape spells out the characters that a terminal would act on.
	escape bool
}

// decoder reads one side of each record, with a plain type or with a schema.
type decoder struct {
	side       side
	prefixOnly bool
	plain      *plainType
	json       *recordjson.Decoder
}

func newPrinter(client *serde.Client, config Config, p *properties.Set, escape bool) (*printer, error) {
	pr := &printer{
		timestamp:       p.Enabled(false, "print.timestamp"),
		partition:       p.Enabled(false, "print.partition"),
		offset:          p.Enabled(false, "print.offset"),
		headers:         p.Enabled(false, "print.headers"),
		schemaIDs:       p.Enabled(false, "print.schema.ids"),
		separator:       p.Text("\t", "key.separator"),
		lineEnd:         p.Text("\n", "line.separator"),
		headerSeparator: p.Text(",", "headers.separator"),
		idSeparator:     p.Text("\t", "schema.id.separator"),
		null:            p.Text("null", "null.literal"),
		headerType:      readPlainType(p, "headers.deserializer", "Deserializer"),
		escape:          escape,
	}
	// As in Confluent's tools, the value is printed whatever this says.
	p.Lookup("print.value")
	var err error
	if p.Enabled(false, "print.key") {
		if pr.key, err = newDecoder(client, config, p, keySide); err != nil {
			return nil, err
		}
	}
	pr.value, err = newDecoder(client, config, p, valueSide)
	return pr, err
}

func newDecoder(client *serde.Client, config Config, p *properties.Set, s side) (*decoder, error) {
	d := &decoder{side: s, plain: readPlainType(p, s.property("deserializer"), "Deserializer")}
	if d.plain != nil {
		return d, nil
	}
	settings := s.settings(p)
	d.prefixOnly = p.Class([]string{"DualSchemaIdDeserializer", "PrefixSchemaIdDeserializer"}, s.property("schema.id.deserializer")) == "PrefixSchemaIdDeserializer"
	settings.PrefixOnly = d.prefixOnly
	readLatest(p, &settings)
	var err error
	d.json, err = recordjson.NewDecoder(serde.BindRegistry(client), settings, config.textOptions(p))
	return d, err
}

// appendLine appends a record's line, or on an error a part of it.
func (p *printer) appendLine(ctx context.Context, line []byte, record *kgo.Record) ([]byte, error) {
	var err error
	if p.timestamp {
		line = append(appendTimestamp(line, record), p.separator...)
	}
	if p.partition {
		line = fmt.Appendf(line, "Partition:%d%s", record.Partition, p.separator)
	}
	if p.offset {
		line = fmt.Appendf(line, "Offset:%d%s", record.Offset, p.separator)
	}
	if p.headers {
		if line, err = p.appendHeaders(line, record.Headers); err != nil {
			return line, err
		}
		line = append(line, p.separator...)
	}
	if p.key != nil {
		if line, err = p.appendSide(ctx, line, record, record.Key, p.key); err != nil {
			return line, keyError(err)
		}
		line = append(line, p.separator...)
	}
	line, err = p.appendSide(ctx, line, record, record.Value, p.value)
	return append(line, p.lineEnd...), err
}

func keyError(err error) error {
	if errors.Is(err, serde.ErrBadRecord) {
		return fmt.Errorf("key: %w; for keys without a schema give --key-deserializer, such as StringDeserializer", err)
	}
	return fmt.Errorf("key: %w", err)
}

func appendTimestamp(line []byte, record *kgo.Record) []byte {
	switch millis := record.Timestamp.UnixMilli(); record.Attrs.TimestampType() {
	case 0:
		return fmt.Appendf(line, "CreateTime:%d", millis)
	case 1:
		return fmt.Appendf(line, "LogAppendTime:%d", millis)
	default:
		return append(line, "NO_TIMESTAMP"...)
	}
}

func (p *printer) appendHeaders(line []byte, headers []kgo.RecordHeader) ([]byte, error) {
	if len(headers) == 0 {
		return append(line, "NO_HEADERS"...), nil
	}
	for i, header := range headers {
		if i > 0 {
			line = append(line, p.headerSeparator...)
		}
		line = append(p.escaped(append(line, header.Key...), len(line)), ':')
		if p.headerType == nil || header.Value == nil {
			line = append(line, p.null...)
			continue
		}
		var err error
		if line, err = p.appendPlain(line, p.headerType, header.Value); err != nil {
			return line, fmt.Errorf("header %q: %w", header.Key, err)
		}
	}
	return line, nil
}

func (p *printer) appendSide(ctx context.Context, line []byte, record *kgo.Record, data []byte, d *decoder) ([]byte, error) {
	switch {
	case data == nil:
		line = append(line, p.null...)
	case d.plain != nil:
		return p.appendPlain(line, d.plain, data)
	default:
		longer, err := d.json.AppendJSON(ctx, line, record)
		if err != nil {
			return line, err
		}
		line = p.escapedJSON(longer, len(line))
	}
	if p.schemaIDs && d.plain == nil {
		line = append(line, p.idSeparator...)
		// Confluent's tools use null.literal for a key's ID, and not for a value's.
		if data == nil && d.side == keySide {
			return append(line, p.null...), nil
		}
		line = append(line, d.schemaID(record)...)
	}
	return line, nil
}

// schemaID names the schema of a side that is null or was just decoded.
func (d *decoder) schemaID(record *kgo.Record) string {
	if d.prefixOnly {
		record = &kgo.Record{Key: record.Key, Value: record.Value}
	}
	frame, err := serde.ParseRecord(record, d.side == keySide)
	switch {
	case err != nil:
		return "null"
	case frame.GUID != "":
		return frame.GUID
	default:
		return strconv.Itoa(frame.ID)
	}
}

func (p *printer) appendPlain(line []byte, t *plainType, data []byte) ([]byte, error) {
	longer, err := t.print(line, data)
	if err != nil {
		return line, fmt.Errorf("%w: %w", serde.ErrBadRecord, err)
	}
	return p.escaped(longer, len(line)), nil
}

// escapedJSON is escaped for JSON, which stays valid. Of the characters that JSON
// leaves bare, only DEL has another escape in Go.
func (p *printer) escapedJSON(line []byte, start int) []byte {
	if !p.escape {
		return line
	}
	return append(line[:start], terminal.Escape(strings.ReplaceAll(string(line[start:]), "\x7f", `\u007f`))...)
}

// escaped makes the end of a line, from start, safe for a terminal.
func (p *printer) escaped(line []byte, start int) []byte {
	if !p.escape {
		return line
	}
	return append(line[:start], terminal.Escape(string(line[start:]))...)
}
