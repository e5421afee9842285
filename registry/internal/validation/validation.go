// Package validation lets the bundled broker refuse records that their topic's
// subject does not describe.
package validation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/inprocess"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
)

// Local validates against the registry in this process, as it is at each batch.
func Local(r *registry.Registry, log *slog.Logger) broker.Validator {
	return newValidator(inprocess.Registry(r.For(nil)), log)
}

// Remote validates against any registry with Confluent's API. While that is
// away, what it last confirmed still passes.
func Remote(client *serde.Client, log *slog.Logger) broker.Validator {
	return newValidator(remember(serde.BindRegistry(client)), log)
}

type validator struct {
	registry     records.Registry
	rules        rulechain.Config
	log          *slog.Logger
	keys, values *records.Reader[*message]
}

// message is what the records of one schema and Protobuf message are checked with.
type message struct {
	writer *records.Schema
	codec  schemas.Codec
	// opaque says that encoding rules, such as payload encryption, hide the body.
	opaque bool
	// conditions compiles the write conditions at its first call. It gives nil if
	// there are none.
	conditions func() *rulechain.Chain
}

func newValidator(registry records.Registry, log *slog.Logger) *validator {
	// A rule set can be meant for clients alone, or for servers alone.
	engines := allrules.Config(allrules.Options{Settings: map[string]string{"execution.environment": "SERVER"}})
	v := &validator{registry: confine(registry), rules: engines, log: log}
	v.keys, v.values = v.newReader(true), v.newReader(false)
	return v
}

func (v *validator) newReader(key bool) *records.Reader[*message] {
	// Without a subject, IDs are looked up in the default context alone. The broker
	// has no keys, so it runs no encoding rules.
	noSubject := func(string, string, bool) (string, error) { return "", nil }
	settings := binding.Settings{Key: key, Strategy: noSubject, IgnoreRules: true}
	local, _ := records.NewLocal(v.registry, settings, recordjson.AnyFormat()) // Only a local schema can fail.
	return records.NewReader(records.ReaderConfig[*message]{Local: local, Plan: v.plan, TrustHeader: true})
}

func (v *validator) plan(_ context.Context, w records.Written) (*message, error) {
	opaque := len(new(rulechain.Config).Active(w.Writer.RuleSet, rulechain.Encoding, rules.Write)) > 0
	conditions := sync.OnceValue(func() *rulechain.Chain {
		chain, unchecked := v.rules.Conditions(w.Place, w.Writer.Contract(w.Schema, w.Codec))
		if len(unchecked) > 0 {
			v.log.Warn("the broker cannot check some conditions, because a later rule changes the record or their type is unknown",
				"topic", w.Place.Topic, "schema", w.Writer.String(), "rules", unchecked)
		}
		return chain
	})
	return &message{writer: w.Writer, codec: w.Codec, opaque: opaque, conditions: conditions}, nil
}

func (v *validator) Checker(ctx context.Context, rule broker.ValidationRule) broker.Checker {
	b := &batch{ctx: ctx, rule: rule, registry: v.registry, reader: v.values, verdicts: map[admission]error{}}
	if rule.Key {
		b.reader = v.keys
	}
	b.strategy = records.Strategies[cmp.Or(rule.Strategy, records.TopicNameStrategy)]
	b.parses = rule.Payload || rule.Strategy != "" && rule.Strategy != records.TopicNameStrategy
	return b.check
}

// batch checks the keys or the values of one batch, asking once for each schema
// and record name whether its subject holds it.
type batch struct {
	ctx      context.Context
	rule     broker.ValidationRule
	registry records.Registry
	reader   *records.Reader[*message]
	strategy func(topic, record string, key bool) (string, error)
	// parses is false where the schema's ID alone decides.
	parses bool

	// work is nil until a payload has been checked.
	work context.Context

	verdicts map[admission]error
	// admitted is the message of the last record that passed, which most repeat.
	admitted *message
	// record carries each key or value, with its ID headers, to the record path.
	record kgo.Record
}

type admission struct {
	name   records.Name
	record string
}

func (b *batch) check(data []byte, headers []broker.Header) error {
	b.record.Key, b.record.Value, b.record.Headers = data, data, b.record.Headers[:0]
	name := records.HeaderName(b.rule.Key)
	for _, header := range headers {
		if string(header.Key) == name {
			b.record.Headers = append(b.record.Headers, kgo.RecordHeader{Key: name, Value: header.Value})
		}
	}
	err := b.judge(data)
	if records.Transient(err) {
		return fmt.Errorf("%w: %w", broker.ErrValidatorUnavailable, err)
	}
	return err
}

