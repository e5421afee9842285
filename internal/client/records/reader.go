package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
)

// Reader finds the plan for each record. P is whatever its user prepares for the
// records of one topic, schema and message, such as a compiled decoder. Once those
// have been seen, opening a record takes no lock and allocates nothing.
type Reader[P any] struct {
	routes routes[opening[P]]
	config ReaderConfig[P]
}

// ReaderConfig describes a [Reader].
type ReaderConfig[P any] struct {
	// Local gives the registry, and the settings that say where a frame is, which
	// subject it belongs to and how its encoding rules run.
	Local *Local
	// Plan prepares for one message of a writer's schema.
	Plan func(context.Context, Written) (P, error)
	// Parse, if not nil, reads a writer's schema in place of Local.Parse.
	Parse func(*Schema) (schemas.Schema, error)
	// Expires makes plans last only for the registry's LatestTTL.
	Expires bool
	// TrustHeader never takes an ID header for stale, as other clients do not.
	TrustHeader bool
}

// Written is what the records of one plan have in common.
type Written struct {
	// Place is where rules take the records to come from.
	Place  rulechain.Place
	Writer *Schema
	// Schema is Writer parsed, and Codec is that of the records' message.
	Schema schemas.Schema
	Codec  schemas.Codec
}

// Unreadable returns the error for a reader that can take none of these records.
func (w Written) Unreadable(reason error) error {
	return Mark(ErrOutdated, Markf(ErrIncompatible, "cannot read records of %s: %w", w.Writer, reason))
}

// opening is the plan for the records of one topic and frame prefix.
type opening[P any] struct {
	plan P
	// detour is nil unless a body needs work before it has a plan.
	detour *detour[P]
	codec  schemas.Codec
}

// detour serves bodies that encoding rules have wrapped, and Protobuf indexes that
// can mean several messages. Which one is meant is decided for each record.
type detour[P any] struct {
	unwrap   *rulechain.Chain
	schema   schemas.Schema
	selector []byte
	codecs   []schemas.Codec
	// plans and failures hold the outcome of planning for each codec.
	plans    []P
	failures []error
}

// ambiguous is a schema in which one selector can mean several messages.
type ambiguous interface {
	// Candidates lists the codecs among which Select chooses for payload's selector.
	Candidates(payload []byte) []schemas.Codec
}

// NewReader returns a reader that has seen no record yet.
func NewReader[P any](config ReaderConfig[P]) *Reader[P] {
	if config.Parse == nil {
		config.Parse = config.Local.Parse
	}
	r := &Reader[P]{config: config}
	r.routes.init(config.Local.config, config.Expires)
	return r
}

// Open returns the plan and the body of a key or value that is not null. The body
// has been through the writer's encoding rules, and may be a part of data. The
// record, if not nil, is the one that data came from, and a header of it may name
// the schema.
func (r *Reader[P]) Open(ctx context.Context, topic string, data []byte, record *kgo.Record) (plan P, body []byte, err error) {
	if record == nil || len(record.Headers) == 0 {
		for _, found := range r.routes.near(topic) {
			if found.starts(data) && found.topic == topic && found.plan.detour == nil && !found.expired.Load() {
				return found.plan.plan, data[len(found.prefix):], nil
			}
		}
	}
	return r.openSlowly(ctx, topic, data, record)
}

// Peek returns the plan that Open would for a record, if finding it takes no request and
// runs no rule. It reports false for a schema that is new or has expired, and if both a
// header and a prefix may name one.
func (r *Reader[P]) Peek(record *kgo.Record) (plan P, body []byte, ok bool) {
	settings := &r.config.Local.Settings
	data := *Part(record, settings.Key)
	name := idHeader(record.Headers, settings.Key)
	inHeader := name != nil && !settings.PrefixOnly
	if !inHeader {
		name = data
	}
	found := r.routes.starting(record.Topic, name)
	switch {
	case found == nil || found.expired.Load() || found.plan.detour != nil:
		return plan, nil, false
	case inHeader:
		return found.plan.plan, data, headSize(data) == 0
	}
	return found.plan.plan, data[len(found.prefix):], true
}

// openSlowly serves headers, detours, and routes that are new or have expired.
func (r *Reader[P]) openSlowly(ctx context.Context, topic string, data []byte, record *kgo.Record) (plan P, body []byte, err error) {
	found, body, err := r.locate(ctx, topic, data, record)
	if err != nil {
		return plan, nil, err
	}
	if found.detour == nil {
		return found.plan, body, nil
	}
	return found.detour.open(ctx, body, rulechain.Origin{Record: record, Received: data})
}

// Forget drops all plans, so that each schema is asked for again.
func (r *Reader[P]) Forget() { r.routes.clear() }

// locate finds the schema's name in a header or else in a prefix.
func (r *Reader[P]) locate(ctx context.Context, topic string, data []byte, record *kgo.Record) (*opening[P], []byte, error) {
	settings := &r.config.Local.Settings
	var header []byte
	if record != nil && !settings.PrefixOnly {
		header = idHeader(record.Headers, settings.Key)
	}
	if header == nil {
		return r.byPrefix(ctx, topic, data)
	}
	named, _, err := r.byPrefix(ctx, topic, header)
	if errors.Is(err, ErrBadRecord) {
		err = fmt.Errorf("header %s: %w", HeaderName(settings.Key), err)
	}
	if err != nil || r.config.TrustHeader || headSize(data) == 0 || named.takes(data) {
		return named, data, err
	}
	// A tool that copies headers can put an old ID beside a value that has its own.
	// Avro would read that value's prefix as zeros and ignore the rest.
	prefixed, body, err := r.byPrefix(ctx, topic, data)
	if err == nil && prefixed.takes(body) {
		return prefixed, body, nil
	}
	if err != nil && !errors.Is(err, ErrBadRecord) {
		return nil, nil, err
	}
	return named, data, nil
}

