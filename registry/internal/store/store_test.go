package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/registry"
)

func carrying(text string) func(kmsg.Key, []byte) bool {
	return func(key kmsg.Key, request []byte) bool {
		return key == kmsg.Produce && bytes.Contains(request, []byte(text))
	}
}

// once applies an action to the first request that matches.
func once(action faultproxy.Action, matches func(kmsg.Key, []byte) bool) faultproxy.Rule {
	return func(key kmsg.Key, request []byte) (now faultproxy.Action) {
		if matches(key, request) {
			now, action = action, faultproxy.Pass
		}
		return now
	}
}

func TestSoleWriter(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, Config{})
	if status := n.Status(); !status.Leading || status.ClusterID == "" || status.Problem != "" {
		t.Errorf("the status is %+v", status)
	}
	large := "large=" + strings.Repeat("x", 3*fetchBytes)
	n.write(t, "a=1", large, "a")
	if len(n.calls) != 1 || n.offset() != 2 {
		t.Fatalf("one append came in %d parts, up to offset %d", len(n.calls), n.offset())
	}
	check(t, n.Close())
	wantError(t, n.Lead(t.Context()), "shutting down")

	again := k.open(t, Config{TopicSettings: map[string]string{"max.message.bytes": "1000"}})
	if !slices.Equal(again.all(), []string{"a=1", large, "a"}) {
		t.Fatal("replay differs from what was written")
	}
	fits := "k=" + incompressible(again.MaxAppendBytes()-registry.RecordOverhead-len("k"))
	if err := again.Append(t.Context(), again.offset(), records("k="+incompressible(1000))); !errors.Is(err, registry.ErrTooLarge) {
		t.Errorf("a record above the limit gave %v", err)
	}
	again.write(t, fits)
	fitsCompressed := "c=" + strings.Repeat("x", 50_000)
	again.write(t, fitsCompressed)
	again.want(t, "a=1", large, "a", fits, fitsCompressed)
}

func incompressible(size int) string {
	random := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	return string(random)
}

func TestReplicationFactorIsLoweredToTheCluster(t *testing.T) {
	t.Parallel()
	config := steady("a")
	config.ReplicationFactor = 3
	n := startKafka(t).prepare(t, &config)
	// Apache Kafka would refuse three replicas, but the bundled broker does not, so this looks at the request.
	var asked atomic.Bool
	n.link.Set(func(key kmsg.Key, request []byte) faultproxy.Action {
		const onePartitionOneReplica = "\x00\x00\x00\x01\x00\x01"
		if key == kmsg.CreateTopics {
			asked.Store(strings.Contains(string(request), DefaultTopic+onePartitionOneReplica))
		}
		return faultproxy.Pass
	})
	n.open(t, config)
	n.write(t, "a=1")
	if !asked.Load() {
		t.Error("the topic was not asked for with one replica")
	}
}

func TestRepairsComeBeforeWrites(t *testing.T) {
	t.Parallel()
	config := Config{TopicSettings: map[string]string{"max.message.bytes": "200"}}
	n := startKafka(t).prepare(t, &config)
	var want []string
	for i := range 10 {
		want = append(want, fmt.Sprint("key", i))
	}
	n.repairs = records(append(want, "too="+incompressible(500))...)
	n.open(t, config)
	n.want(t, want...)
	if err := n.Append(t.Context(), -1, records("a=1")); notLeader(err) == nil {
		t.Errorf("a decision from before the repairs gave %v", err)
	}
}

func TestLostReplyWritesOnce(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]Config{"alone": {}, "elected": steady("a")} {
		t.Run(name, func(t *testing.T) {
			n := startKafka(t).open(t, config)
			n.write(t, "a=1")
			for i, lost := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn} {
				n.link.Set(once(faultproxy.LoseReply, func(key kmsg.Key, _ []byte) bool { return key == lost }))
				check(t, n.Append(t.Context(), n.offset(), records(fmt.Sprint("b=", i))))
			}
			n.want(t, "a=1", "b=0", "b=1", "b=2")
		})
	}
}

func TestTimedOutWriteCannotLandLater(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, Config{WriteTimeout: 2 * time.Second})
	n.write(t, "a=1")
	var late []byte
	n.link.Set(func(key kmsg.Key, request []byte) faultproxy.Action {
		if carrying("late")(key, request) {
			late = request
			return faultproxy.Reset
		}
		return faultproxy.Pass
	})
	if err := n.Append(t.Context(), n.offset(), records("a=late")); err == nil || notLeader(err) != nil {
		t.Fatalf("an unknown outcome gave %v", err)
	}
	n.link.Heal()
	n.write(t, "a=2")

	conn, err := net.Dial("tcp", k.addr)
	check(t, err)
	defer conn.Close()
	_, err = conn.Write(late)
	check(t, err)
	_, err = conn.Read(make([]byte, 1))
	check(t, err)
	n.write(t, "b=1")
	n.want(t, "a=1", "a=2", "b=1")
}

