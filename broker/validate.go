package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/settings"
	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const (
	// maxRefusals is how many of a batch's bad records the producer is told of.
	maxRefusals = 100
	// validationTimeout leaves time to answer before clients give up, at 30 s.
	validationTimeout = 20 * time.Second
)

// refusedRecords fails a batch for some of its records.
type refusedRecords struct {
	// first is the first refusal, which gives the code and the message.
	first   error
	records []kmsg.ProduceResponseTopicPartitionErrorRecord
}

func (r *refusedRecords) Unwrap() error { return r.first }
func (r *refusedRecords) Error() string {
	return fmt.Sprintf("record %d of the batch: %v", r.records[0].RelativeOffset, r.first)
}

// recordCheck applies a topic's rules to the records of one batch.
type recordCheck struct {
	settings *settings.Topic
	now      int64
	// ctx, key and value are set only if the topic asks for validation.
	ctx        context.Context
	key, value Checker
	headers    []Header

	index   int32
	latest  int64
	refused refusedRecords
}

// checkRecords opens a batch, checks each record, and settles its timestamps.
// If the producer awaits an answer, its leaving cancels the validation; one that sends
// with acks=0 may leave and still have its batch stored.
func (c *conn) checkRecords(t *catalog.Topic, b batch.Batch, awaitsAnswer bool) error {
	check := recordCheck{settings: t.Settings, now: c.env.Now().UnixMilli(), latest: math.MinInt64}
	if t.Settings.Validates() && !c.protected(t.Name) {
		if c.config.Validator == nil {
			return fault.New(kerr.InvalidRecord, "topic %s asks for validation, and this broker has no schema registry", t.Name)
		}
		ctx, cancel := context.WithTimeout(c.ctx, validationTimeout)
		defer cancel()
		if awaitsAnswer {
			stopWatching := c.watchForHangUp()
			defer stopWatching()
		}
		check.ctx = ctx
		checker := func(v settings.Validation, key bool) Checker {
			if !v.Enabled {
				return nil
			}
			return c.config.Validator.Checker(ctx, ValidationRule{
				Topic: t.Name, Key: key, Strategy: v.Strategy, Payload: v.Payload, Conditions: v.Conditions, Budget: c.settings.ValidationBudget,
			})
		}
		check.key, check.value = checker(t.Settings.Key, true), checker(t.Settings.Value, false)
	}
	b.Place(0)
	b.SetTime(b.MaxTimestamp(), false) // A client's claim of append time would hide the records' own.
	if err := b.Each(c.settings.MaxDecompressedBytes, check.visit); err != nil {
		return err
	}
	if check.refused.first != nil {
		return &check.refused
	}
	if t.Settings.AppendTime {
		check.latest = check.now
	}
	b.SetTime(check.latest, t.Settings.AppendTime)
	return nil
}

func (k *recordCheck) visit(record *batch.Record) error {
	if record.Offset != int64(k.index) {
		return fault.New(kerr.InvalidRecord, "record %d of the batch has offset delta %d", k.index, record.Offset)
	}
	k.latest = max(k.latest, record.Timestamp)
	err := k.check(record)
	if errors.Is(err, kerr.NotEnoughReplicas) {
		return err
	}
	if err != nil {
		if k.refused.first == nil {
			k.refused.first = err
		}
		k.refused.records = append(k.refused.records, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: k.index, ErrorMessage: fault.Message(err)})
		if len(k.refused.records) == maxRefusals {
			return &k.refused
		}
	}
	k.index++
	return nil
}

func (k *recordCheck) check(record *batch.Record) error {
	if k.settings.Compact && record.Key == nil {
		return fault.New(kerr.InvalidRecord, "a compacted topic cannot take a record without a key")
	}
	if ahead := record.Timestamp - k.now; !k.settings.AppendTime && record.Timestamp != -1 &&
		(ahead > k.settings.MaxMillisAhead || -ahead > k.settings.MaxMillisBack) {
		return fault.New(kerr.InvalidTimestamp, "timestamp %d is further from the broker's time, %d, than message.timestamp.after.max.ms (%d) or message.timestamp.before.max.ms (%d) allows",
			record.Timestamp, k.now, k.settings.MaxMillisAhead, k.settings.MaxMillisBack)
	}
	if k.key == nil && k.value == nil {
		return nil
	}
	k.headers = k.headers[:0]
	record.Headers(func(key, value []byte) { k.headers = append(k.headers, Header{key, value}) })
	if err := k.validate(k.key, "key", record.Key); err != nil {
		return err
	}
	return k.validate(k.value, "value", record.Value)
}

func (k *recordCheck) validate(checker Checker, part string, data []byte) error {
	if checker == nil || data == nil {
		return nil
	}
	err := k.ctx.Err()
	if err == nil {
		err = checker(data, k.headers)
	}
	if err != nil && k.ctx.Err() != nil {
		err = k.ctx.Err() // A check that was cut short says nothing about the record.
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrValidatorUnavailable) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		// Every client retries this code, and knows that nothing was stored.
		return fault.New(kerr.NotEnoughReplicas, "%v", err)
	}
	return fault.New(kerr.InvalidRecord, "the %s is refused: %v", part, err)
}