// takes reports whether a body is exactly one record of the opening's schema, or
// is wrapped so that nobody can tell.
func (o *opening[P]) takes(body []byte) bool {
	return o.detour != nil && o.detour.unwrap != nil || o.codec.Validate(body) == nil
}

// byPrefix returns the opening for the prefix that data starts with, and the rest.
func (r *Reader[P]) byPrefix(ctx context.Context, topic string, data []byte) (*opening[P], []byte, error) {
	var err error
	found := r.routes.starting(topic, data)
	switch {
	case found == nil:
		found, err = r.add(ctx, topic, data)
	case found.expired.Load():
		found, err = r.routes.refresh(ctx, found)
	}
	if err != nil {
		return nil, nil, err
	}
	return &found.plan, data[len(found.prefix):], nil
}

func (d *detour[P]) open(ctx context.Context, body []byte, origin rulechain.Origin) (plan P, _ []byte, err error) {
	if d.unwrap != nil {
		body, err = d.unwrap.Run(ctx, body, origin)
		if err != nil {
			return plan, nil, ruleFailure(ctx, err)
		}
	}
	chosen := 0
	if len(d.codecs) > 1 {
		codec, _, _ := d.schema.Select(slices.Concat(d.selector, body)) // The selector is known to be good.
		chosen = max(0, slices.Index(d.codecs, codec))
	}
	return d.plans[chosen], body, d.failures[chosen]
}

func (r *Reader[P]) add(ctx context.Context, topic string, data []byte) (*route[opening[P]], error) {
	frame, err := ParseFrame(data)
	if err != nil {
		return nil, err
	}
	writer, hint, err := r.writer(ctx, topic, frame.Name)
	if err != nil {
		return nil, err
	}
	schema, err := r.config.Parse(writer)
	if Transient(err) {
		return nil, err
	} else if err != nil {
		return nil, Mark(ErrBadRecord, Mark(ErrOutdated, err))
	}
	codec, body, err := schema.Select(frame.Payload)
	if err != nil {
		return nil, Markf(ErrBadRecord, "the record names no message of %s: %w", writer, err)
	}
	way := detour[P]{schema: schema, codecs: []schemas.Codec{codec}}
	way.selector = slices.Clone(frame.Payload[:len(frame.Payload)-len(body)])
	if several, ok := schema.(ambiguous); ok {
		way.codecs = several.Candidates(way.selector)
	}
	return r.routes.add(ctx, topic, data[:len(data)-len(body)], func(ctx context.Context) (opening[P], error) {
		return r.build(ctx, topic, hint, writer, way)
	})
}

// writer fetches the schema that a frame names, and says which hint found it.
func (r *Reader[P]) writer(ctx context.Context, topic string, name Name) (writer *Schema, hint string, err error) {
	l := r.config.Local
	_, record, err := l.Load(ctx)
	if err != nil {
		return nil, "", err
	}
	// The subject is only a hint, so a strategy that gives none is no fault.
	subject, err := l.subject(ctx, topic, record)
	if Transient(err) {
		return nil, "", err
	}
	hint = l.config.Hint(subject)
	writer, err = l.Registry.SchemaOf(ctx, name, hint)
	if errors.Is(err, ErrNotFound) {
		err = Mark(ErrBadRecord, err)
	}
	return writer, hint, err
}

// build plans for each message that the way's selector can mean.
func (r *Reader[P]) build(ctx context.Context, topic, hint string, writer *Schema, way detour[P]) (opening[P], error) {
	l := r.config.Local
	for i, codec := range way.codecs {
		subject, err := l.subject(ctx, topic, cmp.Or(l.Settings.Name, codec.Name()))
		if Transient(err) {
			return opening[P]{}, err
		}
		// Asked about this very subject, the registry names another only if this one
		// lacks the schema, as on a copy of the topic. Rules then run for the other.
		place := rulechain.Place{Subject: subject, Topic: topic, Key: l.Settings.Key}
		if writer.Subject != "" && writer.Subject != subject && (subject == "" || subject == hint) {
			place.Subject, place.TopicSubject = writer.Subject, subject
		}
		plan, err := r.config.Plan(ctx, Written{place, writer, way.schema, codec})
		if Transient(err) || err != nil && len(way.codecs) == 1 {
			return opening[P]{}, err
		}
		way.plans, way.failures = append(way.plans, plan), append(way.failures, err)
		if i == 0 && !l.Settings.IgnoreRules {
			way.unwrap = l.Settings.Rules.Unwrap(place, writer.Contract(way.schema, nil))
		}
	}
	opened := opening[P]{plan: way.plans[0], codec: way.codecs[0]}
	if way.unwrap != nil || len(way.codecs) > 1 {
		opened.detour = &way
	}
	return opened, nil
}
