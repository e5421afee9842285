package broker

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var committedOnly = kgo.FetchIsolationLevel(kgo.ReadCommitted())

// begin starts a transaction on the topic "t".
func (n *node) begin(client *kgo.Client, pairs ...string) {
	n.t.Helper()
	check(n.t, client.BeginTransaction())
	n.produce(client, "t", pairs...)
}

func (n *node) transact(client *kgo.Client, end kgo.TransactionEndTry, pairs ...string) {
	n.t.Helper()
	n.begin(client, pairs...)
	check(n.t, client.EndTransaction(n.ctx, end))
}

func TestReadCommittedHidesAbortedAndOpenTransactions(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1)
	writer := n.client(kgo.TransactionalID("x"))
	n.transact(writer, kgo.TryAbort, "a=aborted")
	n.transact(writer, kgo.TryCommit, "b=committed")
	n.begin(writer, "c=open")
	n.produce(n.client(), "t", "d=plain")
	n.crash()

	stable, err := n.admin().ListCommittedOffsets(n.ctx, "t")
	check(t, err)
	equal(t, stable["t"][0].Offset, 4)
	equal(t, n.consume("t", 4), "0:a=aborted 2:b=committed 4:c=open 5:d=plain")

	n.transact(n.client(kgo.TransactionalID("x")), kgo.TryCommit, "e=successor")
	n.restart()
	equal(t, n.consume("t", 3, committedOnly), "2:b=committed 5:d=plain 7:e=successor")
}

func TestANewHolderFencesTheOld(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("t", 1)
	old := n.client(kgo.TransactionalID("x"))
	n.begin(old, "a=old")
	n.transact(n.client(kgo.TransactionalID("x")), kgo.TryCommit, "a=new")
	failsWith(t, old.EndTransaction(n.ctx, kgo.TryCommit), kerr.ProducerFenced)
	equal(t, n.consume("t", 1, committedOnly), "2:a=new")
}

func TestConsumeTransformProduce(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("in", 1)
	n.createTopic("out", 1)
	n.produce(n.client(), "in", "a=1")
	session, err := kgo.NewGroupTransactSession(inGroup("in", kgo.SeedBrokers(n.addr), kgo.TransactionalID("x"), committedOnly, kgo.FetchMaxWait(100*time.Millisecond))...)
	check(t, err)
	defer session.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		equal(t, n.committed("g", "in"), -1)
		equal(t, n.poll(session.Client(), 1)[0].Offset, 0)
		check(t, session.Begin())
		n.produce(session.Client(), "out", "a=2")
		committed, err := session.End(n.ctx, end)
		check(t, err)
		equal(t, committed, bool(end))
	}
	session.Close()
	n.crash()
	equal(t, n.committed("g", "in"), 1)
	equal(t, n.consume("out", 1, committedOnly), "2:a=2")
}
