package serde

import (
	"bytes"
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// Deserializer reads records into values of type T, whichever version of the
// schema wrote them. Get one from the NewDeserializer of a format package.
// Values keep no reference to the bytes that they came from, unless an option of
// the format says so.
type Deserializer[T any] struct {
	reader  *records.Reader[*decoding[T]]
	local   *records.Local
	decoder binding.Decoder[T]
	// declarer is nil without DeclareReader.
	declarer *declarer
}

// decoding is the plan for the records of one topic, schema and message.
type decoding[T any] struct {
	// codec reads the bodies that decode is given. It is nil if decode takes none.
	codec schemas.Codec
	// rules is nil if there are none.
	rules  *records.Rules
	decode binding.Decode[T]
}

// BindDeserializer is for Kanon's own packages, and is not covered by its promise of
// compatibility. Programs call the NewDeserializer of a format package.
func BindDeserializer[T any](client *Client, settings binding.Settings, decoder binding.Decoder[T]) (*Deserializer[T], error) {
	if client == nil {
		return nil, errNoClient
	}
	l, err := records.NewLocal(registry{client}, settings, decoder.Local)
	if err != nil {
		return nil, err
	}
	d := &Deserializer[T]{local: l, decoder: decoder}
	d.declarer, err = newDeclarer(client, l)
	if err != nil {
		return nil, err
	}
	d.reader = records.NewReader(records.ReaderConfig[*decoding[T]]{Local: l, Plan: d.plan, Expires: l.Follows()})
	schema := l.Parsed()
	if schema == nil {
		return d, nil
	}
	codec, err := schema.Codec(decoder.Message)
	if err != nil {
		return nil, err
	}
	_, err = decoder.Plan(binding.Decoding{Local: schema, Writer: schema, Codec: codec, Limits: client.config.limits})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Deserialize reads a key or value of that topic. A tombstone gives nil.
func (d *Deserializer[T]) Deserialize(ctx context.Context, topic string, data []byte) (*T, error) {
	if data == nil {
		return nil, nil
	}
	value := new(T)
	if err := d.fill(ctx, topic, data, nil, value); err != nil {
		return nil, err
	}
	return value, nil
}

// DeserializeInto is Deserialize into an existing value, which after an error
// may hold part of the record. A tombstone gives [ErrTombstone].
func (d *Deserializer[T]) DeserializeInto(ctx context.Context, topic string, data []byte, into *T) error {
	if data == nil {
		return ErrTombstone
	}
	return d.refill(ctx, topic, data, nil, into)
}

// DeserializeRecord reads a record's value, or under [ForKey] its key, whether a
// header or a prefix names the schema. A tombstone gives nil.
func (d *Deserializer[T]) DeserializeRecord(ctx context.Context, record *kgo.Record) (*T, error) {
	data := *records.Part(record, d.local.Settings.Key)
	if data == nil {
		return nil, nil
	}
	value := new(T)
	if err := d.fill(ctx, record.Topic, data, record, value); err != nil {
		return nil, err
	}
	return value, nil
}

// DeserializeRecordInto is DeserializeRecord into an existing value. A tombstone
// gives [ErrTombstone].
func (d *Deserializer[T]) DeserializeRecordInto(ctx context.Context, record *kgo.Record, into *T) error {
	data := *records.Part(record, d.local.Settings.Key)
	if data == nil {
		return ErrTombstone
	}
	return d.refill(ctx, record.Topic, data, record, into)
}

// refill is fill for a value that may hold an earlier record, of which it leaves nothing.
func (d *Deserializer[T]) refill(ctx context.Context, topic string, data []byte, record *kgo.Record, into *T) error {
	if !d.decoder.Borrows {
		*into = *new(T)
		return d.fill(ctx, topic, data, record, into)
	}
	err := d.fill(ctx, topic, data, record, into)
	if err != nil {
		*into = *new(T)
	}
	return err
}

// fill takes a zero value unless the decoder borrows, so that a new one is not cleared twice.
func (d *Deserializer[T]) fill(ctx context.Context, topic string, data []byte, record *kgo.Record, into *T) error {
	plan, body, err := d.reader.Open(ctx, topic, data, record)
	if err == nil && plan.rules != nil {
		body, err = plan.rules.Run(ctx, body, data, record)
	}
	if err != nil {
		return err
	}
	if err := plan.decode(d.lend(body, data), into); err != nil {
		return plan.failure(body, err)
	}
	return nil
}

// lend returns the body in the form that the decoder gets. A borrowing one gets either
// the end of the caller's data or a copy, since a body that a rule made may lie in a
// buffer that the rule's executor uses again.
func (d *Deserializer[T]) lend(body, data []byte) []byte {
	if !d.decoder.Borrows || len(body) == 0 || len(data) > 0 && &body[len(body)-1] == &data[len(data)-1] {
		return body
	}
	return bytes.Clone(body)
}

// failure tells a body that is damaged from one that only the Go type cannot hold.
func (p *decoding[T]) failure(body []byte, err error) error {
	if p.codec != nil && p.codec.Validate(body) == nil {
		err = records.Mark(ErrOutdated, err)
	}
	return records.Mark(ErrBadRecord, err)
}

func (d *Deserializer[T]) plan(ctx context.Context, w records.Written) (*decoding[T], error) {
	d.declarer.declare(ctx, w.Place.Subject)
	reading, err := d.local.Reading(ctx, w)
	if err != nil {
		return nil, err
	}
	decode, err := d.decoder.Plan(reading.Decoding)
	if err = cmp.Or(reading.Err, err); err != nil {
		// The failure is kept as a plan, so that later records need no request.
		err = w.Unreadable(err)
		return &decoding[T]{decode: func([]byte, *T) error { return err }}, nil
	}
	return &decoding[T]{reading.Decoding.Codec, reading.Rules, decode}, nil
}
