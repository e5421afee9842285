// Package recordjson turns records of any format into JSON text and back, on the
// record path. The console tools, the REST Proxy and the pages use it. Everything
// here is safe for concurrent use.
package recordjson

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde/rules"
)

// Options describe the text of a record.
type Options struct {
	// Type is the format that schemas must have, or "" for any.
	Type schemas.Type
	JSON schemas.JSONOptions
}

// local describes a side of the record path that has no Go type.
func (o Options) local() (binding.Local, compat.Checker, error) {
	if o.Type == "" {
		return AnyFormat(), nil, nil
	}
	format, err := formats.For(o.Type)
	return binding.Local{Format: format.Format}, format.Checker, err
}

// AnyFormat takes whichever format a registered schema has.
func AnyFormat() binding.Local {
	return binding.Local{Formats: func(schemaType schemas.Type) (schemas.Format, error) {
		format, err := formats.For(schemaType)
		return format.Format, err
	}}
}

// Decoder reads the values of records, or their keys if its settings say so.
type Decoder struct {
	reader  *records.Reader[*printing]
	local   *records.Local
	options Options
}

// printing is the plan for the records of one topic, schema and message.
type printing struct {
	writer  *records.Schema
	written schemas.Codec
	// Each of rules and convert is nil if there is nothing to do. After both, a body
	// has the schema and codec of result.
	rules   *records.Rules
	convert func(body []byte) ([]byte, error)
	result  rules.Contract

	options  schemas.JSONOptions
	windowed bool
}

// Decoded is a key or value that has been through its rules.
type Decoded struct {
	plan *printing
	body []byte
}

// NewDecoder returns a decoder that gives each record in the schema that wrote it,
// or in its subject's latest if the settings choose that.
func NewDecoder(registry records.Registry, settings binding.Settings, options Options) (*Decoder, error) {
	bound, _, err := options.local()
	if err != nil {
		return nil, err
	}
	local, err := records.NewLocal(registry, settings, bound)
	if err != nil {
		return nil, err
	}
	d := &Decoder{local: local, options: options}
	d.reader = records.NewReader(records.ReaderConfig[*printing]{Local: local, Plan: d.plan, Expires: local.Follows()})
	return d, nil
}

func (d *Decoder) plan(ctx context.Context, w records.Written) (*printing, error) {
	reading, err := d.local.Reading(ctx, w)
	if err != nil {
		return nil, err
	}
	p := &printing{
		writer: w.Writer, written: w.Codec, rules: reading.Rules, result: w.Writer.Contract(reading.Decoding.Writer, reading.Decoding.Codec),
		options: d.options.JSON, windowed: d.local.Settings.Key && !d.options.JSON.RefuseTrailing,
	}
	if err := cmp.Or(reading.Err, p.readAs(reading.Decoding.Latest)); err != nil {
		// The failure is kept as a plan, so that later records need no request.
		err = w.Unreadable(err)
		p.rules, p.convert = nil, func([]byte) ([]byte, error) { return nil, err }
	}
	return p, nil
}

// readAs makes the plan's result the latest schema, unless that is nil.
func (p *printing) readAs(latest schemas.Schema) (err error) {
	if latest == nil || latest == p.result.Schema {
		return nil
	}
	if format := latest.Format().Type(); format != p.result.Schema.Format().Type() {
		return fmt.Errorf("the latest version is %s", format)
	}
	if converter, ok := latest.(schemas.Converter); ok {
		if p.convert, err = converter.Convert(p.result.Schema); err != nil {
			return err
		}
	}
	p.result.Schema = latest
	p.result.Codec, err = latest.Codec(p.result.Codec.Name())
	return err
}

// Decode finds the schema of a record's key or value, and runs its rules. A null
// one gives [records.ErrTombstone]. The result may refer to the record's bytes.
func (d *Decoder) Decode(ctx context.Context, record *kgo.Record) (Decoded, error) {
	data := *records.Part(record, d.local.Settings.Key)
	if data == nil {
		return Decoded{}, records.ErrTombstone
	}
	plan, body, err := d.reader.Open(ctx, record.Topic, data, record)
	if err != nil {
		return Decoded{}, err
	}
	return plan.decode(ctx, body, data, record)
}

// ErrHasEffects is the error of [Decoder.DecodeQuietly] for a record that it leaves alone.
var ErrHasEffects = errors.New("decoding the record takes a request or runs a rule")

// DecodeQuietly is Decode for a caller that may not use the result, such as one that
// works ahead. It asks the registry nothing and runs no rule, and gives [ErrHasEffects]
// for a record that needs either.
func (d *Decoder) DecodeQuietly(ctx context.Context, record *kgo.Record) (Decoded, error) {
	data := *records.Part(record, d.local.Settings.Key)
	if data == nil {
		return Decoded{}, records.ErrTombstone
	}
	plan, body, ok := d.reader.Peek(record)
	if !ok || plan.rules != nil {
		return Decoded{}, ErrHasEffects
	}
	return plan.decode(ctx, body, data, record)
}

// decode takes the body that was found in data, the record's key or value.
func (p *printing) decode(ctx context.Context, body, data []byte, record *kgo.Record) (_ Decoded, err error) {
	if p.windowed {
		body = withoutWindow(p.written, body)
	}
	if p.rules != nil {
		body, err = p.rules.Run(ctx, body, data, record)
		if err != nil {
			return Decoded{}, err
		}
	}
	if p.convert != nil {
		body, err = p.convert(body)
		if err != nil {
			return Decoded{}, records.Mark(records.ErrBadRecord, err)
		}
	}
	return Decoded{p, body}, nil
}

// AppendJSON is Decode followed by [Decoded.AppendJSON].
func (d *Decoder) AppendJSON(ctx context.Context, dst []byte, record *kgo.Record) ([]byte, error) {
	decoded, err := d.Decode(ctx, record)
	if err != nil {
		return dst, err
	}
	return decoded.AppendJSON(dst)
}

// Writer returns the schema that the record was written with.
func (d Decoded) Writer() *records.Schema { return d.plan.writer }

// Filter decides which records to keep, as a celexpr.Filter does.
type Filter interface {
	Holds(codec schemas.Codec, body []byte) (bool, error)
}

// Matches reports whether a filter holds for the record as its rules left it. If the
// filter cannot tell, the error matches [records.ErrBadRecord].
func (d Decoded) Matches(filter Filter) (bool, error) {
	holds, err := filter.Holds(d.plan.result.Codec, d.body)
	if err != nil {
		return false, records.Mark(records.ErrBadRecord, err)
	}
	return holds, nil
}

// AppendJSON appends the record as one line of JSON. On an error it returns dst as
// it was.
func (d Decoded) AppendJSON(dst []byte) ([]byte, error) {
	text, err := d.plan.result.Codec.AppendJSON(dst, d.body, d.plan.options)
	if err != nil {
		return dst, records.Mark(records.ErrBadRecord, err)
	}
	return text, nil
}

// withoutWindow drops what Kafka Streams and ksqlDB put after a windowed key: the
// window's start, or a session's end and start, in 8 bytes each. As a time starts
// with zero bytes, which neither JSON nor Protobuf can, no whole key is cut short.
func withoutWindow(codec schemas.Codec, body []byte) []byte {
	const timeSize = 8
	key := body
	for range 2 {
		end := len(key) - timeSize
		if end < 0 || key[end] != 0 || key[end+1] != 0 || codec.Validate(key) == nil {
			break
		}
		key = key[:end]
		if codec.Validate(key) == nil {
			return key
		}
	}
	return body
}
