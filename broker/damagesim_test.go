package broker

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/disk/simdisk"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// TestSimulatedDamageIsNeverMissed plays a seeded workload, stops the broker, and
// damages one or two of its files. The next start must be whole or refused, and after
// a refusal a salvage must bring back every batch that is still on the disk.
func TestSimulatedDamageIsNeverMissed(t *testing.T) {
	const trialsPerWorkload = 50
	workloads := uint64(10)
	if full() {
		workloads = 1120 // That makes over 100,000 faults.
	}
	struck, trials, refusals := 0, 0, 0
	for seed := uint64(1); seed <= workloads; seed++ {
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := playWorkload(t, seed)
			for trial := range uint64(trialsPerWorkload) {
				faults, refused := w.try(rand.New(rand.NewPCG(seed, trial)))
				struck, trials = struck+faults, trials+1
				if refused {
					refusals++
				}
			}
		})
		if !passed && !full() {
			return
		}
	}
	t.Logf("%d faults in %d directories, of which %d were refused and salvaged", struck, trials, refusals)
}

// workload is a finished simulation, with its disk at the end and at earlier moments.
type workload struct {
	*simulation
	final    simdisk.Contents
	earlier  []simdisk.Contents
	paths    []string
	streamID catalog.ID
	// batches holds what each topic's log had at the end, and ends where it was synced.
	batches map[catalog.ID][]batch.Batch
	ends    map[catalog.ID]int64
}

func playWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{simulation: newSimulation(t, seed, seed), batches: map[catalog.ID][]batch.Batch{}, ends: map[catalog.ID]int64{}}
	w.config.ProtectedTopics = []string{table}
	check(t, w.boot())
	w.earlier = append(w.earlier, w.disk.Contents())
	w.begin()
	for range 1 + w.chance.IntN(24) {
		w.earlier = append(w.earlier, w.disk.Contents())
		w.act()
	}
	for name, promises := range w.promises {
		topic := w.broker.topics.Get(name)
		w.batches[topic.ID] = batchesOf(t, topic.Log(0))
		for _, p := range promises {
			w.ends[topic.ID] = p.offset + 1
		}
	}
	w.streamID = w.broker.topics.Get(stream).ID
	if seed%3 == 0 {
		check(t, w.broker.Close())
	}
	w.halt()
	w.final = w.disk.Contents()
	w.paths = slices.Sorted(maps.Keys(w.final))
	return w
}

func batchesOf(t testing.TB, log *partition.Log) (batches []batch.Batch) {
	start := log.Bounds().Start
	check(t, log.Scan(func(b batch.Batch) error {
		if b.NextOffset() > start {
			batches = append(batches, slices.Clone(b))
		}
		return nil
	}))
	return batches
}

// damage spoils one file or directory, and says how. It returns "" if nothing changed.
func (w *workload) damage(contents simdisk.Contents, path string, random *rand.Rand) string {
	before, data := maps.Clone(contents), contents[path]
	kinds := []string{"missing", "stale", "emptied", "truncated", "flipped", "flipped"}
	if len(data) == 0 {
		kinds = kinds[:2]
	}
	kind := kinds[random.IntN(len(kinds))]
	within := func(name string) bool {
		return name == path || strings.HasSuffix(path, "/") && strings.HasPrefix(name, path)
	}
	switch kind {
	case "missing", "stale":
		maps.DeleteFunc(contents, func(name string, _ []byte) bool { return within(name) })
		for name, old := range w.earlier[random.IntN(len(w.earlier))] {
			if kind == "stale" && within(name) {
				contents[name] = old
			}
		}
	case "emptied":
		contents[path] = nil
	case "truncated":
		contents[path] = data[:random.IntN(len(data))]
	case "flipped":
		at := random.IntN(len(data))
		contents[path] = slices.Clone(data)
		contents[path][at] ^= 1 << random.IntN(8)
		kind = fmt.Sprint("flipped at ", at)
	}
	if maps.EqualFunc(before, contents, bytes.Equal) {
		return ""
	}
	return path + " " + kind
}

// damaged returns a copy of the final disk with one or two faults. The watermarks are
// what shows that a whole directory has gone back in time, so the two are not paired.
func (w *workload) damaged(random *rand.Rand) (contents simdisk.Contents, faults []string) {
	contents = maps.Clone(w.final)
	var first string
	for wanted := 1 + min(1, random.IntN(5)); len(faults) < wanted; {
		path := w.paths[random.IntN(len(w.paths))]
		if first != "" && random.IntN(2) == 0 && !strings.HasPrefix(path, first[:strings.LastIndexByte(first, '/')]) {
			continue // Two faults in one log are the harder case.
		}
		if path == "/watermarks" && strings.HasSuffix(first, "/") || first == "/watermarks" && strings.HasSuffix(path, "/") {
			continue
		}
		if fault := w.damage(contents, path, random); fault != "" {
			first, faults = path, append(faults, fault)
		}
	}
	return contents, faults
}

