// Package txn hands out producer IDs and coordinates transactions. A decision is
// durable before any marker is written, and its markers before the next
// transaction begins, so recovery only has to finish each ID's last decision.
package txn

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/settings"
)

const keyPrefix = "transaction/"

// The states of a transactional ID.
const (
	stateReady     = "ready"
	stateOpen      = "open"
	stateCommitted = "committed"
	stateAborted   = "aborted"
)

// Producer is a producer ID at an epoch.
type Producer struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// NoProducer is what a producer has before Init.
var NoProducer = Producer{-1, -1}

// record is a transactional ID's entry in the journal. Times are in milliseconds.
type record struct {
	Owner    owner.Owner `json:"owner"`
	Producer Producer    `json:"producer"`
	// Previous is the epoch before Producer. Its holder may still ask for Producer
	// without being fenced, since it lost the answer to Init or its transaction timed out.
	Previous Producer `json:"previous"`
	State    string   `json:"state"`
	Timeout  int64    `json:"timeout"`
	// Since is when the state was entered.
	Since int64 `json:"since"`
	// Partitions and Groups are those of the latest transaction, sorted.
	Partitions []catalog.Partition `json:"partitions"`
	Groups     []string            `json:"groups"`
}

type transaction struct {
	id string
	// mu is shared while records are appended, so that no marker overtakes them.
	mu sync.RWMutex
	record
	// unmarked holds the partitions that still lack the marker of a decision.
	unmarked []catalog.Partition
	removed  bool
}

// Coordinator holds all transactional IDs. Its methods may be called concurrently.
type Coordinator struct {
	journal  *journal.Journal
	topics   *catalog.Catalog
	groups   *group.Coordinator
	settings *settings.Broker
	env      partition.Env
	ids      *ids
	// warnFull logs the reason for a refusal, since no answer has a place for it.
	warnFull func()

	mu           sync.Mutex
	transactions map[string]*transaction
}

// Open restores the transactions in state. Sweep writes the markers that they lack.
func Open(env partition.Env, j *journal.Journal, state journal.State, topics *catalog.Catalog, groups *group.Coordinator, s *settings.Broker) (*Coordinator, error) {
	c := &Coordinator{journal: j, topics: topics, groups: groups, settings: s, env: env, transactions: map[string]*transaction{}}
	c.warnFull = sync.OnceFunc(func() {
		env.Logger.Warn("refusing new transactional IDs beyond kanon.max.transactional.ids", "limit", s.MaxTransactionalIDs)
	})
	records, err := journal.Load[record](state, keyPrefix)
	if err != nil {
		return nil, err
	}
	for id, r := range records {
		t := &transaction{id: id, record: r}
		c.transactions[id] = t
		for _, p := range r.Partitions {
			log := topics.Log(p)
			if r.State == stateOpen || log == nil {
				continue
			}
			if _, lacksMarker := log.OpenTransactions()[r.Producer.ID]; lacksMarker {
				t.unmarked = append(t.unmarked, p)
			}
		}
	}
	c.ids, err = openIDs(j, state)
	return c, err
}

// NewProducer returns a new ID for a producer that is only idempotent.
func (c *Coordinator) NewProducer() (Producer, error) {
	id, err := c.ids.take()
	if err != nil {
		return NoProducer, err
	}
	return Producer{ID: id}, nil
}

func (t *transaction) change(r record) journal.Change {
	return journal.Change{Key: keyPrefix + t.id, Value: r}
}

func (c *Coordinator) save(t *transaction, r record) error {
	err := c.journal.Write(t.change(r))
	if err != nil {
		return journal.Unavailable(err)
	}
	t.record = r
	return nil
}

// lockOrMake returns a transactional ID's entry, locked, or nil if there is no room for it.
func (c *Coordinator) lockOrMake(caller owner.Caller, id string) *transaction {
	for {
		c.mu.Lock()
		t := c.transactions[id]
		if t == nil && (len(c.transactions) < c.settings.MaxTransactionalIDs || caller.Owner == owner.Server) {
			t = &transaction{id: id, record: record{Owner: caller.Owner, Producer: NoProducer, Previous: NoProducer, State: stateReady}}
			c.transactions[id] = t
		}
		c.mu.Unlock()
		if t == nil {
			return nil
		}
		t.mu.Lock()
		if !t.removed {
			return t
		}
		t.mu.Unlock() // It expired before the lock was had, so a new entry is needed.
	}
}

func (t *transaction) allows(caller owner.Caller) bool {
	return caller.May(t.Owner, func() []catalog.Partition { return t.Partitions })
}

// Init gives a transactional ID a new epoch, which fences its earlier holders and
// aborts what they left open. A holder that wants to carry on passes what it has.
func (c *Coordinator) Init(caller owner.Caller, id string, timeout time.Duration, held Producer) (Producer, error) {
	if id == "" || !group.ValidName(id) {
		return NoProducer, kerr.InvalidRequest
	}
	if timeout <= 0 || timeout > c.settings.MaxTransactionTimeout {
		return NoProducer, kerr.InvalidTransactionTimeout
	}
	t := c.lockOrMake(caller, id)
	if t == nil {
		c.warnFull()
		return NoProducer, kerr.PolicyViolation
	}
	defer t.mu.Unlock()
	if !t.allows(caller) {
		return NoProducer, kerr.TransactionalIDAuthorizationFailed
	}
	if held != NoProducer && t.Producer != NoProducer && held != t.Producer && held != t.Previous {
		return NoProducer, kerr.ProducerFenced
	}
	if t.State == stateOpen {
		err := c.fence(t, held)
		if err != nil {
			return NoProducer, err
		}
	}
	err := c.writeMarkers(t)
	if err != nil {
		return NoProducer, kerr.ConcurrentTransactions
	}
	if held != NoProducer && held == t.Previous && t.State == stateReady {
		return t.Producer, nil
	}
	r := t.record
	r.Owner, r.Previous, r.State, r.Timeout, r.Since = caller.Claim(r.Owner), held, stateReady, timeout.Milliseconds(), c.env.Now().UnixMilli()
	if caller.Owner == owner.Server {
		r.Owner = owner.Server // Else whoever came first could end its transactions on protected topics.
	} else if r.Owner != caller.Owner {
		r.Owner = owner.Nobody // This is how an admin frees an ID for another principal.
	}
	// The highest epoch is never handed out, so that fence can always raise the epoch.
	r.Producer.Epoch++
	if t.Producer == NoProducer || t.Producer.Epoch >= math.MaxInt16-1 {
		r.Producer, err = c.NewProducer()
		if err != nil {
			return NoProducer, err
		}
	}
	err = c.save(t, r)
	if err != nil {
		return NoProducer, err
	}
	return r.Producer, nil
}

