package broker

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/disk/simdisk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// TestSimulatedFaultsLoseNothing plays a seeded workload once for each of its disk
// steps and each fault, with that fault at that step.
func TestSimulatedFaultsLoseNothing(t *testing.T) {
	wanted, stride := 300, 41
	if full() {
		wanted, stride = 10_000, 1
	}
	struck := 0
	for seed := uint64(1); struck < wanted && !t.Failed(); seed++ {
		steps, _ := simulate(t, seed, simdisk.Halt, 0)
		for step := 1 + int(7*seed)%stride; step <= steps && (full() || struck < wanted); step += stride {
			for _, fault := range []simdisk.Fault{simdisk.Halt, simdisk.Fail, simdisk.Fill} {
				_, faults := simulate(t, seed, fault, step)
				struck += faults
			}
		}
	}
	t.Logf("%d faults struck", struck)
}

// The simulation's topics.
const (
	stream  = "stream"  // Under retention, and trimmed.
	table   = "table"   // Compacted.
	scratch = "scratch" // Deleted and made again.

	streamRetention = 40 * time.Second
)

var simulatedSettings = map[string][]string{
	stream:  {"segment.bytes=400", fmt.Sprint("retention.ms=", streamRetention.Milliseconds())},
	table:   {"segment.bytes=400", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "delete.retention.ms=5000"},
	scratch: {},
}

// promise is a record that the broker has acknowledged.
type promise struct {
	offset, timestamp int64
	pair              string
}

// simulation is a client that knows what the broker has promised it. It repeats
// every request until it is acknowledged, so it knows the whole state.
type simulation struct {
	*machine
	// work chooses the workload, and chance what happens after a fault.
	work, chance *rand.Rand
	serial       int

	idempotent, transactional producerState
	producerIDs               map[int64]bool

	promises map[string][]promise
	// optional holds the records that were sent with acks=1.
	optional                        map[string]bool
	trimmed, expiredBefore          int64
	plainOffset, transactionsOffset int64
}

type producerState struct {
	batch.Producer
	sequences map[string]int32
}

// newSimulation takes its workload from seed, and all other choices from variant.
func newSimulation(t *testing.T, seed, variant uint64) *simulation {
	return &simulation{
		machine: newMachine(t, variant, map[string]string{"offsets.topic.segment.bytes": "1500", "log.cleaner.dedupe.buffer.size": "200"}),
		work:    rand.New(rand.NewPCG(seed, 1)), chance: rand.New(rand.NewPCG(variant, 2)),
		producerIDs: map[int64]bool{}, promises: map[string][]promise{}, optional: map[string]bool{},
		plainOffset: -1, transactionsOffset: -1,
	}
}

func (s *simulation) begin() {
	s.create(stream)
	s.create(table)
	s.idempotent, s.transactional = s.newProducer(false), s.newProducer(true)
}

// act plays the next step of the workload.
func (s *simulation) act() {
	actions := []func(){
		s.write, s.write, s.write, s.write, s.writeUnsynced, s.transact, s.transact,
		s.commitOffset, s.trimStream, s.cycleScratch, s.maintain, s.maintain,
	}
	s.pass(time.Second)
	actions[s.work.IntN(len(actions))]()
}

func simulate(t *testing.T, seed uint64, fault simdisk.Fault, step int) (steps, faults int) {
	s := newSimulation(t, seed, seed<<32|uint64(step)<<2|uint64(fault))
	defer func() {
		s.halt()
		if t.Failed() {
			t.Logf("with seed %d and fault %d at step %d", seed, fault, step)
		}
	}()
	s.disk.Schedule(fault, step)
	if s.boot() != nil {
		s.reboot()
	}
	s.begin()
	for i := 0; i < 50 && faults == 0; i++ {
		s.act()
		_, faults = s.disk.Counts()
	}
	// Later work can hide a loss, and so can an early reboot.
	if faults > 0 && s.chance.IntN(2) == 0 {
		s.reboot()
		s.verify()
	}
	for range 6 {
		s.act()
	}
	s.disk.Schedule(fault, 0)
	steps, faults = s.disk.Counts()
	s.reboot()
	s.verify()
	s.cutPower()
	s.newProducer(false)
	s.verify()
	return steps, faults
}

