package broker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

const day = 24 * time.Hour

// compacted makes a topic in which every batch has its own segment.
func compacted(t *testing.T, settings ...string) *machine {
	t.Helper()
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1, append([]string{"cleanup.policy=compact", "segment.bytes=14", "min.cleanable.dirty.ratio=0"}, settings...)...))
	return m
}

// put writes each pair in its own batch.
func (m *machine) put(pairs ...string) {
	m.t.Helper()
	for _, pair := range pairs {
		m.mustProduce("t", build(batch.NoProducer, m.now(), pair))
	}
}

// cleaned runs retention and compaction, and returns what survives a power cut.
func (m *machine) cleaned() string {
	m.t.Helper()
	check(m.t, m.broker.expire())
	check(m.t, m.broker.compact())
	before := m.contents("t")
	m.cutPower()
	equal(m.t, m.contents("t"), before)
	return before
}

// begin starts a transaction on the topic with one batch.
func (m *machine) begin(pairs ...string) batch.Producer {
	m.t.Helper()
	p, err := m.initProducer(true, batch.NoProducer)
	check(m.t, err)
	check(m.t, m.addToTransaction(p, "t"))
	m.mustProduce("t", build(p, m.now(), pairs...))
	return p
}

func TestCompactionKeepsTheLatestAndSparesTheActiveSegment(t *testing.T) {
	m := compacted(t)
	m.mustProduce("t", build(batch.NoProducer, m.now(), "a=1", "b=1", "a=2"))
	m.put("b=2", "c=1", "c=2")
	equal(t, m.cleaned(), "2:a=2 3:b=2 4:c=1 5:c=2")
	start, err := m.listOffset("t", queryStart)
	check(t, err)
	equal(t, start, 0)
	_, err = m.produce("t", build(batch.NoProducer, m.now(), "=keyless"))
	failsWith(t, err, kerr.InvalidRecord)
	failsWith(t, m.trim("t", 1), kerr.PolicyViolation)
}

func TestCompactionRewritesOnlySegmentsThatLoseSomething(t *testing.T) {
	m := compacted(t)
	m.put("a=1", "b=1", "c=1", "b=2", "d=1", "e=1")
	equal(t, m.cleaned(), "0:a=1 2:c=1 3:b=2 4:d=1 5:e=1")
	topics, err := m.disk.List("/topics")
	check(t, err)
	dir := slices.IndexFunc(topics, func(name string) bool { return strings.HasPrefix(name, "t-") })
	files, err := m.disk.List("/topics/" + topics[dir] + "/0")
	check(t, err)
	var untouched []string
	for _, name := range slices.Sorted(slices.Values(files)) {
		if offset, original := strings.CutSuffix(name, "-0.log"); original {
			untouched = append(untouched, offset[len(offset)-1:])
		}
	}
	equal(t, strings.Join(untouched, " "), "0 2 3 5") // The pass's last segment is always rewritten.
}

func TestRetentionSparesCompactOnlyTopics(t *testing.T) {
	for policy, want := range map[string]string{"compact": "1:a=2 2:b=1 3:c=1", "compact,delete": "3:c=1", "delete": "3:c=1"} {
		m := compacted(t, "cleanup.policy="+policy)
		m.put("a=1", "a=2", "b=1")
		m.pass(8 * day)
		m.put("c=1")
		equal(t, m.cleaned(), want)
	}
}

func TestTombstonesOutliveTheFirstCleaning(t *testing.T) {
	m := compacted(t)
	m.put("a=1", "b=1", "a", "z=1")
	m.pass(2 * day)
	equal(t, m.cleaned(), "1:b=1 2:a 3:z=1")
	m.pass(day - time.Second)
	equal(t, m.cleaned(), "1:b=1 2:a 3:z=1")
	m.pass(time.Second)
	equal(t, m.cleaned(), "1:b=1 3:z=1")
}

