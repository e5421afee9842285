package ui

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/inprocess"
)

const (
	rememberedSends = 1000
	maxMessages     = 100
)

// recordForm is a test record on its way.
type recordForm struct {
	Topic, Subject, Message, Value string
	// KeySubject is "" for a key of plain text.
	KeySubject, Key string
	// Once tells a second press of the button from a second record.
	Once string

	// Messages lists the Protobuf messages to choose from, if there are several.
	Messages []string
	// NoSchema says that the subject does not exist yet.
	NoSchema bool
	Problem  error
}

// newRecordForm prefers the topic's own subjects to those that its records use.
func (v *visit) newRecordForm(topic string, sample topicSample) *recordForm {
	form := &recordForm{Topic: topic, Subject: v.subjectOf(topic, false), KeySubject: cmp.Or(v.keySubject(topic), sample.keySubject)}
	if v.latest(form.Subject) == nil && len(sample.InUse) > 0 && sample.InUse[0].Version != nil {
		form.Subject = sample.InUse[0].Version.Subject
	}
	v.fillSamples(form)
	v.prepare(form)
	return form
}

// keySubject returns the subject of a topic's keys, or "" if it has none. It looks
// beyond the visitor's rights, so that a missing right does not lead to a plain key.
func (v *visit) keySubject(topic string) string {
	all := *v
	all.registry = v.Registry.For(nil)
	if subject := v.subjectOf(topic, true); all.latest(subject) != nil {
		return subject
	}
	return ""
}

// prepare gives a form what it needs to be shown.
func (v *visit) prepare(form *recordForm) {
	form.Once = cryptorand.Text()
	version, err := v.registry.Version(v.Context(), form.Subject, registry.Latest, false)
	form.NoSchema = statusOf(err) == http.StatusNotFound
	if err != nil {
		return
	}
	schema, err := v.registry.Parse(version)
	if err != nil {
		return
	}
	// A frame names a top-level message by a list of one index. The other formats read none.
	for i := range int64(maxMessages) {
		codec, rest, err := schema.Select(binary.AppendVarint(binary.AppendVarint(nil, 1), i))
		if err != nil || len(rest) > 0 {
			break
		}
		form.Messages = append(form.Messages, codec.Name())
	}
}

func (v *visit) fillSamples(form *recordForm) {
	form.Value = readable(v.sample(recordjson.Choice{Subject: form.Subject, Message: form.Message}))
	if form.KeySubject != "" {
		form.Key = v.sample(recordjson.Choice{Subject: form.KeySubject, Key: true})
	}
}

// sample returns a record for the form to start from, or "".
func (v *visit) sample(choice recordjson.Choice) string {
	target, err := writingTarget(v.Context(), v.registry, binding.Settings{IgnoreRules: true}, choice, readableText)
	if err != nil {
		return ""
	}
	codec := target.Codec()
	body, err := codec.Sample(rand.New(rand.NewPCG(rand.Uint64(), 0)))
	if err != nil {
		return ""
	}
	text, _ := codec.AppendJSON(nil, body, readableText.JSON) // The sample is valid.
	return string(text)
}

// sender remembers the outcome of recent forms, so that one that comes twice writes once.
type sender struct {
	outcomes *lru.Cache[[sha256.Size]byte, func() (place, error)]
}

func newSender() sender {
	outcomes, _ := lru.New[[sha256.Size]byte, func() (place, error)](rememberedSends) // Only a size below 1 fails.
	return sender{outcomes}
}

func (s sender) sendRecord(v *visit) (page, error) {
	topic := v.field("name")
	if err := v.requireChanging(registry.Write, topic); err != nil {
		return page{}, err
	}
	form := &recordForm{
		Topic: topic, Subject: cmp.Or(v.field("subject"), v.subjectOf(topic, false)), Message: v.field("message"), Value: v.text("value"),
		KeySubject: cmp.Or(v.field("key_subject"), v.keySubject(topic)), Key: v.field("key"),
	}
	// This page does not read the topic, so that the text is kept while Kafka is away.
	p := page{template: "send", Title: topic, Section: "topics", Data: form}
	if v.field("intent") == "sample" {
		v.fillSamples(form)
		v.prepare(form)
		return p, nil
	}
	sent, err := s.once(v, form)
	if err == nil {
		return page{redirect: link("topic", "name", topic, "to", sent.partition, "sent", sent.offset)}, nil
	}
	v.prepare(form)
	form.Problem, p.status = err, statusOf(err)
	return p, nil
}

