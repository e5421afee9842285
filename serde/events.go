package serde

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde/rules"
)

// Events reads a topic that holds several types of record, in one format or in
// several. It hands each record to the deserializer with the same record name,
// or else to one of the same format that has no name.
type Events struct {
	reader *records.Reader[decodeEvent]
	key    bool
	types  []EventType
}

// decodeEvent reads the body of data, which came from the record if that is not nil.
type decodeEvent = func(ctx context.Context, body, data []byte, record *kgo.Record) (any, error)

// EventType is any *[Deserializer].
type EventType interface {
	localType() *records.Local
	checksName() bool
	planEvent(context.Context, records.Written) (decodeEvent, error)
}

// NewEvents joins deserializers that share a client, and that are all for keys
// or all for values. Encoding rules run with the executors of the first.
func NewEvents(types ...EventType) (*Events, error) {
	if len(types) == 0 {
		return nil, errors.New("no event types were given")
	}
	first, follows := types[0].localType(), false
	for _, t := range types {
		l := t.localType()
		if l.Registry != first.Registry || l.Settings.Key != first.Settings.Key {
			return nil, errors.New("event types must share a client, and be all for keys or all for values")
		}
		follows = follows || l.Follows()
	}
	e := &Events{types: slices.Clone(types), key: first.Settings.Key}
	e.reader = records.NewReader(records.ReaderConfig[decodeEvent]{Local: first, Parse: e.parse, Plan: e.plan, Expires: follows})
	return e, nil
}

// Deserialize returns a pointer to one of the event types, or nil for a
// tombstone. A record of any other type gives [ErrUnknownEvent], which a damaged
// record of a known type does not.
func (e *Events) Deserialize(ctx context.Context, topic string, data []byte) (any, error) {
	return e.read(ctx, topic, data, nil)
}

// DeserializeRecord is Deserialize for a record whose schema may be named in a header.
func (e *Events) DeserializeRecord(ctx context.Context, record *kgo.Record) (any, error) {
	return e.read(ctx, record.Topic, *records.Part(record, e.key), record)
}

func (e *Events) read(ctx context.Context, topic string, data []byte, record *kgo.Record) (any, error) {
	if data == nil {
		return nil, nil
	}
	decode, body, err := e.reader.Open(ctx, topic, data, record)
	if err != nil {
		return nil, err
	}
	return decode(ctx, body, data, record)
}

func (e *Events) parse(writer *records.Schema) (schemas.Schema, error) {
	for _, t := range e.types {
		if format := t.localType().Format(); format.Type() == writer.Type {
			return writer.Parse(format)
		}
	}
	return nil, records.Markf(ErrUnknownEvent, "%s has the type %s, and no event type does", writer, writer.Type)
}

func (e *Events) plan(ctx context.Context, w records.Written) (decodeEvent, error) {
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
	unknown := records.Mark(ErrBadRecord, records.Markf(ErrUnknownEvent, "no event type reads the record %q of %s", w.Codec.Name(), w.Writer))
	if w.Codec.Name() == "" {
		unknown = records.Mark(ErrBadRecord, records.Markf(ErrUnknownEvent, "no event type reads this record of %s", w.Writer))
	}
	unknown = records.Mark(ErrOutdated, unknown)
	return func(ctx context.Context, body, data []byte, record *kgo.Record) (any, error) {
		var failure error
		for _, decode := range decoders {
			event, err := decode(ctx, body, data, record)
			if err == nil {
				return event, nil
			}
			if _, ruled := errors.AsType[*rules.Error](err); ruled {
				// The rule's action has run, and must not run again for the next type.
				return nil, err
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
func (e *Events) candidates(ctx context.Context, w records.Written) ([]EventType, error) {
	var checking, nameless []EventType
	for _, t := range e.types {
		if t.localType().Format().Type() != w.Writer.Type {
			continue
		}
		_, name, err := t.localType().Load(ctx)
		switch {
		case err != nil:
			return nil, err
		case name == "":
			nameless = append(nameless, t)
		case name == w.Codec.Name():
			return []EventType{t}, nil
		case w.Codec.Name() == "" && t.checksName():
			checking = append(checking, t)
		}
	}
	return append(checking, nameless[:min(1, len(nameless))]...), nil
}

func (d *Deserializer[T]) localType() *records.Local { return d.local }
func (d *Deserializer[T]) checksName() bool          { return d.decoder.ChecksName }

func (d *Deserializer[T]) planEvent(ctx context.Context, w records.Written) (decodeEvent, error) {
	plan, err := d.plan(ctx, w)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, body, data []byte, record *kgo.Record) (any, error) {
		if plan.rules != nil {
			var err error
			if body, err = plan.rules.Run(ctx, body, data, record); err != nil {
				return nil, err
			}
		}
		value := new(T)
		if err := plan.decode(d.lend(body, data), value); err != nil {
			return nil, plan.failure(body, err)
		}
		return value, nil
	}, nil
}