func TestOpenRefusals(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	_, err := k.admin.CreateTopic(t.Context(), 2, 1, map[string]*string{"cleanup.policy": new("compact")}, "two")
	check(t, err)
	_, err = k.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact,delete")}, "expiring")
	check(t, err)
	for want, change := range map[string]func(*Config){
		"has 2 partitions":                  func(c *Config) { c.Topic = "two" },
		"has cleanup.policy=compact,delete": func(c *Config) { c.Topic = "expiring" },
		"topic expiring has cleanup.policy": func(c *Config) { c.Topic, c.Election = "expiring", nil },
		"INVALID_TOPIC":                     func(c *Config) { c.Topic, c.Election = "a/b", nil },
		"must be compact":                   func(c *Config) { c.TopicSettings = map[string]string{"cleanup.policy": "delete"} },
		"cannot create topic":               func(c *Config) { c.TopicSettings = map[string]string{"segment.ms": "soon"} },
		"URL must be":                       func(c *Config) { c.Election.URL = "a:8081" },
		"heartbeat interval":                func(c *Config) { c.Election.HeartbeatInterval = time.Hour },
	} {
		config := steady("a")
		change(&config)
		n := k.prepare(t, &config)
		_, err := Open(t.Context(), config, n.journal)
		wantError(t, err, want)
	}
}

func TestUnreachableCluster(t *testing.T) {
	t.Parallel()
	k, config := startKafka(t), steady("a")
	n := k.prepare(t, &config)
	n.link.Set(faultproxy.Always(faultproxy.Reset))
	_, err := Open(t.Context(), config, n.journal)
	wantError(t, err, "cannot connect to Kafka at "+k.addr)
}

func TestTransactionsOfOthers(t *testing.T) {
	t.Parallel()
	k, config := startKafka(t), steady("a")
	config.Election.Eligible = false
	n := k.open(t, config)
	plain, transactional := k.client(t), k.client(t, kgo.TransactionalID("other"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	end := func(how kgo.TransactionEndTry) { check(t, transactional.EndTransaction(t.Context(), how)) }

	check(t, transactional.BeginTransaction())
	produce(t, transactional, "aborted=1")
	produce(t, plain, "a=1")
	n.want(t)
	end(kgo.TryAbort)

	// Its parts are too large for one fetch.
	check(t, transactional.BeginTransaction())
	want := []string{"a=1"}
	for i := range 5 {
		want = append(want, fmt.Sprint("part", i, "=", strings.Repeat("x", fetchBytes/3)))
	}
	produce(t, transactional, want[1:]...)
	end(kgo.TryCommit)
	eventually(t, "the transaction", func() bool { return len(n.all()) > 1 })
	if !slices.Equal(n.all(), want) || len(n.calls) > 2 {
		t.Errorf("%d records came in %d parts", len(n.all()), len(n.calls))
	}

	var dumped journal
	check(t, Dump(t.Context(), []kgo.Opt{kgo.SeedBrokers(k.addr)}, "", dumped.Apply))
	if !slices.Equal(dumped.all(), want) {
		t.Errorf("the dump has %d records", len(dumped.all()))
	}
	wantError(t, Dump(t.Context(), []kgo.Opt{kgo.SeedBrokers(k.addr)}, "missing", dumped.Apply), "does not exist")
}

func TestCatchUpsAreSharedBarriers(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, steady("a"))
	n.write(t, "a=1")

	// The first question is answered from before the write, and fetches lag behind.
	asked := n.link.CutAt(func(key kmsg.Key, _ []byte) bool { return key == kmsg.ListOffsets })
	results := make(chan error)
	go func() { results <- n.CatchUp(t.Context()) }()
	<-asked
	produce(t, k.client(t), "b=1")
	produce(t, k.client(t), "c=1")
	const callers = 50
	var waiting sync.WaitGroup
	for range callers {
		waiting.Add(1)
		go func() {
			err := n.CatchUp(signalling{t.Context(), sync.OnceFunc(waiting.Done)})
			if err == nil && len(n.all()) != 3 {
				err = fmt.Errorf("caught up with only %q", n.all())
			}
			results <- err
		}()
	}
	waiting.Wait()
	var questions atomic.Int32
	n.link.Set(func(key kmsg.Key, _ []byte) faultproxy.Action {
		if key == kmsg.ListOffsets {
			questions.Add(1)
		}
		return faultproxy.Pass
	})
	for range callers + 1 {
		check(t, <-results)
	}
	if asked := questions.Load(); asked < 2 || asked > callers/2 {
		t.Errorf("%d callers asked %d times", callers+1, asked)
	}
}

// signalling tells when a callee has begun to use it.
type signalling struct {
	context.Context
	used func()
}

func (s signalling) Done() <-chan struct{} {
	s.used()
	return s.Context.Done()
}

func TestKafkaAway(t *testing.T) {
	t.Parallel()
	config := steady("a")
	config.WriteTimeout = 2 * time.Second
	n := startKafka(t).open(t, config)
	n.write(t, "a=1")
	n.link.Set(faultproxy.Always(faultproxy.Reset))
	eventually(t, "the node to be stale", func() bool { return n.Status().Stale })
	ended, cancel := context.WithCancel(t.Context())
	cancel() // Nothing may wait.
	wantError(t, n.CatchUp(ended), "cannot read topic _schemas")
	wantError(t, n.Append(ended, n.offset(), records("b=1")), "cannot read topic _schemas")
	wantError(t, n.Lead(t.Context()), "cannot read topic _schemas")

	n.link.Heal()
	eventually(t, "the node to recover", func() bool { return n.Status().Problem == "" })
	n.write(t, "c=1")
	n.want(t, "a=1", "c=1")
}

func TestChangedPolicyStopsWrites(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, steady("a"))
	n.write(t, "a=1")
	k.setPolicy(t, "delete")
	eventually(t, "writes to stop", func() bool { return n.Status().Problem != "" })
	wantError(t, n.Lead(t.Context()), "cleanup.policy=delete")
	k.setPolicy(t, "compact")
	eventually(t, "writes to go on", func() bool { return n.Status().Problem == "" })
	n.write(t, "b=1")
}