func (s sender) once(v *visit, form *recordForm) (place, error) {
	record, err := v.encodeForm(form)
	if err != nil {
		return place{}, refusal(http.StatusUnprocessableEntity, "Nothing was sent: %v.", err)
	}
	if v.field("once") == "" {
		return v.produce(record)
	}
	own := sync.OnceValues(func() (place, error) { return v.produce(record) })
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %s", v.Principal, form.Topic, v.Body))
	outcome, repeated, _ := s.outcomes.PeekOrAdd(key, own)
	if !repeated {
		outcome = own
	}
	return outcome()
}

func (v *visit) encodeForm(form *recordForm) (*kgo.Record, error) {
	settings := binding.Settings{Rules: allrules.Config(allrules.Options{Keys: v.Keys.Source(v.Principal)})}
	record := &kgo.Record{Topic: form.Topic}
	if form.Key != "" && form.KeySubject == "" {
		record.Key = []byte(form.Key)
	} else if form.Key != "" {
		choice := recordjson.Choice{Topic: form.Topic, Key: true, Subject: form.KeySubject}
		if err := encode(v.Context(), v.registry, settings, choice, record, form.Key, readableText); err != nil {
			return nil, fmt.Errorf("the key, as JSON for %s: %w", form.KeySubject, err)
		}
	}
	choice := recordjson.Choice{Topic: form.Topic, Subject: form.Subject, Message: form.Message}
	return record, encode(v.Context(), v.registry, settings, choice, record, form.Value, readableText)
}

// produce goes on if the visitor leaves, as the first request of a double click does. It
// stops waiting after kafkaTimeout, which the client does not do for a record in flight.
func (v *visit) produce(record *kgo.Record) (place, error) {
	client, err := v.Kafka()
	if err != nil {
		return place{}, refusal(http.StatusBadGateway, "Nothing was sent: %v.", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), kafkaTimeout)
	defer cancel()
	done := make(chan error, 1)
	client.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		v.Audit(auth.Changed, "topic", record.Topic)
		return place{partition: record.Partition, offset: record.Offset}, nil
	}
	if refused, ok := errors.AsType[*kerr.Error](err); ok && (!refused.Retriable || errors.Is(err, kerr.UnknownTopicOrPartition)) {
		return place{}, refusal(http.StatusUnprocessableEntity, "Kafka refused the record, so it was not written: %v", err)
	}
	v.Audit(auth.Changed, "topic", record.Topic, "confirmed", false)
	return place{}, refusal(http.StatusGatewayTimeout, "Kafka did not confirm the record (%v). It may have been written, or may be yet: look at the topic before you send it again.", err)
}

// encode sets a record's key or value to a JSON text, written with the chosen schema.
func encode(ctx context.Context, caller registry.Caller, settings binding.Settings, choice recordjson.Choice, record *kgo.Record, text string, options recordjson.Options) error {
	target, err := writingTarget(ctx, caller, settings, choice, options)
	if err != nil {
		return err
	}
	return target.Set(ctx, record, &recordjson.Input{Text: []byte(text)})
}

func writingTarget(ctx context.Context, caller registry.Caller, settings binding.Settings, choice recordjson.Choice, options recordjson.Options) (recordjson.Target, error) {
	encoder := recordjson.NewEncoder(inprocess.Registry(caller), settings, recordjson.WriterOptions{Options: options})
	target, err := encoder.Target(ctx, choice)
	if errors.Is(err, records.ErrUnsupportedRule) {
		err = fmt.Errorf("these pages cannot run one of the schema's rules: %w", err)
	}
	return target, err
}
