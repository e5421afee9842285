package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// entry is one record of a v3 request, on its way from the request to its report.
type entry struct {
	// id is set only in a batch.
	id     raw
	record *kgo.Record
	// parts are the key and the value, each nil if the request has none.
	parts [2]*part
	// Once the entry has been sent, it has either a shipment or a failure.
	shipment *shipment
	failure  error
	// reported, if not nil, is closed once a stream has written the entry's report.
	reported chan struct{}
}

// part is a key or a value with its own format.
type part struct {
	data raw
	// choice is used if the format is "" or has a schema.
	format   format
	choice   recordjson.Choice
	encoding sideEncoding
}

var (
	formatOfType = map[string]format{
		"BINARY": formatBinary, "JSON": formatJSON, "STRING": formatString, "AVRO": formatAvro, "PROTOBUF": formatProtobuf, "JSONSCHEMA": formatJSONSchema,
	}
	strategyClasses = map[string]string{"TOPIC_NAME": "TopicNameStrategy", "RECORD_NAME": "RecordNameStrategy", "TOPIC_RECORD_NAME": "TopicRecordNameStrategy"}
)

// entryFields returns the fields of an entry, and what completes it once they are read.
func entryFields(b *body, e *entry, topic string) (fields []field, complete func() error) {
	e.record = &kgo.Record{Topic: topic, Partition: anyPartition}
	var partition, timestamp raw
	readSide := func(side int) func() error {
		return func() (err error) {
			e.parts[side], err = readPart(b, recordjson.Choice{Topic: topic, Key: side == 0})
			return err
		}
	}
	fields = []field{
		{"value", readSide(1)}, {"key", readSide(0)}, {"partition_id", &partition}, {"timestamp", &timestamp},
		{"headers", headerList(b, "name", &e.record.Headers)},
	}
	return fields, func() (err error) {
		if e.record.Timestamp, err = readTimestamp(timestamp, time.Second); err != nil || partition.isNull() {
			return err
		}
		if err := partition.scalar(&e.record.Partition); err != nil {
			return refuse(http.StatusBadRequest, "partition_id: %v", err)
		}
		if e.record.Partition < 0 {
			return refuse(codeNoPartition, "The topic %q has no partition %d.", topic, e.record.Partition)
		}
		return nil
	}
}

func readPart(b *body, choice recordjson.Choice) (*part, error) {
	p := new(part)
	var typeName, strategy string
	var id, version int32
	err := b.object(
		field{"data", &p.data}, field{"type", &typeName}, field{"schema", &choice.Schema}, field{"schema_id", &id}, field{"schema_version", &version},
		field{"subject", &choice.Subject}, field{"subject_name_strategy", &strategy},
	)
	if err != nil {
		return nil, err
	}
	p.format = formatOfType[typeName]
	choice.Type, choice.ID, choice.Version, choice.Strategy = p.format.schemaType(), int(id), int(version), strategyClasses[strategy]
	p.choice = choice

	hasText, hasNumber := choice.Schema != "", id != 0 || version != 0
	switch {
	case p.data == nil:
		err = errors.New("data is missing")
	case typeName != "" && p.format == "":
		err = fmt.Errorf("the type %.100q is not one of BINARY, JSON, STRING, AVRO, PROTOBUF and JSONSCHEMA", typeName)
	case strategy != "" && choice.Strategy == "":
		err = fmt.Errorf("the subject_name_strategy %.100q is not one of TOPIC_NAME, RECORD_NAME and TOPIC_RECORD_NAME", strategy)
	case typeName != "" && !p.format.hasSchema() && (hasText || hasNumber || choice.Subject != "" || strategy != ""):
		err = fmt.Errorf("the type %s has no schema and no subject", typeName)
	case p.format.hasSchema() != hasText:
		err = errors.New("a schema and a type of AVRO, PROTOBUF or JSONSCHEMA go together")
	case hasText && hasNumber, id != 0 && version != 0:
		err = errors.New("give only one of schema, schema_id and schema_version")
	case choice.Subject != "" && strategy != "":
		err = errors.New("give only one of subject and subject_name_strategy")
	case strings.Contains(strategy, "RECORD") && !hasText && id == 0:
		err = fmt.Errorf("%s needs schema or schema_id", strategy)
	}
	return p, err
}

// sendEntry encodes an entry and hands it to Kafka, unless it has already failed.
func (c *call) sendEntry(e *entry) {
	if e.failure == nil {
		e.failure = c.encodeEntry(e)
	}
	if e.failure == nil {
		e.shipment, e.failure = c.producer.send(c.ctx(), e.record)
	}
}

