// Package brokerkill kills the real broker under load, again and again, and
// checks that it keeps all that it acknowledged.
package brokerkill

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	burst     = 20
	tableKeys = 50
	last      = "last"
)

// load is a set of clients that retry through every kill. Each counts what has
// been acknowledged, and numbers its records by that count.
type load struct {
	t    *testing.T
	ctx  context.Context
	addr string

	streamed, updated, transactions, commits atomic.Int64
}

func TestKillsLoseNothing(t *testing.T) {
	rounds := 8
	if kanontest.Full() {
		rounds = 100
	}
	binary, dir := kanontest.Binary(t), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()
	l := &load{t: t, ctx: ctx, addr: kanontest.FreeAddr(t)}
	start := func() *kanontest.Process {
		p := kanontest.Start(t, exec.Command(binary, "broker", "--data-dir", dir, "--broker-listen", l.addr,
			"--broker-setting", "log.cleaner.backoff.ms=10", "--broker-setting", "offsets.topic.segment.bytes=20000",
			"--broker-setting", "log.flush.offset.checkpoint.interval.ms=70"))
		p.Await(t, func() bool { return strings.Contains(p.Output(), "ready") })
		return p
	}
	broker := start()
	l.createTopics()
	stop := l.run()
	defer func() {
		cancel()
		stop()
	}()
	for range rounds {
		before := l.counts()
		broker.Await(t, func() bool { return t.Failed() || l.allAdvancedFrom(before) })
		if t.Failed() {
			return
		}
		time.Sleep(rand.N(100 * time.Millisecond))
		broker.Kill()
		broker = start()
	}
	stop()
	broker.Kill()
	start()
	l.verify()
	t.Logf("%d kills; records, updates, transactions and commits: %v", rounds+1, l.counts())
}

func (l *load) counts() [4]int64 {
	return [...]int64{l.streamed.Load(), l.updated.Load(), l.transactions.Load(), l.commits.Load()}
}

func (l *load) allAdvancedFrom(before [4]int64) bool {
	for i, count := range l.counts() {
		if count < before[i]+2 {
			return false
		}
	}
	return true
}

func (l *load) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *load) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.addr), kgo.Dialer(dial), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RequestRetries(1<<30), kgo.RetryTimeout(0), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
	l.must(err)
	l.t.Cleanup(client.Close)
	return client
}

func (l *load) createTopics() {
	admin := kadm.NewClient(l.client())
	for topic, policy := range map[string]string{"stream": "delete", "table": "compact", "left": "delete", "right": "compact"} {
		settings := map[string]*string{"cleanup.policy": &policy, "segment.bytes": new("30000"), "min.cleanable.dirty.ratio": new("0.01")}
		_, err := admin.CreateTopic(l.ctx, 1, 1, settings, topic)
		l.must(err)
	}
}

func numbered(topic string, key, value int64) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: fmt.Append(nil, key), Value: fmt.Append(nil, value)}
}

func committed(transaction int64) bool { return transaction%3 != 0 }

// run starts the clients, and returns a function that lets each finish its step.
func (l *load) run() (stop func()) {
	var (
		stopping atomic.Bool
		clients  sync.WaitGroup
	)
	repeat := func(count *atomic.Int64, client *kgo.Client, step func(*kgo.Client, int64) error) {
		clients.Go(func() {
			for ; !stopping.Load(); count.Add(1) {
				if err := step(client, count.Load()); err != nil {
					l.t.Errorf("a client failed at its step %d: %v", count.Load(), err)
					return
				}
			}
		})
	}
	repeat(&l.streamed, l.client(), func(client *kgo.Client, n int64) error { return l.produceBurst(client, "stream", n) })
	repeat(&l.updated, l.client(), func(client *kgo.Client, n int64) error { return l.produceBurst(client, "table", n) })
	repeat(&l.transactions, l.client(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute)), l.transact)
	repeat(&l.commits, l.client(), func(client *kgo.Client, n int64) error {
		var offsets kadm.Offsets
		offsets.AddOffset("stream", 0, n, -1)
		return kadm.NewClient(client).CommitAllOffsets(l.ctx, "g", offsets)
	})
	return func() {
		stopping.Store(true)
		clients.Wait()
	}
}

// dial waits for the broker to come back; franz-go soon gives up on a refused connection.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, network, address); err == nil || ctx.Err() != nil {
			return conn, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (l *load) produceBurst(client *kgo.Client, topic string, n int64) error {
	var records []*kgo.Record
	for i := n * burst; i < (n+1)*burst; i++ {
		records = append(records, numbered(topic, i%tableKeys, i))
	}
	return client.ProduceSync(l.ctx, records...).FirstErr()
}

func (l *load) transact(client *kgo.Client, n int64) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(l.ctx, numbered("left", n, n), numbered("right", n, n)).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(l.ctx, kgo.TransactionEndTry(committed(n)))
}

// read returns a topic's committed values, in order.
func (l *load) read(topic string) (values []int64) {
	client := l.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	l.must(client.ProduceSync(l.ctx, &kgo.Record{Topic: topic, Key: []byte(last)}).FirstErr())
	for {
		fetches := client.PollFetches(l.ctx)
		l.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if string(record.Key) == last {
				return values
			}
			value, err := strconv.ParseInt(string(record.Value), 10, 64)
			l.must(err)
			values = append(values, value)
		}
	}
}

// expect fails unless values are the wanted numbers from first up to end, once each and in order.
func (l *load) expect(topic string, values []int64, first, end int64, wanted func(int64) bool) {
	for n := first; n < end; n++ {
		if wanted(n) {
			if len(values) == 0 || values[0] != n {
				l.t.Fatalf("%s should go on with %d, but has %v", topic, n, values[:min(len(values), 5)])
			}
			values = values[1:]
		}
	}
	if len(values) > 0 {
		l.t.Fatalf("%s has %d records too many", topic, len(values))
	}
}

func (l *load) verify() {
	all := func(int64) bool { return true }
	l.expect("stream", l.read("stream"), 0, l.streamed.Load()*burst, all)
	table, updates := l.read("table"), l.updated.Load()*burst
	l.expect("table", table[max(0, len(table)-tableKeys):], updates-tableKeys, updates, all)
	for _, topic := range []string{"left", "right"} {
		l.expect(topic, l.read(topic), 0, l.transactions.Load(), committed)
	}
	offsets, err := kadm.NewClient(l.client()).FetchOffsets(l.ctx, "g")
	l.must(err)
	if got, want := offsets["stream"][0].At, l.commits.Load()-1; got != want {
		l.t.Errorf("the group's offset is %d, not %d", got, want)
	}
	l.t.Logf("compaction left %d of the table's %d records", len(table), updates)
}
