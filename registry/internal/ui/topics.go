package ui

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const recordsPerPage = 25

type topicRow struct {
	Name       string
	Partitions int
	// Latest is that of the topic's value subject, if there is one.
	Latest *registry.Version
}

func topicsPage(v *visit) (page, error) {
	if v.HideTopics {
		return page{}, errTopicsHidden
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), kafkaTimeout)
	defer cancel()
	client, err := v.Kafka()
	if err != nil {
		return page{}, kafkaFailure(err)
	}
	topics, err := kadm.NewClient(client).ListTopics(ctx)
	if err != nil {
		return page{}, kafkaFailure(err)
	}
	var rows []topicRow
	for _, topic := range topics.Sorted() {
		if !v.isOwnTopic(topic.Topic) && v.requireTopic(registry.Read, topic.Topic) == nil {
			rows = append(rows, topicRow{topic.Topic, len(topic.Partitions), v.latestInMemory(topic.Topic + "-value")})
		}
	}
	return page{template: "topics", Title: "Topics", Section: "topics", Data: rows}, nil
}

// latestInMemory spares each topic without a subject a catch-up with the log.
func (v *visit) latestInMemory(subject string) *registry.Version {
	for version := range v.registry.Schemas(subject, false, true) {
		if version.Subject == subject {
			return version
		}
	}
	return nil
}

type topicView struct {
	Name       string
	Partitions []topicscan.Partition
	// Partition is the one that is shown alone, or -1.
	Partition int32
	Records   []recordRow
	// Older is the offset below which the partition has more, or 0.
	Older int64

	Usage topicSample
	InUse []schemaInUse
	Form  *recordForm
}

type recordRow struct {
	Partition         int32
	Offset, Timestamp int64
	Key, Value        part
}

type schemaInUse struct {
	schemaName
	Version *registry.Version
	Records int
}

// recordForm is a test record on its way.
type recordForm struct {
	Subject, Key, Value string
	Problem             error
}

func topicPage(v *visit) (page, error) { return v.showTopic(nil) }

func (v *visit) showTopic(form *recordForm) (page, error) {
	ctx, cancel := context.WithTimeout(v.r.Context(), kafkaTimeout)
	defer cancel()
	topic, err := v.openTopic(ctx, v.field("name"))
	if err != nil {
		return page{}, err
	}
	view := topicView{Name: topic.Name, Partitions: topic.Partitions, Partition: int32(v.number("partition", -1)), Form: form}
	if len(topic.Partitions) == 1 {
		view.Partition = 0
	}
	if err := view.readNewest(ctx, v, *topic); err != nil {
		return page{}, kafkaFailure(err)
	}
	view.Usage = sampleUsage(ctx, topic)
	subject := topic.Name + "-value"
	for name, count := range view.Usage.counts {
		version, _ := v.versionNamed(name, subject) // The page says that it is unknown.
		view.InUse = append(view.InUse, schemaInUse{name, version, count})
	}
	slices.SortFunc(view.InUse, func(a, b schemaInUse) int { return cmp.Or(b.ID-a.ID, cmp.Compare(a.GUID, b.GUID)) })
	if len(view.InUse) > 0 && view.InUse[0].Version != nil {
		subject = view.InUse[0].Version.Subject
	}
	if form == nil && v.requireSending(topic.Name) == nil {
		view.Form = &recordForm{Subject: subject, Value: v.sample(subject)}
	}
	return page{template: "topic", Title: topic.Name, Section: "topics", Data: view}, nil
}

func (view *topicView) readNewest(ctx context.Context, v *visit, topic topicscan.Topic) error {
	if i := slices.IndexFunc(topic.Partitions, func(p topicscan.Partition) bool { return p.ID == view.Partition }); i >= 0 {
		only := topic.Partitions[i]
		only.End = max(only.Start, min(only.End, int64(v.number("before", int(only.End)))))
		if topic.Partitions = []topicscan.Partition{only}; only.End-recordsPerPage > only.Start {
			view.Older = only.End - recordsPerPage
		}
	}
	var newest []*kgo.Record
	err := scanTail(ctx, topic, recordsPerPage, func(record *kgo.Record) {
		at := slices.IndexFunc(newest, func(other *kgo.Record) bool {
			return other.Partition == record.Partition || other.Timestamp.Before(record.Timestamp)
		})
		if at < 0 {
			at = len(newest)
		}
		kept := *record
		kept.Key, kept.Value = slices.Clone(record.Key), slices.Clone(record.Value)
		newest = slices.Insert(newest, at, &kept)
		newest = newest[:min(len(newest), recordsPerPage)]
	})
	decoders := v.newDecoders()
	for _, record := range newest {
		key, value := v.decode(decoders.key, record, true), v.decode(decoders.value, record, false)
		view.Records = append(view.Records, recordRow{record.Partition, record.Offset, record.Timestamp.UnixMilli(), key, value})
	}
	return err
}

// sample returns a record for the form to start from, or "".
func (v *visit) sample(subject string) string {
	target, err := writingTarget(v.r.Context(), v.registry, binding.Settings{IgnoreRules: true}, recordjson.Choice{Subject: subject}, readableText)
	if err != nil {
		return ""
	}
	codec := target.Codec()
	body, err := codec.Sample(rand.New(rand.NewPCG(rand.Uint64(), 0)))
	if err != nil {
		return ""
	}
	text, _ := codec.AppendJSON(nil, body, readableText.JSON) // The sample is valid.
	return readable(string(text))
}

func (v *visit) requireSending(topic string) error {
	if v.isOwnTopic(topic) {
		return refusal(http.StatusUnprocessableEntity, "Only the registry writes to %s.", topic)
	}
	return v.requireTopic(registry.Write, topic)
}

func sendRecord(v *visit) (page, error) {
	topic := v.field("name")
	if err := v.requireSending(topic); err != nil {
		return page{}, err
	}
	form := &recordForm{Subject: v.field("subject"), Key: v.field("key"), Value: v.field("value")}
	if form.Problem = v.send(topic, form); form.Problem != nil {
		p, err := v.showTopic(form)
		p.status = http.StatusUnprocessableEntity
		return p, err
	}
	v.Audit(auth.Changed, "topic", topic)
	return page{redirect: link("topic", "name", topic)}, nil
}

func (v *visit) send(topic string, form *recordForm) error {
	rules := allrules.Config(allrules.Options{Keys: v.Keys(v.Principal)})
	record, err := encode(v.r.Context(), v.registry, binding.Settings{Rules: rules}, recordjson.Choice{Topic: topic, Subject: form.Subject}, form.Value, readableText)
	if err != nil {
		return err
	}
	if form.Key != "" {
		record.Key = []byte(form.Key)
	}
	client, err := v.Kafka()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), kafkaTimeout)
	defer cancel()
	return client.ProduceSync(ctx, record).FirstErr()
}
