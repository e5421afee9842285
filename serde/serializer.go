package serde

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
)

var errNoClient = errors.New("the client is nil; make one with serde.NewClient")

// Serializer writes values of type T. Get one from the NewSerializer of a format
// package. A nil value is a tombstone, and causes no request.
type Serializer[T any] struct {
	writer *records.Writer[T]
	key    bool
}

// BindSerializer is for Kanon's own packages, and is not covered by its promise of
// compatibility. Programs call the NewSerializer of a format package.
func BindSerializer[T any](client *Client, settings binding.Settings, encoder binding.Encoder[T]) (*Serializer[T], error) {
	if client == nil {
		return nil, errNoClient
	}
	writer, err := records.NewWriter(registry{client}, settings, encoder)
	if err != nil {
		return nil, err
	}
	return &Serializer[T]{writer, settings.Key}, nil
}

// Serialize returns the Kafka key or value for a record of that topic.
func (s *Serializer[T]) Serialize(ctx context.Context, topic string, value *T) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	w, err := s.writer.For(ctx, topic)
	if err != nil {
		return nil, err
	}
	if w.Header != nil {
		return nil, records.ErrNeedsHeaders
	}
	return w.Allocate(ctx, value, nil)
}

// Append is Serialize into the caller's buffer. On an error it returns dst as it
// was. A nil value appends nothing, and gives nil if dst is empty.
func (s *Serializer[T]) Append(ctx context.Context, dst []byte, topic string, value *T) ([]byte, error) {
	return s.writer.Append(ctx, dst, topic, value)
}

// SerializeRecord sets the value, or under [ForKey] the key, of a record whose
// Topic is set. It replaces or removes any header that named that part's schema.
func (s *Serializer[T]) SerializeRecord(ctx context.Context, record *kgo.Record, value *T) error {
	if value == nil {
		records.SetNull(record, s.key)
		return nil
	}
	w, err := s.writer.For(ctx, record.Topic)
	if err != nil {
		return err
	}
	return w.Set(ctx, record, value)
}

// Prepare does now what the first record of a topic would: it registers or
// fetches the schema. Call it at start-up to fail early.
func (s *Serializer[T]) Prepare(ctx context.Context, topic string) error {
	_, err := s.writer.For(ctx, topic)
	return err
}
