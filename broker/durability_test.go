package broker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/disk/simdisk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// file returns the one file under the data directory that matches a pattern.
func (n *node) file(pattern string) string {
	n.t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.config.Dir, pattern))
	check(n.t, err)
	equal(n.t, len(paths), 1)
	return paths[0]
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, change(data), 0o600))
}

func flip(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at] ^= 0x10
		return data
	}
}

const segmentOfT = "topics/t-*/0/*.log"

// stopped returns a broker that stopped, cleanly or not, after three batches of the returned size.
func stopped(t *testing.T, config Config, cleanly bool) (*node, int) {
	t.Helper()
	n := startNode(t, config)
	w := dialWire(t, n.Broker)
	check(t, w.createTopic("t", 1))
	for _, pair := range []string{"a=1", "b=2", "c=3"} {
		w.mustProduce("t", plainBatch(pair))
	}
	if !cleanly {
		n.snapshot()
	}
	check(t, n.Close())
	return n, len(plainBatch("a=1"))
}

func TestATornTailIsCutOff(t *testing.T) {
	for name, tail := range map[string][]byte{"half a batch": plainBatch("d=4")[:40], "zeros": make([]byte, 5000)} {
		t.Run(name, func(t *testing.T) {
			n, _ := stopped(t, Config{}, false)
			edit(t, n.file(segmentOfT), func(data []byte) []byte { return append(data, tail...) })
			n.start()
			equal(t, n.wire().mustProduce("t", plainBatch("e=5")), 3)
			equal(t, n.wire().contents("t"), "0:a=1 1:b=2 2:c=3 3:e=5")
			mentions(t, n.logs, "unfinished write")
		})
	}
}

func TestDamageToAcknowledgedRecordsStopsRecovery(t *testing.T) {
	size := len(plainBatch("a=1"))
	for name, c := range map[string]struct {
		change   func([]byte) []byte
		position int
	}{
		"a value":        {flip(2*size - 2), size},
		"a base offset":  {flip(size + 7), size},
		"a length":       {flip(size + 8), size},
		"the last batch": {flip(3*size - 2), 2 * size},
		"a lost end":     {func(data []byte) []byte { return data[:2*size] }, 2 * size},
	} {
		t.Run(name, func(t *testing.T) {
			for _, cleanly := range []bool{false, true} {
				n, _ := stopped(t, Config{ProtectedTopics: []string{"t"}}, cleanly)
				edit(t, n.file(segmentOfT), c.change)
				for range 2 { // The first try must not have repaired it away.
					_, err := Open(n.config)
					mentions(t, err, fmt.Sprintf("%s is damaged at byte %d", n.file(segmentOfT), c.position))
				}
			}
		})
	}
}

func TestDamageBehindTheRecoveryPointIsReportedWhenRead(t *testing.T) {
	n, size := stopped(t, Config{}, true)
	edit(t, n.file(segmentOfT), flip(2*size-2))
	n.start()
	w := n.wire()
	equal(t, len(w.fetched(fetchRequest("t", 0, 1<<20)).RecordBatches), size)
	equal(t, w.fetched(fetchRequest("t", 1, 1<<20)).ErrorCode, kerr.CorruptMessage.Code)
	mentions(t, n.logs, fmt.Sprintf("%s is damaged at byte %d", n.file(segmentOfT), size))
}

func TestDamagedOrMissingFilesAreNamed(t *testing.T) {
	for pattern, change := range map[string]func([]byte) []byte{
		"topics/t-*/0/manifest": flip(20),
		"journal/*.log":         flip(70),
		"format.json":           flip(0),
		segmentOfT:              nil,
	} {
		n, _ := stopped(t, Config{}, true)
		path := n.file(pattern)
		if change == nil {
			check(t, os.Remove(path))
		} else {
			edit(t, path, change)
		}
		_, err := Open(n.config)
		mentions(t, err, path)
	}
}

func TestALostManifestDoesNotCostSegments(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1, "segment.bytes=14")
	n.produce(n.client(), "t", "a=1", "b=2")
	check(t, n.Close())
	path := n.file("topics/t-*/0/manifest")
	check(t, os.Remove(path))
	_, err := Open(n.config)
	mentions(t, err, path)
	n.file("topics/t-*/0/*1-0.log")
}

