package broker

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kanon/kanon/broker/internal/disk/simdisk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// atEveryStep cuts the power, out of order, at each disk step of the action that
// prepare returns, and once after it. It lists the states that recovery finds.
func atEveryStep(t *testing.T, prepare func(*machine) (action func() error), state func(*machine) string) string {
	t.Helper()
	var states []string
	for step, faults := 1, 1; faults > 0; step++ {
		m := startMachine(t, map[string]string{"kanon.fsync.before.ack": "false"})
		action := prepare(m)
		m.disk.Schedule(simdisk.Halt, step)
		err := action()
		if _, faults = m.disk.Counts(); faults == 0 {
			check(t, err)
		}
		m.disk.Schedule(simdisk.Halt, 0)
		m.halt()
		m.disk.CutPowerOutOfOrder()
		check(t, m.boot())
		states = append(states, state(m))
	}
	return fmt.Sprintf("%q", slices.Compact(states))
}

func contentsOfT(m *machine) string { return m.contents("t") }

func TestARollIsWholeBeforeTheManifestNamesIt(t *testing.T) {
	states := atEveryStep(t, func(m *machine) func() error {
		check(t, m.createTopic("t", 1, "segment.bytes=14", "flush.messages=1"))
		m.put("a=1")
		return func() error {
			_, err := m.produce("t", build(batch.NoProducer, m.now(), "b=2"))
			return err
		}
	}, contentsOfT)
	equal(t, states, `["0:a=1" "0:a=1 1:b=2"]`)
}

func TestACompactionIsWholeBeforeTheManifestNamesIt(t *testing.T) {
	states := atEveryStep(t, func(m *machine) func() error {
		check(t, m.createTopic("t", 1, "cleanup.policy=compact", "segment.bytes=14", "flush.messages=1"))
		m.put("a=1", "a=2", "b=1")
		return m.broker.compact
	}, contentsOfT)
	equal(t, states, `["0:a=1 1:a=2 2:b=1" "1:a=2 2:b=1"]`)
}

func TestATrimNeverLeavesTheStartPastTheEnd(t *testing.T) {
	states := atEveryStep(t, func(m *machine) func() error {
		check(t, m.createTopic("t", 1))
		m.put("a=1", "b=1")
		return func() error { return m.trim("t", 2) }
	}, func(m *machine) string {
		m.put("c=1")
		return m.contents("t")
	})
	equal(t, states, `["0:c=1" "0:a=1 1:b=1 2:c=1" "2:c=1"]`)
}

func TestACommitNeverOutlivesItsUnsyncedRecords(t *testing.T) {
	states := atEveryStep(t, func(m *machine) func() error {
		check(t, m.createTopic("t", 1))
		p := m.begin("a=1")
		p.Sequence++
		m.mustProduce("t", build(p, m.now(), "b=1"))
		check(t, m.stageOffset(p, "g", "t", 5))
		return func() error { return m.endTransaction(p, true) }
	}, func(m *machine) string {
		_, err := m.initProducer(true, batch.NoProducer)
		check(t, err)
		offset, err := m.stableOffset("g", "t")
		check(t, err)
		return fmt.Sprint(offset, " ", m.contents("t"))
	})
	equal(t, states, `["-1 " "5 0:a=1 1:b=1"]`)
}
