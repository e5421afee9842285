package serde

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// Deserializer reads records into values of type T, whichever version of the
// schema wrote them. Get one from the NewDeserializer of a format package.
// Values keep no reference to the bytes that they came from.
type Deserializer[T any] struct {
	reader  reader[binding.Decode[T]]
	decoder binding.Decoder[T]
}

// BindDeserializer is for Kanon's format packages. Programs call their NewDeserializer.
func BindDeserializer[T any](client *Client, settings binding.Settings, decoder binding.Decoder[T]) (*Deserializer[T], error) {
	l, err := newLocal(client, settings, decoder.Local)
	if err != nil {
		return nil, err
	}
	d := &Deserializer[T]{decoder: decoder}
	d.reader.local, d.reader.parse, d.reader.plan = l, l.parseRegistered, d.plan
	d.reader.routes.init(&client.config, l.follows())
	if l.schema != nil {
		codec, err := l.schema.Codec(l.message)
		if err != nil {
			return nil, err
		}
		if _, err := decoder.Plan(binding.Decoding{Local: l.schema, Writer: l.schema, Codec: codec, Limits: client.config.limits}); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Deserialize reads a key or value of that topic. A tombstone gives nil.
func (d *Deserializer[T]) Deserialize(ctx context.Context, topic string, data []byte) (*T, error) {
	if data == nil {
		return nil, nil
	}
	value := new(T)
	if err := d.fill(ctx, topic, data, value); err != nil {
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
	*into = *new(T)
	return d.fill(ctx, topic, data, into)
}

// fill takes a zero value, so that a new one is not cleared twice.
func (d *Deserializer[T]) fill(ctx context.Context, topic string, data []byte, into *T) error {
	r, err := d.reader.route(ctx, topic, data)
	if err != nil {
		return err
	}
	if err := r.plan(data[len(r.prefix):], into); err != nil {
		return mark(ErrBadRecord, err)
	}
	return nil
}

// DeserializeRecord reads a record's value, or under [ForKey] its key, whether a
// header or a prefix names the schema. A tombstone gives nil.
func (d *Deserializer[T]) DeserializeRecord(ctx context.Context, record *kgo.Record) (*T, error) {
	if *part(record, d.reader.local.settings.Key) == nil {
		return nil, nil
	}
	value := new(T)
	if err := d.fillFromRecord(ctx, record, value); err != nil {
		return nil, err
	}
	return value, nil
}

// DeserializeRecordInto is DeserializeRecord into an existing value. A tombstone
// gives [ErrTombstone].
func (d *Deserializer[T]) DeserializeRecordInto(ctx context.Context, record *kgo.Record, into *T) error {
	if *part(record, d.reader.local.settings.Key) == nil {
		return ErrTombstone
	}
	*into = *new(T)
	return d.fillFromRecord(ctx, record, into)
}

func (d *Deserializer[T]) fillFromRecord(ctx context.Context, record *kgo.Record, into *T) error {
	decode, body, err := d.reader.open(ctx, record)
	if err != nil {
		return err
	}
	if err := decode(body, into); err != nil {
		return mark(ErrBadRecord, err)
	}
	return nil
}

func (d *Deserializer[T]) plan(ctx context.Context, w written) (binding.Decode[T], error) {
	l := d.reader.local
	if err := w.registered.refuseRules(l.settings.IgnoreRules); err != nil {
		return nil, err
	}
	decoding := binding.Decoding{Writer: w.schema, Codec: w.codec, Limits: l.client.config.limits}
	var err error
	if decoding.Local, _, err = l.load(ctx); err != nil {
		return nil, err
	}
	if l.follows() {
		if decoding.Latest, err = l.latestReader(ctx, w); err != nil {
			return nil, err
		}
	}
	decode, err := d.decoder.Plan(decoding)
	if err != nil {
		err = markf(ErrIncompatible, "cannot read records of %s: %w", w.registered, err)
		return func([]byte, *T) error { return err }, nil
	}
	return decode, nil
}

// latestReader returns the latest schema of the subject that a record belongs to.
func (l *local) latestReader(ctx context.Context, w written) (schemas.Schema, error) {
	subject, err := l.client.subject(ctx, &l.settings, w.topic, cmp.Or(l.settings.Name, w.codec.Name()))
	if err != nil {
		return nil, err
	}
	latest, err := l.client.latestWith(ctx, subject, l.settings.WithMetadata)
	if err != nil {
		return nil, err
	}
	return l.use(latest)
}
