package rulechain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/serde/rules"
)

// RuleHeader is the header in which the DLQ action names the rule that failed.
const RuleHeader = "__rule.name"

// Chain is the compiled rules of one route. It is safe for concurrent use.
type Chain struct {
	// Output is the schema that Run's results are encoded for. After a read it is
	// the writer, the reader or a version between them.
	Output rules.Contract

	steps  []step
	writes bool
}

type step struct {
	// context is nil for a step of the chain's own, such as a conversion.
	context   *rules.Context
	run       rules.Func
	condition bool
	// A nil action is NONE.
	onSuccess, onFailure action
}

type action func(context.Context, rules.Event) error

// Origin is what actions are told about a record. Each field may be nil.
type Origin struct {
	Record *kgo.Record
	// Received is the whole key or value of a read, with its frame.
	Received []byte
}

// Run passes a body through the rules. It does not change body, and may return
// it. A rule's failure is a *rules.Error that wraps the cause, which need not be
// the record's fault: a key registry may be down.
func (c *Chain) Run(ctx context.Context, body []byte, origin Origin) ([]byte, error) {
	original := origin.Received
	if original == nil {
		original = body
	}
	failedBefore := deadLetterRule(origin.Record)
	for i := range c.steps {
		s := &c.steps[i]
		// A dead letter skips the rule that sent it there, so that it can be read.
		// A write skips only conditions: a header must not turn encryption off.
		if s.context != nil && s.context.Rule.Name == failedBefore && failedBefore != "" && (s.condition || !c.writes) {
			continue
		}
		next, err := s.run(ctx, body)
		if err != nil && s.context == nil {
			return nil, err
		}
		act := s.onFailure
		if err == nil {
			act = s.onSuccess
		}
		if err == nil && !s.condition {
			body = next
		}
		if act == nil {
			continue
		}
		err = act(ctx, rules.Event{Context: s.context, Err: err, Original: original, Record: origin.Record})
		if err != nil {
			return nil, err
		}
	}
	return body, nil
}

func deadLetterRule(record *kgo.Record) string {
	if record == nil {
		return ""
	}
	for i := len(record.Headers) - 1; i >= 0; i-- {
		if record.Headers[i].Key == RuleHeader {
			return string(record.Headers[i].Value)
		}
	}
	return ""
}

// action finds the action that a rule's onSuccess or onFailure names.
func (c *Config) action(rule *rules.Context, field, name, fallback string) action {
	if override, ok := c.override(rule.Rule, field); ok {
		name = override
	}
	// A rule for two directions may name an action for each.
	if forward, back, two := strings.Cut(name, ","); two && rule.Rule.Mode != string(rule.Mode) {
		name = forward
		if backward(rule.Mode) {
			name = back
		}
	}
	name = strings.TrimSpace(name)
	if name == "" {
		name = fallback
	}
	if found, ok := last(c.Actions, name); ok {
		return func(ctx context.Context, event rules.Event) error {
			event.Err = found.Run(ctx, event)
			if event.Err == nil {
				return nil
			}
			return refuse(ctx, event)
		}
	}
	switch strings.ToUpper(name) {
	case "NONE":
		return nil
	case "ERROR":
		return refuse
	default:
		return func(ctx context.Context, event rules.Event) error {
			event.Err = both(event.Err, c.missing("action", name, "Actions"))
			return refuse(ctx, event)
		}
	}
}

// refuse is the action ERROR.
func refuse(_ context.Context, event rules.Event) error {
	return &rules.Error{Rule: event.Rule.Name, Mode: event.Mode, Err: event.Err}
}

// Refusing is an action of that type which does what ERROR does.
type Refusing string

// Type returns the action's type.
func (r Refusing) Type() string { return string(r) }

// Run fails the record.
func (Refusing) Run(_ context.Context, event rules.Event) error {
	return cmp.Or(event.Err, errors.New("its onSuccess action refuses the record"))
}

// both joins the cause of a failure, which may be nil, with a further error.
func both(cause, further error) error {
	if cause == nil {
		return further
	}
	return fmt.Errorf("%w; also, %w", cause, further)
}