func (w *workload) try(random *rand.Rand) (faults int, refused bool) {
	contents, described := w.damaged(random)
	defer func() {
		w.halt()
		if w.t.Failed() {
			w.t.Logf("after %q", described)
		}
	}()
	w.disk = simdisk.Load(random.Uint64(), contents)
	err := w.boot()
	if err == nil {
		// Older records of an ordinary topic are checked only when they are read.
		err = w.broker.eachLog(1, func(log *partition.Log) error { return log.Scan(func(batch.Batch) error { return nil }) })
	} else {
		failsWith(w.t, err, ErrDamaged)
	}
	if err == nil {
		equal(w.t, w.offsetOf("plain"), w.plainOffset)
		equal(w.t, w.offsetOf("transactions"), w.transactionsOffset)
		w.verifyBatches(w.final)
		w.verifyTopic(stream)
	} else {
		equal(w.t, partition.IsDamage(err), true)
		w.salvage(random)
		w.verifyBatches(contents)
	}
	w.verifyNothingWasDeleted(contents)
	p, idErr := w.initProducer(false, batch.NoProducer)
	if idErr != nil || w.producerIDs[p.ID] || p.ID == w.transactional.ID {
		w.t.Fatalf("producer ID %d was given out twice (%v)", p.ID, idErr)
	}
	return len(described), err != nil
}

// salvage sometimes cuts the power during a first attempt. It leaves the broker running.
func (w *workload) salvage(random *rand.Rand) {
	run := func() error {
		w.pass(time.Millisecond)
		b, err := newBroker(w.config, w.disk, w.clock)
		if err == nil {
			_, err = b.salvage(SalvageOptions{})
		}
		return err
	}
	w.halt()
	w.disk.Restart()
	if random.IntN(8) == 0 {
		w.disk.Schedule(simdisk.Halt, 1+random.IntN(80))
		_ = run() // It may be cut short.
		w.disk.Schedule(simdisk.Halt, 0)
		w.disk.CutPower()
	}
	check(w.t, run())
	w.disk.CutPower()
	check(w.t, w.boot())
}

// verifyBatches requires each batch that is intact in some segment among contents,
// that no offset can be used again, and that a consumer gets to the end.
func (w *workload) verifyBatches(contents simdisk.Contents) {
	for id, batches := range w.batches {
		var segments []byte
		for path, data := range contents {
			if strings.Contains(path, id.String()) && strings.HasSuffix(path, ".log") {
				segments = append(append(segments, data...), "end of file"...)
			}
		}
		topic := w.broker.topics.ByID(id)
		var held []batch.Batch
		if topic != nil {
			held = batchesOf(w.t, topic.Log(0))
			w.readAll(topic.Name)
			if bounds := topic.Log(0).Bounds(); bounds.End < w.ends[id] || bounds.Stable != bounds.End {
				w.t.Fatalf("%s has the bounds %+v, and had reached %d", topic.Name, bounds, w.ends[id])
			}
		}
		for _, b := range batches {
			// A stale copy of the table may hold the batch as it was before a compaction, and
			// nothing shows a changed base offset that stays within a gap left by compaction.
			same := func(other batch.Batch) bool {
				return bytes.Equal(other, b) || topic.Name == table && (other.BaseOffset() == b.BaseOffset() || bytes.Equal(other[8:], b[8:]))
			}
			if b.BaseOffset() < w.ends[id] && bytes.Contains(segments, b) && !slices.ContainsFunc(held, same) {
				w.t.Fatalf("topic %s has lost the intact batch at offset %d", id, b.BaseOffset())
			}
		}
	}
}

// verifyNothingWasDeleted requires every segment in its place or set aside.
func (w *workload) verifyNothingWasDeleted(contents simdisk.Contents) {
	now := w.disk.Contents()
	for path, data := range contents {
		_, stillThere := now[path]
		if _, current := w.final[path]; !current || stillThere || len(data) == 0 || !strings.HasSuffix(path, ".log") {
			continue
		}
		holdsRecord := func(b batch.Batch) bool { return bytes.Contains(data, b) }
		if strings.Contains(path, stream) && !slices.ContainsFunc(w.batches[w.streamID], holdsRecord) {
			continue // All its records had been trimmed.
		}
		err := errors.New(path + " has been deleted")
		for other, copied := range now {
			if strings.HasSuffix(other, path) && bytes.Equal(copied, data) {
				err = nil
			}
		}
		check(w.t, err)
	}
}
