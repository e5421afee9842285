// Package dlq is the action DLQ. It sends a record that broke a rule to a dead
// letter topic, and then fails the record as ERROR does.
//
//	deserializer, err := avro.NewDeserializer[Order](client, serde.Actions(dlq.New(kafka)), ...)
//
// The topic is the setting dlq.topic, or else the rule's parameter of that name. A
// record that was being read is sent as it was received. One that was being written
// is sent as JSON, with <REDACTED> in the fields that would have been encrypted.
//
// A dead letter has the record's own headers, followed by __rule.name, __rule.mode,
// __rule.subject, __rule.topic and __rule.exception. Reading it skips the rule that
// it names.
package dlq

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/serde/rules"
)

const actionType = "DLQ"

// Producer sends records to Kafka, as a *kgo.Client does.
type Producer interface {
	Produce(ctx context.Context, record *kgo.Record, promise func(*kgo.Record, error))
}

// New returns the action. It does not wait for Kafka, and logs a dead letter that
// is lost, so flush the producer before closing it. With the setting dlq.auto.flush
// set to true it waits, and reports such a loss in the record's error.
func New(producer Producer) rules.Action { return action{producer} }

type action struct{ producer Producer }

func (action) Type() string { return actionType }

func (a action) Run(ctx context.Context, event rules.Event) error {
	topic := cmp.Or(event.ActionSetting(actionType, "dlq.topic"), event.Param("dlq.topic"))
	cause := rulechain.Refusing(actionType).Run(ctx, event)
	if topic == "" {
		return fmt.Errorf("%w; no dead letter was sent, because dlq.topic is not set", cause)
	}
	letter, err := newLetter(event, topic)
	if err == nil {
		err = a.send(ctx, letter, strings.EqualFold(event.ActionSetting(actionType, "dlq.auto.flush"), "true"))
	}
	if err != nil {
		return fmt.Errorf("%w; sending it to the dead letter topic %q failed too: %v", cause, topic, err) //nolint:errorlint // The record's fault stays the cause.
	}
	return cause
}

func (a action) send(ctx context.Context, letter *kgo.Record, wait bool) error {
	if !wait {
		a.producer.Produce(context.WithoutCancel(ctx), letter, func(_ *kgo.Record, err error) {
			if err != nil {
				slog.Error("a dead letter was lost", "topic", letter.Topic, "error", err)
			}
		})
		return nil
	}
	sent := make(chan error, 1)
	a.producer.Produce(ctx, letter, func(_ *kgo.Record, err error) { sent <- err })
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newLetter(event rules.Event, topic string) (*kgo.Record, error) {
	data := bytes.Clone(event.Original)
	if event.Mode == rules.Write {
		var err error
		if data, err = describe(event); err != nil {
			return nil, err
		}
	}
	letter := &kgo.Record{Topic: topic}
	if source := event.Record; source != nil {
		letter.Key, letter.Value = bytes.Clone(source.Key), bytes.Clone(source.Value)
		for _, header := range source.Headers {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
		}
	}
	if event.Key {
		letter.Key = data
	} else {
		letter.Value = data
	}
	add := func(key, value string) {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	add(rulechain.RuleHeader, event.Rule.Name)
	add("__rule.mode", string(event.Mode))
	add("__rule.subject", event.Subject)
	add("__rule.topic", event.Topic)
	if event.Err != nil {
		add("__rule.exception", event.Err.Error())
	}
	return letter, nil
}
