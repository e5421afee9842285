package console

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/serde"
)

// printer makes a line of each record.
type printer struct {
	timestamp, partition, offset, headers, schemaIDs, hideValue bool

	separator, lineEnd, headerSeparator, idSeparator, null string

	// key is nil unless keys are printed, and headerType unless header values are.
	key, value *decoder
	headerType *plainClass
	// filter is nil if every record is printed.
	filter *celexpr.Filter
	// escape spells out the characters that a terminal would act on.
	escape bool
	// ahead makes a record fail if it needs a rule or the registry. It is set while
	// earlier records may yet end the run.
	ahead bool
}

// decoder reads one side of each record, with a plain type or with a schema.
type decoder struct {
	side       side
	prefixOnly bool
	// fixedHeader, if not nil, names the schema of records that name none themselves.
	fixedHeader []kgo.RecordHeader
	plain       *plainClass
	json        *recordjson.Decoder
}

func newPrinter(client connections, config Config, p *properties.Set, escape bool) (*printer, error) {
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
		headerType:      readPlainClass(p, "headers.deserializer", "Deserializer"),
		escape:          escape,
	}
	// As in Confluent's tools, the value is printed whatever print.value says. Left
	// unread, any other value than true gets the warning that it has no effect.
	if config.Plain || strings.EqualFold(p.Peek("print.value"), "true") {
		pr.hideValue = !p.Enabled(true, "print.value")
	}
	if config.Plain && pr.headerType == nil {
		pr.headerType = asText
	}
	var err error
	if p.Enabled(false, "print.key") {
		if pr.key, err = newDecoder(client, config, p, keySide); err != nil {
			return nil, err
		}
	}
	pr.value, err = newDecoder(client, config, p, valueSide)
	return pr, err
}

func newDecoder(client connections, config Config, p *properties.Set, s side) (*decoder, error) {
	d := &decoder{side: s, plain: readPlainClass(p, s.property("deserializer"), "Deserializer")}
	if d.plain == nil && config.Plain {
		d.plain = asText
	}
	if d.plain != nil {
		return d, nil
	}
	settings := s.settings(client, p)
	switch readClass(p, []string{"Dual", "Prefix", "Config"}, "SchemaIdDeserializer", s.property("schema.id.deserializer")) {
	case "Prefix":
		d.prefixOnly, settings.PrefixOnly = true, true
	case "Config":
		d.fixedHeader = readFixedHeader(p, s)
	}
	readLatest(p, &settings)
	var err error
	d.json, err = recordjson.NewDecoder(s.registry(client.registry, p), settings, config.textOptions(p))
	return d, err
}

// readFixedHeader returns the header for the schema that the properties name.
func readFixedHeader(p *properties.Set, s side) []kgo.RecordHeader {
	name := records.Name{ID: p.Number(-1, "use.schema.id"), GUID: p.Text("", "use.schema.guid")}
	head, err := name.Head()
	if err != nil || name.ID < 0 && name.GUID == "" {
		p.Failf("ConfigSchemaIdDeserializer needs a valid use.schema.id or use.schema.guid")
	}
	// Only Protobuf reads message indexes, and the other formats ignore them in a header.
	indexes := strings.Split(p.Text("0", "use.message.indexes"), ",")
	head = binary.AppendVarint(head, int64(len(indexes)))
	for _, text := range indexes {
		index, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if err != nil {
			p.Failf("use.message.indexes must be numbers with commas between them, not %q", text)
		}
		head = binary.AppendVarint(head, index)
	}
	return []kgo.RecordHeader{{Key: records.HeaderName(s == keySide), Value: head}}
}

// view returns a record as the decoder's settings make it name its schema.
func (d *decoder) view(record *kgo.Record) *kgo.Record {
	if d.fixedHeader == nil {
		return record
	}
	named := *record
	named.Headers = slices.Concat(record.Headers, d.fixedHeader)
	return &named
}

// keepOnly makes the printer pass over the records for which a CEL expression does not hold.
func (p *printer) keepOnly(expression string) (err error) {
	if p.value.plain != nil {
		return errors.New("--filter needs values with a schema")
	}
	p.filter, err = celexpr.NewFilter(expression)
	return err
}

// appendRecord appends a record's line unless the filter leaves it out, as it does
// with a tombstone. On an error it may append a part of the line.
func (p *printer) appendRecord(ctx context.Context, line []byte, record *kgo.Record) (_ []byte, printed bool, err error) {
	value, err := p.decode(ctx, p.value, record)
	printed = err == nil && (p.filter == nil || record.Value != nil)
	if printed && p.filter != nil {
		printed, err = value.Matches(p.filter)
	}
	if printed {
		line, err = p.appendLine(ctx, line, record, value)
	}
	return line, printed, err
}

// decode runs the rules on a decoder's side of a record, if that has a schema and is
// not null.
func (p *printer) decode(ctx context.Context, d *decoder, record *kgo.Record) (recordjson.Decoded, error) {
	switch {
	case d.plain != nil || *records.Part(record, d.side == keySide) == nil:
		return recordjson.Decoded{}, nil
	case p.ahead:
		return d.json.DecodeQuietly(ctx, d.view(record))
	}
	return d.json.Decode(ctx, d.view(record))
}

func (p *printer) appendLine(ctx context.Context, line []byte, record *kgo.Record, value recordjson.Decoded) ([]byte, error) {
	var err error
	start := len(line)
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
		key, err := p.decode(ctx, p.key, record)
		if err == nil {
			line, err = p.appendSide(line, record, p.key, key)
		}
		if err != nil {
			return line, keyError(err)
		}
		line = append(line, p.separator...)
	}
	if p.hideValue {
		return append(line[:max(start, len(line)-len(p.separator))], p.lineEnd...), nil
	}
	line, err = p.appendSide(line, record, p.value, value)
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

func (p *printer) appendSide(line []byte, record *kgo.Record, d *decoder, decoded recordjson.Decoded) ([]byte, error) {
	data := *records.Part(record, d.side == keySide)
	switch {
	case data == nil:
		line = append(line, p.null...)
	case d.plain != nil:
		return p.appendPlain(line, d.plain, data)
	default:
		longer, err := decoded.AppendJSON(line)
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
	frame, err := serde.ParseRecord(d.view(record), d.side == keySide)
	switch {
	case err != nil:
		return "null"
	case frame.GUID != "":
		return frame.GUID
	default:
		return strconv.Itoa(frame.ID)
	}
}

func (p *printer) appendPlain(line []byte, t *plainClass, data []byte) ([]byte, error) {
	longer, err := t.deserialize(line, data)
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
