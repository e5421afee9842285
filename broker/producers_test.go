package broker

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

func TestIdempotence(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	const last = math.MaxInt32
	for i, step := range []struct {
		epoch    int16
		sequence int32
		offset   int64
		err      error
	}{
		{1, last - 2, 0, nil}, // An unknown producer may start anywhere.
		{1, last, 2, nil},
		{1, 1, 4, nil}, // The sequence has wrapped.
		{1, last, 2, nil},
		{1, 5, -1, kerr.OutOfOrderSequenceNumber},
		{1, 3, 6, nil},
		{1, 5, 8, nil},
		{1, last - 2, 0, nil},
		{1, 7, 10, nil},
		{1, last - 2, -1, kerr.OutOfOrderSequenceNumber}, // Only five are remembered.
		{0, 9, -1, kerr.InvalidProducerEpoch},
		{2, 9, -1, kerr.OutOfOrderSequenceNumber},
		{2, 0, 12, nil},
	} {
		offset, err := m.produce("t", build(batch.Producer{ID: 7, Epoch: step.epoch, Sequence: step.sequence}, m.now(), "a=1", "b=2"))
		failsWith(t, err, step.err)
		equal(t, offset, step.offset)
		if i%3 == 0 {
			check(t, m.broker.checkpoint(0))
		}
		m.cutPower()
	}
}

func TestAnIdleProducerIsForgotten(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	m.mustProduce("t", build(batch.Producer{ID: 7}, m.now(), "a=1"))
	m.pass(2 * day)
	check(t, m.broker.expire())
	equal(t, m.mustProduce("t", build(batch.Producer{ID: 7, Sequence: 9}, m.now(), "a=2")), 1)
}

func TestTransactionRules(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	check(t, m.createTopic("other", 1))
	p := m.begin("a=1")
	_, err := m.produce("other", build(p, m.now(), "not=added"))
	failsWith(t, err, kerr.InvalidTxnState)
	_, err = m.produce("t", build(batch.Producer{ID: p.ID, Sequence: 1}, m.now(), "not=transactional"))
	failsWith(t, err, kerr.InvalidTxnState)
	failsWith(t, m.addToTransaction(p, "missing"), kerr.UnknownTopicOrPartition)
	failsWith(t, m.endTransaction(batch.Producer{ID: p.ID + 1}, true), kerr.InvalidProducerIDMapping)

	check(t, m.stageOffset(p, "g", "t", 5))
	m.cutPower()
	_, err = m.stableOffset("g", "t")
	failsWith(t, err, kerr.UnstableOffsetCommit)
	for range 2 {
		check(t, m.endTransaction(p, true))
		m.cutPower()
	}
	failsWith(t, m.endTransaction(p, false), kerr.InvalidTxnState)
	offset, err := m.stableOffset("g", "t")
	check(t, err)
	equal(t, offset, 5)
	equal(t, m.mustProduce("t", build(batch.NoProducer, m.now(), "after=one marker")), 2)
}

func TestATransactionOutlivesADeletedTopic(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	p := m.begin("a=1")
	check(t, m.deleteTopic("t"))
	check(t, m.createTopic("t", 1))
	check(t, m.endTransaction(p, true))
	check(t, m.endTransaction(m.begin("b=2"), true))
	equal(t, m.contents("t"), "0:b=2")
}

func TestATimedOutProducerMayRecoverButAFencedOneMayNot(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	slow := m.begin("a=late")
	check(t, m.stageOffset(slow, "g", "t", 5))
	m.put("b=plain")
	m.pass(61 * time.Second)
	m.cutPower()
	equal(t, m.contents("t"), "1:b=plain")
	offset, err := m.stableOffset("g", "t")
	check(t, err)
	equal(t, offset, -1)
	failsWith(t, m.endTransaction(slow, true), kerr.ProducerFenced)

	recovered, err := m.initProducer(true, slow)
	check(t, err)
	repeated, err := m.initProducer(true, slow)
	check(t, err)
	equal(t, repeated, recovered)

	m.begin("c=successor")
	_, err = m.initProducer(true, recovered)
	failsWith(t, err, kerr.ProducerFenced)
	_, err = m.produce("t", build(recovered, m.now(), "d=zombie"))
	failsWith(t, err, kerr.InvalidProducerEpoch)
}

func TestTheLaterOfAStagedAndAPlainCommitStands(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	p := m.begin("a=1")
	check(t, m.stageOffset(p, "staged first", "t", 5))
	check(t, m.commit("plain first", "t", 9))
	m.cutPower()
	check(t, m.commit("staged first", "t", 9))
	check(t, m.stageOffset(p, "plain first", "t", 5))
	check(t, m.endTransaction(p, true))
	for range 2 {
		for group, want := range map[string]int64{"staged first": 9, "plain first": 5} {
			got, err := m.stableOffset(group, "t")
			check(t, err)
			equal(t, got, want)
		}
		m.cutPower()
	}
}

func TestUnusedTransactionalIDsAndOffsetsExpire(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	p := m.begin("a=1")
	check(t, m.endTransaction(p, true))
	check(t, m.commit("old", "t", 1))
	m.pass(6 * day)
	check(t, m.commit("recent", "t", 1))
	m.pass(2 * day)
	check(t, m.broker.transactions.Sweep())
	check(t, m.broker.groups.Expire())
	m.cutPower()
	failsWith(t, m.endTransaction(p, true), kerr.InvalidProducerIDMapping)
	equal(t, strings.Join(m.broker.groups.IDs(), " "), "recent")
}

func TestClaimingAppendTimeHidesNoTimestamp(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	b := build(batch.NoProducer, m.now()+day.Milliseconds(), "a=tomorrow")
	b.SetTime(m.now(), true)
	_, err := m.produce("t", b)
	failsWith(t, err, kerr.InvalidTimestamp)
}
