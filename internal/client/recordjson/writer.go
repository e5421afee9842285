package recordjson

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// Input is a record's JSON text, or the source of a sample record.
type Input struct {
	Text []byte
	// Random, if not nil, asks for a sample in place of Text.
	Random *rand.Rand
}

// WriterOptions describe the text that a [Writer] takes.
type WriterOptions struct {
	Options
	// Message is the full name of a Protobuf message, or "" for the first.
	Message string
	// KeepNull writes the text null as a record if the schema takes null, and as a
	// tombstone if not. Without it, as in Confluent's console tools, only an Avro
	// null becomes a tombstone.
	KeepNull bool
}

// Writer writes text with the one schema that its settings choose.
type Writer struct {
	writer *records.Writer[Input]
	key    bool
}

// NewWriter fails if the settings hold a schema that does not parse.
func NewWriter(registry records.Registry, settings binding.Settings, options WriterOptions) (*Writer, error) {
	local, checker, err := options.local()
	if err != nil {
		return nil, err
	}
	local.Message = options.Message
	writer, err := records.NewWriter(registry, settings, binding.Encoder[Input]{
		Local: local, Checker: checker, Validates: !options.JSON.SkipValidation,
		Plan: func(e binding.Encoding) (binding.Encode[Input], error) { return encodeWith(e, options), nil },
	})
	if err != nil {
		return nil, err
	}
	return &Writer{writer, settings.Key}, nil
}

// Target is how one topic is written.
type Target struct {
	writing *records.Writing[Input]
	key     bool
}

// Target registers or fetches the schema for a topic, the first time that it is asked.
func (w *Writer) Target(ctx context.Context, topic string) (Target, error) {
	writing, err := w.writer.For(ctx, topic)
	return Target{writing, w.key}, err
}

// Subject returns the subject that records belong to.
func (t Target) Subject() string { return t.writing.Subject }

// Schema returns the schema that records name, with its ID, type and version.
func (t Target) Schema() *records.Schema { return t.writing.Schema }

// Codec returns the codec of the records' message.
func (t Target) Codec() schemas.Codec { return t.writing.Codec }

// HasRules reports whether Set runs rules. If not, it has no effect but on its record.
func (t Target) HasRules() bool { return t.writing.HasRules() }

// Set fills a record's key or value. A text that does not fit gives an error that
// matches [records.ErrBadRecord] and names the field.
func (t Target) Set(ctx context.Context, record *kgo.Record, in *Input) error {
	err := t.writing.Set(ctx, record, in)
	if errors.Is(err, errTombstone) {
		records.SetNull(record, t.key)
		return nil
	}
	return err
}
