package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
)

// maxSizeHint bounds what Allocate reserves before it knows a record's size.
const maxSizeHint = 1 << 20

// ErrNeedsHeaders is the error of a call that cannot return the header in which
// the settings want the schema named.
var ErrNeedsHeaders = errors.New("with the option IDInHeader, use SerializeRecord or SerializeWithHeaders")

// Writer finds how the values of type T are written to each topic.
type Writer[T any] struct {
	routes  routes[*Writing[T]]
	local   *Local
	encoder binding.Encoder[T]
}

// Writing is the plan for one topic.
type Writing[T any] struct {
	// Subject is "" only if a fixed schema is used and the strategy names none.
	Subject string
	// Schema is the one that frames name, and Codec is that of their message.
	Schema *Schema
	Codec  schemas.Codec
	// Header is nil unless the schema is named in a header. Callers must not change it.
	Header []byte

	key    bool
	prefix []byte
	encode binding.Encode[T]
	// rules is nil if there are none.
	rules *rulechain.Chain
	// size is the most that recent records needed.
	size atomic.Int32
}

// NewWriter fails if T cannot fit a local schema that needs no registry.
func NewWriter[T any](registry Registry, settings binding.Settings, encoder binding.Encoder[T]) (*Writer[T], error) {
	l, err := NewLocal(registry, settings, encoder.Local)
	if err != nil {
		return nil, err
	}
	if l.Settings.Schema == nil && l.publishes() {
		return nil, errors.New("the type has no schema of its own: give the option Schema, UseLatest or UseID")
	}
	w := &Writer[T]{local: l, encoder: encoder}
	w.routes.init(l.config, l.Follows() || settings.InSubject)
	if l.schema == nil {
		return w, nil
	}
	codec, err := l.codecIn(l.schema, l.schema)
	if err != nil {
		return nil, err
	}
	_, err = encoder.Plan(binding.Encoding{Local: l.schema, Target: l.schema, Codec: codec, Limits: l.config.Limits})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// For returns the plan for a topic. The first call registers or fetches its
// schema, and later ones take no lock.
func (w *Writer[T]) For(ctx context.Context, topic string) (*Writing[T], error) {
	for _, r := range w.routes.near(topic) {
		if r.topic == topic && !r.expired.Load() {
			return r.plan, nil
		}
	}
	return w.coldFor(ctx, topic)
}

func (w *Writer[T]) coldFor(ctx context.Context, topic string) (*Writing[T], error) {
	var err error
	r := w.routes.find(topic, "")
	if r != nil {
		r, err = w.routes.refresh(ctx, r)
	} else {
		r, err = w.routes.add(ctx, topic, nil, func(ctx context.Context) (*Writing[T], error) { return w.build(ctx, topic) })
	}
	if err != nil {
		return nil, err
	}
	return r.plan, nil
}

// Subject names the subject under which For would register or look up the local
// schema, without doing either.
func (w *Writer[T]) Subject(ctx context.Context, topic string) (string, error) {
	_, name, err := w.local.Load(ctx)
	if err != nil {
		return "", err
	}
	return w.local.subject(ctx, topic, name)
}

func (w *Writer[T]) build(ctx context.Context, topic string) (*Writing[T], error) {
	settings := &w.local.Settings
	chosen, err := w.local.choose(ctx, topic, w.encoder.Checker)
	if err != nil {
		return nil, err
	}
	writing := &Writing[T]{Subject: chosen.subject, Schema: chosen.registered, Codec: chosen.codec, key: settings.Key}
	if !settings.IgnoreRules {
		var check func([]byte) error
		if w.encoder.Validates {
			check = chosen.codec.Validate
		}
		place := rulechain.Place{Subject: cmp.Or(chosen.subject, chosen.registered.Subject), Topic: topic, Key: settings.Key}
		writing.rules, err = settings.Rules.Write(place, chosen.registered.Contract(chosen.target, chosen.codec), check)
		if err != nil {
			return nil, ruleFailure(ctx, fmt.Errorf("cannot write with %s: %w", chosen.registered, err))
		}
	}
	writing.encode, err = w.encoder.Plan(binding.Encoding{
		Local: chosen.local, Target: chosen.target, Codec: chosen.codec, Limits: w.local.config.Limits, Ruled: writing.rules != nil,
	})
	if err != nil {
		return nil, Markf(ErrIncompatible, "cannot write with %s: %w", chosen.registered, err)
	}
	head, err := chosen.head(settings.IDInHeader)
	if err != nil {
		return nil, fmt.Errorf("cannot name %s in a header: %w", chosen.registered, err)
	}
	if settings.IDInHeader {
		writing.Header = append(head, chosen.codec.Selector()...)
	} else {
		writing.prefix = append(head, chosen.codec.Selector()...)
	}
	return writing, nil
}

// Append appends the prefixed key or value of a topic. On an error it returns dst as
// it was. A nil value appends nothing, and gives nil if dst is empty.
func (w *Writer[T]) Append(ctx context.Context, dst []byte, topic string, value *T) ([]byte, error) {
	if value == nil {
		if len(dst) == 0 {
			return nil, nil
		}
		return dst, nil
	}
	writing, err := w.For(ctx, topic)
	if err != nil {
		return dst, err
	}
	if writing.Header != nil {
		return dst, ErrNeedsHeaders
	}
	data, err := writing.encode(appendPrefix(dst, writing.prefix), value)
	if err != nil {
		return dst, Mark(ErrBadRecord, err)
	}
	if writing.rules != nil {
		return writing.applyRules(ctx, dst, data, nil)
	}
	return data, nil
}

// HasRules reports whether rules run on the topic's records.
func (w *Writing[T]) HasRules() bool { return w.rules != nil }

// applyRules replaces the body that ends data, which starts with dst and the prefix.
func (w *Writing[T]) applyRules(ctx context.Context, dst, data []byte, record *kgo.Record) ([]byte, error) {
	start := len(dst) + len(w.prefix)
	body, err := w.rules.Run(ctx, data[start:], rulechain.Origin{Record: record})
	if err != nil {
		return dst, ruleFailure(ctx, err)
	}
	return append(data[:start], body...), nil
}

// Allocate returns the key or value for a value that is not nil, in a new buffer of
// about the right size. The record, which may be nil, is shown to rules.
func (w *Writing[T]) Allocate(ctx context.Context, value *T, record *kgo.Record) ([]byte, error) {
	hint := int(w.size.Load())
	data, err := w.encode(appendPrefix(make([]byte, 0, hint), w.prefix), value)
	if err != nil {
		return nil, Mark(ErrBadRecord, err)
	}
	if w.rules != nil {
		if data, err = w.applyRules(ctx, nil, data, record); err != nil {
			return nil, err
		}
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

// Set fills a record's key or value, and replaces or removes any header that named
// the schema of that side. On an error the record stays as it was.
func (w *Writing[T]) Set(ctx context.Context, record *kgo.Record, value *T) error {
	data, err := w.Allocate(ctx, value, record)
	if err != nil {
		return err
	}
	*Part(record, w.key) = data
	setIDHeader(record, w.key, slices.Clone(w.Header))
	return nil
}

// SetNull makes a record's key or value a tombstone.
func SetNull(record *kgo.Record, key bool) {
	*Part(record, key) = nil
	setIDHeader(record, key, nil)
}
