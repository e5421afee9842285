// Package validation lets the bundled broker refuse records that their topic's
// subject does not describe.
package validation

import (
	"context"
	"fmt"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/twmb/franz-go/pkg/kgo"
)

// name is how a record names its schema: by GUID if that is set, else by ID.
type name struct {
	id   int
	guid string
}

func (n name) String() string {
	if n.guid != "" {
		return "schema " + n.guid
	}
	return fmt.Sprint("schema ID ", n.id)
}

// catalog is a registry. Its errors wrap broker.ErrValidatorUnavailable unless
// they are the record's fault.
type catalog interface {
	schema(ctx context.Context, n name) (schemas.Schema, error)
	// holds reports whether a live version of the subject has the schema.
	holds(ctx context.Context, subject string, n name) (bool, error)
}

func unknown(n name) error { return fmt.Errorf("%v is not registered", n) }

func unavailable(err error) error { return fmt.Errorf("%w: %w", broker.ErrValidatorUnavailable, err) }

var strategies = map[string]serde.SubjectStrategy{
	"RecordNameStrategy":      serde.RecordName,
	"TopicRecordNameStrategy": serde.TopicRecordName,
}

type validator struct{ catalog catalog }

func (v validator) Checker(ctx context.Context, rule broker.ValidationRule) broker.Checker {
	b := &batch{
		ctx: ctx, catalog: v.catalog, rule: rule, strategy: strategies[rule.Strategy],
		schemas: map[name]schemas.Schema{}, verdicts: map[admission]error{},
	}
	return b.check
}

// batch checks the keys or the values of one batch, asking once for each schema
// and record name.
type batch struct {
	ctx     context.Context
	catalog catalog
	rule    broker.ValidationRule
	// strategy is nil where the topic alone decides the subject.
	strategy serde.SubjectStrategy

	schemas  map[name]schemas.Schema
	verdicts map[admission]error
	// last is the latest admission, which most records repeat.
	last       *admission
	lastSchema schemas.Schema
}

type admission struct {
	name   name
	record string
}

func (b *batch) check(data []byte, headers []broker.Header) error {
	frame, err := b.frame(data, headers)
	if err != nil {
		return err
	}
	wanted := admission{name: name{frame.ID, frame.GUID}}
	if !b.rule.Payload && b.strategy == nil {
		return b.admit(wanted, nil)
	}
	schema, err := b.schema(wanted.name)
	if err != nil {
		return err
	}
	codec, body, err := schema.Select(frame.Payload)
	if err == nil {
		wanted.record = codec.Name()
		if err := b.admit(wanted, schema); err != nil || !b.rule.Payload {
			return err
		}
		err = codec.Validate(body)
	}
	if err != nil {
		return fmt.Errorf("it does not fit %v: %w", wanted.name, err)
	}
	return nil
}

func (b *batch) frame(data []byte, headers []broker.Header) (serde.Frame, error) {
	if len(headers) == 0 {
		return serde.ParseFrame(data)
	}
	record := kgo.Record{Key: data, Value: data}
	for _, header := range headers {
		if string(header.Key) == serde.KeyIDHeader || string(header.Key) == serde.ValueIDHeader {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(header.Key), Value: header.Value})
		}
	}
	return serde.ParseRecord(&record, b.rule.Key)
}

func (b *batch) schema(n name) (schemas.Schema, error) {
	if b.last != nil && b.last.name == n {
		return b.lastSchema, nil
	}
	if schema, known := b.schemas[n]; known {
		return schema, nil
	}
	return b.catalog.schema(b.ctx, n)
}

func (b *batch) admit(wanted admission, schema schemas.Schema) error {
	if b.last != nil && *b.last == wanted {
		return nil
	}
	verdict, known := b.verdicts[wanted]
	if !known {
		verdict = b.judge(wanted)
		b.verdicts[wanted], b.schemas[wanted.name] = verdict, schema
	}
	if verdict != nil {
		return verdict
	}
	if b.last == nil {
		b.last = new(admission)
	}
	*b.last, b.lastSchema = wanted, schema
	return nil
}

// judge refuses a schema that the record's subject does not hold.
func (b *batch) judge(wanted admission) error {
	strategy := b.strategy
	if strategy == nil {
		strategy = serde.TopicName
	}
	subject, err := strategy(b.rule.Topic, wanted.record, b.rule.Key)
	if err != nil {
		return fmt.Errorf("%v: %w", wanted.name, err)
	}
	held, err := b.catalog.holds(b.ctx, subject, wanted.name)
	if err == nil && !held {
		return fmt.Errorf("%v is not registered under the subject %q", wanted.name, subject)
	}
	return err
}
