// Package group coordinates groups under Kafka's classic protocol, and keeps
// their committed offsets.
package group

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/settings"
)

// The states of a group, under Kafka's names.
const (
	stateEmpty      = "Empty"
	statePreparing  = "PreparingRebalance"
	stateCompleting = "CompletingRebalance"
	stateStable     = "Stable"
	stateDead       = "Dead"
)

const groupPrefix = "group/"

// record is what the journal holds of a group, as it was when last stable or empty.
type record struct {
	Owner        owner.Owner        `json:"owner"`
	ProtocolType string             `json:"protocolType"`
	Protocol     string             `json:"protocol"`
	Generation   int32              `json:"generation"`
	Leader       string             `json:"leader"`
	Members      map[string]*member `json:"members"`
	// EmptySince is when the last member left, in milliseconds.
	EmptySince int64 `json:"emptySince"`
}

type group struct {
	record
	id    string
	state string
	// recorded says that the journal knows the group and its owner.
	recorded bool
	// pending holds the member IDs that were handed out with MEMBER_ID_REQUIRED and
	// have not joined yet, each with the timer that expires it.
	pending map[string]*lockedTimer
	// timer ends the present phase of a rebalance.
	timer lockedTimer
	// inInitialDelay holds a new group's first rebalance open for more members, until
	// initialDelayLimit at the latest.
	inInitialDelay    bool
	initialDelayLimit time.Time

	offsets map[catalog.Partition]Offset
	// staged holds the offsets of open transactions, by producer ID.
	staged map[int64][]Commit
}

// Coordinator holds all groups. Its methods may be called concurrently.
type Coordinator struct {
	journal  *journal.Journal
	topics   *catalog.Catalog
	settings *settings.Broker
	env      partition.Env
	// These log the limit behind a refusal, once, since no answer has a place for it.
	warnFull, warnLargeMember, warnNoRoomForMembers func()

	mu     sync.Mutex
	groups map[string]*group
	// written is the journal's end after the latest change to offsets.
	written int64
	// memberBytes is at least the memory that all members take. It is raised when
	// they grow, and counted anew only when it reaches the limit.
	memberBytes int
	closed      bool
}

// Open restores the groups in state. Their members get a new session timeout.
func Open(env partition.Env, j *journal.Journal, state journal.State, topics *catalog.Catalog, s *settings.Broker) (*Coordinator, error) {
	c := &Coordinator{journal: j, topics: topics, settings: s, env: env, groups: map[string]*group{}}
	c.warnFull = sync.OnceFunc(func() { env.Logger.Warn("refusing new groups beyond kanon.max.groups", "limit", s.MaxGroups) })
	c.warnLargeMember = sync.OnceFunc(func() {
		env.Logger.Warn("refusing a group member's metadata or assignment beyond kanon.group.member.max.bytes", "limit", s.MaxMemberBytes)
	})
	c.warnNoRoomForMembers = sync.OnceFunc(func() {
		env.Logger.Warn("refusing group members beyond kanon.group.members.total.max.bytes", "limit", s.MaxAllMembersBytes)
	})
	records, err := journal.Load[record](state, groupPrefix)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.loadOffsets(state); err != nil {
		return nil, err
	}
	for id, r := range records {
		g := c.ensure(id)
		g.record, g.recorded = r, true
		for _, m := range g.Members {
			g.state = stateStable
			c.keepAlive(g, m)
		}
	}
	c.recountMemberBytes()
	return c, nil
}

// Close stops all timers.
func (c *Coordinator) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, g := range c.groups {
		g.stopTimers()
	}
}

func (g *group) stopTimers() {
	g.timer.stop()
	for _, m := range g.Members {
		m.timer.stop()
	}
	for _, pendingTimer := range g.pending {
		pendingTimer.stop()
	}
}

// lockedTimer is a timer whose action runs under the coordinator's lock, and never
// after it has been stopped or set anew.
type lockedTimer struct{ timer *time.Timer }

func (a *lockedTimer) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