func (b *batch) judge(data []byte) error {
	if !b.parses {
		frame, err := records.ParseRecord(&b.record, b.rule.Key)
		if err != nil {
			return err
		}
		return b.admit(admission{name: frame.Name})
	}
	m, body, err := b.open(data)
	if errors.Is(err, records.ErrNotInSubject) && b.replaced(m.writer) {
		b.reader.Forget()
		m, body, err = b.open(data)
	}
	if err != nil || !b.rule.Payload {
		return err
	}
	work := b.startWork()
	if work.Err() == nil {
		err = b.checkPayload(work, m, body)
	}
	switch {
	case b.ctx.Err() != nil:
		return b.ctx.Err()
	case work.Err() != nil:
		// Sent again, the batch would take as long, so this is a refusal.
		return fmt.Errorf("its batch took longer to validate than the limit of %v (kanon.validation.batch.max.ms)", b.rule.Budget)
	default:
		return err
	}
}

// startWork returns a context that ends when the batch has used its budget, which
// runs from the first payload on.
func (b *batch) startWork() context.Context {
	if b.work != nil {
		return b.work
	}
	b.work = b.ctx
	if b.rule.Budget > 0 {
		work, release := context.WithTimeout(b.ctx, b.rule.Budget)
		// The broker ends b.ctx after the batch.
		context.AfterFunc(b.ctx, release)
		b.work = work
	}
	return b.work
}

func (b *batch) checkPayload(ctx context.Context, m *message, body []byte) error {
	if !m.opaque {
		if err := schemas.ValidateContext(ctx, m.codec, body); err != nil {
			return fmt.Errorf("it does not fit %s: %w", b.named(), err)
		}
	}
	if !b.rule.Conditions || m.conditions() == nil {
		return nil
	}
	// Rules see no headers, since a producer could name a rule in one to have it skipped.
	if _, err := m.conditions().Run(ctx, body, rulechain.Origin{}); err != nil {
		return fmt.Errorf("it breaks the contract of %s: %w", b.named(), err)
	}
	return nil
}

// open returns the message and body of a record whose subject holds its schema.
func (b *batch) open(data []byte) (*message, []byte, error) {
	m, body, err := b.reader.Open(b.ctx, b.rule.Topic, data, &b.record)
	if errors.Is(err, records.ErrNotFound) {
		return nil, nil, fmt.Errorf("%s is not registered", b.named())
	}
	if err != nil || m == b.admitted {
		return m, body, err
	}
	if err := b.admit(admission{m.writer.Name, m.codec.Name()}); err != nil {
		return m, nil, err
	}
	b.admitted = m
	return m, body, nil
}

// replaced reports whether an ID that the reader remembers has since been deleted
// and imported with another schema.
func (b *batch) replaced(writer *records.Schema) bool {
	now, err := b.registry.SchemaOf(b.ctx, records.Name{ID: writer.ID}, "")
	return err == nil && now.GUID != writer.GUID
}

func (b *batch) admit(wanted admission) error {
	verdict, known := b.verdicts[wanted]
	if !known {
		verdict = b.holds(wanted)
		b.verdicts[wanted] = verdict
	}
	return verdict
}

// holds refuses a schema that is no live version of the record's subject.
func (b *batch) holds(wanted admission) error {
	subject, err := b.strategy(b.rule.Topic, wanted.record, b.rule.Key)
	if err != nil {
		return fmt.Errorf("%s: %w", b.named(), err)
	}
	// A record name must not reach into a context, whose IDs mean other schemas.
	if subjectname.Context(subject) == subjectname.DefaultContext {
		_, err = b.registry.VersionOf(b.ctx, subject, wanted.name, false)
		if err == nil {
			return nil
		}
		if !errors.Is(err, records.ErrNotFound) {
			return records.Mark(records.ErrUnavailable, err)
		}
	}
	return records.Markf(records.ErrNotInSubject, "%s is not registered under the subject %q", b.named(), subject)
}

// named says how the current record, whose frame is good, names its schema.
func (b *batch) named() string {
	frame, _ := records.ParseRecord(&b.record, b.rule.Key)
	if frame.GUID != "" {
		return "schema " + frame.GUID
	}
	return fmt.Sprint("schema ID ", frame.ID)
}
