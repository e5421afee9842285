package serde

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/schemas"
)

// reader finds the plan for a frame. It serves both Deserializer and Events.
type reader[P any] struct {
	routes routes[P]
	// local gives the client, and the settings that say where a frame is and
	// which subject it belongs to.
	local *local
	// parse reads a writer's schema, and plan prepares for one of its messages.
	parse func(*Registered) (schemas.Schema, error)
	plan  func(context.Context, written) (P, error)
}

// written is what the frames of one route have in common.
type written struct {
	topic      string
	registered *Registered
	schema     schemas.Schema
	codec      schemas.Codec
}

// route returns the route of a frame, which starts with the route's prefix.
func (r *reader[P]) route(ctx context.Context, topic string, data []byte) (*route[P], error) {
	for _, found := range r.routes.near(topic) {
		if !found.starts(data) || found.topic != topic {
			continue
		}
		if found.expired.Load() {
			return r.routes.refresh(ctx, found)
		}
		return found, nil
	}
	return r.add(ctx, topic, data)
}

// open returns the plan and the body of a record's key or value, which is not null.
func (r *reader[P]) open(ctx context.Context, record *kgo.Record) (plan P, body []byte, err error) {
	settings := &r.local.settings
	data := *part(record, settings.Key)
	if header := idHeader(record, settings.Key); header != nil && !settings.PrefixOnly {
		found, err := r.route(ctx, record.Topic, header)
		if errors.Is(err, ErrBadRecord) {
			err = fmt.Errorf("header %s: %w", headerName(settings.Key), err)
		}
		if err != nil {
			return plan, nil, err
		}
		return found.plan, data, nil
	}
	found, err := r.route(ctx, record.Topic, data)
	if err != nil {
		return plan, nil, err
	}
	return found.plan, data[len(found.prefix):], nil
}

func (r *reader[P]) add(ctx context.Context, topic string, data []byte) (*route[P], error) {
	frame, err := ParseFrame(data)
	if err != nil {
		return nil, err
	}
	w := written{topic: topic}
	if w.registered, err = r.writer(ctx, topic, frame); err != nil {
		return nil, err
	}
	if w.schema, err = r.parse(w.registered); err != nil {
		return nil, mark(ErrBadRecord, err)
	}
	var body []byte
	if w.codec, body, err = w.schema.Select(frame.Payload); err != nil {
		return nil, markf(ErrBadRecord, "the record names no message of %s: %w", w.registered, err)
	}
	prefix := data[:len(data)-len(body)]
	return r.routes.add(ctx, topic, prefix, func(ctx context.Context) (P, error) { return r.plan(ctx, w) })
}

func (r *reader[P]) writer(ctx context.Context, topic string, frame Frame) (*Registered, error) {
	_, name, err := r.local.load(ctx)
	if err != nil {
		return nil, err
	}
	// The subject is only a hint, so a strategy that gives none is no fault.
	subject, err := r.local.client.subject(ctx, &r.local.settings, topic, name)
	if passing(err) {
		return nil, err
	}
	registered, err := r.local.client.SchemaOf(ctx, frame, r.local.client.hint(subject))
	if errors.Is(err, ErrNotFound) {
		return nil, mark(ErrBadRecord, err)
	}
	return registered, err
}