func TestConsumersReachTheEndWhenTheLastRecordIsCleanedAway(t *testing.T) {
	m := compacted(t, "max.compaction.lag.ms=1000")
	m.put("a=1", "a")
	m.pass(2 * time.Second)
	equal(t, m.cleaned(), "1:a")
	m.pass(day)
	equal(t, m.cleaned(), "")
}

func TestCompactionWaitsForItsLagAndRatio(t *testing.T) {
	m := compacted(t, "min.compaction.lag.ms=60000", "min.cleanable.dirty.ratio=0.5", "max.compaction.lag.ms=600000")
	m.put("a=1", "a=2", "b=1", "c=1", "d=1", "a=3")
	equal(t, m.cleaned(), "0:a=1 1:a=2 2:b=1 3:c=1 4:d=1 5:a=3")
	m.pass(time.Minute)
	equal(t, m.cleaned(), "1:a=2 2:b=1 3:c=1 4:d=1 5:a=3")
	m.put("e=1")
	m.pass(time.Minute)
	equal(t, m.cleaned(), "1:a=2 2:b=1 3:c=1 4:d=1 5:a=3 6:e=1")
	m.pass(10 * time.Minute)
	equal(t, m.cleaned(), "2:b=1 3:c=1 4:d=1 5:a=3 6:e=1")
}

func TestAnAbortedTransactionSupersedesNothing(t *testing.T) {
	m := compacted(t)
	m.put("a=committed")
	p := m.begin("a=aborted")
	m.put("z=1", "z=2")
	equal(t, m.cleaned(), "0:a=committed")
	check(t, m.endTransaction(p, false))
	check(t, m.endTransaction(m.begin("b=committed"), true))
	m.put("y=1")
	for range 3 { // The marker goes in the second round, and must take nothing with it.
		equal(t, m.cleaned(), "0:a=committed 3:z=2 5:b=committed 7:y=1")
		m.pass(day)
	}
	equal(t, len(m.fetched(fetchRequest("t", 1, 1<<20)).AbortedTransactions), 0)
}

func TestCompactionWithLittleMemoryTakesSeveralPasses(t *testing.T) {
	m := startMachine(t, map[string]string{"log.cleaner.dedupe.buffer.size": "100"})
	check(t, m.createTopic("t", 1, "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "segment.ms=1000"))
	m.put("a=1", "b=1", "c=1", "a=2", "b=2", "c=2")
	m.pass(2 * time.Second)
	equal(t, m.cleaned(), "0:a=1 1:b=1 2:c=1 3:a=2 4:b=2 5:c=2")
	equal(t, m.cleaned(), "1:b=1 2:c=1 3:a=2 4:b=2 5:c=2")
	equal(t, m.cleaned(), "3:a=2 4:b=2 5:c=2")
}

func TestCompactionRewritesCompressedBatchesInTheBackground(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"log.cleaner.backoff.ms": "20"}})
	padding := strings.Repeat(".", 200)
	for name, codec := range codecs {
		n.createTopic(name, 1, "cleanup.policy=compact", "segment.ms=1")
		client := n.client(kgo.ProducerBatchCompression(codec))
		check(t, client.ProduceSync(n.ctx, record(name, "a=1"+padding), record(name, "b=1"+padding), record(name, "a=2"+padding)).FirstErr())
	}
	w := n.wire()
	for name := range codecs {
		n.eventually(name+" is compacted", func() bool { return w.contents(name) == fmt.Sprintf("1:b=1%s 2:a=2%[1]s", padding) })
	}
}

func TestRetentionBySizeAndOfTheActiveSegment(t *testing.T) {
	size := len(plainBatch("a=1"))
	m := compacted(t, "cleanup.policy=delete", fmt.Sprint("retention.bytes=", 2*size))
	m.put("a=1", "b=1", "c=1", "d=1")
	equal(t, m.cleaned(), "2:c=1 3:d=1")
	failsWith(t, kerr.ErrorForCode(m.fetched(fetchRequest("t", 1, 100)).ErrorCode), kerr.OffsetOutOfRange)
	m.pass(8 * day)
	equal(t, m.cleaned(), "")
	m.put("e=1")
	equal(t, m.cleaned(), "4:e=1")
}