func (c *Coordinator) setTimer(a *lockedTimer, delay time.Duration, action func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if a.timer == timer && !c.closed {
			_ = c.env.Guard(func() error { // Guard logs a panic, and nobody waits for a result.
				action()
				return nil
			})
		}
	})
	a.timer = timer
}

func (c *Coordinator) ensure(id string) *group {
	if c.groups[id] == nil {
		c.groups[id] = &group{
			id: id, state: stateEmpty, record: record{Members: map[string]*member{}}, pending: map[string]*lockedTimer{},
			offsets: map[catalog.Partition]Offset{}, staged: map[int64][]Commit{},
		}
	}
	return c.groups[id]
}

// maxName is small because the journal repeats a group's ID with each of its offsets.
const maxName = 1 << 10

// ValidName reports whether a group, a static member, a protocol or a transactional
// ID may have a name.
func ValidName(name string) bool { return len(name) <= maxName && utf8.ValidString(name) }

// find returns a group that the caller may use, or else the error ifMissing.
func (c *Coordinator) find(caller owner.Caller, id string, ifMissing error) (*group, error) {
	g := c.groups[id]
	if g == nil {
		return nil, ifMissing
	}
	if !caller.May(g.Owner, g.partitions) {
		return nil, kerr.GroupAuthorizationFailed
	}
	return g, nil
}

// claim is find, but makes a missing group, and gives an unowned one an owner.
func (c *Coordinator) claim(caller owner.Caller, id string) (*group, error) {
	if !ValidName(id) {
		return nil, kerr.InvalidGroupID
	}
	g, err := c.find(caller, id, nil)
	if err != nil {
		return nil, err
	}
	if g == nil {
		if len(c.groups) >= c.settings.MaxGroups && caller.Owner != owner.Server {
			c.warnFull()
			return nil, kerr.PolicyViolation
		}
		g = c.ensure(id)
		g.Owner = caller.Owner
	}
	claimant := caller.Claim(g.Owner)
	if claimant != g.Owner {
		g.Owner, g.recorded = claimant, false
	}
	return g, nil
}

// dropIfUnused forgets a group that a failed request made.
func (c *Coordinator) dropIfUnused(g *group) {
	if !g.recorded && g.Generation == 0 && len(g.Members)+len(g.pending)+len(g.offsets)+len(g.staged) == 0 {
		delete(c.groups, g.id)
	}
}

func (g *group) partitions() []catalog.Partition { return slices.Collect(maps.Keys(g.offsets)) }

func (g *group) change() journal.Change {
	r := g.record
	if g.state != stateStable {
		r.Members = map[string]*member{}
	}
	return journal.Change{Key: groupPrefix + g.id, Value: r}
}

// persist writes a group to the journal, so that its members can carry on after a
// restart. It neither syncs nor reports a failure: without the entry they only have to
// rebalance, and a full disk should not stop consumers.
func (c *Coordinator) persist(g *group) {
	_, err := c.journal.Append(g.change())
	if err == nil {
		g.recorded = true
	}
}

// Description is a group as listings show it.
type Description struct {
	kmsg.DescribeGroupsResponseGroup
	Owner      owner.Owner
	Partitions []catalog.Partition
}

// Describe returns a group, whoever owns it. An unknown one is described as dead.
func (c *Coordinator) Describe(id string) Description {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := Description{DescribeGroupsResponseGroup: kmsg.NewDescribeGroupsResponseGroup()}
	d.Group, d.State = id, stateDead
	g := c.groups[id]
	if g == nil {
		return d
	}
	d.State, d.ProtocolType, d.Owner, d.Partitions = g.state, g.ProtocolType, g.Owner, g.partitions()
	for _, m := range g.sortedMembers() {
		described := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.Host}
		if g.state == stateStable {
			d.Protocol, described.ProtocolMetadata, described.MemberAssignment = g.Protocol, m.metadata(g.Protocol), m.Assignment
		}
		d.Members = append(d.Members, described)
	}
	return d
}

// IDs returns the IDs of all groups, sorted.
func (c *Coordinator) IDs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.groups))
}

func (g *group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.Members), func(a, b *member) int { return cmp.Compare(a.ID, b.ID) })
}
