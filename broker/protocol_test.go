package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

func TestANewerApiVersionsGetsTheOldestLayout(t *testing.T) {
	w := startNode(t, Config{}).wire()
	w.send(frame(&kmsg.ApiVersionsRequest{Version: 99}))
	equal(t, fmt.Sprintf("%x", w.readFrame()), "00000007"+"0023"+"00000001"+"001200000004")
	equal(t, len(w.do(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys), len(apis))
}

func TestGarbageClosesOnlyItsConnection(t *testing.T) {
	n := startNode(t, Config{})
	bystander := n.wire()
	sized := func(body string) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	const rest = "\x00\x00\x00\x07\xff\xff" // A correlation ID, and no client ID.
	for _, garbage := range [][]byte{
		[]byte("GET "),
		{0xff, 0xff, 0xff, 0xff},
		sized(""),
		sized("\x27\x0f\x00\x00" + rest), // An unknown key.
		sized("\x00\x01\x00\x63" + rest), // An unknown version.
		sized("\x00\x03\x00\x01" + rest + "\x7f\xff\xff\xff"),
		sized("\x00\x00\x00\x03" + rest + "\xff\xff\x00\x01\x00\x00\x00\x00\x00\x02\x00\x00" + strings.Repeat("\x00", 6<<17)),
		sized("\x00\x03\x00\x01" + rest + strings.Repeat("\x00", maxControlRequest)),
	} {
		w := n.wire()
		w.send(garbage)
		w.expectClosed()
	}
	check(t, bystander.createTopic("t", 1))
}

func TestIdleStalledAndSurplusConnectionsAreClosed(t *testing.T) {
	startNode(t, Config{Settings: map[string]string{"connections.max.idle.ms": "20"}}).wire().expectClosed()

	stalled := startNode(t, Config{Settings: map[string]string{"kanon.socket.stall.timeout.ms": "20"}}).wire()
	stalled.send([]byte{0, 0, 1, 0, 0})
	stalled.expectClosed()

	n := startNode(t, Config{Settings: map[string]string{"max.connections": "1"}})
	n.wire().do(&kmsg.ApiVersionsRequest{})
	n.wire().expectClosed()
}

func TestProduceAndFetchAtEveryVersion(t *testing.T) {
	w := startNode(t, Config{}).wire()
	check(t, w.createTopic("t", 1))
	var stored []byte
	for version := range int16(10) {
		b := plainBatch("k=" + strings.Repeat(".", int(version)*1500))
		request := produceRequest("t", acksAll, b)
		request.Version = version
		w.send(exactFrame(request))
		result := w.receive(request.ResponseKind()).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if version < 3 {
			equal(t, result.ErrorCode, kerr.UnsupportedVersion.Code)
			continue
		}
		equal(t, result.BaseOffset, int64(version-3))
		b.Place(result.BaseOffset)
		stored = append(stored, b...)
	}
	first := batch.Batch(stored).Size()
	for version := int16(4); version <= 12; version++ {
		for maxBytes, want := range map[int32][]byte{1: stored[:first], int32(first) + 100: stored[:first], 1 << 20: stored} {
			request := fetchRequest("t", 0, maxBytes)
			request.Version = version
			if answer := w.fetched(request); !bytes.Equal(answer.RecordBatches, want) || answer.HighWatermark != 7 {
				t.Fatalf("version %d with %d bytes gave %d bytes, up to %d", version, maxBytes, len(answer.RecordBatches), answer.HighWatermark)
			}
		}
	}
	equal(t, w.fetched(fetchRequest("t", 7, 100)).ErrorCode, 0)
	equal(t, w.fetched(fetchRequest("t", 8, 100)).ErrorCode, kerr.OffsetOutOfRange.Code)
	equal(t, w.fetched(fetchRequest("missing", 0, 100)).ErrorCode, kerr.UnknownTopicOrPartition.Code)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	w := startNode(t, Config{}).wire()
	check(t, w.createTopic("t", 1))
	var requests []*kmsg.ProduceRequest
	for i := range 150 {
		requests = append(requests, produceRequest("t", []int16{acksAll, acksLeader, acksNone}[i%3], plainBatch("a=1")))
		w.send(frame(requests[i]))
	}
	fetch := fetchRequest("t", 0, 1)
	w.send(frame(fetch))
	for i, request := range requests {
		if request.Acks != acksNone {
			equal(t, w.receive(request.ResponseKind()).(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset, int64(i))
		}
	}
	equal(t, w.receive(fetch.ResponseKind()).(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark, 150)
	w.send(frame(produceRequest("missing", acksNone, plainBatch("a=1"))))
	w.expectClosed()
}

func TestLongPolls(t *testing.T) {
	inBubble(t, "wake", nil, func(t *testing.T, m *machine) {
		check(t, m.createTopic("t", 1))
		reader := dialWire(t, m.broker)
		poll := func(offset int64, minBytes int32, meanwhile func()) string {
			request, start := fetchRequest("t", offset, 1<<20), time.Now()
			request.MinBytes, request.MaxWaitMillis = minBytes, 5000
			reader.send(frame(request))
			synctest.Wait()
			meanwhile()
			answer := reader.receive(request.ResponseKind()).(*kmsg.FetchResponse).Topics[0].Partitions[0]
			return fmt.Sprint(time.Since(start), " ", answer.LastStableOffset, " ", kerr.ErrorForCode(answer.ErrorCode) != nil)
		}
		equal(t, poll(0, 1, func() {}), "5s 0 false")
		equal(t, poll(0, 1, func() { m.put("a=1") }), "0s 1 false")
		equal(t, poll(1, 1000, func() { m.put("a=2") }), "5s 2 false")
		p := m.begin("a=3")
		equal(t, poll(2, 1, func() { check(t, m.endTransaction(p, true)) }), "0s 4 false")
		equal(t, poll(4, 1, func() { check(t, m.deleteTopic("t")) }), "0s -1 true")
	})
}

func TestSearchByTime(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1, "segment.bytes=100000"))
	var times []int64
	for i := range int64(60) {
		var records []batch.Record
		for j := range int64(3) {
			times = append(times, 10*i+(i*37+j*53)%90) // Rising, but not in order.
			records = append(records, batch.Record{Value: make([]byte, 1500), Timestamp: times[len(times)-1]})
		}
		m.mustProduce("t", batch.Build(batch.NoProducer, records...))
	}
	search := func(start int) {
		for query := int64(0); query < 700; query += 7 {
			want := slices.IndexFunc(times[start:], func(timestamp int64) bool { return timestamp >= query })
			if want >= 0 {
				want += start
			}
			got, err := m.listOffset("t", query)
			check(t, err)
			equal(t, got, int64(want))
		}
		got, err := m.listOffset("t", queryLargest)
		check(t, err)
		equal(t, got, int64(start+slices.Index(times[start:], slices.Max(times[start:]))))
	}
	search(0)
	for _, start := range []int{100, len(times) - 1} {
		check(t, m.trim("t", int64(start)))
		m.cutPower()
		search(start)
	}
}

func TestTimestampsAndSizesFollowTheTopic(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1, "max.message.bytes=100"))
	_, err := m.produce("t", build(batch.NoProducer, m.now()+day.Milliseconds(), "a=1"))
	failsWith(t, err, kerr.InvalidTimestamp)
	_, err = m.produce("t", build(batch.NoProducer, m.now(), "a="+strings.Repeat(".", 100)))
	failsWith(t, err, kerr.MessageTooLarge)

	check(t, m.createTopic("stamped", 1, "message.timestamp.type=LogAppendTime"))
	equal(t, m.produced(produceRequest("stamped", acksAll, build(batch.NoProducer, 5, "a=1"))).LogAppendTime, m.now())
	equal(t, m.readAll("stamped")[0].Timestamp.UnixMilli(), m.now())
}