func TestLostTopicStopsWrites(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *kafka){
		"emptied": func(t *testing.T, k *kafka) {
			k.setPolicy(t, "delete")
			ends, err := k.admin.ListEndOffsets(t.Context(), DefaultTopic)
			check(t, err)
			_, err = k.admin.DeleteRecords(t.Context(), ends.Offsets())
			check(t, err)
			k.setPolicy(t, "compact")
		},
		"created again": func(t *testing.T, k *kafka) {
			_, err := k.admin.DeleteTopic(t.Context(), DefaultTopic)
			check(t, err)
			_, err = k.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, DefaultTopic)
			check(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := startKafka(t)
			n := k.open(t, steady("a"))
			n.write(t, "a=1")
			lose(t, k)
			eventually(t, "the node to be stale", func() bool { return n.Status().Stale })
			for _, err := range []error{n.Lead(t.Context()), n.CatchUp(t.Context()), n.Append(t.Context(), n.offset(), records("b=1"))} {
				wantError(t, err, "kanon backup")
			}
		})
	}
}

func TestDeletedTopicWarnsAgainstARestart(t *testing.T) {
	t.Parallel()
	k, config := startKafka(t), steady("a")
	config.WriteTimeout, config.Election.Eligible = 200*time.Millisecond, false
	n := k.open(t, config)
	_, err := k.admin.DeleteTopic(t.Context(), DefaultTopic)
	check(t, err)
	eventually(t, "the advice", func() bool { return strings.Contains(n.Status().Problem, "kanon backup") })
}

// awaitCompaction writes until a topic with short segments has lost some record.
func (n *node) awaitCompaction(t *testing.T, k *kafka, gone string) {
	t.Helper()
	eventually(t, "compaction", func() bool {
		n.write(t, "filler=1")
		var dumped journal
		check(t, Dump(t.Context(), []kgo.Opt{kgo.SeedBrokers(k.addr)}, "", dumped.Apply))
		return !slices.Contains(dumped.all(), gone)
	})
}

func TestBundledTopicIsCompacted(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	n := k.open(t, Config{TopicSettings: map[string]string{"segment.ms": "10"}})
	n.write(t, "a=1", "b=1", "a=2")
	n.awaitCompaction(t, k, "a=1")
	check(t, n.Close())
	if replayed := k.open(t, Config{}).all(); !slices.Equal(replayed[:2], []string{"b=1", "a=2"}) {
		t.Errorf("replayed %q", replayed)
	}
}

func TestNodeThatMissedATombstoneStops(t *testing.T) {
	t.Parallel()
	k, config := startKafka(t), steady("a")
	config.TopicSettings = map[string]string{"segment.ms": "10", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}
	a := k.open(t, config)
	a.write(t, "deleted=1")
	config = steady("b")
	config.WriteTimeout = minFetchTimeout
	b := k.open(t, config)
	b.awaitLeader(t, "a")
	b.link.Set(faultproxy.Always(faultproxy.Reset))
	cut := time.Now()
	a.write(t, "deleted")
	a.awaitCompaction(t, k, "deleted")
	time.Sleep(time.Until(cut.Add(minFetchTimeout + 2*pollWait)))
	b.link.Heal()
	eventually(t, "the node to stop", func() bool { return strings.Contains(b.Status().Problem, "may have missed deletes") })
}