// reboot kills the process or cuts the power, and sometimes does so again during recovery.
func (s *simulation) reboot() {
	for again := s.chance.IntN(3) == 0; ; again = false {
		if s.halt(); s.chance.IntN(2) == 0 {
			s.disk.Restart()
		} else {
			s.disk.CutPower()
		}
		if !again {
			check(s.t, s.boot())
			return
		}
		s.disk.Schedule(simdisk.Halt, 1+s.chance.IntN(12))
		_ = s.boot() // It may be cut short.
		s.disk.Schedule(simdisk.Halt, 0)
	}
}

// insist repeats a request until it succeeds: once after making room, and once
// more after a reboot. It may find that an earlier try has worked.
func (s *simulation) insist(request func() error, ifDone ...error) {
	s.t.Helper()
	err := request()
	for _, remedy := range []func(){s.disk.Heal, s.reboot} {
		if err == nil {
			return
		}
		remedy()
		if err = request(); len(ifDone) > 0 && errors.Is(err, ifDone[0]) {
			return
		}
	}
	check(s.t, err)
}

func (s *simulation) create(topic string) {
	s.insist(func() error { return s.createTopic(topic, 1, simulatedSettings[topic]...) }, kerr.TopicAlreadyExists)
	s.promises[topic] = []promise{}
}

func (s *simulation) newProducer(transactional bool) producerState {
	p := producerState{sequences: map[string]int32{}}
	s.insist(func() (err error) {
		p.Producer, err = s.initProducer(transactional, batch.NoProducer)
		return err
	})
	if s.producerIDs[p.ID] && !transactional {
		s.t.Fatalf("producer ID %d was given out twice", p.ID)
	}
	s.producerIDs[p.ID] = true
	return p
}