func (c *call) encodeEntry(e *entry) (err error) {
	if err := c.requireDestination(e.record.Topic, e.record.Partition, codeNoTopicToWrite); err != nil {
		return err
	}
	for side, p := range e.parts {
		if p == nil {
			continue
		}
		p.encoding = sideEncoding{format: p.format, key: side == 0}
		if p.format == "" || p.format.hasSchema() {
			p.encoding, err = c.chooseSchema(p.choice)
		}
		if p.choice.Version != 0 && errors.Is(err, records.ErrNotFound) {
			err = refuse(http.StatusBadRequest, "%s", httpd.RefusalOf(err).Message)
		}
		if err == nil {
			err = p.encoding.set(c.ctx(), e.record, p.data)
		}
		if err != nil {
			return at(err, "The %s was refused", sides[side])
		}
		// The report needs neither, and the request's memory can go.
		p.data, p.choice.Schema = nil, ""
	}
	return nil
}

// outcome waits for an entry that has been sent, and returns nil if it was written.
func (p *Proxy) outcome(ctx context.Context, e *entry) error {
	if e.failure != nil {
		return e.failure
	}
	errs := e.shipment.await(ctx)
	p.countProduced(errs)
	return errs[0]
}

// report waits for an entry, and describes its outcome.
func (p *Proxy) report(ctx context.Context, cluster string, e *entry) (report object, written bool) {
	if err := p.outcome(ctx, e); err != nil {
		return failureReport(err), false
	}
	report = object{
		"cluster_id": cluster, "topic_name": e.record.Topic, "partition_id": e.record.Partition, "offset": e.record.Offset,
		"timestamp": e.record.Timestamp.UTC().Format("2006-01-02T15:04:05.999Z"),
	}
	for side, part := range e.parts {
		if part != nil {
			report[sides[side]] = part.report(*records.Part(e.record, side == 0))
		}
	}
	return report, true
}

func (p *part) report(data []byte) object {
	report := object{"type": strings.ToUpper(string(p.encoding.format)), "size": len(data)}
	if data == nil {
		report["size"] = -1
	}
	if p.encoding.format.hasSchema() {
		target := p.encoding.target
		report["subject"], report["schema_id"], report["schema_version"] = target.Subject(), target.Schema().ID, target.Schema().Version
	}
	return report
}

// failureReport has the codes that Confluent's v3 reports have.
func failureReport(err error) object {
	refusal := httpd.RefusalOf(err)
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		refusal.Code = http.StatusRequestEntityTooLarge
	case refusal.Code == http.StatusUnprocessableEntity:
		refusal.Code = http.StatusBadRequest
	case refusal.Status == http.StatusUnprocessableEntity:
		refusal.Code, refusal.Message = refusal.Status, fmt.Sprintf("Error: %d : %s", refusal.Code, refusal.Message)
	}
	return object{"error_code": refusal.Code, "message": refusal.Message}
}

var batchID = regexp.MustCompile(`^"[a-zA-Z0-9_-]{1,80}"$`)

func produceBatch(c *call) (any, error) {
	if err := c.requireTopic(registry.Write, c.Var("topic")); err != nil {
		return nil, err
	}
	entries, err := c.readBatch()
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		c.sendEntry(e)
	}
	successes, failures := []object{}, []object{}
	for _, e := range entries {
		report, written := c.report(c.ctx(), c.Var("cluster"), e)
		report["id"] = e.id.text()
		if written {
			successes = append(successes, report)
		} else {
			failures = append(failures, report)
		}
	}
	return httpd.Response{Status: http.StatusMultiStatus, Answer: object{"successes": successes, "failures": failures}}, nil
}

func (c *call) readBatch() (entries []*entry, err error) {
	seen := map[string]bool{}
	err = readBody(c.Body, func(b *body) []field {
		return []field{{"entries", b.list(func() error {
			e := new(entry)
			fields, complete := entryFields(b, e, c.Var("topic"))
			if err := b.object(append(fields, field{"id", &e.id})...); err != nil {
				return err
			}
			switch {
			case e.id.isNull():
				return errors.New("id is missing")
			case !batchID.Match(e.id):
				return refuse(codeBadBatch, "The id %.100s must be a string of 1 to 80 letters, digits, '-' and '_'.", e.id)
			case seen[string(e.id)]:
				return refuse(codeBadBatch, "Two entries have the id %s.", e.id)
			case len(entries) == c.config.maxBatchEntries:
				return refuse(codeBadBatch, "A batch may have %d entries (api.v3.produce.batch.maximum.entries).", c.config.maxBatchEntries)
			}
			seen[string(e.id)], e.failure = true, complete()
			entries = append(entries, e)
			return nil
		})}}
	})
	if len(entries) == 0 {
		err = cmp.Or(err, refuse(codeBadBatch, "The batch has no entries."))
	}
	return entries, err
}
