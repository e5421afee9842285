package broker

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/partition"
)

// neverStalls keeps the stall timeout from freeing what a stalled client holds.
const neverStalls = "3600000"

func largeRequest(key string, size int) *kmsg.ProduceRequest {
	return produceRequest("t", acksAll, plainBatch(key+"="+strings.Repeat(".", size)))
}

func (q *quota) holding() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.holders)
}

func TestAnnouncingALargeRequestHoldsLittle(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"kanon.socket.stall.timeout.ms": neverStalls}})
	n.createTopic("t", 1)
	for range 5 {
		n.wire().send(slices.Concat(binary.BigEndian.AppendUint32(nil, 100<<20), make([]byte, 200_000)))
	}
	n.eventually("all five hold memory", func() bool { return n.queuedBytes.holding() == 5 })
	equal(t, n.wire().produced(largeRequest("a", 900_000)).ErrorCode, 0)
	equal(t, n.logs.String(), "") // Nobody had to be disconnected.
}

func TestAStalledClientGivesWayToOneThatWaits(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"queued.max.request.bytes": "100000", "kanon.socket.stall.timeout.ms": neverStalls}})
	n.createTopic("t", 1)
	stalled, request := n.wire(), frame(largeRequest("stalled", 100_000))
	stalled.send(request[:len(request)-1])
	n.eventually("the memory is taken", func() bool { return n.queuedBytes.holding() == 1 })
	equal(t, n.wire().mustProduce("t", plainBatch("small=1")), 0)
	equal(t, n.wire().produced(largeRequest("second", 100_000)).BaseOffset, 1)
	stalled.expectClosed()
}

func TestRequestsThatAllNeedMoreMemoryTakeTurns(t *testing.T) {
	q := newQuota(10)
	var shares []*share
	for range 5 {
		s := &share{quota: q, conn: &conn{ctx: t.Context()}}
		check(t, s.growTo(2))
		shares = append(shares, s)
	}
	var requests sync.WaitGroup
	var overLimit atomic.Int32
	for _, s := range shares {
		requests.Go(func() {
			defer s.release()
			if err := s.growTo(8); err != nil || overLimit.Add(1) > 1 {
				t.Errorf("two requests hold 8 of 10 (%v)", err)
			}
			overLimit.Add(-1)
		})
	}
	requests.Wait()
	equal(t, q.free, 10)
}

func TestMembersMetadataIsCapped(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"kanon.group.members.total.max.bytes": "2500000"}})
	w := n.wire()
	join := func(group, memberID string, size int) (*kmsg.JoinGroupResponse, error) {
		response := w.do(&kmsg.JoinGroupRequest{
			Version: 3, Group: group, MemberID: memberID, ProtocolType: "custom", SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000,
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, size)}},
		}).(*kmsg.JoinGroupResponse)
		return response, kerr.ErrorForCode(response.ErrorCode)
	}
	_, err := join("a", "", 1<<20+1)
	failsWith(t, err, kerr.MessageTooLarge)
	a, err := join("a", "", 1<<20)
	check(t, err)
	_, err = join("b", "", 1<<20)
	check(t, err)
	_, err = join("c", "", 1<<20)
	failsWith(t, err, kerr.GroupMaxSizeReached)
	_, err = join("a", a.MemberID, 1<<20) // A member that is there can join again.
	check(t, err)
	synced := w.do(&kmsg.SyncGroupRequest{Version: 3, Group: "a", MemberID: a.MemberID, Generation: a.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: a.MemberID, MemberAssignment: make([]byte, 1<<20)}}})
	equal(t, synced.(*kmsg.SyncGroupResponse).ErrorCode, kerr.GroupMaxSizeReached.Code)
	mentions(t, n.logs, "kanon.group.member.max.bytes", "kanon.group.members.total.max.bytes")

	w.do(&kmsg.LeaveGroupRequest{Version: 2, Group: "a", MemberID: a.MemberID})
	_, err = join("c", "", 1<<20)
	check(t, err)
}