// sampleRequests returns an empty request of every kind and version, a filled one of every kind, and some sound ones.
func sampleRequests() (frames [][]byte) {
	for key, api := range apis {
		for version := api.min; version <= api.max; version++ {
			request := key.Request()
			request.SetVersion(version)
			frames = append(frames, exactFrame(request))
		}
		filled := key.Request()
		fill(reflect.ValueOf(filled).Elem())
		frames = append(frames, frame(filled))
	}
	return append(frames,
		frame(produceRequest("t", acksAll, build(batch.Producer{ID: 1}, 5, "a=1", "b"))),
		frame(fetchRequest("t", 0, 100)),
		frame((&peer{protocols: []string{"x"}, instance: new("i"), JoinGroupResponse: new(kmsg.JoinGroupResponse)}).joinRequest()),
		frame(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("u")}, {}}, AllowAutoTopicCreation: true}),
		frame(&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "u", NumPartitions: 2, ReplicationFactor: 1}}}),
		frame(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}, {}}}),
		frame(&kmsg.OffsetCommitRequest{Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 2)}}}),
		frame(&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0, 1}}}}}}),
		frame(&kmsg.ListOffsetsRequest{Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 2)}}}),
		frame(&kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 1000}),
		frame(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: []settingEdit{{Name: "cleanup.policy", Op: 2, Value: new("compact")}},
		}}}),
	)
}

// sink is a client that takes every reply.
type sink struct{ net.Conn }

func (sink) Write(p []byte) (int, error) { return len(p), nil }

// handle has a new connection take one request, and drops the reply.
func (m *machine) handle(request []byte) error {
	c := newConn(m.broker, sink{m.Conn}, true)
	defer c.drainPipeline()
	check(m.t, c.handshake())
	return c.handle(request)
}

func TestTheFuzzSeedsReachTheirHandlers(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	for _, frame := range sampleRequests() {
		if err := m.handle(frame[4:]); errors.Is(err, errViolation) {
			t.Error(err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, frame := range sampleRequests() {
		f.Add(frame[4:])
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		m := startMachine(t, map[string]string{"connections.max.idle.ms": "1", "kanon.max.partitions": "20"})
		check(t, m.createTopic("t", 1))
		m.put("a=1")
		_ = m.handle(slices.Clone(request)) // It may be refused, but must not panic or spoil the disk.
		m.cutPower()
	})
}
