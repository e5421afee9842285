package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/inprocess"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// Bounds on what one page reads of a topic.
const (
	kafkaTimeout    = 10 * time.Second
	sampledRecords  = 10_000
	maxSchemasInUse = 100
	maxShownText    = 4000
	// A larger key or value is shown by its first bytes, and not decoded.
	maxDecodedBytes = 1 << 20
)

var errTopicsHidden = refusal(http.StatusForbidden,
	"This registry listens beyond loopback without access control, so it neither shows nor sends its cluster's records. Grant topics with --access-file.")

func (v *visit) requireTopic(right registry.Right, topic string) error {
	if v.HideTopics {
		return errTopicsHidden
	}
	return v.RequireTopic(right, topic)
}

func kafkaFailure(err error) error {
	if errors.Is(err, topicscan.ErrNoTopic) {
		return refusal(http.StatusNotFound, "There is no such topic.")
	}
	return refusal(http.StatusBadGateway, "Kafka gave no answer: %v.", err)
}

func (v *visit) openTopic(ctx context.Context, name string) (*topicscan.Topic, error) {
	if err := v.requireTopic(registry.Read, name); err != nil {
		return nil, err
	}
	if !topicName.MatchString(name) {
		return nil, kafkaFailure(topicscan.ErrNoTopic)
	}
	client, err := v.Kafka()
	if err != nil {
		return nil, kafkaFailure(err)
	}
	topic, err := topicscan.Open(ctx, client, name, topicscan.OnlyCommitted)
	if err != nil {
		return nil, kafkaFailure(err)
	}
	return topic, nil
}

// scanTail visits the last offsets of each partition, one record at a time.
func scanTail(ctx context.Context, topic topicscan.Topic, offsets int64, visit func(*kgo.Record)) error {
	topic.Partitions = slices.Clone(topic.Partitions)
	for i, partition := range topic.Partitions {
		topic.Partitions[i].Start = max(partition.Start, partition.End-offsets)
	}
	var visiting sync.Mutex
	return topic.Scan(ctx, func(topicscan.Partition) topicscan.Visitor {
		return func(records []*kgo.Record, _ int64) error {
			visiting.Lock()
			defer visiting.Unlock()
			for _, record := range records {
				visit(shortened(record))
			}
			return nil
		}
	})
}

// shortened returns as much of a record as a page can use, so that a page which keeps
// copies of its records stays small. A key or value that was cut is still one byte over
// maxDecodedBytes. Of the headers, only copies of those that name a schema remain.
func shortened(record *kgo.Record) *kgo.Record {
	const longestIDHeader = 1 << 10
	short := *record
	short.Key = record.Key[:min(len(record.Key), maxDecodedBytes+1)]
	short.Value = record.Value[:min(len(record.Value), maxDecodedBytes+1)]
	short.Headers = nil
	for _, name := range []string{records.KeyIDHeader, records.ValueIDHeader} {
		for _, header := range slices.Backward(record.Headers) {
			if header.Key == name {
				header.Value = slices.Clone(header.Value[:min(len(header.Value), longestIDHeader)])
				short.Headers = append(short.Headers, header)
				break
			}
		}
	}
	return &short
}

// schemaName is how a record names its schema.
type schemaName struct {
	ID   int
	GUID string
}

// topicSample counts the schemas of a topic's newest records.
type topicSample struct {
	Records int
	// Whole says that those were all of its records.
	Whole  bool
	counts map[schemaName]int
}

func sampleUsage(ctx context.Context, topic *topicscan.Topic) topicSample {
	u := topicSample{counts: map[schemaName]int{}}
	each := int64(max(1, sampledRecords/max(1, len(topic.Partitions))))
	err := scanTail(ctx, *topic, each, func(record *kgo.Record) {
		u.Records++
		frame, err := serde.ParseRecord(record, false)
		if name := (schemaName{frame.ID, frame.GUID}); err == nil && (u.counts[name] > 0 || len(u.counts) < maxSchemasInUse) {
			u.counts[name]++
		}
	})
	u.Whole = err == nil && !slices.ContainsFunc(topic.Partitions, func(p topicscan.Partition) bool { return p.End-p.Start > each })
	return u
}