func TestIndexesAreOnlyHints(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1)
	w := n.wire()
	for i := range 20 {
		w.mustProduce("t", plainBatch(fmt.Sprint(i, "=", strings.Repeat(".", 10_000))))
	}
	want := w.contents("t")
	check(t, n.Close())
	edit(t, n.file("topics/t-*/0/*.index"), flip(5*24+18))
	n.start()
	equal(t, n.wire().contents("t"), want)
	check(t, n.Close())
	check(t, os.Remove(n.file("topics/t-*/0/*.index")))
	n.start()
	equal(t, n.wire().contents("t"), want)
}

func TestTheDataDirectoryIsLockedAndVersioned(t *testing.T) {
	n := startNode(t, Config{})
	_, err := Open(n.config)
	equal(t, fmt.Sprint(err), "the data directory "+n.config.Dir+" is in use by another process")
	id := n.clusterID
	n.restart()
	equal(t, n.clusterID, id)
	check(t, n.Close())

	path := n.file("format.json")
	_, err = Open(Config{Dir: path})
	mentions(t, err, path+" cannot be used")
	check(t, os.WriteFile(path, []byte(`{"version": 2}`), 0o600))
	_, err = Open(n.config)
	mentions(t, err, "format version 2")
	check(t, os.Remove(path))
	_, err = Open(n.config)
	mentions(t, err, "no format.json")
}

func TestAFullDiskRefusesWritesAndServesReads(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1, "segment.bytes=2000"))
	check(t, m.createTopic("other", 1))
	big := "k=" + strings.Repeat(".", 1500)
	m.put(big, big, "a=1")
	refused := func() {
		t.Helper()
		_, err := m.produce("t", build(batch.NoProducer, m.now(), "b="+strings.Repeat(".", 300)))
		failsWith(t, err, kerr.KafkaStorageError)
		equal(t, len(m.readAll("t")), 3)
	}
	m.disk.Schedule(simdisk.Fill, 1)
	refused()
	failsWith(t, m.commit("g", "t", 1), kerr.CoordinatorNotAvailable)

	m.halt()
	m.disk.Restart()
	m.disk.Schedule(simdisk.Fill, 1)
	check(t, m.boot())
	refused()

	// Trimming and deleting work on a full disk, and make room.
	check(t, m.deleteTopic("other"))
	check(t, m.trim("t", 1))
	m.put("c=2")
	m.cutPower()
	mentions(t, m.contents("t"), "2:a=1 3:c=2")
}

func TestShorterRetentionClearsADiskThatActiveSegmentsFill(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	m.put("a=" + strings.Repeat(".", 5000))
	m.disk.Schedule(simdisk.Fill, 1)
	response := m.do(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t",
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("1000")}},
	}}})
	equal(t, response.(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode, 0)
	_, err := m.produce("t", build(batch.NoProducer, m.now(), "b=2"))
	failsWith(t, err, kerr.KafkaStorageError)
	m.pass(day)
	check(t, m.broker.expire())
	m.put("c=3")
	m.cutPower()
	equal(t, m.contents("t"), "1:c=3")
}

func TestAFailedSyncStopsWritesAndHidesItsRecords(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	m.put("a=1")
	m.disk.Schedule(simdisk.Fail, 2) // The write, then the sync.
	for range 2 {
		_, err := m.produce("t", build(batch.NoProducer, m.now(), "b=2"))
		failsWith(t, err, kerr.KafkaStorageError)
		equal(t, m.contents("t"), "0:a=1")
	}
}

func TestOnlyWhatIsAskedForIsSynced(t *testing.T) {
	for _, c := range []struct {
		fsync, flush string
		acks         int16
		synced       bool
	}{{"true", "2", acksAll, true}, {"true", "2", acksLeader, false}, {"false", "2", acksAll, false}, {"false", "1", acksLeader, true}} {
		m := startMachine(t, map[string]string{"kanon.fsync.before.ack": c.fsync})
		check(t, m.createTopic("t", 1, "flush.messages="+c.flush))
		m.disk.Schedule(simdisk.Fail, 2)
		equal(t, m.produced(produceRequest("t", c.acks, build(batch.NoProducer, m.now(), "a=1"))).ErrorCode != 0, c.synced)
	}
}

func TestRecordsAreHiddenUntilTheirSync(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	log := m.broker.topics.Get("t").Log(0)
	receipt, err := log.Append(plainBatch("a=1"), true)
	check(t, err)
	_, err = log.Append(plainBatch("b=2"), false)
	check(t, err)
	equal(t, m.contents("t"), "")
	check(t, log.Sync(receipt.Next))
	equal(t, m.contents("t"), "0:a=1 1:b=2")
}