// Holder is who a request says that it is from.
type Holder struct {
	owner.Caller
	TransactionalID string
	Producer        Producer
}

// asHolder runs a step with the entry locked by lock, unless the holder has been fenced.
func (c *Coordinator) asHolder(h Holder, lock func(*transaction) sync.Locker, step func(*transaction) error) error {
	c.mu.Lock()
	t := c.transactions[h.TransactionalID]
	c.mu.Unlock()
	if t == nil {
		return kerr.InvalidProducerIDMapping
	}
	lock(t).Lock()
	defer lock(t).Unlock()
	switch {
	case !t.allows(h.Caller):
		return kerr.TransactionalIDAuthorizationFailed
	case t.removed || h.Producer.ID != t.Producer.ID || t.Producer == NoProducer:
		return kerr.InvalidProducerIDMapping
	case h.Producer != t.Producer || h.Producer.Epoch == math.MaxInt16:
		return kerr.ProducerFenced
	}
	return step(t)
}

func exclusive(t *transaction) sync.Locker { return &t.mu }
func shared(t *transaction) sync.Locker    { return t.mu.RLocker() }

// Add durably makes partitions and groups part of the holder's transaction, which
// it opens if need be.
func (c *Coordinator) Add(h Holder, partitions []catalog.Partition, groups []string) error {
	return c.asHolder(h, exclusive, func(t *transaction) error {
		err := c.writeMarkers(t) // The last transaction's markers must come before the next one's records.
		if err != nil {
			return kerr.ConcurrentTransactions
		}
		r := t.record
		if r.State != stateOpen {
			r.State, r.Since, r.Partitions, r.Groups = stateOpen, c.env.Now().UnixMilli(), nil, nil
		}
		r.Partitions = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(r.Partitions, partitions)), catalog.Partition.Compare))
		r.Groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Groups, groups))))
		if t.State == stateOpen && len(r.Partitions) == len(t.Partitions) && len(r.Groups) == len(t.Groups) {
			return nil
		}
		return c.save(t, r)
	})
}

// Write calls appendBatch if the partition is part of the holder's open
// transaction, which cannot end meanwhile.
func (c *Coordinator) Write(h Holder, p catalog.Partition, appendBatch func() error) error {
	return c.asHolder(h, shared, func(t *transaction) error {
		if _, added := slices.BinarySearchFunc(t.Partitions, p, catalog.Partition.Compare); !added || t.State != stateOpen {
			return kerr.InvalidTxnState
		}
		return appendBatch()
	})
}

// Stage makes a group's offsets part of the holder's open transaction.
func (c *Coordinator) Stage(h Holder, who group.Membership, commits []group.Commit) error {
	return c.asHolder(h, shared, func(t *transaction) error {
		if !slices.Contains(t.Groups, who.Group) || t.State != stateOpen {
			return kerr.InvalidTxnState
		}
		return c.groups.Stage(h.Caller, who, h.Producer.ID, commits)
	})
}

// End commits or aborts the holder's transaction. Saying so again succeeds.
func (c *Coordinator) End(h Holder, commit bool) error {
	return c.asHolder(h, exclusive, func(t *transaction) error {
		r := t.record
		r.State = stateAborted
		if commit {
			r.State = stateCommitted
		}
		if t.State == stateOpen {
			err := c.decide(t, r)
			if err != nil {
				return err
			}
		} else if t.State != r.State {
			return kerr.InvalidTxnState
		}
		_ = c.writeMarkers(t) // The decision stands; Sweep tries again and reports.
		return nil
	})
}

// Sweep aborts the transactions that have timed out, writes missing markers, and
// forgets the transactional IDs that have long been unused.
func (c *Coordinator) Sweep() error {
	c.mu.Lock()
	all := slices.Collect(maps.Values(c.transactions))
	c.mu.Unlock()
	var failures []error
	for _, t := range all {
		failures = append(failures, c.sweep(t))
	}
	return errors.Join(failures...)
}

func (c *Coordinator) sweep(t *transaction) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	age := c.env.Now().UnixMilli() - t.Since
	if t.State == stateOpen {
		if age <= t.Timeout {
			return nil
		}
		err := c.fence(t, t.Producer)
		if err != nil {
			return err
		}
		return c.writeMarkers(t)
	}
	err := c.writeMarkers(t)
	if err != nil || t.removed || age <= c.settings.TransactionalIDExpiry.Milliseconds() {
		return err
	}
	_, err = c.journal.Append(journal.Change{Key: keyPrefix + t.id})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.removed = true
	delete(c.transactions, t.id)
	return nil
}