// Extent says which records were counted.
func (u topicSample) Extent() string {
	if u.Whole {
		return "the topic's " + terminal.Count(u.Records, "record")
	}
	return "the topic's newest " + terminal.Count(u.Records, "record")
}

// versionNamed finds a record's schema as a consumer of the subject would.
func (v *visit) versionNamed(name schemaName, subject string) (*registry.Version, error) {
	if guid, ok := registry.ParseGUID(name.GUID); ok {
		return v.registry.ByGUID(v.r.Context(), guid)
	}
	return v.registry.ByID(v.r.Context(), name.ID, subjectname.Clean(subject))
}

// part is a record's key or value as a page shows it.
type part struct {
	Null    bool
	Text    string
	Version *registry.Version
	// Problem says why a framed part is shown undecoded.
	Problem error
}

// Coloured highlights a decoded part, which is one line of JSON.
func (p part) Coloured() line {
	if p.Version == nil || p.Problem != nil {
		return line{{Text: p.Text}}
	}
	return slices.Concat(highlight(p.Text)...)
}

// decoders read the keys and the values of one page, with the visitor's rights.
type decoders struct{ key, value sideDecoders }

// sideDecoders read a key or a value as it is stored, and with its encryption undone.
type sideDecoders struct{ stored, decrypting *recordjson.Decoder }

var readableText = recordjson.Options{JSON: schemas.JSONOptions{Readable: true}}

func (v *visit) newDecoders() decoders {
	newDecoder := func(settings binding.Settings) *recordjson.Decoder {
		decoder, _ := recordjson.NewDecoder(inprocess.Registry(v.registry), settings, readableText) // Only a type can be wrong.
		return decoder
	}
	forSide := func(key bool) sideDecoders {
		return sideDecoders{newDecoder(binding.Settings{Key: key, IgnoreRules: true}), newDecoder(binding.Settings{Key: key, Rules: v.decryption()})}
	}
	return decoders{forSide(true), forSide(false)}
}

func (v *visit) decode(side sideDecoders, record *kgo.Record, key bool) part {
	data := *records.Part(record, key)
	p := part{Null: data == nil}
	if len(data) > maxDecodedBytes {
		p.Problem = fmt.Errorf("it has over %d MiB, so only its start is shown", maxDecodedBytes>>20)
	} else if frame, err := records.ParseRecord(record, key); err == nil {
		p.Version, _ = v.versionNamed(schemaName(frame.Name), record.Topic+"-"+records.Side(key)) // The decoder says what is wrong.
		text, err := side.stored.AppendJSON(v.r.Context(), nil, record)
		p.Text, p.Problem = string(text), err
		if encrypts(p.Version) {
			v.decrypt(side.decrypting, record, &p)
		}
	}
	if p.Text == "" && utf8.Valid(data) && !slices.Contains(data, 0) {
		p.Text = string(data)
	}
	if p.Text = cmp.Or(p.Text, fmt.Sprintf("% x", data[:min(len(data), maxShownText)])); utf8.RuneCountInString(p.Text) > maxShownText {
		p.Text = fmt.Sprintf("%.*s…", maxShownText, p.Text)
	}
	return p
}

// encode returns a record whose value is a JSON text, written with the chosen schema.
func encode(ctx context.Context, caller registry.Caller, settings binding.Settings, choice recordjson.Choice, text string, options recordjson.Options) (*kgo.Record, error) {
	target, err := writingTarget(ctx, caller, settings, choice, options)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Topic: choice.Topic}
	return record, target.Set(ctx, record, &recordjson.Input{Text: []byte(text)})
}

func writingTarget(ctx context.Context, caller registry.Caller, settings binding.Settings, choice recordjson.Choice, options recordjson.Options) (recordjson.Target, error) {
	encoder := recordjson.NewEncoder(inprocess.Registry(caller), settings, recordjson.WriterOptions{Options: options})
	target, err := encoder.Target(ctx, choice)
	if errors.Is(err, records.ErrUnsupportedRule) {
		err = refusal(http.StatusUnprocessableEntity, "These pages cannot run one of the schema's rules: %v.", err)
	}
	return target, err
}