func (s *simulation) pairs(topic string) (pairs []string) {
	for range 1 + s.work.IntN(3) {
		s.serial++
		pair := fmt.Sprintf("k%d=%d%s", s.work.IntN(6), s.serial, strings.Repeat(".", s.work.IntN(60)))
		if s.work.IntN(5) == 0 && topic == table {
			pair, _, _ = strings.Cut(pair, "=")
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

func (s *simulation) send(p *producerState, topic string, pairs []string) (made []promise, err error) {
	p.Sequence = p.sequences[topic]
	offset, err := s.produce(topic, build(p.Producer, s.now(), pairs...))
	if err != nil {
		return nil, err
	}
	p.sequences[topic] += int32(len(pairs))
	for i, pair := range pairs {
		made = append(made, promise{offset + int64(i), s.now(), pair})
	}
	return made, nil
}

func (s *simulation) writeTo(topic string) {
	pairs := s.pairs(topic)
	s.insist(func() error {
		made, err := s.send(&s.idempotent, topic, pairs)
		s.promises[topic] = append(s.promises[topic], made...)
		return err
	})
}

func (s *simulation) write() { s.writeTo([]string{stream, table}[s.work.IntN(2)]) }

func (s *simulation) writeUnsynced() {
	pairs := s.pairs(stream)
	for _, pair := range pairs {
		s.optional[pair] = true
	}
	s.produced(produceRequest(stream, acksLeader, build(batch.NoProducer, s.now(), pairs...)))
}

// transact writes to two topics and a group. After a failure it either insists,
// or starts over as a new producer would and learns the outcome from the group.
func (s *simulation) transact() {
	p, commit, offset := &s.transactional, s.work.IntN(3) > 0, s.transactionsOffset+1
	made := map[string][]promise{}
	var requests []func() error
	for _, topic := range []string{stream, table} {
		pairs := s.pairs(topic)
		requests = append(requests, func() error { return s.addToTransaction(p.Producer, topic) }, func() (err error) {
			made[topic], err = s.send(p, topic, pairs)
			return err
		})
	}
	cleanMeanwhile := s.work.IntN(3) == 0
	requests = append(requests,
		func() error { return s.stageOffset(p.Producer, "transactions", table, offset) },
		func() error {
			if cleanMeanwhile {
				return s.broker.compact()
			}
			return nil
		},
		func() error { return s.endTransaction(p.Producer, commit) })
	for i, request := range requests {
		if request() == nil {
			continue
		}
		if s.chance.IntN(2) == 0 {
			s.insist(request)
			continue
		}
		s.reboot()
		*p = s.newProducer(true)
		commit = commit && i == len(requests)-1 && s.offsetOf("transactions") == offset
		break
	}
	if commit {
		s.transactionsOffset = offset
		for topic := range made {
			s.promises[topic] = append(s.promises[topic], made[topic]...)
		}
	}
}

func (s *simulation) offsetOf(group string) (offset int64) {
	s.insist(func() (err error) {
		offset, err = s.stableOffset(group, table)
		return err
	})
	return offset
}

func (s *simulation) commitOffset() {
	s.plainOffset++
	s.insist(func() error { return s.commit("plain", table, s.plainOffset) })
}

func (s *simulation) trimStream() {
	if promises := s.promises[stream]; len(promises) > 0 {
		s.trimmed = promises[len(promises)/3].offset
		s.insist(func() error { return s.trim(stream, s.trimmed) })
	}
}

func (s *simulation) cycleScratch() {
	if s.promises[scratch] == nil {
		s.create(scratch)
		s.writeTo(scratch)
		return
	}
	s.insist(func() error { return s.deleteTopic(scratch) }, kerr.UnknownTopicOrPartition)
	delete(s.promises, scratch)
	delete(s.idempotent.sequences, scratch)
}

func (s *simulation) maintain() {
	s.pass(3 * time.Second)
	s.expiredBefore = s.now() - streamRetention.Milliseconds()
	b := s.broker
	jobs := []func() error{b.compact, b.expire, b.groups.Expire, b.transactions.Sweep, func() error { return b.checkpoint(0) }}
	for _, job := range jobs {
		if s.work.IntN(3) > 0 {
			_ = job() // The next request shows whether the broker can go on.
		}
	}
}

func (s *simulation) verify() {
	equal(s.t, s.offsetOf("plain"), s.plainOffset)
	equal(s.t, s.offsetOf("transactions"), s.transactionsOffset)
	if start, err := s.listOffset(stream, queryStart); err != nil || start < s.trimmed {
		s.t.Fatalf("the stream starts at %d (%v), but was trimmed to %d", start, err, s.trimmed)
	}
	if _, err := s.listOffset(scratch, queryStart); (err == nil) != (s.promises[scratch] != nil) {
		s.t.Fatalf("the scratch topic answers %v, and was promised %v", err, s.promises[scratch])
	}
	for topic := range s.promises {
		s.verifyTopic(topic)
	}
}

func (s *simulation) verifyTopic(topic string) {
	missing, state, wantedState := map[string]promise{}, map[string]string{}, map[string]string{}
	apply := func(state map[string]string, pair string) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			state[key] = value
		} else {
			delete(state, key)
		}
	}
	for _, p := range s.promises[topic] {
		missing[fmt.Sprint(p.offset, ":", p.pair)] = p
		apply(wantedState, p.pair)
	}
	for _, r := range s.readAll(topic) {
		shown := show(r.Offset, r.Key, r.Value)
		_, pair, _ := strings.Cut(shown, ":")
		if _, promised := missing[shown]; !promised && !s.optional[pair] {
			s.t.Fatalf("%s holds %s, which was aborted, moved or stored twice", topic, shown)
		}
		delete(missing, shown)
		apply(state, pair)
	}
	if topic == table {
		if !maps.Equal(state, wantedState) {
			s.t.Fatalf("the table holds %v, not %v", state, wantedState)
		}
		return
	}
	for shown, p := range missing {
		if topic != stream || p.offset >= s.trimmed && p.timestamp >= s.expiredBefore {
			s.t.Fatalf("%s has lost %s", topic, shown)
		}
	}
}