// slow is a validator that holds each value until it is released or cancelled.
type slow struct {
	started, release chan struct{}
	ended            chan error
}

func (s slow) Checker(ctx context.Context, _ ValidationRule) Checker {
	return func([]byte, []Header) error {
		s.started <- struct{}{}
		select {
		case <-s.release:
		case <-ctx.Done():
		}
		s.ended <- ctx.Err()
		return nil // Even so, no further record may be checked after a cancellation.
	}
}

func TestValidationEndsWithItsClientOrTheBroker(t *testing.T) {
	validator := slow{make(chan struct{}, 8), make(chan struct{}), make(chan error, 8)}
	n := startNode(t, Config{Validator: validator})
	n.createTopic("t", 1, "kanon.value.validation=payload")
	begin := func(acks int16, pairs ...string) wire {
		w := n.wire()
		w.send(frame(produceRequest("t", acks, plainBatch(pairs...))))
		<-validator.started
		return w
	}
	finish := func() {
		time.Sleep(200 * time.Millisecond) // The socket is watched by then, unless the machine is busy.
		validator.release <- struct{}{}
		check(t, <-validator.ended)
	}

	patient := begin(acksAll, "kept=1")
	patient.send(frame(new(kmsg.MetadataRequest)))
	finish()
	patient.readFrame()
	patient.readFrame()

	check(t, begin(acksNone, "unanswered=2").Close())
	finish()
	n.eventually("both are stored", func() bool { return n.wire().contents("t") == "0:kept=1 1:unanswered=2" })

	check(t, begin(acksAll, "a=1", "b=2").Close())
	failsWith(t, <-validator.ended, context.Canceled)

	begin(acksAll, "c=3", "d=4")
	n.restart()
	failsWith(t, <-validator.ended, context.Canceled)
	equal(t, len(validator.started), 0)
	equal(t, n.wire().contents("t"), "0:kept=1 1:unanswered=2")
}

// buggyFS has files whose Sync panics once it is armed.
type buggyFS struct {
	disk.FS
	armed *atomic.Bool
}

type buggyFile struct {
	disk.File
	armed *atomic.Bool
}

func (b buggyFS) Open(path string) (disk.File, error) {
	file, err := b.FS.Open(path)
	return buggyFile{file, b.armed}, err
}

func (b buggyFile) Sync() error {
	if b.armed.Load() {
		panic("a bug in Sync")
	}
	return b.File.Sync()
}

// buggySocket panics when it is written to.
type buggySocket struct{ net.Conn }

func (buggySocket) Write([]byte) (int, error) { panic("a bug in Write") }

func TestABugInAnyGoroutineSparesTheProcess(t *testing.T) {
	m, armed := newMachine(t, 1, nil), new(atomic.Bool)
	b, err := newBroker(m.config, buggyFS{m.disk, armed}, m.clock)
	check(t, err)
	check(t, b.recover())
	defer b.Close()
	w := dialWire(t, b)
	check(t, w.createTopic("t", 2))

	client, server := net.Pipe()
	b.start(newConn(b, buggySocket{server}, true).serve)
	wire{client, t}.send(frame(produceRequest("t", acksAll, plainBatch("a=1"))))
	wire{client, t}.expectClosed()

	armed.Store(true)
	request := produceRequest("t", acksAll, plainBatch("b=2"))
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: 1, Records: plainBatch("c=3")})
	results := w.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions
	equal(t, fmt.Sprint(results[0].ErrorCode, results[1].ErrorCode), fmt.Sprint(kerr.KafkaStorageError.Code, kerr.KafkaStorageError.Code))
	mentions(t, b.eachLog(1, (*partition.Log).SyncAll), "a bug in Sync")
	armed.Store(false)
	equal(t, w.mustProduce("t", plainBatch("d=4")), 2)
}
