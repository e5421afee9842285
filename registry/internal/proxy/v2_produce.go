package proxy

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// maxRecordsPerRequest bounds the memory of a request that is all tiny records.
const maxRecordsPerRequest = 10_000

// sides are the two parts of a record, in the order in which arrays here hold them.
var sides = [2]string{"key", "value"}

// produceRequest is a v2 request, with keys and values that are not encoded yet.
type produceRequest struct {
	records []*kgo.Record
	data    [][2]raw
	schemas [2]struct {
		text string
		id   int32
	}
}

func produceV2(c *call) (any, error) {
	topic := c.Var("topic")
	if err := c.requireTopic(registry.Write, topic); err != nil {
		return nil, err
	}
	request, err := c.readProduceRequest(topic)
	if err != nil {
		return nil, err
	}
	highest := int32(anyPartition)
	for _, record := range request.records {
		highest = max(highest, record.Partition)
	}
	if err := c.requireDestination(topic, highest, codeNoPartition); err != nil {
		return nil, err
	}

	report := &produceReport{records: request.records}
	format := cmp.Or(formatOfMediaType[c.ContentType()], formatBinary)
	for side := range sides {
		report.schemaIDs[side], err = c.encodeSide(request, side, format)
		if err != nil {
			return nil, err
		}
	}
	shipment, err := c.producer.send(c.ctx(), request.records...)
	if err != nil {
		return nil, err
	}
	report.errs = shipment.await(c.ctx())
	c.countProduced(report.errs)
	for _, err := range report.errs {
		if hasCode(err, codeKafkaUnauthorized) || hasCode(err, codeKafkaForbidden) {
			return httpd.Response{Status: httpd.RefusalOf(err).Status, Answer: report}, nil
		}
	}
	return report, nil
}

func (c *call) readProduceRequest(topic string) (*produceRequest, error) {
	// unnamed is no partition that a client can ask for.
	const unnamed = -1 << 31
	pathPartition := int32(unnamed)
	if text := c.Var("partition"); text != "" && raw(text).scalar(&pathPartition) != nil {
		return nil, refuse(codeNoPartition, "%.100q is not the number of a partition.", text)
	}
	request := new(produceRequest)
	err := readBody(c.Body, func(b *body) []field {
		var entry struct {
			data      [2]raw
			timestamp raw
			partition int32
			headers   []kgo.RecordHeader
		}
		fields := []field{
			{"value", &entry.data[1]}, {"key", &entry.data[0]}, {"partition", &entry.partition},
			{"headers", headerList(b, "key", &entry.headers)}, {"timestamp", &entry.timestamp},
		}
		readRecord := func() error {
			if len(request.records) == maxRecordsPerRequest {
				return refuse(http.StatusRequestEntityTooLarge, "A request may have %d records.", maxRecordsPerRequest)
			}
			entry.data, entry.timestamp, entry.partition, entry.headers = [2]raw{}, nil, pathPartition, nil
			if err := b.object(fields...); err != nil {
				return err
			}
			if entry.partition == unnamed {
				entry.partition = anyPartition
			} else if entry.partition < 0 {
				return refuse(codeNoPartition, "The topic %q has no partition %d.", topic, entry.partition)
			}
			timestamp, err := readTimestamp(entry.timestamp, time.Millisecond)
			request.records = append(request.records, &kgo.Record{Topic: topic, Partition: entry.partition, Headers: entry.headers, Timestamp: timestamp})
			request.data = append(request.data, entry.data)
			return err
		}
		key, value := &request.schemas[0], &request.schemas[1]
		return []field{
			{"records", b.list(readRecord)},
			{"value_schema_id", &value.id}, {"value_schema", &value.text}, {"key_schema_id", &key.id}, {"key_schema", &key.text},
		}
	})
	if err == nil && len(request.records) == 0 {
		err = refuse(http.StatusUnprocessableEntity, "The request has no records.")
	}
	return request, err
}

// encodeSide fills the keys or the values of all records. It returns their schema's ID, or 0.
func (c *call) encodeSide(request *produceRequest, side int, format format) (id int, err error) {
	encoding, named := sideEncoding{format: format, key: side == 0}, request.schemas[side]
	switch {
	case !format.hasSchema():
	case named.text != "" && named.id != 0:
		return 0, refuse(http.StatusUnprocessableEntity, "Give %[1]s_schema or %[1]s_schema_id, not both.", sides[side])
	case named.text != "" || named.id != 0:
		choice := recordjson.Choice{Topic: c.Var("topic"), Key: side == 0, Type: format.schemaType(), Schema: named.text, ID: int(named.id)}
		if encoding, err = c.chooseSchema(choice); err != nil {
			return 0, err
		}
		id = encoding.target.Schema().ID
	}

	var size int64
	for i, record := range request.records {
		data := request.data[i][side]
		if format.hasSchema() && id == 0 && !data.isNull() {
			return 0, refuse([...]int{codeNoKeySchema, codeNoValueSchema}[side], "Record %d has a %[2]s, so the request needs %[2]s_schema or %[2]s_schema_id.", i, sides[side])
		}
		if err := encoding.set(c.ctx(), record, data); err != nil {
			return 0, at(err, "The %s of record %d was refused, so nothing was written", sides[side], i)
		}
		size += recordSize(record)
		if size > c.producer.limit {
			return 0, c.producer.tooLarge()
		}
	}
	return id, nil
}

// produceReport is the answer of v2.
type produceReport struct {
	records   []*kgo.Record
	errs      []error
	schemaIDs [2]int
}

func (r *produceReport) Append(dst []byte) []byte {
	dst = append(dst, `{"offsets":[`...)
	for i, err := range r.errs {
		if i > 0 {
			dst = append(dst, ',')
		}
		if err != nil {
			refusal := httpd.RefusalOf(err)
			dst = jsontree.AppendAny(dst, object{"partition": nil, "offset": nil, "error_code": refusal.Code, "error": refusal.Message})
			continue
		}
		dst = strconv.AppendInt(append(dst, `{"partition":`...), int64(r.records[i].Partition), 10)
		dst = strconv.AppendInt(append(dst, `,"offset":`...), r.records[i].Offset, 10)
		dst = append(dst, `,"error_code":null,"error":null}`...)
	}
	dst = appendID(append(dst, `],"key_schema_id":`...), r.schemaIDs[0])
	dst = appendID(append(dst, `,"value_schema_id":`...), r.schemaIDs[1])
	return append(dst, '}')
}

func appendID(dst []byte, id int) []byte {
	if id == 0 {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, int64(id), 10)
}
