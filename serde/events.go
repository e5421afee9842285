package serde

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// Events reads a topic that holds several types of record, in one format or in
// several. It hands each record to the deserializer with the same record name,
// or else to one of the same format that has no name.
type Events struct {
	reader reader[decodeEvent]
	types  []EventType
}

type decodeEvent = func(body []byte) (any, error)

// EventType is any *[Deserializer].
type EventType interface {
	localType() *local
	checksName() bool
	planEvent(context.Context, written) (decodeEvent, error)
}

// NewEvents joins deserializers that share a client, and that are all for keys
// or all for values.
func NewEvents(types ...EventType) (*Events, error) {
	if len(types) == 0 {
		return nil, errors.New("no event types were given")
	}
	first, follows := types[0].localType(), false
	for _, t := range types {
		l := t.localType()
		if l.client != first.client || l.settings.Key != first.settings.Key {
			return nil, errors.New("event types must share a client, and be all for keys or all for values")
		}
		follows = follows || l.follows()
	}
	e := &Events{types: slices.Clone(types)}
	e.reader.local, e.reader.parse, e.reader.plan = first, e.parse, e.plan
	e.reader.routes.init(&first.client.config, follows)
	return e, nil
}

// Deserialize returns a pointer to one of the event types, or nil for a
// tombstone. A record of any other type gives [ErrUnknownEvent], which a damaged
// record of a known type does not.
func (e *Events) Deserialize(ctx context.Context, topic string, data []byte) (any, error) {
	if data == nil {
		return nil, nil
	}
	r, err := e.reader.route(ctx, topic, data)
	if err != nil {
		return nil, err
	}
	return r.plan(data[len(r.prefix):])
}

// DeserializeRecord is Deserialize for a record whose schema may be named in a header.
func (e *Events) DeserializeRecord(ctx context.Context, record *kgo.Record) (any, error) {
	if *part(record, e.reader.local.settings.Key) == nil {
		return nil, nil
	}
	decode, body, err := e.reader.open(ctx, record)
	if err != nil {
		return nil, err
	}
	return decode(body)
}

func (e *Events) parse(writer *Registered) (schemas.Schema, error) {
	for _, t := range e.types {
		if format := t.localType().format; format.Type() == writer.Type {
			return writer.Parse(format)
		}
	}
	return nil, markf(ErrUnknownEvent, "%s has the type %s, and no event type does", writer, writer.Type)
}

func (e *Events) plan(ctx context.Context, w written) (decodeEvent, error) {
	candidates, err := e.candidates(ctx, w)
	if err != nil {
		return nil, err
	}
	decoders := make([]decodeEvent, len(candidates))
	for i, t := range candidates {
		if decoders[i], err = t.planEvent(ctx, w); err != nil {
			return nil, err
		}
	}
	unknown := mark(ErrBadRecord, markf(ErrUnknownEvent, "no event type reads the record %q of %s", w.codec.Name(), w.registered))
	if w.codec.Name() == "" {
		unknown = mark(ErrBadRecord, markf(ErrUnknownEvent, "no event type reads this record of %s", w.registered))
	}
	return func(body []byte) (any, error) {
		var failure error
		for _, decode := range decoders {
			event, err := decode(body)
			if err == nil {
				return event, nil
			}
			if _, other := errors.AsType[binding.OtherType](err); !other {
				failure = cmp.Or(failure, err)
			}
		}
		return nil, cmp.Or(failure, unknown)
	}, nil
}

// candidates lists the types that may read a writer's records, in the order to
// try them. There are several only if the writer has no single record name.
func (e *Events) candidates(ctx context.Context, w written) ([]EventType, error) {
	var checking, nameless []EventType
	for _, t := range e.types {
		if t.localType().format.Type() != w.registered.Type {
			continue
		}
		_, name, err := t.localType().load(ctx)
		switch {
		case err != nil:
			return nil, err
		case name == "":
			nameless = append(nameless, t)
		case name == w.codec.Name():
			return []EventType{t}, nil
		case w.codec.Name() == "" && t.checksName():
			checking = append(checking, t)
		}
	}
	return append(checking, nameless[:min(1, len(nameless))]...), nil
}

func (d *Deserializer[T]) localType() *local { return d.reader.local }
func (d *Deserializer[T]) checksName() bool  { return d.decoder.ChecksName }

func (d *Deserializer[T]) planEvent(ctx context.Context, w written) (decodeEvent, error) {
	decode, err := d.plan(ctx, w)
	if err != nil {
		return nil, err
	}
	return func(body []byte) (any, error) {
		value := new(T)
		if err := decode(body, value); err != nil {
			return nil, mark(ErrBadRecord, err)
		}
		return value, nil
	}, nil
}
