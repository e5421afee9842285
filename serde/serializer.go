package serde

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// maxSizeHint bounds what Serialize allocates before it knows a record's size.
const maxSizeHint = 1 << 20

var errNeedsRecord = errors.New("with the option IDInHeader, use SerializeRecord")

// Serializer writes values of type T. Get one from the NewSerializer of a format
// package. A nil value is a tombstone, and causes no request.
type Serializer[T any] struct {
	routes  routes[*writing[T]]
	local   *local
	encoder binding.Encoder[T]
}

// writing is the plan for one topic.
type writing[T any] struct {
	// Either prefix starts each record, or header goes beside it.
	prefix, header []byte
	encode         binding.Encode[T]
	// size is the most that recent records needed.
	size atomic.Int32
}

// BindSerializer is for Kanon's format packages. Programs call their NewSerializer.
func BindSerializer[T any](client *Client, settings binding.Settings, encoder binding.Encoder[T]) (*Serializer[T], error) {
	l, err := newLocal(client, settings, encoder.Local)
	if err != nil {
		return nil, err
	}
	if l.settings.Schema == nil && (settings.Choice == binding.Register || settings.Choice == binding.Lookup) {
		return nil, errors.New("the type has no schema of its own: give the option Schema, UseLatest or UseID")
	}
	s := &Serializer[T]{local: l, encoder: encoder}
	s.routes.init(&client.config, l.follows())
	if l.schema != nil {
		if _, _, err := s.planFor(l.schema, l.schema); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Serialize returns the Kafka key or value for a record of that topic.
func (s *Serializer[T]) Serialize(ctx context.Context, topic string, value *T) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	w, err := s.writing(ctx, topic)
	if err != nil {
		return nil, err
	}
	if w.header != nil {
		return nil, errNeedsRecord
	}
	return w.allocate(value)
}

// Append is Serialize into the caller's buffer. On an error it returns dst as it
// was. A nil value appends nothing, and gives nil if dst is empty.
func (s *Serializer[T]) Append(ctx context.Context, dst []byte, topic string, value *T) ([]byte, error) {
	if value == nil {
		if len(dst) == 0 {
			return nil, nil
		}
		return dst, nil
	}
	w, err := s.writing(ctx, topic)
	if err != nil {
		return dst, err
	}
	if w.header != nil {
		return dst, errNeedsRecord
	}
	data, err := w.encode(appendPrefix(dst, w.prefix), value)
	if err != nil {
		return dst, mark(ErrBadRecord, err)
	}
	return data, nil
}

// SerializeRecord sets the value, or under [ForKey] the key, of a record whose
// Topic is set. It replaces or removes any header that named that part's schema.
func (s *Serializer[T]) SerializeRecord(ctx context.Context, record *kgo.Record, value *T) error {
	var data, header []byte
	if value != nil {
		w, err := s.writing(ctx, record.Topic)
		if err != nil {
			return err
		}
		if data, err = w.allocate(value); err != nil {
			return err
		}
		header = slices.Clone(w.header)
	}
	*part(record, s.local.settings.Key) = data
	setIDHeader(record, s.local.settings.Key, header)
	return nil
}

// Prepare does now what the first record of a topic would: it registers or
// fetches the schema. Call it at start-up to fail early.
func (s *Serializer[T]) Prepare(ctx context.Context, topic string) error {
	_, err := s.writing(ctx, topic)
	return err
}

func (w *writing[T]) allocate(value *T) ([]byte, error) {
	hint := int(w.size.Load())
	data, err := w.encode(appendPrefix(make([]byte, 0, hint), w.prefix), value)
	if err != nil {
		return nil, mark(ErrBadRecord, err)
	}
	if size := len(data); size > hint || size < hint/2 {
		w.size.Store(int32(min(size, maxSizeHint)))
	}
	if len(data) < hint/2 {
		// A small record that follows a large one must not keep its room alive.
		return slices.Clone(data), nil
	}
	return data, nil
}

func (s *Serializer[T]) writing(ctx context.Context, topic string) (*writing[T], error) {
	for _, r := range s.routes.near(topic) {
		if r.topic == topic && !r.expired.Load() {
			return r.plan, nil
		}
	}
	return s.coldWriting(ctx, topic)
}

func (s *Serializer[T]) coldWriting(ctx context.Context, topic string) (*writing[T], error) {
	var err error
	r := s.routes.find(topic, "")
	if r != nil {
		r, err = s.routes.refresh(ctx, r)
	} else {
		r, err = s.routes.add(ctx, topic, nil, func(ctx context.Context) (*writing[T], error) { return s.build(ctx, topic) })
	}
	if err != nil {
		return nil, err
	}
	return r.plan, nil
}

func (s *Serializer[T]) build(ctx context.Context, topic string) (*writing[T], error) {
	chosen, err := s.local.choose(ctx, topic, s.encoder.Checker)
	if err != nil {
		return nil, err
	}
	selector, encode, err := s.planFor(chosen.local, chosen.target)
	if err != nil {
		return nil, markf(ErrIncompatible, "cannot write with %s: %w", chosen.registered, err)
	}
	head, err := chosen.head(s.local.settings.IDInHeader)
	if err != nil {
		return nil, fmt.Errorf("cannot name %s in a header: %w", chosen.registered, err)
	}
	if s.local.settings.IDInHeader {
		return &writing[T]{header: append(head, selector...), encode: encode}, nil
	}
	return &writing[T]{prefix: append(head, selector...), encode: encode}, nil
}

func (s *Serializer[T]) planFor(local, target schemas.Schema) (selector []byte, encode binding.Encode[T], err error) {
	codec, err := target.Codec(s.local.message)
	if err != nil {
		return nil, nil, err
	}
	if s.local.message == "" && local != nil && local != target {
		// The local schema's first message may stand elsewhere in the target.
		if first, err := local.Codec(""); err == nil {
			if namesake, err := target.Codec(first.Name()); err == nil {
				codec = namesake
			}
		}
	}
	encode, err = s.encoder.Plan(binding.Encoding{Local: local, Target: target, Codec: codec, Limits: s.local.client.config.limits})
	return codec.Selector(), encode, err
}
