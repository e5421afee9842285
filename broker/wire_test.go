package broker

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// wire sends single requests, with none of a client's retries.
type wire struct {
	net.Conn
	t testing.TB
}

func dialWire(t testing.TB, b *Broker) wire {
	t.Helper()
	socket, err := b.Dial(t.Context(), "", "")
	check(t, err)
	return wire{socket, t}
}

func (n *node) wire() wire {
	n.t.Helper()
	socket, err := net.Dial("tcp", n.addr)
	check(n.t, err)
	n.t.Cleanup(func() { socket.Close() })
	check(n.t, socket.SetDeadline(time.Now().Add(patience)))
	return wire{socket, n.t}
}

// frame encodes a request at its version, or at the highest served if that is 0.
func frame(request kmsg.Request) []byte {
	if request.GetVersion() == 0 {
		request.SetVersion(apis[kmsg.Key(request.Key())].max)
	}
	return exactFrame(request)
}

func exactFrame(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)
}

func (w wire) send(data []byte) {
	w.t.Helper()
	_, err := w.Write(data)
	check(w.t, err)
}

func (w wire) readFrame() []byte {
	w.t.Helper()
	var size uint32
	check(w.t, binary.Read(w, binary.BigEndian, &size))
	body := make([]byte, size)
	_, err := io.ReadFull(w, body)
	check(w.t, err)
	return body
}

func (w wire) receive(response kmsg.Response) kmsg.Response {
	w.t.Helper()
	body := w.readFrame()[4:]
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	check(w.t, response.ReadFrom(body))
	return response
}

func (w wire) do(request kmsg.Request) kmsg.Response {
	w.t.Helper()
	w.send(frame(request))
	return w.receive(request.ResponseKind())
}

// expectClosed fails unless the broker closes the connection without a word.
func (w wire) expectClosed() {
	w.t.Helper()
	if rest, err := io.ReadAll(w); len(rest) > 0 || os.IsTimeout(err) {
		w.t.Fatalf("the connection stayed open: read %q, %v", rest, err)
	}
}

// build encodes pairs, as record reads them, with one timestamp.
func build(producer batch.Producer, timestamp int64, pairs ...string) batch.Batch {
	var records []batch.Record
	for _, pair := range pairs {
		r := record("", pair)
		records = append(records, batch.Record{Key: r.Key, Value: r.Value, Timestamp: timestamp})
	}
	return batch.Build(producer, records...)
}

func plainBatch(pairs ...string) batch.Batch {
	return build(batch.NoProducer, time.Now().UnixMilli(), pairs...)
}

// transactionalID is the one that the wire helpers use.
const transactionalID = "x"

func produceRequest(topic string, acks int16, b batch.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: acks, TransactionID: new(transactionalID), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b}}},
	}}
}

func (w wire) produced(request *kmsg.ProduceRequest) produceResult {
	w.t.Helper()
	return w.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

func (w wire) produce(topic string, b batch.Batch) (int64, error) {
	w.t.Helper()
	result := w.produced(produceRequest(topic, acksAll, b))
	return result.BaseOffset, kerr.ErrorForCode(result.ErrorCode)
}

func (w wire) mustProduce(topic string, b batch.Batch) int64 {
	w.t.Helper()
	offset, err := w.produce(topic, b)
	check(w.t, err)
	return offset
}

func fetchRequest(topic string, offset int64, maxBytes int32) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.FetchRequestTopic{
		{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: offset, PartitionMaxBytes: maxBytes}}},
	}
	return request
}

func (w wire) fetched(request *kmsg.FetchRequest) *kmsg.FetchResponseTopicPartition {
	w.t.Helper()
	return &w.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

func (w wire) listOffset(topic string, query int64) (int64, error) {
	w.t.Helper()
	result := w.do(&kmsg.ListOffsetsRequest{Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: query}}},
	}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}

// readAll returns a topic's committed records, as franz-go would filter them.
func (w wire) readAll(topic string) (records []*kgo.Record) {
	w.t.Helper()
	offset, err := w.listOffset(topic, queryStart)
	check(w.t, err)
	for {
		answer := w.fetched(fetchRequest(topic, offset, 300))
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
		part, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
		check(w.t, part.Err)
		if records = append(records, part.Records...); next >= answer.LastStableOffset {
			return records
		}
		if next == offset {
			w.t.Fatalf("a consumer of %s is stuck at offset %d of %d", topic, offset, answer.LastStableOffset)
		}
		offset = next
	}
}

func (w wire) contents(topic string) string {
	w.t.Helper()
	var shown []string
	for _, r := range w.readAll(topic) {
		shown = append(shown, show(r.Offset, r.Key, r.Value))
	}
	return strings.Join(shown, " ")
}

// createTopic takes settings as name=value.
func (w wire) createTopic(name string, partitions int32, settings ...string) error {
	w.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	response := w.do(&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	return kerr.ErrorForCode(response.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
}

func (w wire) deleteTopic(name string) error {
	w.t.Helper()
	response := w.do(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}})
	return kerr.ErrorForCode(response.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode)
}

func (w wire) trim(topic string, offset int64) error {
	w.t.Helper()
	response := w.do(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}})
	return kerr.ErrorForCode(response.(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode)
}

func (w wire) commit(group, topic string, offset int64) error {
	w.t.Helper()
	response := w.do(&kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}},
	}})
	return kerr.ErrorForCode(response.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (w wire) stableOffset(group, topic string) (int64, error) {
	w.t.Helper()
	result := w.do(&kmsg.OffsetFetchRequest{Version: 7, Group: group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{
		{Topic: topic, Partitions: []int32{0}},
	}}).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}

func (w wire) initProducer(transactional bool, held batch.Producer) (batch.Producer, error) {
	w.t.Helper()
	request := &kmsg.InitProducerIDRequest{TransactionTimeoutMillis: 60_000, ProducerID: held.ID, ProducerEpoch: held.Epoch}
	if transactional {
		request.TransactionalID = new(transactionalID)
	}
	response := w.do(request).(*kmsg.InitProducerIDResponse)
	return batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch, Transactional: transactional}, kerr.ErrorForCode(response.ErrorCode)
}

func (w wire) addToTransaction(p batch.Producer, topic string) error {
	w.t.Helper()
	response := w.do(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: transactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	})
	return kerr.ErrorForCode(response.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode)
}

func (w wire) stageOffset(p batch.Producer, group, topic string, offset int64) error {
	w.t.Helper()
	added := w.do(&kmsg.AddOffsetsToTxnRequest{TransactionalID: transactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group})
	if code := added.(*kmsg.AddOffsetsToTxnResponse).ErrorCode; code != 0 {
		return kerr.ErrorForCode(code)
	}
	response := w.do(&kmsg.TxnOffsetCommitRequest{
		TransactionalID: transactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	return kerr.ErrorForCode(response.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (w wire) endTransaction(p batch.Producer, commit bool) error {
	w.t.Helper()
	response := w.do(&kmsg.EndTxnRequest{TransactionalID: transactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit})
	return kerr.ErrorForCode(response.(*kmsg.EndTxnResponse).ErrorCode)
}
